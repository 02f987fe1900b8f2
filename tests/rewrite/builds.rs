//! A rewrite holds in the builds that compile other arms of an `#if`, or says that it may not.

use crate::common::Project;
use crate::{kernel, migrated};

#[test]
fn a_guard_that_another_build_adds_costs_a_fix_its_safety() {
    let safety = |test: &str, skipped: &str| {
        let body = format!(
            "\n#if {test}\n  {skipped}\n#endif\n  out[threadIdx.x] = __ballot(in[threadIdx.x]);\n  __syncthreads();\n"
        );
        Project::of(&[("main.cu", kernel(&body, "64"))]).report(&[])["findings"][0]["fix"]["safety"].clone()
    };
    assert_eq!(safety("defined(SPARSE)", "if (in[threadIdx.x] > 10)"), "assumed");
    assert_eq!(safety("defined(SPARSE)", "if (in[threadIdx.x] > 10) return;"), "assumed");
    assert_eq!(safety("defined(SPARSE)", "if (in[threadIdx.x] > 10) printf(\"large\");"), "safe");
    assert_eq!(safety("defined(__CUDACC_DEBUG__)", "if (in[threadIdx.x] > 10)"), "assumed");
    assert_eq!(safety("__CUDA_ARCH__ < 300", "if (in[threadIdx.x] > 10)"), "safe");
}

#[test]
fn a_guard_that_another_build_changes_is_tested_once() {
    let body = "
  int i = threadIdx.x;
  if (i < n) {
#ifdef SECOND_HALF
    i += n;
#endif
    __syncthreads();
    out[i] = 1;
  }
";
    assert_eq!(migrated(&kernel(body, "64"), &[]).matches("i < n").count(), 1);
}

#[test]
fn a_new_variable_is_declared_in_each_arm_that_uses_it() {
    let body = "
  __shared__ volatile int s[96];
  const int t = threadIdx.x;
  s[t] = in[t];
#ifndef NO_FIRST
  s[t] += s[t + 2];
#endif
#ifndef NO_SECOND
  s[t] += s[t + 1];
#endif
  out[t] = s[t];
";
    let project = Project::of(&[("main.cu", migrated(&kernel(body, "32"), &[]))]);
    for build in ["NO_FIRST", "NO_SECOND"] {
        let ran = project.run(&["check", "--deny-unanalyzed", "-D", build]);
        assert_eq!(ran.status, Some(0), "{build}: {}{}", ran.stdout, project.text("main.cu"));
    }
}

/// A tail that starts at `FIRST`, and then that text.
fn tail(after: &str) -> String {
    format!(
        "
  __shared__ volatile int s[64];
  const int t = threadIdx.x;
  s[t] = in[t];
  __syncthreads();
  if (t < 32) {{
    for (int d = FIRST; d > 0; d /= 2) s[t] += s[t + d];
  }}
  if (t == 0) out[0] = s[0];
{after}"
    )
}

#[test]
fn slots_that_another_build_reads_stay_in_memory() {
    let shuffles = |after| migrated(&kernel(&tail(after), "64"), &["-D", "FIRST=16"]).contains("cg::reduce");
    assert!(shuffles("#ifdef DUMP\n  out[t] = t;\n#endif\n"));
    assert!(!shuffles("#ifdef DUMP\n  out[t] = s[t];\n#endif\n"));
}

#[test]
fn a_header_is_rewritten_for_the_macros_of_all_its_includers() {
    let shuffles = |firsts: [u32; 2]| {
        let unit = |first| format!("#define FIRST {first}\n#include \"sum.cuh\"\n");
        let files = [("sum.cuh", kernel(&tail(""), "64")), ("a.cu", unit(firsts[0])), ("b.cu", unit(firsts[1]))];
        let project = Project::of(&files);
        assert_eq!(project.run(&["apply"]).status, Some(0));
        project.text("sum.cuh").contains("::reduce")
    };
    assert!(shuffles([16, 16]));
    assert!(!shuffles([16, 32]));
}

