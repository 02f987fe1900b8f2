//! The closing lines of each command.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::blockers::{self, Blocker};
use super::diff::FileChange;
use super::text::{BOLD, count, printable};
use super::{Diagnostic, Remedy, Report};
use crate::assumption::AssumptionId;
use crate::config::timeline::Level;
use crate::driver::{Change, ChangeKey, INACTIVE, Pass, Rechecked};
use crate::rewrite::ChangeSet;
use crate::rules::Rule;
use crate::target;

/// A summary should fit on a screen.
const MOST_INSTANCES_LISTED: usize = 4;
const MOST_FINDINGS_LISTED: usize = 12;

/// How to run another command on the same paths with the same options.
pub struct Invocation {
    pub arguments: Vec<String>,
}

impl Invocation {
    pub fn with(&self, command: &str) -> String {
        printable(&[&["warpmend".to_owned(), command.to_owned()][..], &self.arguments].concat().join(" "))
    }
}

/// A fix is called ready only if it `is_tried`.
pub fn check(report: &Report, invocation: &Invocation, is_tried: bool) -> String {
    let at_level = |level: Level| {
        let number = report.diagnostics.iter().filter(|diagnostic| diagnostic.level == level).count();
        (number > 0).then(|| count(number, level.name()))
    };
    let levels: Vec<_> = [Level::Error, Level::Warning, Level::Note].into_iter().filter_map(at_level).collect();
    let found = if levels.is_empty() { "No findings".to_owned() } else { format!("Found {}", levels.join(", ")) };
    let targets: Vec<_> = report.settings.targets.iter().copied().map(target::describe).collect();
    let upgrade = report.settings.from.map(|from| format!("in the upgrade from {} to", target::describe(from)));
    let mut out = format!("{BOLD}{found}{BOLD:#} {} {}", upgrade.as_deref().unwrap_or("for"), targets.join(" and "));
    if report.settings.request.changed.is_some() {
        out += ", in what the changed files can affect";
    }
    for kind in hidden(report) {
        let _ = write!(out, "; {kind}");
    }
    let _ = writeln!(out, ".\n{}", coverage(report.pass));

    if report.stale_entries > 0 {
        let findings = count(report.stale_entries, "finding");
        let _ = writeln!(out, "The baseline is stale by {findings}; write it again, so that it hides no new one.");
    }

    let fixes = || report.diagnostics.iter().filter_map(|diagnostic| diagnostic.remedy.fix());
    let ready = fixes().filter(|set| report.settings.accepted.allows(set)).count();
    let (held, manual) = (fixes().count() - ready, report.diagnostics.len() - fixes().count());
    if !report.diagnostics.is_empty() {
        let state = if is_tried { "ready" } else { "planned" };
        let _ = writeln!(out, "Fixes: {ready} {state}, {held} resting on assumptions, {manual} for a person.");
    }
    if ready + held > 0 {
        let command = if ready > 0 { "diff" } else { "diff --accept-assumptions" };
        let _ = writeln!(out, "Next: {}", invocation.with(command));
    }
    out + &blockers::hint(report)
}

/// How many findings are not shown, for each cause.
pub fn hidden(report: &Report) -> Vec<String> {
    let causes = [
        (report.pass.no_worse, "no worse than before"),
        (report.baselined, "in the baseline"),
        (report.pass.silenced, "silenced by comments"),
    ];
    causes.iter().filter(|(number, _)| *number > 0).map(|(number, how)| format!("{number} {how}")).collect()
}

/// Each site is counted once: as analysed, as unanalyzed or as inactive. Entries that hold no site are counted apart.
pub fn coverage(pass: &Pass) -> String {
    let (mut listed_sites, mut other_gaps, mut other_inactive) = (BTreeMap::new(), 0, 0);
    for entry in pass.unanalyzed.iter().filter(|entry| !pass.project.hip.contains(&entry.span.file)) {
        let (is_gap, sites) = (entry.kind != INACTIVE, pass.project.sites_in(entry.span));
        for site in sites {
            *listed_sites.entry((entry.span.file, site.start)).or_default() |= is_gap;
        }
        if sites.is_empty() {
            *(if is_gap { &mut other_gaps } else { &mut other_inactive }) += 1;
        }
    }
    let (sites, gaps) = (pass.project.sites, listed_sites.values().filter(|is_gap: &&bool| **is_gap).count());
    let (analysed, inactive) = (sites - listed_sites.len(), listed_sites.len() - gaps);
    let mut out = format!(
        "Analysed {analysed} of {sites} barriers and warp intrinsics: {gaps} unanalyzed, {inactive} in inactive code."
    );
    let others =
        [(other_gaps, "other place"), (other_inactive, "inactive place"), (pass.project.hip.len(), "HIP file")];
    let others =
        Vec::from_iter(others.iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(*number, noun)));
    if !others.is_empty() {
        let _ = write!(out, "\nAlso not analysed: {}.", others.join(", "));
    }
    let failed = BTreeSet::from_iter(pass.gaps().filter(|gap| gap.is_failure()).map(|gap| gap.span.file));
    if !failed.is_empty() {
        let files = count(failed.len(), "file");
        let _ = write!(out, "\n{BOLD}The run is incomplete:{BOLD:#} it crashed or timed out on {files}.");
    }
    out
}

