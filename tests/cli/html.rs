//! The data of `diff --html`. The page itself is tested in `tests/browser`.

use serde_json::{Value, json};

use crate::common::{Project, entries, field};
use crate::fixtures::{barrier, demo, shuffle};

const MARKUP: &str = "</script><img src=x onerror=alert(1)><!-- /*STYLE*/";

fn page(project: &Project) -> String {
    project.expect(1, &["diff", "--html", ".report.html"]);
    project.text(".report.html")
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.rsplit_once(start).unwrap().1.split_once(end).unwrap().0
}

fn with_markup() -> Project {
    let project = demo();
    project.write("x<img>/a.cu", barrier("a").replace("__syncthreads();", &format!("__syncthreads(); // {MARKUP}")));
    project
}

#[test]
fn the_page_holds_every_finding_and_refers_to_nothing_else() {
    let page = page(&with_markup());
    assert!(!page.contains("<img") && !page.contains("<link") && !page.contains("<script src"));
    let data: Value = serde_json::from_str(between(&page, "application/json\">", "</script>")).unwrap();
    let findings = entries(&data, "findings");
    let each = |key| json!(Vec::from_iter(findings.iter().map(|finding| &finding[key])));
    assert_eq!(each("safety"), json!(["safe", "assumed", "safe", "safe", "manual", "safe"]));
    assert_eq!(each("awaits"), json!([[], ["callers"], [], [], [], []]));
    assert!(findings.iter().all(|it| entries(it, "changes").is_empty() == (field(it, "safety") == "manual")));
    assert_eq!(findings[5]["lanes"]["reach"], json!([u32::MAX, 0xff]));
}

/// How many lines come before one side of a hunk, and its own.
fn side(hunk: &Value, key: &str) -> (usize, Vec<String>) {
    let lines = Vec::from_iter(hunk.as_array().unwrap().iter().map(|row| &row[key]).filter(|line| !line.is_null()));
    let part = |part: &Value| part.get("plain").unwrap_or(&part["marked"]).as_str().unwrap().to_owned();
    let texts = lines.iter().map(|line| entries(line, "parts").iter().map(part).collect());
    (lines[0]["number"].as_u64().unwrap() as usize - 1, texts.collect())
}

#[test]
fn the_hunks_of_each_change_lead_from_the_old_file_to_that_change_alone() {
    let old = format!("// A banner.\n\n{}{}{}", barrier("a"), "\n".repeat(9), shuffle("b"));
    let page = page(&Project::of(&[("a.cu", &old)]));
    let data: Value = serde_json::from_str(between(&page, "application/json\">", "</script>")).unwrap();
    assert_eq!(entries(&data, "changes").len(), 2);
    for (change, rule) in entries(&data, "changes").iter().zip(["divergent-barrier", "legacy-intrinsic"]) {
        let mut lines: Vec<_> = old.lines().map(str::to_owned).collect();
        for hunk in entries(&change["files"][0], "hunks") {
            let [(from, removed), (to, added)] = ["old", "new"].map(|key| side(hunk, key));
            assert_eq!(Vec::from_iter(old.lines().skip(from).take(removed.len())), removed);
            lines.splice(to..to + removed.len(), added);
        }
        let alone = Project::of(&[("a.cu", &old)]);
        alone.expect(0, &["apply", "--select", rule]);
        assert_eq!(lines, Vec::from_iter(alone.text("a.cu").lines()));
    }
}
