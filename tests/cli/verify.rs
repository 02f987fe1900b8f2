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
fn an_upgrade_is_verified_with_its_new_header_and_without_its_build_file() {
    let main = "__global__ void k() {}\nint rate(cudaDeviceProp* p) { return p->clockRate; }\n";
    let project = with_nvcc(Project::of(&[("a.cu", main), ("Makefile", "all: ; nvcc -arch=sm_20 a.cu\n")]));
    let summary = project.expect(0, &[&VERIFY[..], &["--from-toolkit", "8.0"]].concat()).stderr;
    assert_says(&summary, &["Compiled 1 unit", "0 changes held back", "Fixed 2 findings"]);
}

#[test]
fn a_change_that_the_compiler_never_gets_to_is_held_back() {
    let stops = format!("#include <absent.h>\n{}", barrier("a"));
    let project = with_nvcc(Project::of(&[("a.cu", &stops), ("b.cu", &barrier("b"))]));
    assert_says(&project.expect(1, &VERIFY).stderr, &["nvcc cannot verify the change: absent.h", "Fixed 1 finding"]);
    assert_eq!(project.text("a.cu"), stops);
}

#[test]
fn an_old_error_that_names_its_place_is_not_taken_for_a_new_one() {
    let project = Project::of(&[("a.cu", barrier("a"))]);
    let script = r#"#!/bin/bash
        [[ ${!#} == */a.cu ]] || exit 0
        echo "error: __shfl is defined twice (declared at line $(wc -l < "${!#}") of ${!#})"; exit 1"#;
    project.write_program(".nvcc", script);
    assert_says(&project.expect(0, &VERIFY).stderr, &["0 changes held back", "Fixed 1 finding"]);
}

/// Like nvcc, this stand-in pastes its arguments and the unit's real path into a shell command.
#[test]
fn no_text_of_the_checkout_reaches_a_shell() {
    let script = r#"#!/bin/bash
        [[ $1 == --version ]] && exit
        ls > "$(dirname "$0")/.folder"
        flags=; main=${!#}
        while [[ $# -gt 1 ]]; do
          case $1 in -I|-include) flags+=" $1 \"$2\"";; -[DU]*) flags+=" \"$1\"";; esac
          shift
        done
        eval "g++ -E -x c++ $flags \"$main\" -DPATH=\"$(realpath "$main")\"" >> "$(dirname "$0")/.text""#;
    let run = |name: &str| format!("$(touch $MARKS.{name})");
    let (folder, file, headers) = (run("folder"), format!("{}.cu", run("file")), run("include"));
    let source = format!("#include \"near.h\"\n#include <far.h>\nconst char* text = TEXT;\n{}", barrier("a"));
    let project = Project::of(&[(&format!("{folder}/{file}"), source)]);
    project.write(format!("{folder}/near.h"), "int near;");
    project.write(format!("{headers}/far.h"), "int far;");
    project.write(format!("{headers}/first.h"), "int first;");
    project.write("flags.rsp", format!("'-U{}' -include '{headers}/first.h'", run("undefine")));
    let entry =
        serde_json::json!([{"directory": ".", "file": format!("{folder}/{file}"), "arguments": ["cc", "@flags.rsp"]}]);
    project.write("compile_commands.json", entry.to_string());
    project.write(
        "warpmend.toml",
        format!("compile-db = '.'\ninclude = ['{headers}']\ndefine = ['TEXT=\"{}\"']", run("define")),
    );
    project.write_program(".nvcc", script);

    let told = project.sh(&format!("MARKS=$PWD/mark warpmend {} 2>&1; echo mark.*", VERIFY.join(" ")));
    assert_says(&told, &["Fixed 1 finding", "\nmark.*\n"]);
    assert_says(&project.text(".text"), &["int near;", "int far;", "int first;", &run("define")]);
    assert!(!project.text(".folder").contains("warpmend.toml"), "the compiler ran in the checkout");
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
    project
        .write_program(".nvcc", "#!/bin/bash\n[[ $* != *a.cu ]] || { ls $TMPDIR > $TMPDIR/../.seen; kill -KILL 0; }\n");
    // The compiler kills the run's own process group. The folder goes a moment later.
    let left = project.sh("mkdir .tmp; TMPDIR=$PWD/.tmp setsid -w warpmend apply -j1 --verify-with ./.nvcc
         for _ in $(seq 600); do [[ $(ls -A .tmp) ]] || break; sleep 0.1; done; ls -A .tmp");
    assert_says(&project.text(".seen"), &["warpmend-"]);
    assert_eq!(left, "");
}