/// The kernel checks its own result, for any `THREADS`.
const COUNTS_LOWER_HALF: &str = "#include \"harness.h\"
#ifndef THREADS
#define THREADS 128
#endif
__device__ int count(bool wanted) { return __popc(__ballot(wanted)); }
__global__ void k(int* out) {
  if (threadIdx.x < THREADS / 2) out[threadIdx.x] = count(true);
  __syncthreads();
}
int main() {
  int* out = device_zeros<int>(THREADS);
  k<<<1, THREADS>>>(out);
  expect(out, THREADS / 2, [](int t) { return THREADS / 2 - t / 32 * 32 < 32 ? THREADS / 2 % 32 : 32; });
}
";

#[test]
fn a_fix_holds_for_each_size_that_a_build_may_give_the_block() {
    let fixed = migrated(COUNTS_LOWER_HALF, &[]);
    for threads in [128, 96, 48] {
        let project = Project::program(format!("#define THREADS {threads}\n{fixed}"));
        assert_eq!(project.fault(), None, "{threads}:\n{fixed}");
    }
}

#[test]
fn a_tile_is_made_only_if_the_host_pass_launches_whole_ones() {
    let makes_tile = |head: &str, launch: &str| {
        let kernel = "__global__ void k(int* out) { out[threadIdx.x] = __shfl(out[threadIdx.x], 0); }";
        migrated(&format!("{head}\n{kernel}\nvoid run(int* out) {{\n{launch}\n}}\n"), &[]).contains("tiled_partition")
    };
    let by_pass = |device: &str, host: &str| format!("#if __CUDA_ARCH__ >= 500\n{device}\n#else\n{host}\n#endif");
    let launch = |threads: &str| format!("  k<<<1, {threads}>>>(out);");
    assert!(makes_tile("#define THREADS 64", &launch("THREADS")));
    assert!(!makes_tile(&by_pass("#define THREADS 64", "#define THREADS 48"), &launch("THREADS")));
    assert!(!makes_tile("", &by_pass(&launch("64"), &launch("48"))));
    assert!(makes_tile("", &by_pass(&launch("48"), &launch("64"))));
}

/// A plain `apply` must leave a program that gives `wanted` for each thread `t`, here and with `OTHER` defined.
#[track_caller]
fn assert_right_in_both_builds(head: &str, body: &str, wanted: [&str; 2]) {
    let source = format!(
        "#include \"harness.h\"
{head}
__global__ void k(int* out) {{
  const int t = threadIdx.x;
{body}
}}
int main() {{
  int* out = device_zeros<int>(32);
  k<<<1, 32>>>(out);
#ifdef OTHER
  expect(out, 32, [](int t) {{ return {}; }});
#else
  expect(out, 32, [](int t) {{ return {}; }});
#endif
}}
",
        wanted[1], wanted[0]
    );
    let fixed = migrated(&source, &[]);
    for build in ["", "#define OTHER\n"] {
        assert_eq!(Project::program(format!("{build}{fixed}")).fault(), None, "{build}{fixed}");
    }
}

fn twins(other: &str, own: &str) -> String {
    format!("#ifdef OTHER\n{other}\n#else\n{own}\n#endif")
}

#[test]
fn a_guard_that_another_build_makes_ragged_gets_a_ballot() {
    let count = |guard: &str| format!("  if ({guard}) out[t] = __popc(__ballot(1));\n  __syncthreads();");
    let wanted = ["32", "t < 5 ? 5 : 0"];
    assert_right_in_both_builds(&twins("enum { LIMIT = 5 };", "enum { LIMIT = 32 };"), &count("t < LIMIT"), wanted);
    let derived = twins("#define BITS 0", "#define BITS 5") + "\nconst int LIMIT = 4 + (1 << BITS);";
    assert_right_in_both_builds(&derived, &count("t < LIMIT"), wanted);
    let helper = |test: &str| format!("__device__ bool keeps(int t) {{ return {test}; }}");
    assert_right_in_both_builds(&twins(&helper("t < 5"), &helper("true")), &count("keeps(t)"), wanted);
    let set = format!("  int rank = 0;\n#ifdef OTHER\n  rank = t;\n#endif\n{}", count("rank < 5"));
    assert_right_in_both_builds("", &set, wanted);
}

