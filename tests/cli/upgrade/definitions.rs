//! The project's own functions that nvcc now refuses.

use super::{assert_refused, upgraded};

const ATOMIC_ADD: &str = "__device__ double atomicAdd(double* at, double value) {
  return __longlong_as_double(atomicCAS((unsigned long long*)at, 0ull, __double_as_longlong(*at + value)));
}
";

#[test]
fn an_own_atomic_add_is_kept_for_the_gpus_that_lack_one() {
    let guarded = format!("#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600\n{ATOMIC_ADD}#endif\n");
    assert_eq!(upgraded("a.cu", ATOMIC_ADD), guarded);
    // The host's pass takes `__CUDA_ARCH__` for 0.
    let leaky = |inner: &str| format!("#if __CUDA_ARCH__ < 600\n{inner}#endif\n");
    assert_eq!(upgraded("a.cu", &leaky(ATOMIC_ADD)), leaky(&guarded));
}

#[test]
fn one_that_does_not_clash_stays() {
    let in_namespace = format!("namespace ours {{\n{ATOMIC_ADD}}}\n");
    let guarded = format!("#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 600\n#else\n{ATOMIC_ADD}#endif\n");
    for source in [in_namespace, guarded, ATOMIC_ADD.replace("double value", "double value, int")] {
        assert_eq!(upgraded("a.cu", &source), source);
    }
}

#[test]
fn one_that_does_more_is_reported() {
    assert_refused("a.cu", &ATOMIC_ADD.replace("*at + value", "fmin(*at + value, 1.0)"), "something else");
}

#[test]
fn an_operator_is_marked_only_if_device_code_calls_it() {
    let operator = "inline float2 operator-(float2 a) { return make_float2(-a.x, -a.y); }\n";
    let kernel = "__global__ void k(float2* p) { *p = -*p; }\n";
    assert_eq!(upgraded("a.cu", &format!("{operator}{kernel}")), format!("__host__ __device__ {operator}{kernel}"));
    let for_host = format!("{operator}{}", kernel.replace("__global__ ", ""));
    assert_eq!(upgraded("a.cu", &for_host), for_host);
}
