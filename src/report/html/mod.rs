//! One self-contained page. The user's text travels as JSON, and the page's script shows it only as text nodes.

mod lines;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use self::lines::Line;
use super::baseline::Fingerprints;
use super::{Diagnostic, Report, diff, json, summary, text};
use crate::analysis::Witness;
use crate::assumption::AssumptionId;
use crate::config::Settings;
use crate::driver::{Change, ChangeKey, Rechecked};
use crate::target;

const EXCERPT_LINES_BESIDE: usize = 3;

/// Each may use what the earlier ones declare.
const SCRIPTS: [&str; 7] = [
    include_str!("dom.js"),
    include_str!("code.js"),
    include_str!("lanes.js"),
    include_str!("view.js"),
    include_str!("findings.js"),
    include_str!("totals.js"),
    include_str!("page.js"),
];

#[derive(Serialize)]
struct Entry<'a> {
    /// It stays the same when lines move, so that a link outlives one report.
    id: String,
    #[serde(flatten)]
    finding: json::Finding<'a>,
    harm: &'a str,
    because: Vec<Value>,
    /// `safe`, `assumed` or `manual`.
    safety: &'a str,
    /// The ids of its fix's assumptions, and of those among them that are not accepted.
    assumes: BTreeSet<AssumptionId>,
    awaits: BTreeSet<AssumptionId>,
    /// Indices into the page's changes.
    changes: Vec<usize>,
    lanes: Option<&'a Witness>,
    excerpt: Vec<Line>,
}

/// `rechecked` took every change that passed, assumed or not.
pub fn html(settings: &Settings, rechecked: &Rechecked) -> String {
    let report = &Report::new(settings, &rechecked.first);
    let (outcomes, mut fingerprints) = (Outcomes::new(rechecked), Fingerprints::default());
    let entry = |diagnostic| outcomes.entry(report, diagnostic, fingerprints.of(report, diagnostic));
    let project = &report.pass.project;
    let data = json!({
        "project": report.settings.root().file_name().unwrap_or_default().to_string_lossy(),
        "targets": Vec::from_iter(report.settings.targets.iter().copied().map(target::describe)),
        "from": report.settings.from.map(target::describe),
        "files": project.chosen.iter().filter(|&&file| project.holds_cuda(file)).count(),
        "coverage": anstream::adapter::strip_str(&summary::coverage(report.pass)).to_string(),
        "hidden": summary::hidden(report),
        "meanings": BTreeMap::from_iter(AssumptionId::all().map(|id| (id, id.meaning()))),
        "findings": Vec::from_iter(report.diagnostics.iter().map(entry)),
        "changes": Vec::from_iter(rechecked.taken.iter().map(|change| shown(report, change))),
        "unanalyzed": json::unanalyzed(report),
    });
    // With no `<` in it, the data can neither close its element nor open a comment.
    let data = data.to_string().replace('<', "\\u003c");
    include_str!("page.html")
        .replace("/*STYLE*/", include_str!("page.css"))
        .replace("/*SCRIPT*/", &SCRIPTS.join("\n"))
        .replace("/*DATA*/", &data)
}

/// What the re-check did with the findings of the first pass.
struct Outcomes<'a> {
    taken: &'a [Change],
    first_round: BTreeMap<usize, usize>,
    /// The findings of later rounds are known only by their file, function and rule.
    later_rounds: BTreeMap<(ChangeKey, &'a str), Vec<usize>>,
}

impl<'a> Outcomes<'a> {
    fn new(rechecked: &'a Rechecked) -> Self {
        let (mut first_round, mut later_rounds) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for (index, change) in rechecked.taken.iter().enumerate() {
            if Arc::ptr_eq(&change.pass, &rechecked.first) {
                first_round.extend(change.set().findings.iter().map(|&finding| (finding, index)));
                continue;
            }
            for finding in change.findings() {
                let key = change.pass.key_of(finding.span, &finding.function);
                later_rounds.entry((key, finding.rule.name())).or_default().push(index);
            }
        }
        Outcomes { taken: &rechecked.taken, first_round, later_rounds }
    }

    fn entry(&self, report: &Report, diagnostic: &'a Diagnostic, id: String) -> Entry<'a> {
        let key = (report.pass.key_of(diagnostic.span, diagnostic.function), diagnostic.rule);
        let first = diagnostic.finding.and_then(|finding| self.first_round.get(&finding));
        let mut changes: Vec<_> =
            first.into_iter().chain(self.later_rounds.get(&key).into_iter().flatten()).copied().collect();
        changes.dedup();
        let sets = || changes.iter().map(|&index| self.taken[index].set());
        let reason =
            |(place, message): (&super::Place, _)| json!({"path": place.path, "line": place.line, "message": message});
        Entry {
            id,
            finding: json::Finding::new(diagnostic),
            harm: diagnostic.harm,
            because: diagnostic.reasons().into_iter().map(reason).collect(),
            // "assumed" sorts before "safe".
            safety: sets().map(text::safety).min().unwrap_or("manual"),
            assumes: sets().flat_map(|set| set.assumptions()).map(|it| it.id).collect(),
            awaits: sets().flat_map(|set| report.settings.accepted.missing(set)).map(|it| it.id).collect(),
            lanes: diagnostic.witness.filter(|witness| !witness.reach.is_empty()),
            excerpt: excerpt(report, diagnostic),
            changes,
        }
    }
}

fn excerpt(report: &Report, diagnostic: &Diagnostic) -> Vec<Line> {
    let bytes = report.pass.sources().get(diagnostic.span.file).map_or(&[][..], |file| &file.bytes);
    let place = diagnostic.span.range();
    let around = text::lines_around(bytes, place.start..place.start, EXCERPT_LINES_BESIDE);
    let first = (diagnostic.place.line as usize).saturating_sub(EXCERPT_LINES_BESIDE).max(1);
    lines::excerpt(&bytes[around.clone()], first, place.start - around.start..place.end - around.start)
}

fn shown(report: &Report, change: &Change) -> Value {
    let mut files = Vec::new();
    for passages in diff::passages(change).chunk_by(|a, b| a.text.id == b.text.id) {
        let hunks = passages.iter().flat_map(|it| lines::side_by_side(&it.text.old, &it.text.new, it.lines_before));
        files.push(json!({"path": report.settings.shown(passages[0].text.path), "hunks": Vec::from_iter(hunks)}));
    }
    json!({
        "function": change.set().function,
        "reasons": change.set().reasons,
        "validation": text::validation(&change.validation()),
        "assumptions": Vec::from_iter(change.set().assumptions().map(text::assumption)),
        "files": files,
    })
}

pub fn is_start_of_report(head: &[u8]) -> bool {
    head.starts_with(b"<!doctype html>") && memchr::memmem::find(head, b"<title>warpmend report</title>").is_some()
}
