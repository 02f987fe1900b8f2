//! A fix assumes what it rests on, and nothing else.

use std::collections::BTreeSet;

use crate::common::{Project, entries};
use crate::kernel;

const VOTE: &str = "  out[threadIdx.x] = __ballot(in[threadIdx.x]);\n";

/// The ids that the fixes of a tree assume. It must have a fix.
#[track_caller]
fn assumed(files: &[(&str, &str)]) -> Vec<String> {
    let report = Project::of(files).report(&[]);
    let fixable = entries(&report, "findings").iter().filter(|finding| finding["rule"] != "thread-order");
    let fixes = Vec::from_iter(fixable.map(|finding| &finding["fix"]));
    assert!(!fixes.is_empty() && fixes.iter().all(|fix| fix.is_object()), "{report:#}");
    let ids = fixes.iter().flat_map(|fix| fix["assumption_ids"].as_array().into_iter().flatten());
    Vec::from_iter(BTreeSet::from_iter(ids.map(|id| id.as_str().unwrap().to_owned())))
}

#[track_caller]
fn assumed_in(head: &str, body: &str) -> Vec<String> {
    assumed(&[("main.cu", &format!("{head}\n{}", kernel(&format!("\n{body}"), "64")))])
}

#[test]
fn a_missing_header_matters_only_if_it_may_hide_code() {
    let with = |line: &str| assumed_in("#include <absent.h>", &format!("  {line}\n{VOTE}"));
    assert_eq!(with("out[n] = absent::Scale<int>::of(n);"), [""; 0]);
    assert_eq!(with("out[64 + threadIdx.x] = n + INDEX_BASE;"), [""; 0]);
    assert_eq!(with("if (n > LIMIT) out[n] = 0;"), ["lost-code"]);
    assert_eq!(with("LEAVE_UNLESS(in[threadIdx.x]);"), ["lost-code"]);
}

#[test]
fn a_missing_macro_round_a_vote_or_a_missing_class_in_lifted_code_is_assumed() {
    let with = |body: &str| assumed_in("#include <absent.h>", body);
    assert_eq!(with("  out[threadIdx.x] = when_valid(__ballot(in[threadIdx.x]));\n"), ["lost-code"]);
    let lifted =
        "  if (threadIdx.x < n) {\n    absent::Timer timer;\n    __syncthreads();\n    out[threadIdx.x] = 1;\n  }\n";
    let report = Project::of(&[("main.cu", format!("#include <absent.h>\n{}", kernel(lifted, "64")))]).report(&[]);
    assert_ne!(report["findings"][0]["fix"]["safety"], "safe");
}

#[test]
fn an_unseen_body_matters_to_a_rename_only_if_it_is_given_shared_memory() {
    let head = "__device__ void record(int* at);";
    assert_eq!(assumed_in(head, &format!("  record(out + 64);\n{VOTE}")), [""; 0]);
    assert_eq!(assumed_in(head, &format!("  __shared__ int s[64];\n  record(s);\n{VOTE}")), ["unseen-body"]);
    let lifted = "  if (threadIdx.x < n) {\n    record(out);\n    __syncthreads();\n    out[threadIdx.x] = 1;\n  }\n";
    assert_eq!(assumed_in(head, lifted), ["unseen-body"]);
}

#[test]
fn a_macro_that_only_shows_the_code_is_not_assumed() {
    let under = |body: &str| assumed(&[("main.cu", &format!("#if WITH_GPU\n{}#endif\n", kernel(body, "64")))]);
    assert_eq!(under(VOTE), [""; 0]);
    assert_eq!(under(&format!("\n  if (threadIdx.x < 32 * WITH_GPU)\n{VOTE}")), ["build-macros"]);
}

#[test]
fn a_skipped_launch_counts_only_if_a_build_can_bring_it_back() {
    let with = |head: &str| {
        let more = "void more(int* out) {\n#if WAYS > 2\n  k<<<1, 48>>>(out, out, 1);\n#endif\n}\n";
        assumed(&[("main.cu", &format!("{head}\n{}{more}", kernel(VOTE, "64")))])
    };
    assert_eq!(with("#define WAYS 1"), [""; 0]);
    assert_eq!(with("#ifndef WAYS\n#define WAYS 1\n#endif"), ["unseen-callers"]);
}

