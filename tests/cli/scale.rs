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

/// The peak of the main process, in bytes. It is read while the process waits to write its diff.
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

#[cfg(target_os = "linux")]
#[test]
fn memory_grows_by_less_than_a_gibibyte_for_a_million_lines() {
    let measure = |files: usize| {
        let project = Project::of(&[("common.cuh", "__device__ inline int twice(int x) { return 2 * x; }\n")]);
        let mut lines = 0;
        for file in 0..files {
            let kernels =
                (0..50).map(|number| barrier(&format!("k{file}_{number}")).replace("row[0]", "twice(row[0])"));
            let text = String::from("#include \"common.cuh\"\n") + &kernels.collect::<String>();
            lines += text.lines().count();
            project.write(format!("{file}.cu"), text);
        }
        (lines, peak_of_diff(&project))
    };
    let (small, large) = (measure(10), measure(60));
    let per_line = large.1.saturating_sub(small.1) / (large.0 - small.0);
    assert!(per_line < 1024, "{per_line} bytes a line");
}
