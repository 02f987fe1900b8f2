//! Holds the units to account: every site that the token scan saw is in the IR, or is listed with the cause.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::coverage::Coverage;
use super::pool::Failure;
use super::unanalyzed::Unanalyzed;
use super::worker::{CPU_SECONDS, MEMORY_BYTES};
use crate::ir::Name;
use crate::project::lexer::Lexer;
use crate::project::outline::Item;
use crate::project::scan::{Branch, Signs};
use crate::project::unread::IN_STRING;
use crate::project::{Job, Project};
use crate::source::{FileId, Span, covering};

/// What the token scan saw and the parser did not.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    /// In the chosen files only, sorted.
    pub unanalyzed: Vec<Unanalyzed>,
    /// Device functions that are named somewhere that no unit accounts for, with one such place.
    /// They and their callees may have callers or launches that the IR lacks, so a fix there is not `safe`.
    pub unaccounted: Vec<(Name, Span)>,
}

/// What all the units so far have covered.
pub struct Accounts<'p> {
    pub project: &'p Project,
    pub units: Vec<(Job, Coverage)>,
    /// For each file, the units that entered it.
    pub entered_by: FxHashMap<FileId, Vec<usize>>,
    failures: BTreeMap<FileId, Failure>,
    failed_mains: BTreeSet<FileId>,
    /// The jobs that crashed since the last retries.
    pub crashed: Vec<Job>,
    seen: FxHashSet<(FileId, u32)>,
    /// For each file, the functions that were lowered, from start to end.
    lowered: FxHashMap<FileId, BTreeMap<u32, u32>>,
}

fn gap(span: Span, kind: &'static str, reason: impl Into<String>) -> Unanalyzed {
    Unanalyzed { span, kind, reason: reason.into() }
}

impl<'p> Accounts<'p> {
    pub fn new(project: &'p Project) -> Self {
        let (entered_by, seen, lowered) = Default::default();
        Accounts {
            project,
            units: Vec::new(),
            entered_by,
            failures: BTreeMap::new(),
            failed_mains: BTreeSet::new(),
            crashed: Vec::new(),
            seen,
            lowered,
        }
    }

    pub fn add(&mut self, job: &Job, outcome: Result<Coverage, Failure>) {
        let mut coverage = match outcome {
            Ok(coverage) => coverage,
            Err(failure) => {
                log::info!("the parse of {} failed: {failure:?}", self.project.path(job.file).display());
                self.failed_mains.insert(job.file);
                self.crashed.extend(matches!(failure, Failure::Crash).then(|| job.clone()));
                return self.failures.extend(job.owned.iter().map(|file| (*file, failure)));
            }
        };
        coverage.entered.iter().for_each(|file| self.entered_by.entry(*file).or_default().push(self.units.len()));
        self.seen.extend(std::mem::take(&mut coverage.seen));
        for span in std::mem::take(&mut coverage.lowered) {
            let end = self.lowered.entry(span.file).or_default().entry(span.start).or_default();
            *end = span.end.max(*end);
        }
        self.units.push((job.clone(), coverage));
    }

    pub fn is_lowered(&self, span: Span) -> bool {
        // A lambda may start between a function's start and the place, so a few functions back are tried.
        let mut before =
            self.lowered.get(&span.file).into_iter().flat_map(|spans| spans.range(..span.end).rev().take(64));
        before.any(|(_, end)| *end > span.start)
    }

    pub fn is_seen(&self, site: Span) -> bool {
        self.seen.contains(&(site.file, site.start))
    }

    /// The units in which the preprocessor kept this text.
    pub fn active_in(&self, span: Span) -> impl Iterator<Item = &(Job, Coverage)> {
        let units = self.entered_by.get(&span.file).into_iter().flatten().map(|&at| &self.units[at]);
        units.filter(move |(_, coverage)| covering(&coverage.inactive, span).is_none())
    }

    fn failure(&self, span: Span) -> Option<Unanalyzed> {
        if let Some(reason) =
            self.project.scan(span.file).item_at(span.start).and_then(|item| self.project.excess(item))
        {
            return Some(gap(span, "limit", reason));
        }
        Some(match self.failures.get(&span.file)? {
            Failure::Crash => gap(
                span,
                "crash",
                format!("the parser crashed on this unit, or needed more than {} GiB", MEMORY_BYTES >> 30),
            ),
            Failure::Timeout => {
                gap(span, "timeout", format!("libclang needed more than {CPU_SECONDS} s for this unit"))
            }
        })
    }

    fn inactive(&self, span: Span) -> Unanalyzed {
        let scan = self.project.scan(span.file);
        let skipped = self.skipped_region(span);
        let holds = |branch: &&Branch| branch.directive.start <= span.start && span.start < branch.end;
        let branch = skipped
            .and_then(|skipped| scan.branches.iter().filter(holds).find(|branch| branch.directive.end > skipped.start));
        let reason = match branch {
            Some(branch) => {
                let directive = self.project.sources.quote(Span {
                    start: branch.directive.start,
                    end: branch.directive.end,
                    ..span
                });
                format!("the preprocessor skips this `{directive}` arm")
            }
            None if skipped.is_some() || scan.branches.iter().any(|branch| holds(&branch)) => {
                "the preprocessor skips this code".to_owned()
            }
            None => "the preprocessor skips every `#include` of this file".to_owned(),
        };
        gap(span, "inactive", reason)
    }

