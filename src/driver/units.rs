//! Parses and analyses units, keeping only what the later stages need.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use miette::{IntoDiagnostic, Result};

use super::Pipeline;
use crate::analysis::{self, Judged, UnitFacts};
use crate::frontend::{Ledger, Parsed, ParsedUnit, Unanalyzed};
use crate::ir::{Name, ParseError, Unit};
use crate::packed::Packed;
use crate::project::unread::Unread;
use crate::project::{IS_HIP, Job, Project};
use crate::rules::Rule;
use crate::source::{FileId, Loc, Span};
use crate::target::Target;

pub const INACTIVE: &str = "inactive";

pub struct Analyzed {
    pub facts: Packed<UnitFacts>,
    pub ir: Packed<Unit>,
    /// Each definition, once.
    pub functions: Box<[(Span, Name)]>,
    /// Those that take part in what may be reported.
    pub troubled: Box<[Span]>,
    pub errors: Vec<ParseError>,
    pub inactive: Vec<Span>,
    judged: Judged,
    /// The unit's code, if the analysis failed on it.
    crashed: Vec<Unanalyzed>,
}

/// The project as one toolkit and architecture see it.
#[derive(Clone)]
pub struct View {
    pub target: Target,
    pub units: Vec<Arc<ParsedUnit<Analyzed>>>,
    pub ledger: Ledger,
}

impl View {
    pub fn parse(pipeline: &Pipeline, project: &Project, target: Target) -> Result<View> {
        pipeline.progress.inc_length(project.jobs.len() as u64);
        let parsed = pipeline.frontend.parse(project, target, |_, unit| analyze(pipeline, project, unit));
        let Parsed { units, ledger } = parsed.into_diagnostic()?;
        Ok(View { target, units: units.into_iter().map(Arc::new).collect(), ledger })
    }

    /// Just these jobs. The ledger covers only the files that they answer for.
    pub fn of_jobs(pipeline: &Pipeline, project: &Project, target: Target, jobs: &[Job]) -> Result<View> {
        pipeline.progress.inc_length(jobs.len() as u64);
        let parsed = pipeline.frontend.parse_jobs(project, target, jobs, |_, unit| analyze(pipeline, project, unit));
        let Parsed { units, ledger } = parsed.into_diagnostic()?;
        Ok(View { target, units: units.into_iter().map(Arc::new).collect(), ledger })
    }

    /// Whether the preprocessor skipped this text in every unit that includes its file, of which there is one.
    pub fn skips(&self, span: Span) -> bool {
        let mut units = self.units.iter().filter(|unit| unit.files.contains(&span.file)).peekable();
        units.peek().is_some() && units.all(|unit| unit.result.inactive.iter().any(|region| region.contains(span)))
    }

    /// Parses again the units that include a changed file, and shares the others with `self`.
    pub fn update(&self, pipeline: &Pipeline, project: &Project, changed: &BTreeSet<FileId>) -> Result<View> {
        let is_stale = |unit: &ParsedUnit<Analyzed>| !unit.files.is_disjoint(changed);
        let jobs: Vec<Job> = self.units.iter().filter(|unit| is_stale(unit)).map(|unit| unit.job.clone()).collect();
        let parsed = View::of_jobs(pipeline, project, self.target, &jobs)?;

        let mut fresh: BTreeMap<_, _> = parsed.units.into_iter().map(|unit| (unit.job.clone(), unit)).collect();
        let current = |unit: &Arc<ParsedUnit<Analyzed>>| match is_stale(unit) {
            true => fresh.remove(&unit.job),
            false => Some(unit.clone()),
        };
        let units = self.units.iter().filter_map(current).collect();

        // The new ledger has the whole truth only about the changed files, since all their includers were parsed.
        let kept = self.ledger.unanalyzed.iter().filter(|gap| !changed.contains(&gap.span.file)).cloned();
        let new = parsed.ledger.unanalyzed.into_iter().filter(|gap| changed.contains(&gap.span.file));
        let ledger = Ledger { unanalyzed: kept.chain(new).collect(), unaccounted: self.ledger.unaccounted.clone() };
        Ok(View { target: self.target, units, ledger })
    }
}

