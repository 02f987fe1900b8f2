//! Runs the pipeline, on the files as they are saved or on an overlay of edits. It writes no file.

mod bystanders;
mod change;
mod clusters;
mod compare;
mod grading;
mod planning;
mod recheck;
mod rulings;
mod states;
pub mod suppress;
mod switches;
mod units;
mod upgrading;
mod validation;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use indicatif::ProgressBar;
use miette::{IntoDiagnostic, Result};

pub use self::change::{Approved, Change, ChangeKey, Overlay, overlay};
use self::clusters::Clusters;
pub use self::compare::{Compared, compare};
use self::grading::Seen;
pub use self::grading::Verdict;
pub use self::recheck::{Rechecked, recheck};
pub use self::rulings::Validation;
use self::suppress::Suppression;
use self::units::View;
pub use self::units::{Analyzed, INACTIVE};
use crate::config::Settings;
use crate::frontend::{Frontend, ParsedUnit, Unanalyzed};
use crate::project::Project;
use crate::rewrite::Plan;
use crate::rules::{self, Finding, Rule};
use crate::source::{Loc, Sources, Span};
use crate::upgrade::Survey;

pub struct Pipeline<'a> {
    pub settings: &'a Settings,
    frontend: Frontend,
    /// Counts units.
    progress: ProgressBar,
}

/// All that one run of the pipeline knows about one state of the sources.
#[derive(Clone)]
pub struct Pass {
    pub project: Project,
    /// Those that are in the paths given, not silenced and, for an upgrade, made worse by it.
    pub findings: Arc<[Finding]>,
    /// One for each finding.
    pub verdicts: Arc<[Verdict]>,
    pub plan: Arc<Plan>,
    pub unanalyzed: Vec<Unanalyzed>,
    /// How many findings comments silenced.
    pub silenced: usize,
    /// How many findings an upgrade leaves as they were.
    pub no_worse: usize,
    /// How many of those do not compile, before the upgrade or after it.
    pub old_blockers: usize,
    /// Suppressions that are invalid, or that name a rule with nothing to silence.
    pub idle_suppressions: Vec<Suppression>,
    /// One for each target.
    views: Vec<View>,
    before_upgrade: Option<View>,
    /// Those of all units, in order.
    functions: Arc<OnceLock<Vec<(Span, ChangeKey)>>>,
    /// The places of all findings, be they reported or not.
    defects: Arc<BTreeSet<(Span, Rule)>>,
    /// Of the changes that a re-check has tried.
    validations: BTreeMap<ChangeKey, Validation>,
}

/// What the rules say of all clusters.
#[derive(Default)]
struct Found {
    /// By path and place.
    findings: Vec<Finding>,
    /// The cluster whose facts the findings of a function refer to, by the function's key.
    clusters: BTreeMap<Loc, usize>,
    skipped: BTreeMap<Loc, (&'static str, String)>,
}

impl Pass {
    pub fn sources(&self) -> &Sources {
        &self.project.sources
    }

    /// The units of every target. One on which the parser failed is missing.
    pub fn units(&self) -> impl Iterator<Item = &ParsedUnit<Analyzed>> {
        self.views.iter().flat_map(|view| &view.units).map(Arc::as_ref)
    }

    fn definitions(&self) -> &[(Span, ChangeKey)] {
        self.functions.get_or_init(|| {
            let (mut counts, mut all) = (BTreeMap::<_, usize>::new(), Vec::new());
            for (span, name) in BTreeSet::from_iter(self.units().flat_map(|unit| &unit.result.functions)) {
                let count = counts.entry((span.file, name)).or_default();
                all.push((*span, ChangeKey { file: span.file, function: name.clone(), namesakes: *count }));
                *count += 1;
            }
            all
        })
    }

    /// The device functions that hold a place, the outermost first.
    fn keys_at(&self, span: Span) -> impl Iterator<Item = ChangeKey> {
        let functions = self.definitions();
        let in_file = functions[functions.partition_point(|(function, _)| function.file < span.file)..].iter();
        let before =
            in_file.take_while(move |(function, _)| (function.file, function.start) <= (span.file, span.start));
        before.filter(move |(function, _)| function.contains(span)).map(|(_, key)| key.clone())
    }

    fn key_of_definition(&self, span: Span) -> Option<ChangeKey> {
        let functions = self.definitions();
        Some(functions[functions.binary_search_by_key(&span, |(function, _)| *function).ok()?].1.clone())
    }