    fn site(&self, site: Span) -> Option<Unanalyzed> {
        let scan = self.project.scan(site.file);
        if scan.wide {
            return Some(gap(
                site,
                "encoding",
                "the file is UTF-16 or UTF-32, which nvcc cannot read either; save it as UTF-8",
            ));
        }
        if self.is_seen(site) {
            return None;
        }
        if let Some(failure) = self.failure(site) {
            return Some(failure);
        }
        let Some((_, coverage)) = self.active_in(site).next() else { return Some(self.inactive(site)) };
        if scan.define_at(site.start).is_some() {
            return Some(gap(site, "inactive", "no active device code uses this macro"));
        }
        let item = scan.item_at(site.start);
        let is_stringified = self.project.is_stringified(site);
        if is_stringified
            && item.is_some_and(|item| item.written_signs.any(Signs::KERNEL | Signs::DEVICE))
            && !self.is_lowered(site)
        {
            return Some(gap(site, "unread", IN_STRING));
        }
        if is_stringified || self.active_in(site).any(|(_, coverage)| covering(&coverage.discarded, site).is_some()) {
            return Some(gap(site, "inactive", "a macro discards this code"));
        }
        let item = item.map_or(site.start..site.end, |item| item.at.clone());
        let error = coverage
            .errors
            .iter()
            .rfind(|error| error.span.file == site.file && (item.start..site.end).contains(&error.span.start));
        Some(gap(
            site,
            "parse-error",
            error.map_or("this code was not understood".to_owned(), |error| {
                format!("this code did not parse: {}", error.message)
            }),
        ))
    }

    /// Device code that no unit lowered, in which there is no site to list.
    fn missed_functions(&self, file: FileId) -> impl Iterator<Item = Unanalyzed> {
        let scan = self.project.scan(file);
        // A bracket that is never closed makes one item of all the functions after it.
        let holds_body = move |item: &&Item| item.body.is_some() || self.project.text(file, &item.at).ends_with(b"}");
        scan.items.iter().filter(|item| item.signs.any(Signs::DEVICE_CODE)).filter(holds_body).filter_map(move |item| {
            let name = Span { file, start: item.name_at.start, end: item.name_at.end };
            let whole = Span { file, start: item.at.start, end: item.at.end };
            let has_site = scan
                .sites
                .get(scan.sites.partition_point(|site| site.start < whole.start))
                .is_some_and(|site| site.start < whole.end);
            if has_site || self.is_lowered(whole) {
                return None;
            }
            let cooperates = item.signs.any(Signs::SITE | Signs::SHARED | Signs::VOLATILE);
            if !cooperates && !item.signs.any(Signs::KERNEL) {
                return None;
            }
            self.failure(name).or_else(|| match self.active_in(name).next() {
                Some(_) => cooperates.then(|| gap(name, "parse-error", "this function was not understood")),
                None => cooperates.then(|| self.inactive(name)),
            })
        })
    }

    /// The skipped arms that index memory in a function which has shared or volatile memory. Lock-step code has no site.
    fn skipped_accesses(&self, file: FileId) -> Vec<Unanalyzed> {
        let scan = self.project.scan(file);
        let mut gaps = Vec::new();
        let mut listed_to = 0;
        for branch in &scan.branches {
            let arm = branch.directive.end..branch.end;
            let Some(item) = scan.item_at(arm.start) else { continue };
            let shares = item.signs.any(Signs::SHARED | Signs::VOLATILE) && item.signs.any(Signs::DEVICE_CODE);
            if !shares || arm.start < listed_to || scan.sites.iter().any(|site| arm.contains(&site.start)) {
                continue;
            }
            let mut tokens =
                Lexer::within(self.project.text(file, &(0..arm.end)), arm.start as usize..arm.end as usize);
            let Some(bracket) = tokens.find(|token| token.is("[")) else { continue };
            let place = Span { file, start: bracket.start, end: bracket.end() };
            if self.is_lowered(place) && self.active_in(place).next().is_none() {
                gaps.push(self.inactive(place));
                listed_to = arm.end;
            }
        }
        gaps
    }

    /// A unit that failed is listed even if it holds no device code, since it may hold launches.
    fn failed_unit(&self, file: FileId, listed: &[Unanalyzed]) -> Option<Unanalyzed> {
        let is_listed = listed.iter().any(Unanalyzed::is_failure);
        self.failure(Span { file, start: 0, end: 0 }).filter(|_| !is_listed && self.failed_mains.contains(&file))
    }

    pub fn skipped_region(&self, span: Span) -> Option<Span> {
        covering(&self.units[*self.entered_by.get(&span.file)?.first()?].1.inactive, span)
    }

    pub fn ledger(&self, files: impl IntoIterator<Item = FileId>) -> Ledger {
        let files: BTreeSet<FileId> = files.into_iter().filter(|file| self.project.chosen.contains(file)).collect();
        let mut unanalyzed = Vec::new();
        for &file in &files {
            let first = unanalyzed.len();
            unanalyzed.extend(self.project.site_spans(file).filter_map(|site| self.site(site)));
            unanalyzed.extend(self.missed_functions(file));
            unanalyzed.extend(self.skipped_accesses(file));
            unanalyzed.extend(self.failed_unit(file, &unanalyzed[first..]));
        }
        unanalyzed.extend(
            self.units
                .iter()
                .flat_map(|(_, coverage)| &coverage.doubts)
                .filter(|doubt| files.contains(&doubt.span.file))
                .cloned(),
        );
        unanalyzed.sort();
        unanalyzed.dedup_by_key(|gap| gap.span);
        Ledger { unanalyzed, unaccounted: self.unaccounted() }
    }
}
