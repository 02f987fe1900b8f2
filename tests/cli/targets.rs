//! Grading by toolkit and architecture, and upgrades.

use crate::common::{Project, entries};
use crate::fixtures::{RACE, assert_says, barrier, demo, shuffle};

#[test]
fn what_still_runs_in_lock_step_is_a_warning() {
    let project = demo();
    assert_eq!(project.found("level", &[]), ["error"; 5]);
    let pascal = ["--toolkit", "12.4", "--arch", "sm_60"];
    assert_eq!(project.found("level", &pascal), ["warning", "warning", "warning", "warning", "error"]);
    assert_eq!(project.found("level", &["--toolkit", "12.4", "--arch", "sm_60,sm_70"]), ["error"; 5]);
    project.expect(1, &[&["check", "reduce.cu"][..], &pascal].concat());
}

#[test]
fn correct_code_that_is_selected_is_only_a_note() {
    let project = Project::of(&[("a.cu", crate::fixtures::CLEAN)]);
    assert_eq!(project.found("level", &["--select", "raw-sync-intrinsic"]), ["note"]);
    project.expect(0, &["check", "--select", "default,raw-sync-intrinsic"]);
}

#[test]
fn a_pair_that_does_not_exist_says_why() {
    let project = demo();
    project.refuses(&["check", "--toolkit", "13.0", "--arch", "sm_60"], &["sm_60", "dropped after CUDA 12.9"]);
    project.refuses(&["check", "--toolkit", "10.2"], &["sm_90", "came with CUDA 11.8", "--arch"]);
    project
        .refuses(&["check", "--from-toolkit", "8.0", "--from-arch", "sm_70"], &["came with CUDA 9.0", "--from-arch"]);
    project.refuses(&["check", "--arch", "sm_65"], &["unknown architecture sm_65"]);
    project.refuses(&["check", "--toolkit", "12.7"], &["CUDA 12.7"]);
    project.refuses(&["check", "--toolkit", "new"], &["no toolkit version"]);
    project.refuses(&["apply", "--toolkit", "8.0", "--arch", "sm_60"], &["no fix would compile"]);
}

fn by_target() -> Project {
    let source = format!(
        "#if __CUDA_ARCH__ < 700\n{}#else\n{}#endif\n#if __CUDACC_VER_MAJOR__ >= 12\n{RACE}#endif\n",
        shuffle("old"),
        barrier("new_gpu")
    );
    Project::of(&[("a.cu", source)])
}

#[test]
fn each_finding_is_graded_on_the_targets_that_compile_it() {
    let project = by_target();
    assert_eq!(project.found("function", &["--toolkit", "11.8", "--arch", "sm_60"]), ["old"]);
    let both = ["--toolkit", "11.8", "--arch", "sm_60", "--arch", "sm_80"];
    assert_eq!(project.found("function", &both), ["old", "new_gpu"]);
    assert_eq!(project.found("level", &both), ["warning", "error"]);
    assert_eq!(entries(&project.report(&both), "unanalyzed").len(), 0);
    assert_eq!(entries(&project.report(&[]), "unanalyzed").len(), 1);
}

#[test]
fn an_upgrade_shows_what_it_makes_worse() {
    let project = demo();
    let from_pascal = project.found("rule", &["--from-toolkit", "8.0", "--from-arch", "sm_60"]);
    assert_eq!(from_pascal, ["implicit-warp-sync", "legacy-intrinsic", "divergent-barrier", "mask-mismatch"]);
    assert_eq!(project.found("rule", &["--from-arch", "sm_60"]), from_pascal);
    for toolkit in ["9.0", "10.2", "11.4"] {
        assert_eq!(project.found("rule", &["--from-toolkit", toolkit]), from_pascal);
    }
    assert_eq!(project.found("rule", &["--from-toolkit", "10.0", "--from-arch", "sm_70"]), ["legacy-intrinsic"]);
    assert_says(
        &project.expect(0, &["check", "--from-toolkit", "12.4"]).stdout,
        &["from CUDA 12.4 on sm_90", "5 no worse"],
    );
}

#[test]
fn an_upgrade_shows_the_code_that_it_activates() {
    let project = by_target();
    assert_eq!(project.found("function", &["--from-toolkit", "11.8"]), ["chain"]);
    assert_says(&project.found("effect", &["--from-toolkit", "11.8"])[0], &["activates", "CUDA 11.8"]);
}

#[test]
fn the_predefined_macros_are_those_of_nvcc() {
    let holds = |head: &str, test: &str, flags: &str| {
        let source = format!("{head}\n{}#if {test}\n{}#endif\n", crate::fixtures::CLEAN, barrier("a"));
        let database = format!(r#"[{{"directory": ".", "file": "a.cu", "command": "nvcc {flags} -c a.cu"}}]"#);
        !Project::of(&[("a.cu", source), ("compile_commands.json", database)]).found("rule", &["-p", "."]).is_empty()
    };
    for (head, test, flags, wanted) in [
        ("#include <cuda_runtime.h>", "defined(CUDA_VERSION)", "", false),
        ("#include <cuda.h>", "CUDA_VERSION == 13000", "", true),
        ("#include <torch/extension.h>", "CUDA_VERSION == 13000", "", true),
        ("", "defined(__CUDA_ARCH_FEAT_SM90_ALL) || __CUDA_HAS_ARCH_SPECIFIC(90)", "-arch=sm_90", false),
        ("", "defined(__CUDA_ARCH_FEAT_SM90_ALL) && __CUDA_ARCH_SPECIFIC__ == 900", "-arch=sm_90a", true),
        ("", "__CUDA_HAS_ARCH_FAMILY_SPECIFIC(100) && !defined(__CUDA_ARCH_SPECIFIC__)", "-arch=sm_103f", true),
        ("", "defined(__CUDACC_RDC__)", "-rdc true", true),
        ("", "defined(__CUDACC_RDC__)", "-rdc=true --relocatable-device-code false", false),
    ] {
        assert_eq!(holds(head, test, flags), wanted, "{head} {test} {flags}");
    }
}
