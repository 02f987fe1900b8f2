//! Code whose meaning cannot be kept is left alone, with the reason.

use crate::common::Project;
use crate::kernel;

#[track_caller]
fn assert_refused(source: &str, reason: &str) {
    let project = Project::of(&[("main.cu", source)]);
    let report = project.output(&["check"]).unwrap();
    assert!(report.split_whitespace().collect::<Vec<_>>().join(" ").contains(reason), "{report}");
    assert_eq!(project.run(&["apply", "--accept-assumptions"]).status, Some(1));
    assert_eq!(project.text("main.cu"), source);
}

#[test]
fn arms_with_unequal_barriers() {
    let body = "if (threadIdx.x < 32) { __syncthreads(); out[0] = 1; __syncthreads(); } else { __syncthreads(); }";
    assert_refused(&kernel(body, "64"), "different numbers of barriers");
}

#[test]
fn a_split_across_a_preprocessor_conditional() {
    let body = "
  if (threadIdx.x < n) {
#ifndef QUICK
    out[threadIdx.x] = 1;
    __syncthreads();
#else
    out[threadIdx.x] = 2;
#endif
    out[threadIdx.x] += in[0];
  }
";
    assert_refused(&kernel(body, "64"), "preprocessor conditional");
}

#[test]
fn a_constructor_that_idle_threads_would_run() {
    let ticket = "struct Ticket { int number; __device__ Ticket(int* next) : number(atomicAdd(next, 1)) {} };\n";
    let body = "if (threadIdx.x < n) { Ticket mine(out); __syncthreads(); out[1 + threadIdx.x] = mine.number; }";
    assert_refused(&format!("{ticket}{}", kernel(body, "64")), "its constructor");
}

#[test]
fn an_object_whose_class_only_an_instance_shows() {
    let classes = [
        (
            "struct Own { int v; __device__ Own(const int* p) : v(*p) {} };",
            "T mine(in + threadIdx.x);",
            "its constructor",
        ),
        ("struct Own { int v; __device__ Own() : v(atomicAdd(&made, 1)) {} };", "T mine;", "its constructor"),
        (
            "struct Part { __device__ Part() { atomicAdd(&made, 1); } }; struct Own { int v; Part part; };",
            "T mine;",
            "its constructor",
        ),
        (
            "struct Own { int v, all[2], *top; __device__ Own() {} __device__ Own(int v) : v(v), top(all) {} };",
            "T mine(in[0]);",
            "its constructor",
        ),
        ("struct Own { int v; __device__ ~Own() { atomicAdd(&made, 1); } };", "T mine;", "its destructor"),
    ];
    for (class, declaration, reason) in classes {
        let body = format!("if (threadIdx.x < n) {{ {declaration} __syncthreads(); out[threadIdx.x] = mine.v; }}");
        let kernel = kernel(&body, "64").replace("k<<<", "k<Own><<<");
        assert_refused(&format!("__device__ int made;\n{class}\ntemplate <class T> {kernel}"), reason);
    }
}

#[test]
fn a_parameter_that_would_change_what_a_call_means() {
    let waits = "__device__ int wait(int v) { __syncthreads(); return v; }";
    let overloaded = format!("{waits}\n__device__ int wait(int v, int more) {{ return v + more; }}\n");
    let body = "if (threadIdx.x < n) out[threadIdx.x] = wait(1);";
    assert_refused(&(overloaded + &kernel(body, "64")), "cannot take another parameter");

    let overriding = format!(
        "struct Base {{ __device__ virtual int wait(int v) {{ return v; }} }};\nstruct Own : Base {{ {waits} }};\n"
    );
    let body = "Own own; if (threadIdx.x < n) out[threadIdx.x] = own.wait(1);";
    assert_refused(&(overriding + &kernel(body, "64")), "cannot take another parameter");

    let policies = format!(
        "struct Own {{ {waits} }};\nstruct Other {{ __device__ int wait(int v, int scale = 3) {{ return v * scale; }} }};\n"
    );
    let launches = "k<Other><<<4, 64>>>(out, in, n); k<Own><<<";
    let kernel = kernel(&body.replace("Own", "T"), "64").replace("k<<<", launches);
    assert_refused(&format!("{policies}template <class T> {kernel}"), "default cannot be copied");
}

