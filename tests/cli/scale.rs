//! Trees of many units: what they share, and the memory that they take.

use std::io::Read;
use std::process::{Command, Stdio};

use crate::common::Project;
use crate::fixtures::{WARPMEND, assert_says, barrier};

fn launched(kernel: &str, body: &str) -> String {
    format!(
        "#include \"common.cuh\"\n__global__ void {kernel}(int* p) {{\n  {body}\n}}\n\
         void run_{kernel}(int* p) {{ {kernel}<<<1, 64>>>(p); }}\n"
    )
}

#[test]
fn a_macro_is_edited_only_as_all_units_need_it() {
    let header = "#define SWAP(v) __shfl_xor(v, 1)\n";
    let whole_warp = "p[threadIdx.x] = SWAP(p[threadIdx.x]);";
    let project = |second: &str| {
        let files =
            [("common.cuh", header.into()), ("a.cu", launched("a", whole_warp)), ("b.cu", launched("b", second))];
        Project::of(&files)
    };
    let alike = project(whole_warp);
    assert_says(&alike.expect(0, &["apply", "--style", "intrinsics"]).stderr, &["Fixed 2 findings"]);
    assert_says(&alike.text("common.cuh"), &["__shfl_xor_sync(0xffffffff"]);
    assert_says(&alike.text("b.cu"), &["SWAP("]);

    let unlike = project(&format!("if (threadIdx.x < 16) {whole_warp}"));
    assert_says(&unlike.expect(0, &["apply", "--style", "intrinsics"]).stderr, &["Fixed 2 findings"]);
    assert_eq!(unlike.text("common.cuh"), header);
}

#[test]
fn a_shared_function_gets_one_change_for_all_units() {
    let header = "__device__ inline void post(int* p) {\n  p[threadIdx.x] = 1;\n  __syncthreads();\n}\n";
    let project = Project::of(&[
        ("common.cuh", header.into()),
        ("a.cu", launched("a", "if (threadIdx.x < 40) post(p);")),
        ("b.cu", launched("b", "post(p);")),
        ("c.cu", launched("c", "if (threadIdx.x < 20) post(p);")),
    ]);
    assert_says(&project.expect(0, &["apply"]).stderr, &["Fixed 2 findings", "of 3 files"]);
    assert_eq!(project.text("b.cu"), launched("b", "post(p);"));
}

/// The peak of the main process, in bytes. It is read while the process waits to write its diff,
/// which must be longer than a pipe holds.
#[cfg(target_os = "linux")]
fn peak_of_diff(project: &Project) -> usize {
    let mut command = Command::new(WARPMEND);
    command.args(["diff", "-j2"]).current_dir(project.path()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(1));
    let kilobytes = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    kilobytes.parse::<usize>().unwrap() << 10
}

/// How many bytes the peak grows for each further line of files of 50 kernels, which all include `header`.
#[cfg(target_os = "linux")]
fn growth(header: &str, kernel: impl Fn(&str, usize) -> String) -> usize {
    let [small, large] = [40, 100].map(|files| {
        let (project, mut lines) = (Project::of(&[("common.cuh", header)]), 0);
        for file in 0..files {
            let kernels = (0..50).map(|number| kernel(&format!("k{file}_{number}"), number));
            let text = format!("#include \"common.cuh\"\n{}", kernels.collect::<String>());
            lines += text.lines().count();
            project.write(format!("{file}.cu"), text.replace("= out[threadIdx.x];", "= helper(out[threadIdx.x]);"));
        }
        (lines, peak_of_diff(&project))
    });
    large.1.saturating_sub(small.1) / (large.0 - small.0)
}

#[cfg(target_os = "linux")]
#[test]
fn a_million_lines_of_faulty_kernels_fit_a_gibibyte() {
    let bytes = growth("__device__ inline int helper(int x) { return 2 * x; }\n", |name, _| barrier(name));
    assert!(bytes < 1024, "{bytes} bytes a line");
}

#[cfg(target_os = "linux")]
#[test]
fn a_million_lines_that_share_a_faulty_helper_fit_a_gibibyte() {
    let kernel = |name: &str, number: usize| match number % 10 {
        0 => barrier(name),
        _ => barrier(name).replace("if (threadIdx.x < n)", ""),
    };
    let bytes = growth("__device__ inline int helper(int x) { return __shfl_xor(x, 1); }\n", kernel);
    assert!(bytes < 1024, "{bytes} bytes a line");
}
