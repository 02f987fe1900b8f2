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