#[test]
fn a_macro_of_an_unrelated_file_names_no_caller() {
    let main = "#include \"api.h\"\n__device__ int vote(int x) { return __ballot(x); }\n";
    let main = format!("{main}{}", kernel("\n  out[threadIdx.x] = vote(in[threadIdx.x]);\n", "64"));
    let header = "#ifdef OLD_API\nint table[] = {ASK};\n#endif\n";
    let alias = "#define ASK vote(1)\n";
    assert_eq!(assumed(&[("main.cu", &main), ("api.h", header), ("other.cu", alias)]), [""; 0]);
    assert_eq!(assumed(&[("main.cu", &format!("{alias}{main}")), ("api.h", header)]), ["unseen-callers"]);
}

#[test]
fn a_macro_that_only_another_unit_has_beside_a_header_names_no_caller() {
    let main = "#include \"api.h\"\n__device__ int vote(int x) { return __ballot(x); }\n";
    let main = format!("{main}{}", kernel("\n  out[threadIdx.x] = vote(in[threadIdx.x]);\n", "64"));
    let header = "#ifdef OLD_API\nint table[] = {ASK};\n#endif\n";
    let other = "#include \"api.h\"\n#define ASK vote(1)\n";
    assert_eq!(assumed(&[("main.cu", &main), ("api.h", header), ("other.cu", other)]), [""; 0]);
}

#[test]
fn an_instance_with_nothing_to_mend_does_not_leave_the_shape_a_guess() {
    let source = "template <int STEPS> __global__ void fold(int* out, const int* in) {
  __shared__ volatile int s[1026];
  const int t = threadIdx.x;
  s[t] = in[t];
  if (STEPS > 0 && t % 32 < 31) s[t] += s[t + 1];
  out[t] = s[t];
}
void run(int* out, const int* in, int threads) {
  fold<0><<<1, threads>>>(out, in);
  fold<1><<<1, threads>>>(out, in);
}
";
    assert_eq!(assumed(&[("main.cu", source)]), [""; 0]);
}

#[test]
fn a_lambda_that_a_template_calls_back_is_followed() {
    let source =
        "template <int FROM, int TO, class F> __device__ void unroll(F f) { for (int i = FROM; i < TO; i++) f(i); }
template <int TO, class F> __device__ void unroll(F f) { unroll<0, TO>(f); }
template <int N> __global__ void count(int* out, const int* in) {
  int odd = 0;
  unroll<N>([&](int i) { odd += in[N * threadIdx.x + i] & 1; });
  if (odd) out[threadIdx.x] = __ballot(odd > 1);
}
template <int N> void run(int* out, const int* in) { count<N><<<1, 64>>>(out, in); }
";
    assert_eq!(assumed(&[("main.cu", source)]), [""; 0]);
    assert!(crate::migrated(source, &[]).contains("__ballot_sync(mask, odd > 1)"));
}

#[test]
fn inputs_are_sought_for_an_edit_that_the_usual_ones_miss() {
    let source = "struct Plan { int rows, columns, mode, depth; };
__global__ void gather(int* out, const int* in, Plan plan) {
  if (plan.rows != 19) return;
  if (plan.columns != 45) return;
  if (plan.mode != 2) return;
  for (int i = threadIdx.x; i < plan.depth; i += 64) out[i] = __ballot(in[i] & 1);
}
void run(int* out, const int* in, Plan plan) { gather<<<1, 64>>>(out, in, plan); }
";
    let fix = &Project::of(&[("main.cu", source)]).report(&[])["findings"][0]["fix"];
    assert_eq!(fix["safety"], "safe", "{fix:#}");
}

