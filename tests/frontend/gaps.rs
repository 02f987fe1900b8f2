//! Code that was not checked never looks clean.

use crate::common::{Project, in_parallel};
use crate::{DIVERGENT, places};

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

#[test]
fn a_stray_escape_code_hides_nothing() {
    assert_eq!(gaps(&format!("\x1b[32m// pasted\x1b[0m\n{DIVERGENT}")), ["a.cu:3 parse-error"]);
}

#[test]
fn lock_step_code_under_an_inactive_test_is_listed() {
    let active = "__global__ void ok() { __syncthreads(); }\n";
    let step = "v[threadIdx.x] += v[threadIdx.x + 1];";
    let whole = format!("{active}#ifdef FAST\n__device__ void f(volatile int* v) {{ {step} }}\n#endif\n");
    let part = format!("{active}__device__ void f(volatile int* v) {{\n#ifdef FAST\n{step}\n#endif\n}}\n");
    assert_eq!([gaps(&whole), gaps(&part)], [["a.cu:3 inactive"], ["a.cu:4 inactive"]]);
}

#[test]
fn the_sums_of_the_summary_count_only_sites() {
    let source =
        "__global__ void k() {\n__syncthreads();\neach([] { __syncwarp(); });\n#if 0\n__syncthreads();\n#endif\n}\n";
    let summary = Project::of(&[("a.cu", source), ("b.cu.in", DIVERGENT)]).run(&["check"]).stdout;
    let wanted = "Analysed 1 of 3 barriers and warp intrinsics: 1 unanalyzed, 1 in inactive code.\nAlso not analysed: 1 other place.";
    assert!(summary.contains(wanted), "{summary}");
}

#[test]
fn cuda_that_is_not_read_is_listed() {
    let project = Project::of(&[("p/ok.cu", "__global__ void ok() {}"), ("out/k.cu", DIVERGENT)]);
    for name in ["a.cu.in", "b.cuh.j2", "c.py", ".hidden/d.cu", "made/e.cu", "README.md"] {
        project.write(format!("p/{name}"), DIVERGENT);
    }
    project.write("p/.gitignore", "made");
    project.write("p/f.cpp", format!("auto message = \"no __syncthreads() here\";\nauto source = R\"({DIVERGENT})\";"));
    for (link, target) in [("p/g.cu", "../out/k.cu"), ("p/h", "../out")] {
        std::os::unix::fs::symlink(target, project.path().join(link)).unwrap();
    }
    project.write("p/warpmend.toml", "");
    let listed = places(&project.report(&["p"]), "unanalyzed");
    let wanted = [".hidden/d.cu:1", "a.cu.in:1", "b.cuh.j2:1", "c.py:1", "f.cpp:2", "g.cu:1", "h:1", "made/e.cu:1"];
    assert_eq!(listed, wanted.map(|place| format!("p/{place} unread")));
}

#[test]
fn a_statement_in_a_string_is_cuda_only_in_a_file_that_compiles_strings() {
    let file = "__global__ void ok() {}\nauto text = \"sum += __shfl_down(sum, 1);\";\n";
    let listed = |more: &str| places(&Project::of(&[("a.cu", format!("{file}{more}"))]).report(&[]), "unanalyzed");
    assert!(listed("").is_empty());
    assert_eq!(listed("#include <nvrtc.h>"), ["a.cu:2 unread"]);
    assert_eq!(listed("auto head = \"__device__ int f(int sum) {\";"), ["a.cu:2 unread"]);
}