/// What `diff` or `apply` did, and what is left after it.
pub struct Migration<'a> {
    pub rechecked: &'a Rechecked,
    /// The report of `rechecked.last`.
    pub left: &'a Report<'a>,
    pub files: &'a [FileChange<'a>],
    /// Changes that the compiler rejected or never got to, with the reason.
    pub broken: BTreeMap<ChangeKey, String>,
    /// For a dry run, the pass on the files as they still are. Places and counts are then theirs.
    pub unchanged: Option<&'a Pass>,
}

/// The findings that are left, by why they are.
#[derive(Default)]
struct Left<'a> {
    held: Vec<&'a ChangeSet>,
    declined: usize,
    failed: Vec<String>,
    manual: Vec<(&'a Diagnostic<'a>, &'a str)>,
    /// In an upgrade, all that do not compile. They are in neither `failed` nor `manual`.
    blockers: Vec<Blocker>,
}

impl<'a> Migration<'a> {
    /// `next` is the step that comes before any other, if there is one.
    pub fn summary(&self, invocation: &Invocation, next: Option<String>) -> String {
        let taken = &self.rechecked.taken;
        let findings = count(taken.iter().map(|change| change.set().findings.len()).sum(), "finding");
        let functions = count(BTreeSet::from_iter(taken.iter().map(Change::key)).len(), "function");
        let mut out = match (taken.is_empty(), self.unchanged.is_none()) {
            (true, _) => format!("{BOLD}Nothing to change.{BOLD:#}\n"),
            (false, written) => {
                let verb = if written { "Fixed" } else { "Would fix" };
                format!("{BOLD}{verb} {findings}{BOLD:#} in {functions} of {}.\n", count(self.files.len(), "file"))
            }
        };
        out += &validated(taken);
        let left = self.left();
        if !left.held.is_empty() {
            let _ = writeln!(out, "{BOLD}Held back {}{BOLD:#} on assumptions:", count(left.held.len(), "finding"));
            out += &self.assumptions(&left.held);
        }
        if left.declined > 0 {
            let _ = writeln!(out, "{BOLD}Skipped {}{BOLD:#} in review.", count(left.declined, "finding"));
        }
        let for_a_person = left.failed.len() + left.manual.len();
        if for_a_person > 0 {
            let _ = writeln!(out, "{BOLD}Left for a person: {}{BOLD:#}", count(for_a_person, "finding"));
            // Only this summary can say why the compiler rejected a fix, so those are all listed.
            out += &list("  ", left.failed.iter().cloned(), usize::MAX);
            out +=
                &list("  ", left.manual.iter().map(|(found, reason)| self.item(found, reason)), MOST_FINDINGS_LISTED);
        }
        let _ = writeln!(out, "{}", coverage(self.unchanged.unwrap_or(self.left.pass)));

        if self.is_upgrade() {
            out += &blockers::list(self.left, &left.blockers);
        }

        let needs_a_look = for_a_person + left.blockers.len() > 0 || self.left.pass.gaps().next().is_some();
        let then = match () {
            _ if !left.held.is_empty() => Some(invocation.with("diff --accept-assumptions")),
            _ if left.declined > 0 => Some(invocation.with("diff")),
            _ => needs_a_look.then(|| invocation.with("check")),
        };
        for (label, step) in ["Next", "Then"].into_iter().zip(next.into_iter().chain(then)) {
            let _ = writeln!(out, "{label}: {step}");
        }
        out + &blockers::hint(self.left)
    }

    fn is_upgrade(&self) -> bool {
        Rule::ALL.iter().all(|rule| !rule.is_upgrade() || self.left.settings.rules.contains(rule))
    }

