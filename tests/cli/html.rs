//! `diff --html`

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
    assert_eq!(each("held"), json!([false, true, false, false, false, false]));
    assert!(findings.iter().all(|it| entries(it, "changes").is_empty() == (field(it, "safety") == "manual")));
    assert_eq!(findings[5]["lanes"]["reach"], json!([u32::MAX, 0xff]));
}

#[test]
fn the_hunks_of_each_change_lead_from_the_old_file_to_that_change_alone() {
    let old = format!("// A banner.\n\n{}{}{}", barrier("a"), "\n".repeat(9), shuffle("b"));
    let page = page(&Project::of(&[("a.cu", &old)]));
    let data: Value = serde_json::from_str(between(&page, "application/json\">", "</script>")).unwrap();
    assert_eq!(entries(&data, "changes").len(), 2);
    for (change, rule) in entries(&data, "changes").iter().zip(["divergent-barrier", "legacy-intrinsic"]) {
        let mut lines: Vec<_> = old.lines().collect();
        for hunk in entries(&change["files"][0], "hunks") {
            let side = |other: char| {
                let shown = entries(hunk, "lines").iter().map(|line| line.as_str().unwrap());
                Vec::from_iter(shown.filter(|line| !line.starts_with(other)).map(|line| &line[1..]))
            };
            let [from, to] = ["old", "new"].map(|key| hunk[key].as_u64().unwrap() as usize - 1);
            assert_eq!(Vec::from_iter(old.lines().skip(from).take(side('+').len())), side('+'));
            lines.splice(to..to + side('+').len(), side('-'));
        }
        let alone = Project::of(&[("a.cu", &old)]);
        alone.expect(0, &["apply", "--select", rule]);
        assert_eq!(lines, Vec::from_iter(alone.text("a.cu").lines()));
    }
}

/// Opens the page in a browser, and returns what `script` returns there.
fn in_browser(project: &Project, script: &str) -> Value {
    let helpers = "const all = (selector) => [...document.querySelectorAll(selector)];
        const choose = (name, value) => { filters.elements[name].value = value; filters.dispatchEvent(new Event('input')); };";
    let answer = format!("document.title = encodeURIComponent(JSON.stringify((() => {{ {helpers} {script} }})()))");
    project.write(".test.html", page(project) + &format!("<script>{answer}</script>"));
    let dom = project.sh(
        "chromium --headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update \
         --user-data-dir=.profile $([ $EUID = 0 ] && echo --no-sandbox) --dump-dom \"file://$PWD/.test.html\"",
    );
    project.write(".answer", between(&dom, "<title>", "</title>").replace('%', "\\x"));
    serde_json::from_str(&project.sh("printf %b \"$(cat .answer)\"")).unwrap()
}

#[test]
#[ignore = "needs chromium, which .ci/run installs"]
fn a_browser_shows_totals_diffs_lanes_and_source_as_text() {
    let seen = in_browser(
        &with_markup(),
        "const last = '.finding:last-child';
         const seen = {cards: all('.card b').map((it) => it.textContent), images: all('img').length,
           diffs: all('.diff').length, pictures: all('svg.lanes').length, reach: all(`${last} .lanes .reach`).length,
           comment: all(`${last} .comment`)[0].textContent};
         choose('safety', 'manual');
         return {...seen, manual: all('.finding summary b').map((it) => it.textContent)};",
    );
    let wanted = json!({"cards": ["6", "4", "1", "1", "0"], "images": 0, "diffs": 5, "pictures": 6, "reach": 40,
        "comment": format!("// {MARKUP}"), "manual": ["error[thread-order]"]});
    assert_eq!(seen, wanted);
}

#[test]
#[ignore = "needs chromium, which .ci/run installs"]
fn a_browser_pages_and_filters_two_thousand_findings() {
    let project = Project::empty();
    for file in 0..100 {
        let kernel = |number: usize| [barrier, shuffle][number % 2](&format!("k{file}_{number}"));
        project.write(format!("part{}/{file}.cu", file % 10), (0..20).map(kernel).collect::<String>());
    }
    let seen = in_browser(
        &project,
        "const state = () => [all('#count')[0].textContent, all('.finding').length];
         const states = [state()];
         all('#more')[0].click(); states.push(state());
         all('#by-folder button')[3].click(); choose('rule', 'legacy-intrinsic'); states.push(state());
         choose('text', 'K13_19'); states.push(state());
         return states;",
    );
    let counted = |matching: &str, rows: usize| json!([format!("{matching} of 2,000 findings"), rows]);
    assert_eq!(seen, json!([counted("2,000", 100), counted("2,000", 200), counted("100", 100), counted("1", 1)]));
}
