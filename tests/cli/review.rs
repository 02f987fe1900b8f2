//! `apply --interactive`

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use crate::common::{Project, Ran};
use crate::fixtures::{WARPMEND, assert_says, assumed_shuffle, barrier, shuffle};

fn project() -> Project {
    let second = shuffle("c") + &shuffle("d") + &assumed_shuffle("e");
    Project::of(&[("1.cu", barrier("a") + &barrier("b")), ("2.cu", second)])
}

/// What was shown, and the functions that still have a finding.
fn review(answers: &str) -> (Ran, String) {
    let project = project();
    let ran = Ran::of(project.command().args(["apply", "--interactive"]).write_stdin(answers));
    (ran, project.found("function", &[]).concat())
}

#[test]
fn each_answer_decides_one_function() {
    let (ran, left) = review("n\ny\nwhat\nn\ny\ny\n");
    assert_eq!((ran.status, left.as_str()), (Some(1), "ac"));
    assert_says(&ran.stdout, &["--- a/1.cu", "divergent-barrier: ", "fix: (safe) ", "assumes: ", "(5/5)", "n - skip"]);
    assert_says(&ran.stderr, &["Fixed 3 findings", "Skipped 2 findings"]);
}

#[test]
fn all_takes_the_rest_of_the_rule_but_no_unseen_assumption() {
    let (ran, left) = review("a\na\nn\n");
    assert_eq!(left, "e");
    assert_eq!(ran.stdout.matches("Make this change").count(), 3);
}

#[test]
fn quitting_keeps_what_was_chosen() {
    assert_eq!(review("y\nq\ny\ny\n").1, "bcde");
    assert_eq!(review("y\n").1, "bcde");
    assert_eq!(review("").1, "abcde");
}

#[test]
fn it_works_in_a_terminal() {
    let project = project();
    let shown = project.shell("yes | head -5 | env -u NO_COLOR TERM=xterm script -qec 'warpmend apply -i' /dev/null");
    assert_eq!(shown.status, Some(0), "{shown:?}");
    assert_says(&shown.stdout, &["\x1b[32m+", "Fixed 5 findings"]);
}

#[test]
fn a_file_that_is_saved_during_the_review_is_not_overwritten() {
    let project = project();
    let mut command = Command::new(WARPMEND);
    command.args(["apply", "--interactive"]).current_dir(project.path());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    project.write("2.cu", "// mine\n");
    let before = project.contents();
    child.stdin.take().unwrap().write_all(b"y\ny\ny\ny\ny\n").unwrap();
    let ended = child.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(2));
    assert_says(&String::from_utf8_lossy(&ended.stderr), &["2.cu has changed since"]);
    assert!(project.contents() == before);
}