#[test]
fn each_overload_that_a_template_may_mean_learns_its_callers() {
    let source = "__device__ float down(float x) { return __shfl_down(x, 1); }
__device__ int down(int x) { return __shfl_down(x, 1); }
template <class T> __global__ void pairs(T* out, const T* in) {
  if (threadIdx.x < 20) {
    const T next = down(in[threadIdx.x]);
    if (threadIdx.x < 19) out[threadIdx.x] = next;
  }
}
template <class T> void run(T* out, const T* in) { pairs<<<1, 64>>>(out, in); }
";
    assert_eq!(assumed(&[("main.cu", source)]), [""; 0]);
    assert_eq!(crate::migrated(source, &[]).matches("__shfl_down_sync(mask, x, 1)").count(), 2);
}

#[test]
fn a_variable_that_an_unseen_call_may_set_keeps_no_warp_whole() {
    let body = "\n  int item = blockIdx.x;\n  const bool found = locate(item);\n  if (item < n)\n";
    let source = format!("__device__ bool locate(int& item);\n{}", kernel(&format!("{body}{VOTE}"), "64"));
    assert!(crate::migrated(&source, &[]).contains("__ballot_sync(mask, "));
}

#[test]
fn what_unseen_code_may_call_or_read_is_assumed() {
    let lambda = "  each([&] { out[threadIdx.x] = __ballot(n); });\n";
    assert!(assumed_in("template <class F> __device__ void each(F f);", lambda).contains(&"unseen-callers".into()));
    let head = "__shared__ volatile int s[65];\n__device__ int total();";
    let tail = "  const int t = threadIdx.x;\n  if (t % 32 < 31) s[t] += s[t + 1];\n  out[t] = total();\n";
    assert_eq!(assumed_in(head, tail), ["unseen-body"]);
    assert_eq!(assumed_in("#include <absent.h>", "  Pair pair;\n  pair = __shfl(pair, 0);\n"), ["lost-code"]);
}

#[test]
fn a_made_up_stride_that_makes_lanes_collide_drops_no_fix() {
    let source = "__global__ void spread(float* out, const float* in, int rows, int stride) {
  const float first = __shfl(in[threadIdx.x], 0);
  for (int column = 0; column < 4; column++)
    if (threadIdx.x < rows) out[threadIdx.x + column * stride] += first;
}
void run(float* out, const float* in, int rows, int stride) { spread<<<1, 32>>>(out, in, rows, stride); }
";
    assert_eq!(assumed(&[("main.cu", source)]), [""; 0]);
}

#[test]
fn a_function_that_nothing_calls_does_not_hold_back_a_wrapper_that_kernels_use() {
    let head = "__device__ int down(int x) { return __shfl_down(x, 1); }
__device__ int pair(int x) { return x + down(x); }";
    assert_eq!(assumed_in(head, "  out[threadIdx.x] = down(in[threadIdx.x]);\n"), [""; 0]);
    assert_eq!(assumed_in(head, "  out[threadIdx.x] = in[threadIdx.x];\n"), ["callers"]);
}

#[test]
fn code_that_moves_past_a_second_definition_is_assumed() {
    let under = |directives: &str| {
        let rest =
            "    const int extra = (n == 7777) * BIAS;\n    __syncthreads();\n    out[threadIdx.x] = extra;\n  }\n";
        assumed_in("#define BIAS 0", &format!("  if (threadIdx.x < n) {{\n{directives}{rest}"))
    };
    assert_eq!(under(""), [""; 0]);
    assert_eq!(under("#undef BIAS\n#define BIAS 4\n"), ["lost-code"]);
}

#[test]
fn a_store_by_threads_that_skipped_the_barrier_is_assumed_not_to_be_awaited() {
    let after = |store: &str| {
        let body = "  __shared__ int gone[2];\n  int sum = 0;\n  if (threadIdx.x < 2) gone[threadIdx.x] = 0;\n  __syncthreads();
  for (int i = 0; i < 1 + threadIdx.x / 32; i++) {\n    __syncthreads();\n    sum += gone[0];\n  }\n";
        assumed_in("", &format!("{body}  {store}\n  out[threadIdx.x] = sum;\n"))
    };
    assert_eq!(after(""), [""; 0]);
    assert_eq!(after("if (threadIdx.x == 0 && in[0] % 1301 == 1300) gone[threadIdx.x] = 7;"), ["program-order"]);
}
