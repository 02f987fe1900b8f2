//! Status 2, and messages that name the cause.

use crate::common::{Project, Ran};
use crate::fixtures::{CLEAN, assert_says, barrier};

fn project() -> Project {
    Project::of(&[("a.cu", barrier("a"))])
}

#[test]
fn bad_arguments_are_named() {
    let project = project();
    project.refuses(&["check", "absent.cu"], &["absent.cu", "No such file"]);
    project.refuses(&["apply", "-I", "absent"], &["include folder", "absent"]);
    project.refuses(&["check", "--select", "barier"], &["unknown rule `barier`", "divergent-barrier"]);
    project.refuses(&["check", "--ignore", "all"], &["nothing would be checked"]);
    project.refuses(&["check", "--exclude", "a["], &["a["]);
    project.refuses(&["check", "-D", "=1"], &["`=1` defines no macro"]);
    project.refuses(&["check", "--jobs", "0"], &["--jobs"]);
    project.refuses(&["explain", "barier"], &["barier", "divergent-barrier"]);
}

#[test]
fn a_tree_with_no_cuda_is_not_called_clean() {
    Project::of(&[("main.c", "int main() {}\n")]).refuses(&["check"], &["no CUDA"]);
}

#[test]
fn host_code_that_uses_the_toolkit_is_cuda() {
    let project = Project::of(&[
        ("call.cpp", "void wait() { cudaThreadSynchronize(); }\n"),
        ("device.h", "extern cudaDeviceProp device;\n"),
        ("field.cpp", "#include \"device.h\"\nint rate() { return device.clockRate; }\n"),
        ("texture.h", "texture<float, 2> image;\n"),
        ("driver.cpp", "#include <cuda.h>\nvoid start() { cuInit(0); }\n"),
    ]);
    for (file, findings) in [("call.cpp", 1), ("field.cpp", 1), ("texture.h", 1), ("driver.cpp", 0)] {
        assert_eq!(project.found("path", &["--select", "removed-api", file]), vec![file; findings]);
    }
}

#[test]
fn an_output_that_cannot_be_written_is_a_failure() {
    let project = project();
    assert_says(&project.expect(2, &["diff", "--html", "absent/report.html"]).stderr, &["cannot write absent/report"]);
    let ran = project.shell("warpmend check > /dev/full");
    assert_eq!(ran.status, Some(2));
    assert_says(&ran.stderr, &["No space left"]);
}

#[test]
fn a_closed_pipe_changes_no_status() {
    let project = project();
    for (arguments, status) in [("check", 1), ("diff", 1), ("explain thread-order", 0), ("completions bash", 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = std::process::Command::new(crate::fixtures::WARPMEND);
        command.args(arguments.split(' ')).current_dir(project.path());
        let ended = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(ended.code(), Some(status), "{arguments}");
    }
}

#[test]
fn without_libclang_each_command_that_needs_it_names_the_package() {
    let project = Project::of(&[("a.cu", CLEAN), ("lib/libclang.so", "not a library")]);
    let run = |command| Ran::of(project.command().arg(command).env("LIBCLANG_PATH", project.path().join("lib")));
    for command in ["check", "diff", "apply", "doctor"] {
        let ran = run(command);
        assert_eq!(ran.status, Some(2), "{command}");
        assert_says(&(ran.stdout + &ran.stderr), &["libclang1-19"]);
    }
    assert_eq!(run("explain").status, Some(0));
}