    /// The function of that name which holds a place.
    pub fn key_of(&self, span: Span, function: &str) -> ChangeKey {
        let own = self.keys_at(span).filter(|key| *key.function == *function).last();
        own.unwrap_or_else(|| ChangeKey { file: span.file, function: function.into(), namesakes: 0 })
    }

    /// The unanalyzed code that is not merely inactive.
    pub fn gaps(&self) -> impl Iterator<Item = &Unanalyzed> {
        self.unanalyzed.iter().filter(|gap| gap.kind != INACTIVE)
    }
}

impl<'a> Pipeline<'a> {
    pub fn start(settings: &'a Settings, progress: ProgressBar) -> Result<Self> {
        let mut frontend = Frontend::start(settings.jobs).into_diagnostic()?;
        // An upgrade edits device code of any kind, and its re-check needs the parse.
        if !settings.rules.iter().any(|rule| rule.is_upgrade()) {
            frontend = frontend.sparing_inert_units(crate::analysis::names_thread);
        }
        Ok(Pipeline { settings, frontend, progress })
    }

    pub fn run(&self) -> Result<Arc<Pass>> {
        let project = Project::discover(&self.settings.request).into_diagnostic()?;
        let parse = |target| View::parse(self, &project, target);
        let views = self.settings.targets.iter().copied().map(parse).collect::<Result<_>>()?;
        let before_upgrade = self.settings.from.map(parse).transpose()?;
        let pass = self.conclude(project, views, before_upgrade);
        for manual in &pass.plan.manual {
            let finding = &pass.findings[manual.finding];
            let (path, rule) = (pass.project.path(finding.span.file).display(), finding.rule.name());
            log::info!("no fix for {rule} in `{}` ({path}): {}", finding.function, manual.reason);
        }
        Ok(pass)
    }

    /// The pass on the sources of `earlier` with some files replaced. It is as whole as a first one, but only the
    /// units that include those files are parsed and analysed again.
    pub fn rerun(&self, earlier: &Pass, overlay: Overlay) -> Result<Arc<Pass>> {
        let changed = overlay.keys().copied().collect();
        let project = earlier.project.with_overlay(overlay);
        let update = |view: &View| view.update(self, &project, &changed);
        let views = earlier.views.iter().map(update).collect::<Result<_>>()?;
        let before_upgrade = earlier.before_upgrade.as_ref().map(update).transpose()?;
        Ok(self.conclude(project, views, before_upgrade))
    }

    fn conclude(&self, mut project: Project, views: Vec<View>, before_upgrade: Option<View>) -> Arc<Pass> {
        let survey = |view: &View| upgrading::survey(self.settings, &project, view);
        let surveys: Vec<_> = views.iter().map(survey).collect();
        let seen_in = |(view, survey): (&View, &Survey)| {
            let (views, surveys) = (std::slice::from_ref(view), std::slice::from_ref(survey));
            Seen::new(view.target, &self.find(&project, surveys, &Clusters::of(views, &BTreeSet::new())).findings)
        };
        let mut seen: Vec<_> = views.iter().zip(&surveys).filter(|_| views.len() > 1).map(seen_in).collect();
        let seen_before = before_upgrade.as_ref().map(|view| seen_in((view, &survey(view))));
        surveys.iter().flat_map(|survey| survey.new_files.clone()).for_each(|path| project.add_new_file(path));
        let mut pass = Pass {
            project,
            findings: Arc::default(),
            verdicts: Arc::default(),
            plan: Arc::default(),
            unanalyzed: Vec::new(),
            silenced: 0,
            no_worse: 0,
            old_blockers: 0,
            idle_suppressions: Vec::new(),
            views,
            before_upgrade,
            functions: Arc::default(),
            defects: Arc::default(),
            validations: BTreeMap::new(),
        };
        // Only a plan shows which shared code the fixes edit. Its holders then join, and all is worked out again.
        let mut edited = BTreeSet::new();
        loop {
            let clusters = Clusters::of(&pass.views, &edited);
            let found = self.find(&pass.project, &surveys, &clusters);
            if let [only] = &pass.views[..] {
                seen = vec![Seen::new(only.target, &found.findings)];
            }
            pass.unanalyzed = units::unanalyzed(&pass.views, found.skipped, &pass.project);
            pass.defects = Arc::new(found.findings.iter().flat_map(places).collect());
            let unsilenced = self.unsilenced(&mut pass, found.findings);
            let count = unsilenced.len();
            let verdicts = unsilenced.iter().filter_map(|it| grading::verdict(it, pass.sources(), &seen, None));
            let blockers = verdicts.filter(|verdict| verdict.stops_build).count();
            let graded = |finding| {
                let verdict = grading::verdict(&finding, pass.sources(), &seen, seen_before.as_ref())?;
                Some((finding, verdict))
            };
            let (findings, verdicts): (Vec<_>, Vec<_>) = unsilenced.into_iter().filter_map(graded).unzip();
            (pass.findings, pass.verdicts) = (findings.into(), verdicts.into());
            pass.no_worse = count - pass.findings.len();
            pass.old_blockers = blockers - pass.verdicts.iter().filter(|verdict| verdict.stops_build).count();
            match planning::plan(self.settings, &pass, &clusters, &found.clusters) {
                Ok(mut plan) => {
                    upgrading::plan(self.settings, &pass, &surveys, &mut plan);
                    return Arc::new(Pass { plan: Arc::new(plan), ..pass });
                }
                Err(missing) => edited.extend(missing),
            }
        }
    }

