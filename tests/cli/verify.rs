//! `apply --verify-with`, with a stand-in for nvcc that preprocesses the unit and rejects marked kernels.

use crate::common::Project;
use crate::fixtures::{assert_says, barrier, shuffle};

/// Like nvcc, it rejects a mask-less shuffle. It also rejects the migrated one of a kernel that names `fragile`.
const NVCC: &str = r#"#!/bin/bash
[[ $1 == --version ]] && exit
echo "$*" >> "$(dirname "$0")/.calls"
flags=()
while [[ $# -gt 1 ]]; do
  case $1 in -I) flags+=("$1" "$2");; -D*) flags+=("$1");; esac
  shift
done
text=$(g++ -E -x c++ "${flags[@]}" "$1") || exit
! grep -E '__shfl_xor\(|_sync\(.*fragile' <<< "$text" | sed 's/^ */unit.cu(1): error: /' | grep .
"#;

const VERIFY: [&str; 5] = ["apply", "--style", "intrinsics", "--verify-with", "./.nvcc"];

fn with_nvcc(project: Project) -> Project {
    project.write_program(".nvcc", NVCC);
    project
}

#[test]
fn only_the_change_that_breaks_a_unit_is_held_back() {
    let fragile = shuffle("b").replace("out", "fragile");
    let project = with_nvcc(Project::of(&[("include/k.h", shuffle("a") + &fragile + &shuffle("c"))]));
    project.write("src/main.cu", "#include <k.h>\n");
    project.write("src/other.cu", barrier("d"));
    let summary = project.expect(1, &VERIFY).stderr;
    assert_says(&summary, &["Compiled 2 units", "1 change held back", "nvcc rejects the change", "Fixed 3 findings"]);
    assert_eq!(project.found("function", &[]), ["b"]);
    assert_says(&project.text(".calls"), &[" -c ", "arch=compute_90,code=sm_90"]);
}

#[test]
fn a_unit_that_never_compiled_is_changed_and_named() {
    let project = with_nvcc(Project::of(&[("a.cu", format!("#include <absent.h>\n{}", barrier("a")))]));
    assert_says(&project.expect(0, &VERIFY).stderr, &["a.cu is not verified", "absent.h", "Fixed 1 finding"]);
}

#[test]
fn an_old_error_that_names_its_place_is_not_taken_for_a_new_one() {
    let project = Project::of(&[("a.cu", barrier("a"))]);
    let script = r#"#!/bin/bash
        [[ ${!#} == */a.cu ]] || exit 0
        echo "error: x is defined twice (declared at line $(wc -l < "${!#}") of ${!#})"; exit 1"#;
    project.write_program(".nvcc", script);
    assert_says(&project.expect(0, &VERIFY).stderr, &["a.cu is not verified", "Fixed 1 finding"]);
}

#[test]
fn a_compiler_that_does_not_work_stops_the_run() {
    let project = Project::of(&[("a.cu", barrier("a"))]);
    project.refuses(&VERIFY, &["cannot run ./.nvcc"]);
    project
        .write_program(".nvcc", "#!/bin/sh\n[ $1 = --version ] || { echo 'nvcc fatal : no host compiler'; exit 1; }");
    project.refuses(&VERIFY, &["cannot compile an empty file", "no host compiler"]);
}

#[test]
fn a_run_that_is_killed_leaves_no_temporary_folder() {
    let project = Project::of(&[("a.cu", barrier("a")), ("b.cu", barrier("b"))]);
    project.write_program(".nvcc", "#!/bin/bash\n[[ $* != *a.cu ]] || { ls .tmp > .seen; kill -KILL 0; }\n");
    // The compiler kills the run's own process group. The folder goes a moment later.
    let left = project.sh("mkdir .tmp; TMPDIR=$PWD/.tmp setsid -w warpmend apply -j1 --verify-with ./.nvcc
         for _ in $(seq 600); do [[ $(ls -A .tmp) ]] || break; sleep 0.1; done; ls -A .tmp");
    assert_says(&project.text(".seen"), &["warpmend-"]);
    assert_eq!(left, "");
}
