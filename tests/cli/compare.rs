//! `compare`, on migrations by hand.

use serde_json::Value;

use crate::common::{Project, entries, field};
use crate::fixtures::{assert_says, barrier, shuffle};

const TAIL: &str = "__global__ void total(float* out, const float* in) {
  __shared__ volatile float s[64];
  const int t = threadIdx.x;
  s[t] = in[t];
  __syncthreads();
  if (t < 32) {
    for (int d = 32; d > 0; d /= 2) { s[t] += s[t + d]; }
  }
  if (t == 0) *out = s[0];
}
void run(float* out, const float* in) { total<<<1, 64>>>(out, in); }
";
const STEP: &str = "s[t] += s[t + d];";

#[test]
fn a_block_of_unknown_size_is_tried_with_a_thread_for_each_shared_element() {
    let with = |sync: &str| {
        format!(
            "__global__ void turn(int* out, const int* in) {{
  __shared__ int s[96];
  const int t = threadIdx.x;
  s[t] = in[t];
  __syncthreads();
  const int mine = s[(t + 32) % 96];
  out[t] = mine;
  {sync}
  out[96 + t] = __shfl{}out[t ^ 1], 0);
}}
",
            if sync.is_empty() { "(" } else { "_sync(~0u, " }
        )
    };
    assert_eq!(compared(&with(""), &with("__syncwarp();"))[0].0, "agrees");
    assert_eq!(compared(&with(""), &with(";"))[0].0, "differs");
}

/// The verdict and the reason of each kernel.
fn compared(old: &str, new: &str) -> Vec<(String, String)> {
    let (old, new) = (Project::of(&[("a.cu", old)]), Project::of(&[("a.cu", new)]));
    let ran = new.run(&["compare", "--format", "json", old.path().to_str().unwrap()]);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let kernels = entries(&report, "kernels");
    assert_eq!(ran.status, Some(kernels.iter().any(|kernel| kernel["verdict"] == "differs").into()));
    kernels.iter().map(|kernel| (field(kernel, "verdict").to_owned(), field(kernel, "reason").to_owned())).collect()
}

#[track_caller]
fn assert_verdict(old: &str, new: &str, verdict: &str, reason: &str) {
    let kernels = compared(old, new);
    assert!(matches!(&kernels[..], [(said, why)] if said == verdict && why.contains(reason)), "{kernels:?}");
}

#[test]
fn a_right_migration_agrees() {
    let split = "float other = s[t + d]; __syncwarp(); s[t] += other; __syncwarp();";
    assert_verdict(TAIL, &TAIL.replace(STEP, split), "agrees", "made-up inputs");
}

#[test]
fn a_race_that_is_left_differs() {
    assert_verdict(TAIL, &TAIL.replace(STEP, "s[t] += s[t + d]; __syncwarp();"), "differs", "race for");
}

#[test]
fn another_order_of_float_additions_differs() {
    let ascending = "float other = s[t + (d < 32 ? 16 / d : d)]; __syncwarp(); s[t] += other; __syncwarp();";
    assert_verdict(TAIL, &TAIL.replace(STEP, ascending), "differs", "to `out[0]`");
}

#[test]
fn a_mask_that_leaves_out_a_caller_differs() {
    let old = shuffle("swap");
    assert_verdict(&old, &old.replace("__shfl_xor(", "__shfl_xor_sync(0xffff, "), "differs", "not in its own mask");
}

#[test]
fn a_barrier_that_stays_split_differs() {
    let old = barrier("blur");
    assert_verdict(&old, &old.replace("row[0]", "*row"), "differs", "have exited");
}

#[test]
fn a_kernel_that_a_migration_forgot_is_named_only_if_it_fails() {
    let migrated = shuffle("swap").replace("__shfl_xor(", "__shfl_xor_sync(~0u, ");
    let with = |other: &str| compared(&(shuffle("swap") + other), &(migrated.clone() + other));
    assert_says(&with(TAIL)[1].1, &["left as it was"]);
    assert_eq!(with(crate::fixtures::CLEAN).len(), 1);
    assert_eq!(compared(TAIL, &format!("// A remark.\n{TAIL}")), []);
}

#[test]
fn an_edit_under_a_test_for_one_value_is_reached() {
    let old = "__global__ void k(int* p) {\n  if (p[threadIdx.x] == 70001)\n    p[threadIdx.x] = 1;\n  p[threadIdx.x]++;\n}\n";
    assert_verdict(old, &old.replace("= 1;", "= 2;"), "differs", "beside 70001");
}

#[test]
fn what_cannot_be_run_says_why() {
    let old = shuffle("swap");
    assert_verdict(&old, &old.replace("  out[", "  __int128 wide = 1;\n  out["), "not-run", "128-bit");
    assert_verdict(&old, &old.replace("swap(int* out", "swap(int* out, int n = 0"), "not-run", "parameters");
}

#[test]
fn a_revision_is_compared_with_the_working_tree() {
    let project = Project::of(&[("src/a.cu", TAIL)]).committed();
    assert_says(&project.expect(0, &["compare", "HEAD"]).stderr, &["No kernel has changed"]);
    project.expect(0, &["apply"]);
    assert_says(&project.expect(0, &["compare", "HEAD"]).stdout, &["agrees: `total` at src/a.cu"]);
    project.write("src/a.cu", TAIL.replace("+=", "-="));
    let told = project.expect(1, &["compare", "HEAD", "src"]).stdout;
    assert_says(&told, &["shape: 1 block of 64 threads", "input: arrays of", "first: thread 0 of block 0 stores"]);
    project.refuses(&["compare", "no-such"], &["neither a folder nor a git revision"]);
}