#[test]
fn a_tail_keeps_the_type_and_the_operator_of_each_build() {
    let tail = "  __shared__ volatile number s[48];
  s[t] = t;
  if (t < 16)
    for (int d = 16; d > 0; d /= 2) s[t] = FOLD(s[t], s[t + d]);
  __syncthreads();
  out[t] = s[0];";
    let (sum, integer) = ("#define FOLD(a, b) ((a) + (b))", "typedef int number;");
    let types = format!("{sum}\n{}", twins("typedef float number;", integer));
    assert_right_in_both_builds(&types, tail, ["496", "496"]);
    let operators = format!("{integer}\n{}", twins("#define FOLD(a, b) ((a) | (b))", sum));
    assert_right_in_both_builds(&operators, tail, ["496", "31"]);
}

#[test]
fn a_step_macro_with_a_twin_is_expanded_only_on_an_assumption() {
    let head = twins("#define STEP(d) s[t] |= s[t + d]", "#define STEP(d) s[t] += s[t + d]");
    let body = "
  __shared__ volatile int s[48];
  const int t = threadIdx.x;
  s[t] = in[t];
  STEP(2);
  STEP(1);
  if (t == 0) out[blockIdx.x] = s[0];
";
    let report = Project::of(&[("main.cu", format!("{head}\n{}", kernel(body, "32")))]).report(&[]);
    assert_eq!(report["findings"][0]["fix"]["assumption_ids"][0], "build-macros");
}

#[test]
fn a_guard_that_a_skipped_call_may_change_is_tested_once() {
    let body = "
  int i = threadIdx.x;
  if (i < n) {
#ifdef SECOND_HALF
    advance(i);
#endif
    __syncthreads();
    out[i] = 1;
  }
";
    assert_eq!(migrated(&kernel(body, "64"), &[]).matches("i < n").count(), 1);
}

#[test]
fn a_changeable_number_is_followed_wherever_it_goes() {
    let limit = twins("#define LIMIT 5", "#define LIMIT 32");
    let through = |head: &str, before: &str, bound: &str| {
        let body = format!("  {before}\n  if (t < {bound}) out[t] = __popc(__ballot(1));\n  __syncthreads();");
        assert_right_in_both_builds(&format!("{limit}\n{head}"), &body, ["32", "t < 5 ? 5 : 0"]);
    };
    through("", "int bound = 32;\n  if (LIMIT < 32) bound = 5;", "bound");
    through("__device__ int bound() { if (LIMIT < 32) return 5; return 32; }", "", "bound()");
    through("__device__ void get(int* to) { *to = LIMIT; }", "int bound;\n  get(&bound);", "bound");
    through("", "int bound;\n  int* to = &bound;\n  *to = LIMIT;", "bound");
    through("__device__ int same(int x = LIMIT) { return x; }", "", "same()");
    through("template <int N = LIMIT> __device__ int same() { return N; }", "", "same()");
    through("struct Row { int size; __device__ Row() : size(LIMIT) {} };", "Row row;", "row.size");
    through("struct Row { int size = LIMIT; };", "Row row;", "row.size");
    through("struct Row { static const int SIZE = LIMIT; };", "", "Row::SIZE");
    through("template <int N> struct Row { enum { SIZE = N }; };\ntypedef Row<LIMIT> Own;", "", "Own::SIZE");
    through("__device__ int bound() {\n#ifdef OTHER\n  return 5;\n#endif\n  return 32;\n}", "", "bound()");
}