fn analyze(pipeline: &Pipeline, project: &Project, unit: Unit) -> Analyzed {
    let outcome = catch_unwind(AssertUnwindSafe(|| analysis::analyze(&unit, &pipeline.settings.analysis)));
    pipeline.progress.inc(1);
    let (mut facts, crashed) = match outcome {
        Ok(facts) => (facts, Vec::new()),
        Err(_) => (UnitFacts::default(), crashed(project, &unit)),
    };
    let troubled = facts.troubled(pipeline.settings.rules.contains(&Rule::RawSyncIntrinsic));
    let troubled = unit.functions.iter().filter(|function| troubled.contains(&function.key));
    let troubled = Box::from_iter(BTreeSet::from_iter(troubled.map(|function| function.span)));
    let functions = BTreeSet::from_iter(unit.functions.iter().map(|function| (function.span, function.name.clone())));
    Analyzed {
        judged: std::mem::take(&mut facts.judged),
        facts: Packed::new(&facts),
        ir: Packed::new(&unit),
        functions: functions.into_iter().collect(),
        troubled,
        errors: unit.errors,
        inactive: unit.inactive,
        crashed,
    }
}

/// Each site of the unit's own functions, and each such function that has none.
fn crashed(project: &Project, unit: &Unit) -> Vec<Unanalyzed> {
    let mut gaps = Vec::new();
    for function in unit.functions.iter().filter(|it| it.owned && project.chosen.contains(&it.span.file)) {
        let sites: Vec<_> =
            project.site_spans(function.span.file).filter(|&site| function.span.contains(site)).collect();
        let reason = format!("warpmend's analysis failed on the unit that holds `{}`", function.name);
        let places = if sites.is_empty() { vec![function.key.span] } else { sites };
        gaps.extend(places.into_iter().map(|span| Unanalyzed { span, kind: "crash", reason: reason.clone() }));
    }
    gaps
}

/// The code that is in the IR, and that no run of any unit has judged.
fn unreached(view: &View) -> Vec<Unanalyzed> {
    let all = || view.units.iter().map(|unit| &unit.result.judged);
    let mut missed: BTreeMap<&Loc, &String> = all().flat_map(|judged| &judged.missed).collect();
    let mut in_macros: BTreeMap<Span, &String> =
        missed.iter().filter_map(|(place, reason)| Some((place.in_macro?, *reason))).collect();
    for place in all().flat_map(|judged| &judged.done) {
        missed.remove(place);
        if let Some(span) = place.in_macro {
            in_macros.remove(&span);
        }
    }
    let places = missed.into_iter().map(|(place, reason)| (place.span, reason)).chain(in_macros);
    places.map(|(span, reason)| Unanalyzed { span, kind: "unreached", reason: reason.clone() }).collect()
}

/// What no unit was made of.
fn never_parsed(project: &Project) -> Vec<Unanalyzed> {
    let whole =
        |file, kind, reason: &str| Unanalyzed { span: Span { file, start: 0, end: 0 }, kind, reason: reason.into() };
    let mut gaps = Vec::new();
    for Unread { span, reason } in project.unread() {
        gaps.push(Unanalyzed { span, kind: "unread", reason: reason.into() });
    }
    for &file in project.chosen.iter().filter(|&&file| project.scan(file).failed) {
        gaps.push(whole(file, "crash", "warpmend has a bug that stopped it from reading this file"));
    }
    gaps.extend(project.hip.iter().map(|&file| whole(file, INACTIVE, IS_HIP)));
    gaps
}

/// The gaps in the chosen files, by path and place. Code counts as inactive only if it is so in every view.
pub fn unanalyzed(
    views: &[View],
    skipped: BTreeMap<Loc, (&'static str, String)>,
    project: &Project,
) -> Vec<Unanalyzed> {
    let listed: Vec<BTreeSet<Span>> =
        views.iter().map(|view| view.ledger.unanalyzed.iter().map(|gap| gap.span).collect()).collect();
    let unparsed = views.iter().flat_map(|view| &view.ledger.unanalyzed);
    let unparsed = unparsed.filter(|gap| gap.kind != INACTIVE || listed.iter().all(|spans| spans.contains(&gap.span)));
    let crashed = views.iter().flat_map(|view| &view.units).flat_map(|unit| &unit.result.crashed);
    let skipped = skipped.into_iter().map(|(site, (kind, reason))| Unanalyzed { span: site.span, kind, reason });
    let mut gaps: Vec<_> = unparsed.chain(crashed).cloned().chain(skipped).collect();
    gaps.extend(views.iter().flat_map(unreached));
    gaps.retain(|gap| project.chosen.contains(&gap.span.file));
    gaps.extend(never_parsed(project));
    gaps.sort_by_key(|gap| (project.sources.get(gap.span.file).map(|file| &file.path), gap.span, gap.kind == INACTIVE));
    gaps.dedup_by_key(|gap| gap.span);
    gaps
}