    fn find(&self, project: &Project, surveys: &[Survey], clusters: &Clusters) -> Found {
        let mut found = Found::default();
        for (at, cluster) in clusters.all.iter().enumerate() {
            let facts = clusters.facts(cluster, &project.sources);
            let findings = rules::check(&facts, &project.sources, &self.settings.rules);
            found.clusters.extend(findings.iter().map(|finding| (finding.function_key, at)));
            found.findings.extend(findings);
            for (kind, places) in
                [("undecided", facts.undecided), ("unmodelled", facts.unmodelled), ("limit", facts.skipped)]
            {
                found.skipped.extend(places.into_iter().map(|(place, reason)| (place, (kind, reason))));
            }
        }
        found.findings.extend(surveys.iter().flat_map(Survey::findings).cloned());
        rules::sort(&mut found.findings, &project.sources);
        found.findings.dedup_by(|a, b| a.rule.is_upgrade() && (a.rule, a.span) == (b.rule, b.span));
        found
    }

    /// The findings in the paths given that no comment silences. Notes in `pass` what the comments did.
    fn unsilenced(&self, pass: &mut Pass, mut findings: Vec<Finding>) -> Vec<Finding> {
        let is_chosen = |span: Span| pass.project.chosen.contains(&span.file);
        let is_shown = |span: Span| pass.project.is_in_scope(span.file);
        findings.retain(|finding| is_shown(finding.span) || finding.related.iter().any(|other| is_shown(other.span)));
        let files: BTreeSet<_> =
            findings.iter().map(|finding| finding.span.file).chain(pass.project.chosen.iter().copied()).collect();
        let sources = pass.sources().iter().filter(|(id, _)| files.contains(id));
        let suppressions: Vec<_> = sources.flat_map(|(id, file)| suppress::find(id, &file.bytes)).collect();

        let key = |finding: &Finding| (finding.rule, finding.span.file, finding.span.start);
        let places: BTreeSet<_> = findings.iter().map(key).collect();
        let covered = |suppression: &Suppression, rule: Rule| {
            let Span { file, start, end } = suppression.covers;
            places.range((rule, file, start)..(rule, file, end.max(start)))
        };
        let mut idle = Vec::new();
        for suppression in suppressions.iter().filter(|suppression| is_chosen(suppression.comment)) {
            let is_idle =
                |rule: &Rule| self.settings.rules.contains(rule) && covered(suppression, *rule).next().is_none();
            let rules = suppression.rules.clone().map(|rules| rules.into_iter().filter(is_idle).collect::<Vec<_>>());
            if rules.as_ref().ok().is_none_or(|rules| !rules.is_empty() && was_analysed(pass, suppression)) {
                idle.push(Suppression { rules, ..*suppression });
            }
        }
        let allowed = suppressions.iter().flat_map(|it| it.rules.iter().flatten().map(move |&rule| (it, rule)));
        let silenced: BTreeSet<_> = allowed.flat_map(|(suppression, rule)| covered(suppression, rule)).collect();
        let before = findings.len();
        findings.retain(|finding| !silenced.contains(&key(finding)));
        pass.silenced = before - findings.len();
        pass.idle_suppressions = idle;
        findings
    }
}

fn places(finding: &Finding) -> impl Iterator<Item = (Span, Rule)> {
    finding.related.iter().map(|related| related.span).chain([finding.span]).map(|span| (span, finding.rule))
}

/// Whether the absence of a finding under a suppression means anything.
fn was_analysed(pass: &Pass, suppression: &Suppression) -> bool {
    let mut inactive = pass.units().flat_map(|unit| &unit.result.inactive);
    let covers = suppression.covers;
    !pass.unanalyzed.iter().any(|gap| covers.contains(gap.span))
        && !inactive.any(|&region| region.contains(suppression.comment) || covers.contains(region))
}
