//! `diff`, and its series for `git am`.

use crate::common::Project;
use crate::fixtures::{CLEAN, RACE, assert_says, assumed_shuffle, barrier, demo, shuffle};

/// Files and names in the forms that trip patches up.
fn awkward() -> Project {
    let latin1 = [b"// caf\xe9 \r lone\n".as_slice(), barrier("latin").as_bytes()].concat();
    let project = Project::of(&[("sub/latin.cu", latin1)]);
    project.write("sub/with space.cu", (barrier("crlf") + &shuffle("crlf_too")).replace('\n', "\r\n"));
    project.write("sub/né \"q\".cu", format!("\u{feff}{}", shuffle("bom")));
    project.write("open.cu", shuffle("open").trim_end());
    project
}

fn migrated(project: &Project) -> Project {
    let twin = project.twin();
    twin.expect(0, &["apply"]);
    twin
}

#[test]
fn the_demo() {
    let ran = demo().expect(1, &["diff"]);
    insta::assert_snapshot!(ran.stdout + "\n" + &ran.stderr);
}

#[test]
fn it_writes_nothing_and_applies_to_give_what_apply_gives() {
    let wanted = migrated(&awkward()).contents();
    for project in [awkward(), awkward().committed()] {
        project.expect(1, &["diff"]);
        assert!(project.contents() == awkward().contents() && !project.path().join(".warpmend").exists());
        project.sh("warpmend diff | git apply");
        assert!(project.contents() == wanted);
    }
}

#[test]
fn it_applies_from_a_folder_below_the_root() {
    let project = awkward().committed();
    project.sh("cd sub && warpmend diff | git apply");
    assert_eq!(project.found("function", &[]), ["open"]);
    project.sh("cd sub && warpmend diff .. | git -C .. apply");
    assert!(project.contents() == migrated(&awkward()).contents());
}

#[test]
fn with_nothing_to_change_it_prints_nothing() {
    let project = Project::of(&[("a.cu", CLEAN), ("b.cu", RACE), ("c.cu", &assumed_shuffle("c"))]);
    let ran = project.expect(0, &["diff"]);
    assert_eq!(ran.stdout, "");
    assert_says(&ran.stderr, &["Held back 1 finding", "Left for a person: 1 finding", "b.cu:2:"]);
    assert_says(&project.expect(1, &["diff", "--accept-assumptions"]).stdout, &["+++ b/c.cu"]);
}

#[test]
fn its_summary_names_lines_as_they_are_on_disk() {
    let ran = Project::of(&[("a.cu", barrier("a") + RACE)]).expect(1, &["diff"]);
    assert_says(&ran.stderr, &["a.cu:11: thread-order"]);
}

#[test]
fn the_series_has_one_patch_for_each_rule_and_ends_where_apply_does() {
    let project = awkward().committed();
    project.expect(1, &["diff", "--patches", ".series"]);
    assert_eq!(project.sh("ls .series"), "0001-divergent-barrier.patch\n0002-legacy-intrinsic.patch\n");
    project.sh("git am -q .series/0001*");
    assert_eq!(project.found("rule", &[]), ["legacy-intrinsic"; 3]);
    assert_says(
        &project.sh("git log -1"),
        &["Fix divergent-barrier in 2 functions", "latin (sub/latin.cu)", "Problem: ", "Fix: "],
    );
    project.sh("git am -q .series/0002*");
    assert!(project.contents() == migrated(&awkward()).contents());
    project.refuses(&["diff", "--patches", ".series"], &[".patch already exists"]);
}

#[test]
fn a_terminal_gets_colours_and_a_progress_bar() {
    let shown = demo().shell("env -u NO_COLOR TERM=xterm script -qec 'warpmend diff' /dev/null < /dev/null").stdout;
    assert_says(&shown, &["\x1b[32m+", "\x1b[31m-", "Checking", " units"]);
}

#[test]
fn the_number_of_jobs_changes_nothing() {
    let project = awkward();
    for command in ["check", "diff"] {
        assert_eq!(project.expect(1, &[command, "-j1"]).stdout, project.expect(1, &[command, "-j3"]).stdout);
    }
}
