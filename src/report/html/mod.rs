//! One self-contained page. The user's text travels as JSON, and the page's script shows it only as text nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use bstr::ByteSlice;
use serde::Serialize;
use serde_json::{Value, json};
use similar::ChangeTag;

use super::diff::{self, Hunk, Passage};
use super::{Diagnostic, Remedy, Report, json, text};
use crate::driver::{Change, ChangeKey, Pass, Rechecked};
use crate::target;

const EXCERPT_LINES_BESIDE: usize = 3;
const MOST_CHARS_OF_A_LINE: usize = 400;

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    finding: json::Finding<'a>,
    harm: &'a str,
    /// `safe`, `assumed` or `manual`.
    safety: &'a str,
    /// Whether its fix waits for an assumption to be accepted.
    held: bool,
    /// Why the planned fix failed the re-check.
    failure: Option<&'a str>,
    /// Indices into the page's changes.
    changes: Vec<usize>,
    lanes: Option<Value>,
    excerpt: Value,
}

/// `report` is of `first`. `rechecked` started from that too, and took every change that passed, assumed or not.
pub fn html(report: &Report, first: &Arc<Pass>, rechecked: &Rechecked) -> String {
    let outcomes = Outcomes::new(first, rechecked);
    let entries: Vec<_> = report.diagnostics.iter().map(|diagnostic| outcomes.entry(report, diagnostic)).collect();
    let data = json!({
        "project": report.settings.root().file_name().unwrap_or_default().to_string_lossy(),
        "targets": Vec::from_iter(report.settings.targets.iter().copied().map(target::describe)),
        "from": report.settings.from.map(target::describe),
        "sites": report.pass.project.sites,
        "findings": entries,
        "changes": Vec::from_iter(rechecked.taken.iter().map(|change| shown(report, change))),
        "unanalyzed": json::unanalyzed(report),
    });
    // With no `<` in it, the data can neither close its element nor open a comment.
    let data = data.to_string().replace('<', "\\u003c");
    include_str!("page.html")
        .replace("/*STYLE*/", include_str!("page.css"))
        .replace("/*SCRIPT*/", include_str!("page.js"))
        .replace("/*DATA*/", &data)
}

/// What the re-check did with the findings of the first pass.
struct Outcomes<'a> {
    taken: &'a [Change],
    first_round: BTreeMap<usize, usize>,
    /// The findings of later rounds are known only by their file, function and rule.
    later_rounds: BTreeMap<(ChangeKey, &'a str), Vec<usize>>,
    failures: BTreeMap<usize, &'a str>,
}

impl<'a> Outcomes<'a> {
    fn new(first: &Arc<Pass>, rechecked: &'a Rechecked) -> Self {
        let (mut first_round, mut later_rounds) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for (index, change) in rechecked.taken.iter().enumerate() {
            if Arc::ptr_eq(&change.pass, first) {
                first_round.extend(change.set().findings.iter().map(|&finding| (finding, index)));
                continue;
            }
            for finding in change.findings() {
                let key = (finding.span.file, finding.function.clone());
                later_rounds.entry((key, finding.rule.name())).or_default().push(index);
            }
        }
        let rejected = rechecked.rejected.iter().filter(|(change, _)| Arc::ptr_eq(&change.pass, first));
        let failures = rejected.flat_map(|(change, why)| change.set().findings.iter().map(|&it| (it, why.as_str())));
        Outcomes { taken: &rechecked.taken, first_round, later_rounds, failures: failures.collect() }
    }

    fn entry(&self, report: &Report, diagnostic: &'a Diagnostic) -> Entry<'a> {
        let key = ((diagnostic.span.file, diagnostic.function.to_owned()), diagnostic.rule);
        let first = diagnostic.finding.and_then(|finding| self.first_round.get(&finding));
        let mut changes: Vec<_> =
            first.into_iter().chain(self.later_rounds.get(&key).into_iter().flatten()).copied().collect();
        changes.dedup();
        let sets = || changes.iter().map(|&index| self.taken[index].set());
        let failure = diagnostic.finding.and_then(|finding| self.failures.get(&finding).copied());
        let unsettled = matches!(diagnostic.remedy, Remedy::Fix(_)).then_some("its change did not pass the re-check");
        Entry {
            finding: json::Finding::new(diagnostic),
            harm: diagnostic.harm,
            // "assumed" sorts before "safe".
            safety: sets().map(text::safety).min().unwrap_or("manual"),
            held: !sets().all(|set| report.settings.accepted.allows(set)),
            failure: failure.or(unsettled).filter(|_| changes.is_empty()),
            lanes: diagnostic.witness.filter(|witness| !witness.reach.is_empty()).map(|witness| {
                json!({"block": witness.block, "reach": witness.reach, "named": witness.named, "read": witness.read})
            }),
            excerpt: excerpt(report, diagnostic),
            changes,
        }
    }
}

fn excerpt(report: &Report, diagnostic: &Diagnostic) -> Value {
    let bytes = report.pass.sources().get(diagnostic.span.file).map_or(&[][..], |file| &file.bytes);
    let start = diagnostic.span.start as usize;
    let lines = bytes[text::lines_around(bytes, start..start, EXCERPT_LINES_BESIDE)].lines().map(line_text);
    let before = EXCERPT_LINES_BESIDE.min((diagnostic.place.line as usize).saturating_sub(1));
    json!({"first": diagnostic.place.line as usize - before, "lines": Vec::from_iter(lines)})
}

fn shown(report: &Report, change: &Change) -> Value {
    let passages = diff::passages(change);
    let hunks =
        |passage: &Passage| Vec::from_iter(passage.text.hunks().iter().map(|it| hunk(it, passage.lines_before)));
    let files = passages.chunk_by(|a, b| a.text.id == b.text.id).map(|file| {
        json!({"path": report.settings.shown(file[0].text.path), "hunks": Vec::from_iter(file.iter().flat_map(hunks))})
    });
    json!({
        "reasons": change.set().reasons,
        "assumptions": Vec::from_iter(change.set().assumptions().map(text::assumption)),
        "files": Vec::from_iter(files),
    })
}

fn hunk(hunk: &Hunk, [old, new]: [usize; 2]) -> Value {
    let lines = hunk.lines.iter().map(|line| {
        let sign = match line.tag() {
            ChangeTag::Equal => " ",
            ChangeTag::Delete => "-",
            ChangeTag::Insert => "+",
        };
        sign.to_owned() + &line_text(line.value())
    });
    let (old, new) = (old + hunk.ops[0].old_range().start + 1, new + hunk.ops[0].new_range().start + 1);
    json!({"old": old, "new": new, "lines": Vec::from_iter(lines)})
}

fn line_text(line: &[u8]) -> String {
    line.trim_ascii_end().chars().take(MOST_CHARS_OF_A_LINE).collect()
}

pub fn is_start_of_report(head: &[u8]) -> bool {
    head.starts_with(b"<!doctype html>") && memchr::memmem::find(head, b"<title>warpmend report</title>").is_some()
}
