//! `apply` under a kill or a full disk at each of its steps.

use crate::common::{Project, Ran, repository};
use crate::fixtures::{assert_says, barrier, shuffle};

fn project() -> Project {
    Project::of(&[("a.cu", barrier("a")), ("sub/b.cu", shuffle("b")), ("sub/c.cu", shuffle("c"))])
}

struct Faults(Project);

impl Faults {
    fn build() -> Faults {
        let folder = Project::of(&[("faults.c", std::fs::read(repository("tests/cli/faults.c")).unwrap())]);
        folder.sh("gcc -shared -fPIC faults.c -o faults.so -ldl");
        Faults(folder)
    }

    fn apply(&self, project: &Project, fault: &str, step: usize) -> Ran {
        let mut command = project.command();
        command
            .env("LD_PRELOAD", self.0.path().join("faults.so"))
            .env("FAULT", fault)
            .env("FAULT_AT", step.to_string());
        Ran::of(command.arg("apply"))
    }
}

fn is_interrupted(project: &Project) -> bool {
    project.path().join(".warpmend/journal").exists()
}

#[test]
fn every_file_stays_whole_and_one_command_finishes_or_undoes() {
    let (faults, old, done) = (Faults::build(), project().contents(), project());
    done.expect(0, &["apply"]);
    let new = done.contents();
    for (fault, recovery, wanted) in
        [("kill", "--resume", &new), ("kill", "--rollback", &old), ("full", "--resume", &new)]
    {
        let mut half_done = 0;
        for step in 1.. {
            let project = project();
            let ran = faults.apply(&project, fault, step);
            let now = project.contents();
            if ran.status == Some(0) {
                assert!(now == new);
                break;
            }
            assert!(fault == "kill" || (ran.status == Some(2) && ran.stderr.contains("No space left")), "{ran:?}");
            assert!(now.iter().all(|(name, bytes)| *bytes == old[name] || *bytes == new[name]), "{fault} at {step}");
            half_done += usize::from(now != old && now != new);
            if is_interrupted(&project) {
                project.expect(0, &["apply", recovery]);
                assert!(project.contents() == *wanted, "{fault} at {step}, then {recovery}");
                assert_eq!(project.sh("find . -name '*warpmend-new' -o -name journal"), "");
            } else {
                assert!(now == old, "{fault} at {step}");
            }
        }
        assert_eq!(half_done, 2, "a fault must fall between each two files");
    }
}

#[test]
fn a_half_made_change_is_announced_and_later_edits_are_kept() {
    let faults = Faults::build();
    let half_done = |step| {
        let project = project();
        faults.apply(&project, "kill", step);
        (project.text("a.cu") != barrier("a")).then_some(project)
    };
    let project = (1..40).find_map(half_done).unwrap();
    assert_says(&project.expect(1, &["check"]).stderr, &["interrupted", "--resume"]);
    project.refuses(&["apply"], &["interrupted", "--resume", "--rollback"]);
    project.write("sub/c.cu", "// mine\n");
    project.refuses(&["apply", "--rollback"], &["c.cu has changed"]);
    project.write(".warpmend/journal", "rubbish");
    project.refuses(&["apply", "--resume"], &["cannot use the journal"]);
}

#[test]
fn a_journal_that_came_with_the_checkout_is_not_obeyed() {
    let journal = |name: &str, old: &[u8]| {
        postcard::to_extend(&vec![(vec![name], old, b"changed".as_slice())], b"warpmend journal 1\n".to_vec()).unwrap()
    };
    let project = project().committed();
    project.write("run.sh", "true");
    for (name, words) in [("run.sh", "no source"), (".git/a.cu", "git's own")] {
        project.write(name, "true");
        project.write(".warpmend/journal", journal(name, b"true"));
        project.refuses(&["apply", "--resume"], &[words]);
    }
    project.write(".warpmend/journal", journal("a.cu", &project.bytes("a.cu")));
    project.sh("git add .warpmend");
    project.refuses(&["apply", "--resume"], &["came with the checkout"]);
    assert!(!project.expect(1, &["check"]).stderr.contains("--resume"));
}

#[test]
fn there_is_nothing_to_recover_in_a_quiet_tree() {
    project().refuses(&["apply", "--resume"], &["no `apply` was interrupted"]);
}