#[test]
fn a_local_is_not_taken_for_a_changeable_namesake() {
    let head = format!(
        "{}\nnamespace other {{ const int t = LIMIT, x = LIMIT; }}",
        twins("#define LIMIT 5", "#define LIMIT 32")
    );
    let body = "\n  const int t = threadIdx.x;\n  if (t < 32) out[t] = __shfl(in[t], 0);\n";
    assert!(migrated(&format!("{head}\n{}", kernel(body, "64")), &[]).contains("warp.shfl(in[t], 0)"));
}

#[test]
fn an_argument_that_another_build_changes_gets_a_ballot() {
    let source = "#include \"harness.h\"
#ifndef LIMIT
#define LIMIT 32
#endif
__global__ void k(int* out, int bound) {
  if (threadIdx.x < bound) out[threadIdx.x] = __popc(__ballot(1));
  __syncthreads();
}
int main() {
  int* out = device_zeros<int>(32);
  const int bound = LIMIT;
  k<<<1, 32>>>(out, bound);
  expect(out, LIMIT, [](int) { return LIMIT; });
}
";
    let fixed = migrated(source, &[]);
    assert_eq!(Project::program(format!("#define LIMIT 5\n{fixed}")).fault(), None, "{fixed}");
}

#[test]
fn a_loop_that_all_lanes_run_alike_gets_no_vote_for_another_build() {
    let sum = |shuffle: &str| format!("for (int d = 16; d > 0; d /= 2) sum += {shuffle}sum, d);");
    let arms = twins(&sum("__shfl_xor_sync(0xffffffff, "), &sum("__shfl_xor("));
    let body = format!("\n  int sum = in[threadIdx.x];\n{arms}\n  out[threadIdx.x] = sum;\n");
    assert!(!migrated(&kernel(&body, "64"), &[]).contains("ballot"));

    let guarded = format!(
        "\n  int sum = in[threadIdx.x];\n  if (threadIdx.x < ROWS * 32) {{\n    {}\n  }}\n",
        sum("__shfl_xor(")
    );
    let source = format!(
        "#ifndef ROWS\n#define ROWS 1\n#endif\n{}",
        kernel(&format!("{guarded}  out[threadIdx.x] = sum;\n"), "64")
    );
    assert_eq!(migrated(&source, &[]).matches("ballot").count(), 1);
}

#[test]
fn a_barrier_that_another_build_adds_to_a_callee_costs_a_lift_its_safety() {
    let ids = |head: &str| {
        let body = "\n  if (threadIdx.x < n) {\n    mark(out);\n    __syncthreads();\n    out[threadIdx.x + 64] = out[0];\n  }\n";
        let report = Project::of(&[("main.cu", format!("{head}\n{}", kernel(body, "64")))]).report(&[]);
        report["findings"][0]["fix"]["assumption_ids"][0].as_str().map(str::to_owned)
    };
    let helper = |skipped: &str| {
        format!("__device__ void mark(int* out) {{\n  out[threadIdx.x] = 1;\n#ifdef OTHER\n  {skipped}\n#endif\n}}")
    };
    assert_eq!(ids(&helper("out[threadIdx.x]++;")), None);
    assert_eq!(ids(&helper("__syncthreads();")).as_deref(), Some("build-macros"));
    let macros = twins("#define mark(out) __syncthreads()", "#define mark(out) out[threadIdx.x] = 1");
    assert_eq!(ids(&macros).as_deref(), Some("build-macros"));
}

