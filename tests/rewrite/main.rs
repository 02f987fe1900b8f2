//! What rewrites look like, and when they are refused. `tests/cases` runs the programs that they make.

mod assumptions;
mod builds;
#[path = "../common/mod.rs"]
mod common;
mod forms;
mod headers;
mod refusals;
mod texts;

use common::Project;

/// A kernel `k(int* out, const int* in, int n)` with that body, launched with `threads` threads.
fn kernel(body: &str, threads: &str) -> String {
    format!(
        "__global__ void k(int* out, const int* in, int n) {{{body}}}\n\n\
         void run(int* out, const int* in, int n) {{ k<<<4, {threads}>>>(out, in, n); }}\n"
    )
}

/// `main.cu` after `apply`, which must leave no finding.
#[track_caller]
fn migrated(source: &str, flags: &[&str]) -> String {
    let project = Project::of(&[("main.cu", source)]);
    let ran = project.run(&[&["apply"], flags].concat());
    assert_eq!(ran.status, Some(0), "{}{}{}", ran.stdout, ran.stderr, project.text("main.cu"));
    project.text("main.cu")
}
