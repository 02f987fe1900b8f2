//! Holds the units of an edited pass against those of the first one, by their typed trees and by running their kernels.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use miette::{IntoDiagnostic, Result};

use super::compare::shapes_for;
use super::rulings::Validation;
use super::{Analyzed, Change, ChangeKey, Pass};
use crate::assumption::AssumptionId;
use crate::config::Settings;
use crate::frontend::ParsedUnit;
use crate::parallel;
use crate::rules::Rule;
use crate::source::Span;
use crate::validate::{self, ChangedMeaning, Difference, Edits, Kernel, Outcome, Pair, Terms, Tree};

type Unit = Arc<ParsedUnit<Analyzed>>;

/// What two versions of a unit show without a run.
struct Contrast {
    before: Unit,
    after: Unit,
    meanings: Vec<ChangedMeaning>,
    rearranged: BTreeSet<Span>,
    /// Those that changed, before and after.
    kernels: Vec<[Kernel; 2]>,
}

/// All that the outcome of a kernel's runs depends on, so that the copies of it in many units and trials are run once.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct RunKey {
    kernel: ChangeKey,
    digests: [u64; 2],
    launches: u64,
    terms: Terms,
}

/// A kernel whose two versions are to be run.
struct Case<'c> {
    key: RunKey,
    contrast: &'c Contrast,
    kernels: &'c [Kernel; 2],
    /// Those in its reach.
    changes: Vec<&'c Change>,
}

pub struct Misbehaviour {
    pub kernel: ChangeKey,
    /// Those in its reach.
    pub changes: Vec<Change>,
    pub difference: Difference,
}

#[derive(Default)]
pub struct Examined {
    pub meanings: Vec<ChangedMeaning>,
    pub misbehaviours: Vec<Misbehaviour>,
    /// Those of the other kernels that reach each change.
    outcomes: BTreeMap<ChangeKey, Vec<Arc<Outcome>>>,
    rearranged: BTreeSet<ChangeKey>,
}

/// It remembers its work, since most units and kernels are the same from one trial to the next.
pub struct Validator<'a> {
    settings: &'a Settings,
    first: &'a Pass,
    contrasts: Vec<Arc<Contrast>>,
    outcomes: BTreeMap<RunKey, Arc<Outcome>>,
}

impl<'a> Validator<'a> {
    pub fn new(settings: &'a Settings, first: &'a Pass) -> Self {
        Validator { settings, first, contrasts: Vec::new(), outcomes: BTreeMap::new() }
    }

    /// `last` has the changes `taken` made.
    pub fn examine(&mut self, last: &Pass, taken: &[Change]) -> Result<Examined> {
        let root = self.settings.root();
        let edits =
            Edits::between(Tree { sources: self.first.sources(), root }, Tree { sources: last.sources(), root });
        let contrasts = self.contrast_units(last, &edits)?;
        let cases = self.cases(last, taken, &contrasts);
        let new = Vec::from_iter(cases.iter().filter(|case| !self.outcomes.contains_key(&case.key)));
        let batches = Vec::from_iter(new.chunk_by(|a, b| std::ptr::eq(a.contrast, b.contrast)));
        let ran = parallel::map(self.settings.jobs, &batches, |batch| run(batch, &edits)).into_diagnostic()?;

        let mut examined = Examined::default();
        for (case, outcome) in new.iter().zip(ran.into_iter().flatten()) {
            // A difference names lines, which the next trial may have moved.
            if let Outcome::Differs(difference) = outcome {
                let (kernel, changes) = (case.key.kernel.clone(), case.changes.iter().copied().cloned().collect());
                examined.misbehaviours.push(Misbehaviour { kernel, changes, difference });
            } else {
                self.outcomes.insert(case.key.clone(), Arc::new(outcome));
            }
        }
        for case in &cases {
            for change in &case.changes {
                examined.outcomes.entry(change.key()).or_default().extend(self.outcomes.get(&case.key).cloned());
            }
        }
        for contrast in &contrasts {
            examined.meanings.extend(contrast.meanings.iter().cloned());
            examined.rearranged.extend(contrast.rearranged.iter().filter_map(|&span| last.key_of_definition(span)));
        }
        Ok(examined)
    }

    /// Unit by unit.
    fn cases<'c>(&self, last: &Pass, taken: &'c [Change], contrasts: &'c [Arc<Contrast>]) -> Vec<Case<'c>> {
        let mut editors = BTreeMap::<ChangeKey, Vec<usize>>::new();
        for (at, change) in taken.iter().enumerate() {
            change.functions().into_iter().for_each(|function| editors.entry(function).or_default().push(at));
        }
        let all = contrasts.iter().flat_map(|contrast| contrast.kernels.iter().map(move |kernels| (contrast, kernels)));
        let mut distinct = Vec::from_iter(all);
        let mut seen = BTreeSet::new();
        distinct.retain(|(_, [before, after])| seen.insert((after.span, before.digest, after.digest, before.launches)));
        let mut cases = Vec::new();
        for ((contrast, kernels @ [before, after]), instances) in validate::sample(distinct, |(_, [_, after])| after) {
            let reached = after.reaches.iter().filter_map(|&function| editors.get(&last.key_of_definition(function)?));
            let changes = Vec::from_iter(BTreeSet::from_iter(reached.flatten()).into_iter().map(|&at| &taken[at]));
            let (kernel, digests) = (last.key_of(after.span, &after.name), [before.digest, after.digest]);
            let terms = Terms { instances, ..self.terms(last, after, &changes) };
            cases.push(Case {
                key: RunKey { kernel, digests, launches: before.launches, terms },
                contrast,
                kernels,
                changes,
            });
        }
        cases
    }

