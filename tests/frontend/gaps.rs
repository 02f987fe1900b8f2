//! Code that was not checked never looks clean.

use crate::common::{Project, in_parallel};
use crate::places;

fn gaps(source: &str) -> Vec<String> {
    places(&Project::of(&[("a.cu", source)]).report(&[]), "unanalyzed")
}

#[test]
fn code_that_no_run_reaches_is_listed() {
    let chain: String = (1..60).map(|n| format!("__device__ void f{n}() {{ f{}(); }} ", n - 1)).collect();
    let deep = format!("__device__ void f0() {{ __syncthreads(); }}\n{chain}\n__global__ void k() {{ f59(); }}");
    let inputs: [(&str, &[&str]); 7] = [
        ("__global__ void k() {\n each([] {\n __syncthreads(); }); }", &["a.cu:3 unreached"]),
        ("__global__ void k() {\n auto f = [] {\n __syncthreads(); };\n each(f); }", &["a.cu:3 unreached"]),
        (
            "__device__ void wait() { __syncthreads(); }\n__global__ void k() { each([] { wait(); }); }",
            &["a.cu:2 unreached"],
        ),
        (
            "#define SYNC __syncthreads()\n__global__ void k() { each([] { SYNC; }); }",
            &["a.cu:1 unreached", "a.cu:2 unreached"],
        ),
        ("__global__ void k() { goto b;\n a: __syncthreads(); return;\n b: goto a; }", &["a.cu:2 unreached"]),
        (
            "__device__ void f(int n) { if (n) f(n - 1);\n else __syncthreads(); }\n__global__ void k() { f(9); }",
            &["a.cu:2 unreached"],
        ),
        (&deep, &["a.cu:1 limit", "a.cu:2 limit"]),
    ];
    in_parallel(&inputs, |(source, wanted)| assert_eq!(gaps(source), *wanted, "{source}"));
}

#[test]
fn code_that_no_thread_can_reach_has_been_judged() {
    let inputs = [
        "__global__ void k() { if (false) __syncthreads(); }",
        "__global__ void k() { if (false) each([] { __syncthreads(); }); }",
        "__global__ void k() { auto f = [] { __syncthreads(); }; if (false) f(); }",
        "template <class F> __device__ void each(F f) { f(); }\n__global__ void k() { each([] { __syncthreads(); }); }",
    ];
    in_parallel(&inputs, |source| assert_eq!(gaps(source), [""; 0], "{source}"));
}