#[test]
fn a_twin_that_jumps_or_names_a_local_or_adds_a_destructor_is_assumed_away() {
    let assumption = |head: &str, body: &str| {
        let report = Project::of(&[("main.cu", format!("{head}\n{}", kernel(body, "64")))]).report(&[]);
        report["findings"][0]["fix"]["assumptions"][0].as_str().unwrap_or_default().to_owned()
    };
    let lifted = |first: &str, then: &str| {
        format!("\n  if (threadIdx.x < n) {{\n    {first}\n    __syncthreads();\n    {then}\n  }}\n")
    };
    let traced = lifted("int mine = in[threadIdx.x];\n    out[threadIdx.x] = mine;", "TRACE(n);");
    assert!(
        assumption(&twins("#define TRACE(x) printf(\"%d\", mine)", "#define TRACE(x)"), &traced).contains("`TRACE`")
    );
    assert_eq!(assumption(&twins("#define TRACE(mine) printf(\"%d\", mine)", "#define TRACE(x)"), &traced), "");

    let vote = "\n  CHECK(in[threadIdx.x]);\n  out[threadIdx.x] = __ballot(1);\n  __syncthreads();\n";
    assert!(assumption(&twins("#define CHECK(c) if (!(c)) return", "#define CHECK(c)"), vote).contains("`CHECK`"));
    assert_eq!(assumption(&twins("#define CHECK(c) assert(c)", "#define CHECK(c)"), vote), "");

    let probe = "struct Probe {\n  int* at;\n#ifdef OTHER\n  __device__ ~Probe() { atomicAdd(at, 1); }\n#endif\n};";
    assert!(assumption(probe, &lifted("Probe probe{out};", "probe.at[threadIdx.x] = 1;")).contains("`Probe`"));
}

#[test]
fn slots_that_a_callee_reads_in_another_build_stay_in_memory() {
    let head = "#define FIRST 16\n__device__ void dump(int* out, volatile int* s) {\n#ifdef DUMP\n  out[1] = s[16];\n#endif\n}";
    let source = format!("{head}\n{}", kernel(&tail("  if (t == 0) dump(out, s);\n"), "64"));
    assert!(!migrated(&source, &[]).contains("cg::reduce"));
}

#[test]
fn a_header_that_is_included_with_two_operators_keeps_its_macro() {
    let fold = "__device__ void NAME(volatile int* s, int t) {\n  for (int d = 16; d > 0; d /= 2) s[t] = OP(s[t], s[t + d]);\n}\n";
    let include = |name: &str, op: &str| {
        format!("#define NAME {name}\n#define OP(a, b) {op}\n#include \"fold.inl\"\n#undef NAME\n#undef OP\n")
    };
    let body = "
  __shared__ int sums[48], tops[48];
  const int t = threadIdx.x;
  sums[t] = tops[t] = in[t];
  __syncthreads();
  if (t < 16) sum(sums, t), top(tops, t);
  if (t == 0) out[blockIdx.x] = sums[0] + tops[0];
";
    let main = include("sum", "a + b") + &include("top", "(a + b < a ? -1 : a + b)") + &kernel(body, "32");
    let project = Project::of(&[("main.cu", &main[..]), ("fold.inl", fold)]);
    assert_eq!(project.run(&["apply"]).status, Some(0));
    assert!(project.text("fold.inl").contains("OP(s[t], s[t + d])"), "{}", project.text("fold.inl"));
}

#[test]
fn a_constant_changes_with_the_parts_and_the_classes_that_it_is_made_from() {
    let under = |head: &str, bound: &str| {
        let body = format!("  if (t < {bound}) out[t] = __popc(__ballot(1));\n  __syncthreads();");
        assert_right_in_both_builds(head, &body, ["32", "t < 5 ? 5 : 0"]);
    };
    under("enum { FIRST,\n#ifdef OTHER\n  MORE,\n#endif\n  LAST };", "59 - 27 * LAST");
    let growing = "struct Cell {\n  char x;\n#ifdef OTHER\n  char y;\n#endif\n};";
    under(growing, "59 - 27 * (int)sizeof(Cell)");
    under(&format!("{growing}\nconst int BOUND = 59 - 27 * sizeof(Cell);"), "BOUND");
    let classes = "struct All { enum { LANES = 32 }; };\nstruct Few { enum { LANES = 5 }; };";
    let chosen = twins("using Config = Few;", "using Config = All;");
    let bound = "template <class C> __device__ int bound() { return C::LANES; }";
    under(&format!("{classes}\n{chosen}\n{bound}"), "bound<Config>()");
}

