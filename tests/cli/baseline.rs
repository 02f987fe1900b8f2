//! Baselines.

use crate::common::{Project, entries};
use crate::fixtures::{assert_says, barrier};

const WITH: [&str; 2] = ["--baseline", "known.json"];

fn baselined() -> Project {
    let project = Project::of(&[("src/a.cu", barrier("a")), ("warpmend.toml", String::new())]);
    project.expect(0, &["check", "--write-baseline", "known.json"]);
    project
}

#[test]
fn it_survives_moved_lines_and_reformatting_and_another_folder() {
    let project = baselined();
    assert_says(&project.text("known.json"), &["\"version\": 1"]);
    let moved = format!(
        "// A comment.\n\n{}",
        barrier("a").replace("  ", "\t").replace('\n', "\r\n").replace(" < n", "<n").replace("40)", "41)")
    );
    project.write("src/a.cu", moved);
    assert_says(
        &project.sh("cd src && warpmend check --baseline ../known.json"),
        &["No findings", "1 in the baseline"],
    );
}

#[test]
fn a_new_finding_of_the_same_rule_shows() {
    let project = baselined();
    project.write("src/a.cu", barrier("b") + &barrier("a"));
    assert_eq!(project.found("function", &WITH), ["b"]);
}

#[test]
fn of_two_like_findings_in_one_function_the_new_one_shows() {
    let project = baselined();
    project
        .write("src/a.cu", barrier("a").replace("row[64];\n", "row[64];\n  if (threadIdx.x > 7) __syncthreads();\n"));
    let report = project.report(&WITH);
    assert_eq!(Vec::from_iter(entries(&report, "findings").iter().map(|finding| &finding["line"])), [3]);
}

#[test]
fn a_broken_one_is_refused() {
    let project = baselined();
    for (text, word) in
        [("{", "line 1"), (r#"{"version": 2, "new": 0}"#, "format version 2"), (r#"{"findings": []}"#, "version")]
    {
        project.write("known.json", text);
        project.refuses(&["check", "--baseline", "known.json"], &["baseline known.json", word]);
    }
    project.refuses(&["check", "--baseline", "absent.json"], &["absent.json", "No such file"]);
}

#[test]
fn the_entry_of_a_mended_finding_hides_no_new_one_and_is_called_stale() {
    let project = baselined();
    project.write("src/a.cu", barrier("a").replace("threadIdx.x < n", "threadIdx.x % 2"));
    assert_says(&project.expect(1, &["check", WITH[0], WITH[1]]).stdout, &["Found 1 error", "stale by 1 finding"]);
}

#[test]
fn that_of_the_whole_serves_a_part_with_its_own_root() {
    let project = baselined();
    project.write("src/warpmend.toml", "");
    project.sh("warpmend check --baseline known.json src && cd src && warpmend check --baseline ../known.json");
}