#[test]
fn a_site_that_a_macro_makes_a_string_of_is_no_code() {
    let source = "#define QUOTE(x) #x\n#define BOTH(a, ...) a, QUOTE(__VA_ARGS__)\n__global__ void ok() {}
        const char* a[] = {QUOTE(__any(1)), BOTH(\"\", f(1, __all(1)))};
        const char* b = QUOTE(__global__ void k() { __syncthreads(); });
        auto c = BOTH([] { __syncthreads(); }, 1);";
    let listed = places(&Project::of(&[("a.cu", source)]).report(&[]), "unanalyzed");
    assert_eq!(listed, ["a.cu:4 inactive", "a.cu:4 inactive", "a.cu:5 unread", "a.cu:6 parse-error"]);
}

#[test]
fn a_large_unit_is_spared_only_if_its_macros_leave_it_no_cuda() {
    let layer = format!(
        "#pragma once\n/*{}*/\n#if ON\n#define KERNEL __global__\n#define FUNCTION __device__\n#else\n#define KERNEL\n\
         #define FUNCTION\n#endif\n#define SYNC() __syncthreads()\n#define LANE threadIdx.x\n\
         template <int N> __global__ void k() {{ if (threadIdx.x < 64) __syncthreads(); }}\n\
         template <int N> void launch() {{ k<N><<<1, N>>>(); }}\ninline void safely() {{ launch<64>(); }}\n",
        " ".repeat(300_000)
    );
    let project = Project::of(&[
        ("layer.h", layer.as_str()),
        ("first.cu", "#include \"layer.h\"\n__global__ void ok() {}"),
        (
            "idle.cpp",
            "#include \"layer.h\"\nFUNCTION int f() { return 1; }\n#if ON\nKERNEL void g() { SYNC(); }\n#endif",
        ),
        ("on.cpp", "#define ON 1\n#include \"layer.h\"\nKERNEL void h() { if (LANE < 7) SYNC(); }"),
        ("launches.cpp", "#include \"layer.h\"\nFUNCTION int f() { return 1; }\nvoid run() { launch<128>(); }"),
    ]);
    let log = project.run(&["check", "-vv"]).stderr;
    let spared = Vec::from_iter(log.lines().filter(|line| line.contains("needs no parse")));
    assert!(!spared.is_empty() && spared.iter().all(|line| line.ends_with("idle.cpp")), "{log}");
    let report = project.report(&[]);
    assert_eq!(places(&report, "findings").len(), 2, "{report}");
    assert_eq!(places(&report, "unanalyzed"), ["idle.cpp:4 inactive"]);
}

#[test]
fn a_launch_in_a_template_makes_a_fix_assumed() {
    let kernel = "__global__ void k(int* p) { p[threadIdx.x] = __shfl_xor(p[threadIdx.x], 1); }\nvoid a(int* p) { k<<<1, 64>>>(p); }";
    let project = Project::of(&[("k.cu", kernel)]);
    assert_eq!(project.report(&[])["findings"][0]["fix"]["safety"], "safe");
    project.write("b.cu.in", "void b(int* p) { k<<<1, @THREADS@>>>(p); }");
    assert_eq!(project.report(&[])["findings"][0]["fix"]["safety"], "assumed");
}

#[test]
fn a_run_that_checks_nothing_or_breaks_down_does_not_pass() {
    let status =
        |name: &str, text: &str, flags: &[&str]| Project::of(&[(name, text)]).run(&[&["check"], flags].concat()).status;
    assert_eq!(status("a.cu", DIVERGENT, &["--exclude", "*.cu"]), Some(2));
    assert_eq!(status("a.cu.in", DIVERGENT, &[]), Some(2));
    let crash = "#pragma clang __debug crash\n__global__ void k();\nvoid run() { k<<<1, 1>>>(); }";
    assert_eq!(status("a.cu", crash, &[]), Some(1));
}

#[test]
fn hip_is_told_from_cuda_that_has_a_branch_for_it() {
    let kernel =
        |name: &str| format!("__global__ void {name}(int* p) {{ p[threadIdx.x] = __ballot(threadIdx.x > 3); }}\n");
    let runtime = "#include <hip/hip_runtime.h>\n";
    let project = Project::of(&[
        ("a.hip", format!("#include \"own.h\"\n#include \"both.h\"\n{}", kernel("a"))),
        ("guarded.h", format!("#ifndef GUARD\n#define GUARD\n{runtime}#endif\n")),
        ("b.cpp", format!("#include \"guarded.h\"\n{}", kernel("b"))),
        ("own.h", kernel("own")),
        ("both.h", kernel("both")),
        ("c.cu", format!("#ifdef USE_ROCM\n{runtime}#endif\n#include \"both.h\"\n{}", kernel("c"))),
    ]);
    let report = project.report(&[]);
    assert_eq!(places(&report, "findings"), ["both.h:1 legacy-intrinsic", "c.cu:5 legacy-intrinsic"]);
    assert_eq!(
        places(&report, "unanalyzed"),
        ["a.hip", "b.cpp", "guarded.h", "own.h"].map(|it| format!("{it}:1 inactive"))
    );
    let diff = project.run(&["diff", "--accept-assumptions"]).stdout;
    assert_eq!(Vec::from_iter(diff.lines().filter(|line| line.starts_with("+++"))), ["+++ b/c.cu"]);
}

#[test]
fn host_code_with_the_name_of_an_intrinsic_is_no_site() {
    let host = "struct Set {\n bool __any(int);\n bool has() { return __any(1) && stream.sync(); }\n};\n\
                bool f(Set& s, Set* p) { return s.__any(1) || p->__any(2); }\nusing ::__shfl;\n";
    let report = Project::of(&[("a.cu", format!("{host}{DIVERGENT}"))]).report(&[]);
    assert_eq!((report["sites"].as_u64(), places(&report, "unanalyzed")), (Some(1), vec![]));
}

#[test]
fn a_call_among_the_arguments_of_a_specialization_is_scanned() {
    let special = "struct F { constexpr int code() const { return 4; } };\nconstexpr F f;\n\
                   template <int N> __device__ int widen(int);\ntemplate <> __device__ int widen<f.code()>(int x) { return x; }\n";
    let report = Project::of(&[("a.cu", format!("{special}{DIVERGENT}"))]).report(&[]);
    assert_eq!(places(&report, "findings"), ["a.cu:6 divergent-barrier"]);
}