    fn left(&self) -> Left<'a> {
        let mut failures = BTreeMap::new();
        for change in Change::all_in(&self.rechecked.last) {
            let reason = self.broken.get(&change.key());
            failures.extend(change.set().findings.iter().filter_map(|&finding| Some((finding, reason?.as_str()))));
        }
        let mut left = Left::default();
        for diagnostic in &self.left.diagnostics {
            let failure = diagnostic.finding.and_then(|finding| failures.get(&finding).copied());
            let stops_build = diagnostic.finding.is_some_and(|index| self.left.pass.verdicts[index].stops_build);
            let blocks = stops_build && self.is_upgrade();
            left.blockers.extend(blocks.then(|| self.blocker(diagnostic, failure)));
            match (diagnostic.remedy, failure) {
                (Remedy::Manual { .. }, _) | (_, Some(_)) if blocks => {}
                (Remedy::Manual { reason, .. }, _) => left.manual.push((diagnostic, reason)),
                (_, Some(reason)) => left.failed.push(self.item(diagnostic, reason)),
                (Remedy::Fix(set), None) if !self.left.settings.accepted.allows(set) => left.held.push(set),
                (Remedy::Fix(_), None) => left.declined += 1,
            }
        }
        // The list is cut short, and a deprecated name must not push a race out of it.
        left.manual.sort_by_key(|(diagnostic, _)| std::cmp::Reverse(diagnostic.level));
        left
    }

    fn blocker(&self, diagnostic: &Diagnostic, failure: Option<&str>) -> Blocker {
        let by_hand = format!("follow `warpmend explain {}`", diagnostic.rule);
        let (reason, step) = match (diagnostic.remedy, failure) {
            (Remedy::Manual { reason, step }, _) => (reason, step),
            (_, Some(reason)) => (reason, by_hand.as_str()),
            (Remedy::Fix(set), None) if !self.left.settings.accepted.allows(set) => {
                ("its fix rests on assumptions", "check them, and give `--accept-assumptions`")
            }
            (Remedy::Fix(_), None) => ("its fix was skipped", "take the fix"),
        };
        let (place, message) = (self.line_of(diagnostic), diagnostic.message.clone());
        Blocker { place, rule: diagnostic.rule, message, reason: reason.into(), step: step.into() }
    }

    fn item(&self, diagnostic: &Diagnostic, reason: &str) -> String {
        format!("{}: {}: {reason}", self.line_of(diagnostic), diagnostic.rule)
    }

    /// The path, and the line that the user will find it on.
    fn line_of(&self, diagnostic: &Diagnostic) -> String {
        let Diagnostic { place, span, .. } = diagnostic;
        let unwritten = self.files.iter().find(|file| self.unchanged.is_some() && file.id == span.file);
        let line = unwritten.map_or(place.line, |file| file.old_line(place.line));
        format!("{}:{line}", place.path)
    }

    /// Each kind of assumption with the number of findings that wait for it, and the first of its instances.
    fn assumptions(&self, held: &[&ChangeSet]) -> String {
        let missing = |set| self.left.settings.accepted.missing(set);
        let mut out = String::new();
        for id in AssumptionId::all() {
            let of_this_kind = |set| missing(set).filter(|assumption| assumption.id == id);
            let waiting = held.iter().filter(|set| of_this_kind(set).next().is_some()).count();
            if waiting > 0 {
                let _ = writeln!(out, "  [{id}] {} ({})", id.meaning(), count(waiting, "finding"));
                let texts =
                    BTreeSet::from_iter(held.iter().flat_map(|set| of_this_kind(set)).map(|it| it.text.clone()));
                out += &list("    - ", texts.into_iter(), MOST_INSTANCES_LISTED);
            }
        }
        out
    }
}

/// How the changes were held against the original.
fn validated(taken: &[Change]) -> String {
    let of_kernels = taken.iter().filter(|change| !change.rule().is_upgrade());
    let by_function = BTreeMap::from_iter(of_kernels.map(|change| (change.key(), change.validation())));
    let not_run = Vec::from_iter(by_function.iter().filter(|(_, validation)| !validation.is_run));
    let (all, run) = (by_function.len(), by_function.len() - not_run.len());
    if all == 0 {
        return String::new();
    }
    let lines =
        not_run.iter().map(|(key, validation)| format!("`{}` was not run: {}", key.function, validation.reason));
    format!("Ran {run} of {} against the original, on made-up inputs.\n", count(all, "change"))
        + &list("  ", lines, MOST_INSTANCES_LISTED)
}

fn list(indent: &str, lines: impl ExactSizeIterator<Item = String>, most: usize) -> String {
    let (all, listed) = (lines.len(), if lines.len() > most { most - 1 } else { lines.len() });
    let more = (listed < all).then(|| format!("and {} more, which `warpmend check` lists", all - listed));
    lines.take(listed).chain(more).map(|line| format!("{indent}{}\n", printable(&line))).collect()
}
