//! `check --changed`

use crate::common::Project;
use crate::fixtures::{assert_says, barrier};

/// Right in a block of 64, and divergent in a larger one.
const KERNEL: &str = "__global__ void k() { if (threadIdx.x < 64) __syncthreads(); }\n";

/// Writes `bad` in place of `good` in the first file. Only that causes a finding in `k`, which lies in another.
#[track_caller]
fn finds_what_a_change_causes(files: &[(&str, &str)], good: &str, bad: &str) {
    let project = Project::of(files);
    project.write("other/old.cu", barrier("old"));
    let (changed, text) = files[0];
    assert_eq!(project.found("function", &[]), ["old"]);
    assert!(project.found("function", &["--changed", changed]).is_empty());
    project.write(changed, text.replace(good, bad));
    assert_eq!(project.found("function", &["--changed", changed]), ["k"]);
}

#[test]
fn a_launch() {
    let launch = "#include \"k.cuh\"\nvoid run() { k<<<1, 64>>>(); }";
    let earlier = "#include \"k.cuh\"\nvoid first() { k<<<1, 32>>>(); }";
    finds_what_a_change_causes(&[("run.cu", launch), ("k.cuh", KERNEL), ("first.cu", earlier)], "64", "128");
    let apart = "__global__ void k();\nvoid run() { k<<<1, 64>>>(); }";
    finds_what_a_change_causes(&[("run.cu", apart), ("k.cu", KERNEL)], "64", "128");
}

#[test]
fn a_header() {
    let unit = format!("#include \"all.h\"\n{KERNEL}void run() {{ k<<<1, BLOCK>>>(); }}");
    let size = ("size.h", "#define BLOCK 64");
    finds_what_a_change_causes(&[size, ("all.h", "#include \"size.h\""), ("k.cu", &unit)], "64", "128");
    finds_what_a_change_causes(&[size, ("all.h", "#define H \"size.h\"\n#include H"), ("k.cu", &unit)], "64", "128");
}

#[test]
fn a_macro_that_is_taken_away() {
    let unit = format!("#include \"small.h\"\n{KERNEL}#ifdef SMALL\n#define N 64\n#else\n#define N 128\n#endif\n");
    let unit = unit + "void run() { k<<<1, N>>>(); }";
    finds_what_a_change_causes(&[("small.h", "#define SMALL"), ("k.cu", &unit)], "#define SMALL", "");
}

#[test]
fn a_macro_that_configures_a_header() {
    let header = "__global__ void k() {\n#ifndef WHOLE\n  if (threadIdx.x % 2)\n#endif\n  __syncthreads();\n}";
    let unit = "#define WHOLE\n#include \"k.cuh\"\n__global__ void a() {}";
    finds_what_a_change_causes(&[("a.cu", unit), ("k.cuh", header)], "#define WHOLE", "");
}

#[test]
fn the_arguments_of_a_template_that_launches() {
    let header = format!("{KERNEL}template <int N> void launch() {{ k<<<1, N>>>(); }}");
    let first = "#include \"k.cuh\"\nvoid first() { launch<32>(); }\n__global__ void a() {}";
    let user = "#include \"k.cuh\"\nvoid run() { launch<64>(); }\n__global__ void b() {}";
    finds_what_a_change_causes(&[("run.cu", user), ("k.cuh", &header), ("first.cu", first)], "64", "128");
}

#[test]
fn host_code_that_calls_a_launcher() {
    let body = "__shared__ volatile int s[256]; s[threadIdx.x] = 1; if (threadIdx.x < 64) __syncthreads();";
    let unit = format!("#include \"api.h\"\n__global__ void k() {{ {body} }}\nvoid launch(int n) {{ k<<<1, n>>>(); }}");
    let main = "#include \"api.h\"\nint main() { launch(64); }";
    finds_what_a_change_causes(&[("main.cpp", main), ("api.h", "void launch(int);"), ("k.cu", &unit)], "64", "128");
}

#[test]
fn a_device_function_of_another_unit() {
    let helper = "#include \"api.h\"\n__device__ bool goes_on(int t) { return true; }";
    let unit = "#include \"api.h\"\n__global__ void k() { if (goes_on(threadIdx.x)) __syncthreads(); }
        void run() { k<<<1, 128>>>(); }";
    let files = [("helper.cu", helper), ("api.h", "__device__ bool goes_on(int);"), ("k.cu", unit)];
    finds_what_a_change_causes(&files, "true", "t < 64");
}

#[test]
fn settings_and_a_deleted_source_affect_everything_and_other_files_nothing() {
    let project = Project::of(&[("a.cu", barrier("a")), ("warpmend.toml", String::new()), ("notes.py", String::new())]);
    project.write("known.json", r#"{"version": 1, "findings": []}"#);
    for changed in ["warpmend.toml", "known.json", "gone.h", "."] {
        project.expect(1, &["check", "--baseline", "known.json", "--changed", changed]);
    }
    assert_says(&project.expect(0, &["check", "--changed", "notes.py"]).stdout, &["what the changed files can affect"]);
}