#[test]
fn a_barrier_that_is_reached_by_no_call_of_its_own_name() {
    let pointed_to = "__device__ int wait(int v) { __syncthreads(); return v; }\ntemplate <int (*F)(int)> ";
    let kernel_of = |body| kernel(&format!("if (threadIdx.x < n) {{ {body} }}"), "64");
    let through_pointer = kernel_of("out[threadIdx.x] = F(1);").replace("k<<<", "k<wait><<<");
    assert_refused(&format!("{pointed_to}{through_pointer}"), "cannot take another parameter");

    let phase = "struct Phase { __device__ ~Phase() { __syncthreads(); } };\n";
    assert_refused(&format!("{phase}{}", kernel_of("Phase phase; out[threadIdx.x] = 1;")), "through a destructor");
}

#[test]
fn a_name_that_would_mean_something_else_in_a_wider_scope() {
    let body = "if (threadIdx.x < n) { typedef short sum; __syncthreads(); out[threadIdx.x] = (sum)in[0]; }
                out[64 + threadIdx.x] = (sum)in[1];";
    assert_refused(&format!("typedef int sum;\n{}", kernel(body, "64")), "change the meaning of later code");
}

#[test]
fn a_variable_that_only_another_build_declares() {
    let body = "
  if (threadIdx.x < n) {
#ifdef WEIGHTED
    const int weight = in[threadIdx.x];
#endif
    __syncthreads();
#ifdef WEIGHTED
    out[threadIdx.x] = weight;
#endif
  }
";
    assert_refused(&kernel(body, "64"), "only another build declares it");
}

#[test]
fn a_sync_in_a_function_that_the_host_compiles_too() {
    let helper = "__host__ __device__ void add(volatile int* s, int i, int j) { s[i] += s[j]; }\n";
    let body = "__shared__ int s[64]; s[threadIdx.x] = in[threadIdx.x]; __syncthreads();
                add(s, threadIdx.x, threadIdx.x + 1); __syncthreads(); out[threadIdx.x] = s[threadIdx.x];";
    assert_refused(&format!("{helper}{}", kernel(body, "32")), "compiled for the host too");
}

#[test]
fn an_instruction_under_a_predicate() {
    let body = r#"int v = in[threadIdx.x];
        asm volatile("{ .reg .pred p; setp.lt.s32 p, %0, 16; @p shfl.bfly.b32 %0, %0, 1, 0x1f; }" : "+r"(v));
        out[threadIdx.x] = v;"#;
    assert_refused(&kernel(body, "32"), "has a predicate");
}

#[test]
fn a_mask_that_also_sets_a_variable() {
    let body = "unsigned m = 0; if (threadIdx.x < 5) out[threadIdx.x] = __ballot_sync(m = ~0u, 1); __syncthreads(); out[32 + threadIdx.x] = m;";
    assert_refused(&kernel(body, "32"), "also sets a variable");
}

#[test]
fn a_barrier_reached_through_recursion() {
    let helper = "__device__ void wait(int times) { __syncthreads(); if (times) wait(times - 1); }\n";
    assert_refused(&format!("{helper}{}", kernel("if (threadIdx.x < n) wait(2);", "64")), "recursion");
}

#[test]
fn a_refusal_leaves_the_other_functions_to_be_fixed() {
    let good = "__global__ void good(int* out) { out[threadIdx.x] = __ballot(1); }\nvoid go(int* out) { good<<<1, 32>>>(out); }\n";
    let body = "if (threadIdx.x < 32) { __syncthreads(); __syncthreads(); } else { __syncthreads(); }";
    let project = Project::of(&[("main.cu", format!("{good}{}", kernel(body, "64")))]);
    project.output(&["apply"]).unwrap();
    assert_eq!(Vec::from_iter(project.rules(&[]).unwrap()), ["divergent-barrier"]);
    assert!(project.text("main.cu").contains(body));
}
