//! Which libclang is taken.

use crate::common::Project;
use crate::fixtures::{WARPMEND, assert_says, barrier};

const OF_PIP: &str = "lib/python3.12/site-packages/clang/native/libclang.so";
const OF_CONDA: &str = "lib/libclang.so.13";

fn library(project: &Project, command: &str) -> String {
    let report = project.sh(&format!("unset LIBCLANG_PATH VIRTUAL_ENV CONDA_PREFIX; {command} doctor"));
    let line = report.lines().find(|line| line.contains("libclang:")).unwrap();
    line.rsplit_once('(').unwrap().1.trim_end_matches(')').to_owned()
}

/// With a link to a real library at each of these paths.
fn with_libraries(paths: &[&str]) -> Project {
    let project = Project::of(&[("a.cu", barrier("a"))]);
    let report = project.expect(0, &["doctor"]).stdout;
    let real = report.lines().find(|line| line.contains("libclang:")).unwrap().rsplit_once('(').unwrap().1;
    for path in paths {
        project.sh(&format!("mkdir -p \"$(dirname '{path}')\" && ln -s '{}' '{path}'", real.trim_end_matches(')')));
    }
    project
}

#[test]
fn that_of_its_own_environment_comes_first_and_then_that_of_the_active_one() {
    let [own, python, conda] = [format!("own [1]/{OF_PIP}"), format!("python/{OF_PIP}"), format!("conda/{OF_CONDA}")];
    let project = with_libraries(&[&own, &python, &conda]);
    project.sh(&format!("mkdir 'own [1]/bin' && cp '{WARPMEND}' 'own [1]/bin'"));
    assert!(library(&project, "CONDA_PREFIX=$PWD/conda warpmend").ends_with(&conda));
    assert!(library(&project, "VIRTUAL_ENV=$PWD/python CONDA_PREFIX=$PWD/conda warpmend").ends_with(&python));
    assert!(library(&project, "VIRTUAL_ENV=$PWD/python 'own [1]/bin/warpmend'").ends_with(&own));
    assert!(library(&project, "LIBCLANG_PATH=$PWD/conda/lib 'own [1]/bin/warpmend'").ends_with(&conda));
}

#[test]
fn one_that_is_too_old_or_broken_is_passed_over() {
    let project = with_libraries(&[&format!("conda/{OF_CONDA}")]);
    let old = r#"struct S { const char* text; unsigned flags; };
        struct S clang_getClangVersion(void) { return (struct S){"clang version 16.0.6", 0}; }
        const char* clang_getCString(struct S string) { return string.text; }
        void clang_disposeString(struct S string) {}"#;
    project.write("old.txt", old);
    project.write(format!("python/{OF_PIP}"), "not a library");
    let both = "VIRTUAL_ENV=$PWD/python CONDA_PREFIX=$PWD/conda warpmend";
    assert!(library(&project, both).ends_with(OF_CONDA));
    project.sh(&format!("cc -shared -fPIC -x c old.txt -o python/{OF_PIP}"));
    assert!(library(&project, both).ends_with(OF_CONDA));
    assert_says(&project.shell(&format!("{both} check")).stdout, &["divergent-barrier"]);
    assert_says(
        &project.shell(&format!("LIBCLANG_PATH=python/{OF_PIP} warpmend check")).stderr,
        &["16.0.6", "too old"],
    );
}

#[test]
fn none_is_taken_from_the_checkout() {
    let project = with_libraries(&[OF_CONDA, &format!(".venv/{OF_PIP}")]);
    let taken = library(&project, "CONDA_PREFIX= VIRTUAL_ENV=.venv warpmend");
    assert!(taken.starts_with('/') && !taken.starts_with(project.path().to_str().unwrap()), "{taken}");
}