    fn contrast_units(&mut self, last: &Pass, edits: &Edits) -> Result<Vec<Arc<Contrast>>> {
        let mut pairs = Vec::new();
        for (old, new) in self.first.views.iter().zip(&last.views) {
            let by_job = BTreeMap::from_iter(old.units.iter().map(|unit| (&unit.job, unit)));
            for after in new.units.iter().filter(|unit| unit.files.iter().any(|&file| edits.changes_file(file))) {
                pairs.extend(by_job.get(&after.job).map(|&before| (before, after)));
            }
        }
        let known = BTreeMap::from_iter(self.contrasts.iter().map(|it| (Arc::as_ptr(&it.after) as usize, it)));
        let contrasts = parallel::map(self.settings.jobs, &pairs, |&(before, after)| {
            let known = known.get(&(Arc::as_ptr(after) as usize));
            known.map_or_else(|| Arc::new(Contrast::new(before, after, edits)), |&known| known.clone())
        });
        self.contrasts = contrasts.into_diagnostic()?;
        Ok(self.contrasts.clone())
    }

    /// A kernel is not held to what no change claims: a defect that is still reported, or that no chosen rule looks for.
    fn terms(&self, last: &Pass, kernel: &Kernel, changes: &[&Change]) -> Terms {
        let is_barrier_rule = |rule: Rule| matches!(rule, Rule::DivergentBarrier | Rule::BarrierAfterExit);
        let mut left = Vec::from_iter(Rule::ALL.into_iter().filter(|rule| !self.settings.rules.contains(rule)));
        for function in &kernel.reaches {
            let inside = last.defects.range((Span { end: 0, ..*function }, Rule::ALL[0])..);
            left.extend(
                inside.take_while(|(span, _)| function.contains(Span { end: span.start, ..*span })).map(|it| it.1),
            );
        }
        left.retain(|rule| *rule != Rule::RawSyncIntrinsic && !rule.is_upgrade());
        let mended = || changes.iter().flat_map(|change| change.findings()).map(|finding| finding.rule);
        let mut assumptions = changes.iter().flat_map(|change| change.set().assumptions());
        Terms {
            shapes: shapes_for(self.settings, &kernel.name),
            tries_partial_warps: !assumptions
                .any(|it| matches!(it.id, AssumptionId::WholeWarps | AssumptionId::BlockShape)),
            keeps_barriers: !mended().any(is_barrier_rule) || left.iter().copied().any(is_barrier_rule),
            keeps_lock_step: changes.is_empty() || !left.iter().copied().all(is_barrier_rule),
            mends_only_barriers: mended().all(is_barrier_rule),
            instances: 1,
        }
    }
}

impl Contrast {
    fn new(before: &Unit, after: &Unit, edits: &Edits) -> Contrast {
        let pair = Pair { before: &before.result.ir.unpack(), after: &after.result.ir.unpack(), edits };
        let (earlier, mut kernels) = (validate::kernels(pair.before), Vec::new());
        for kernel in validate::kernels(pair.after) {
            let same = earlier.iter().find(|it| (&it.signature, it.namesakes) == (&kernel.signature, kernel.namesakes));
            kernels.extend(same.filter(|same| same.digest != kernel.digest).map(|same| [same.clone(), kernel]));
        }
        let (meanings, rearranged) = (validate::changed_meanings(pair), validate::rearranged(pair.before, pair.after));
        Contrast { before: before.clone(), after: after.clone(), meanings, rearranged, kernels }
    }
}

/// The cases are of one unit.
fn run(cases: &[&Case], edits: &Edits) -> Vec<Outcome> {
    let Contrast { before, after, .. } = cases[0].contrast;
    let pair = Pair { before: &before.result.ir.unpack(), after: &after.result.ir.unpack(), edits };
    let mut outcomes = Vec::new();
    for Case { key, kernels: [before, after], .. } in cases {
        let outcome = validate::behaviour(pair, [before.id, after.id], &key.terms);
        log::debug!("`{}`: {outcome}", after.signature);
        outcomes.push(outcome);
    }
    outcomes
}

impl Examined {
    /// Whether a change does more than rename intrinsics and add syncs, or a run has cast doubt on it.
    pub fn needs_a_run(&self, change: &Change) -> bool {
        let mut outcomes = self.outcomes.get(&change.key()).into_iter().flatten();
        outcomes.any(|outcome| matches!(**outcome, Outcome::Doubted(_)))
            || !self.rearranged.is_disjoint(&change.functions())
    }

    /// It counts as run if the kernels that agree got to the statements that it edited.
    pub fn validation(&self, change: &Change) -> Validation {
        let own = self.outcomes.get(&change.key()).into_iter().flatten().map(|outcome| Outcome::clone(outcome));
        let mut outcome = Outcome::of_all(own);
        if let Outcome::Agrees(agreement) = &mut outcome {
            let functions = change.functions();
            agreement
                .statements
                .retain(|(statement, _)| functions.iter().any(|key| key.function == statement.function));
        }
        let outcome = outcome.if_edits_ran();
        Validation { is_run: matches!(outcome, Outcome::Agrees(_)), reason: outcome.to_string().into() }
    }
}