#[test]
fn a_block_size_from_one_of_two_headers_makes_no_tile() {
    let head = twins("#include \"small.h\"", "#include \"large.h\"");
    let main = format!("{head}\n{}", kernel("\n  out[threadIdx.x] = __all(in[threadIdx.x]);\n", "kThreads"));
    let files =
        [("main.cu", &main[..]), ("small.h", "const int kThreads = 48;\n"), ("large.h", "const int kThreads = 64;\n")];
    let project = Project::of(&files);
    assert_eq!(project.run(&["apply"]).status, Some(0));
    assert!(project.text("main.cu").contains("__all_sync("));
}

#[test]
fn a_callee_with_skipped_code_may_change_its_argument() {
    let head = "__device__ void consume(int& left) {\n#ifdef OTHER\n  left -= 100;\n#endif\n}";
    let body = "
  int left = in[threadIdx.x];
  if (left > 0) {
    consume(left);
    __syncthreads();
    out[threadIdx.x] = left;
  }
";
    assert_eq!(migrated(&format!("{head}\n{}", kernel(body, "64")), &[]).matches("left > 0").count(), 1);
}

#[test]
fn a_fix_that_fails_when_it_is_tried_in_another_build_is_assumed() {
    let assumption = |head: &str, body: &str| {
        let report = Project::of(&[("main.cu", format!("{head}\n{}", kernel(body, "64")))]).report(&[]);
        report["findings"][0]["fix"]["assumptions"][0].as_str().unwrap_or_default().to_owned()
    };
    let vote =
        "\n  if (threadIdx.x < sizes::LANES) out[threadIdx.x] = __ballot(in[threadIdx.x]);\n  __syncthreads();\n";
    let sizes = |other: u32| {
        let both = format!("namespace a {{ enum {{ LANES = 32 }}; }}\nnamespace b {{ enum {{ LANES = {other} }}; }}");
        format!("{both}\n{}", twins("namespace sizes = b;", "namespace sizes = a;"))
    };
    assert!(assumption(&sizes(20), vote).starts_with("no build has `-DOTHER=1`"));
    assert_eq!(assumption(&sizes(64), vote), "");

    let lifted = "\n  if (threadIdx.x < n) {\n    Slot mine = out[threadIdx.x];\n    __syncthreads();\n    mine += 1;\n    out[64 + threadIdx.x] = mine;\n  }\n";
    assert!(assumption(&twins("typedef int& Slot;", "typedef int Slot;"), lifted).contains("does not parse"));
}

#[test]
fn a_declarator_of_another_build_is_not_lost() {
    let body = "
  if (threadIdx.x < n) {
    int v = in[threadIdx.x]
#ifdef OTHER
        , n = 3
#endif
        ;
    __syncthreads();
    out[threadIdx.x] = v + n;
  }
";
    let project = Project::of(&[("main.cu", kernel(body, "64"))]);
    project.run(&["apply", "--accept-assumptions"]);
    assert!(project.text("main.cu").contains("#ifdef OTHER\n        , n = 3"));
}

#[test]
fn a_default_of_32_is_the_warps_size_only_by_such_a_name() {
    let takes_ballot = |name: &str| {
        let body = format!("\n  if (threadIdx.x % 32 < {name}) out[threadIdx.x] = __popc(__ballot(1));\n");
        let source = format!("#ifndef {name}\n#define {name} 32\n#endif\n{}", kernel(&body, "64"));
        migrated(&source, &[]).contains("mask")
    };
    assert!(takes_ballot("WARP_LANES_USED"));
    assert!(!takes_ballot("MY_WARP_SIZE"));
}

#[test]
fn a_template_argument_from_a_local_changes_with_what_sets_that() {
    let source = "constexpr int chosen() {\n#if MODE + 0 == 2\n  return 20;\n#endif\n  return 32;\n}
template <int N> __global__ void k(int* out) {
  if (threadIdx.x < N) out[threadIdx.x] = __popc(__ballot(1));
  __syncthreads();
}
void run(int* out) {
  constexpr int lanes = chosen();
  k<lanes><<<1, 32>>>(out);
}
";
    assert!(migrated(source, &[]).contains("__ballot_sync(mask, 1)"));
}
