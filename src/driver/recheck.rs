//! Runs the pipeline again on the edited text, and keeps only the changes that pass.
//!
//! All chosen changes are tried together, in further rounds while one fix makes another possible. The result must
//! parse as well as the original, hide nothing, have lost the findings that were to be fixed without gaining any, and
//! pass the validator. A complaint is laid to the changes of the function that it is in, or else to one found by
//! bisection, and the rest are tried again. What passes is tried in other builds too, and is assumed if it fails there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bstr::ByteSlice;
use miette::Result;

use super::rulings::Rulings;
use super::states::States;
use super::switches::{other_builds, thrown};
use super::validation::{Examined, Misbehaviour, Validator};
use super::{Change, ChangeKey, Overlay, Pass, Pipeline, overlay};
use crate::assumption::AssumptionId;
use crate::rules::{Finding, Rule};
use crate::source::{FileId, Span};

const MOST_ROUNDS: usize = 3;

/// In both passes, a change that failed is left to a person, and one that passed says how it was validated.
pub struct Rechecked {
    /// The pass that the re-check started from.
    pub first: Arc<Pass>,
    /// The pass on the sources with every taken change made. It has the new bytes, and the findings that are left.
    pub last: Arc<Pass>,
    /// In the order of their rounds.
    pub taken: Vec<Change>,
}

/// Something that is wrong with the edited sources.
struct Complaint {
    file: FileId,
    /// The functions that it lies in.
    functions: Vec<ChangeKey>,
    /// If no change edits those, it is due to one of these. With none, any change to a unit that holds the file may be.
    suspects: Vec<Change>,
    reason: String,
}

impl Complaint {
    fn at(last: &Pass, span: Span, reason: String) -> Complaint {
        Complaint { file: span.file, functions: last.keys_at(span).collect(), suspects: Vec::new(), reason }
    }
}

/// The re-check of the upgrade's changes, or of the others.
struct Stage<'a> {
    pipeline: &'a Pipeline<'a>,
    first: &'a Arc<Pass>,
    is_upgrade: bool,
    states: States<'a>,
    validator: Validator<'a>,
    rulings: &'a mut Rulings,
    /// The last pass of the latest trial, as the planner left it.
    unamended: Arc<Pass>,
}

/// `choose` is asked about every change of every round.
///
/// The upgrade goes first and alone, so that kernels are rewritten in text that means what the new toolkit takes it to
/// mean. It has the last word too, since a rewrite may include a header that needs a newer dialect.
pub fn recheck(pipeline: &Pipeline, first: &Arc<Pass>, choose: &dyn Fn(&Change) -> bool) -> Result<Rechecked> {
    let (mut all, mut rulings) =
        (Rechecked { first: first.clone(), last: first.clone(), taken: Vec::new() }, Rulings::default());
    for is_upgrade in [true, false, true] {
        let is_due = |change: &Change| change.rule().is_upgrade() == is_upgrade && choose(change);
        run_stage(pipeline, is_upgrade, &is_due, &mut all, &mut rulings)?;
    }
    Ok(restated(all, &rulings))
}

/// A fix that failed may be planned better once the others are made, and that must not take a second `apply`.
fn run_stage(
    pipeline: &Pipeline,
    is_upgrade: bool,
    choose: &dyn Fn(&Change) -> bool,
    all: &mut Rechecked,
    rulings: &mut Rulings,
) -> Result<()> {
    let mut first = all.last.clone();
    for _ in 0..MOST_ROUNDS {
        let due = Vec::from_iter(Change::all_in(&first).filter(choose));
        if due.is_empty() {
            break;
        }
        for change in due {
            rulings.rejected.remove(&(is_upgrade, change.key()));
        }
        let (states, validator) = (States::new(pipeline, &first), Validator::new(pipeline.settings, &first));
        let stage = Stage { pipeline, first: &first, is_upgrade, states, validator, rulings, unamended: first.clone() };
        let (done, unamended) = stage.settle(choose)?;
        if all.taken.is_empty() {
            all.first = done.first;
        }
        all.last = done.last;
        if done.taken.is_empty() {
            break;
        }
        all.taken.extend(done.taken);
        first = unamended;
    }
    Ok(())
}

/// The same outcome, in passes that tell what was learned after they were made.
fn restated(Rechecked { first, last, taken }: Rechecked, rulings: &Rulings) -> Rechecked {
    let mut passes = BTreeMap::new();
    let mut amend = |pass: &Arc<Pass>| passes.entry(Arc::as_ptr(pass)).or_insert_with(|| rulings.restate(pass)).clone();
    let mut changes = Vec::new();
    for change in &taken {
        let pass = amend(&change.pass);
        // Rejected changes have left the plan, so it stands where it did or a little before.
        let index =
            pass.plan.change_sets.iter().take(change.index + 1).rposition(|set| set.findings == change.set().findings);
        changes.push(index.map_or_else(|| change.clone(), |index| Change { pass, index }));
    }
    Rechecked { first: amend(&first), last: amend(&last), taken: changes }
}

impl Stage<'_> {
    fn settle(mut self, choose: &dyn Fn(&Change) -> bool) -> Result<(Rechecked, Arc<Pass>)> {
        let mut has_other_builds = !self.is_upgrade;
        loop {
            let tried = self.make(choose)?;
            match self.judge(&tried, choose)? {
                Err(complaints) => self.reject(&tried.taken, &complaints, choose)?,
                Ok(examined) if self.note_validations(&tried, &examined) => {}
                Ok(_) if std::mem::take(&mut has_other_builds) && self.try_other_builds(&tried)? => {}
                Ok(_) => return Ok((tried, self.unamended)),
            }
        }
    }

    fn make(&mut self, choose: &dyn Fn(&Change) -> bool) -> Result<Rechecked> {
        let first = self.rulings.amend(self.first);
        let (mut last, mut taken, mut files) = (first.clone(), Vec::new(), Overlay::new());
        for _ in 0..MOST_ROUNDS {
            let chosen: Vec<_> = Change::all_in(&last).filter(choose).collect();
            if chosen.is_empty() || !taken.is_empty() && !damage(&first, &last, self.is_upgrade).is_empty() {
                break;
            }
            files.extend(overlay(last.sources(), chosen.iter().map(Change::set)));
            files.values().for_each(|bytes| log::trace!("trying this text:\n{}", String::from_utf8_lossy(bytes)));
            self.unamended = self.states.with(&files)?;
            last = self.rulings.amend(&self.unamended);
            taken.extend(chosen);
        }
        Ok(Rechecked { first, last, taken })
    }

    /// The cheaper checks come first, and the first that fails has the word.
    fn judge(
        &mut self,
        tried: &Rechecked,
        choose: &dyn Fn(&Change) -> bool,
    ) -> Result<Result<Examined, Vec<Complaint>>> {
        let Rechecked { first, last, taken } = tried;
        let mut complaints = if taken.is_empty() { Vec::new() } else { damage(first, last, self.is_upgrade) };
        if complaints.is_empty() {
            complaints.extend(unwanted_findings(first, last, taken, self.is_upgrade));
            complaints.extend(Change::all_in(last).filter(choose).map(|change| unsettled(&change)));
        }
        if !complaints.is_empty() {
            return Ok(Err(complaints));
        }
        if self.is_upgrade {
            return Ok(Ok(Examined::default()));
        }
        let examined = self.validator.examine(last, taken)?;
        let complaints = failures(last, &examined);
        Ok(if complaints.is_empty() { Ok(examined) } else { Err(complaints) })
    }

    /// Says whether a change has become an assumed one.
    fn try_other_builds(&mut self, Rechecked { last, taken, .. }: &Rechecked) -> Result<bool> {
        let edited = BTreeSet::from_iter(taken.iter().flat_map(|it| &it.set().edits).map(|edit| edit.span.file));
        let files =
            Overlay::from_iter(edited.iter().filter_map(|&it| Some((it, last.sources().get(it)?.bytes.clone()))));
        let known = self.rulings.bound_to_build.len();
        for before in other_builds(self.pipeline, self.first, &edited)? {
            let after = self.pipeline.rerun(&before, files.clone())?;
            let mut complaints = damage(&before, &after, false);
            complaints.extend(findings_against(&before, &after, taken));
            complaints
                .extend(failures(&after, &Validator::new(self.pipeline.settings, &before).examine(&after, taken)?));
            for change in taken {
                let (key, own) = (change.key(), change.functions());
                let is_due = |it: &&Complaint| match it.functions.is_empty() && it.suspects.is_empty() {
                    true => it.file == key.file,
                    false => {
                        it.functions.iter().any(|it| own.contains(it)) || it.suspects.iter().any(|it| it.key() == key)
                    }
                };
                let Some(Complaint { file, reason, .. }) = complaints.iter().find(is_due) else { continue };
                let options = Vec::from_iter(thrown(self.first, &before, *file)).join(" -D");
                let assumption =
                    AssumptionId::BuildMacros.that(format!("no build has `-D{options}`, with which {reason}"));
                self.rulings.bound_to_build.entry(key).or_insert(assumption);
            }
        }
        Ok(self.rulings.bound_to_build.len() > known)
    }

    fn reject(&mut self, taken: &[Change], complaints: &[Complaint], choose: &dyn Fn(&Change) -> bool) -> Result<()> {
        let mut blamed = Vec::new();
        for change in taken {
            let (key, own) = (change.key(), change.functions());
            let is_due = |complaint: &&Complaint| {
                matches!(&complaint.suspects[..], [only] if only.key() == key)
                    || complaint.functions.iter().any(|function| own.contains(function))
            };
            blamed.extend(complaints.iter().find(is_due).map(|complaint| (key.clone(), complaint.reason.clone())));
        }
        if blamed.is_empty() {
            let complaint = &complaints[0];
            let near = || self.changes_near(taken, complaint.file);
            let suspects = if complaint.suspects.is_empty() { near() } else { complaint.suspects.clone() };
            blamed.push((self.bisect(&suspects, choose)?, complaint.reason.clone()));
        }
        for (key, reason) in blamed {
            log::info!("dropped the fix in `{}`: {reason}", key.function);
            self.rulings.rejected.entry((self.is_upgrade, key)).or_insert(reason);
        }
        Ok(())
    }

    /// Those that edit a unit which holds `file`, or else all.
    fn changes_near(&self, taken: &[Change], file: FileId) -> Vec<Change> {
        let holders = self.first.units().filter(|unit| unit.files.contains(&file));
        let near: BTreeSet<_> = holders.flat_map(|unit| &unit.files).collect();
        let mut changes = taken.to_vec();
        changes.retain(|change| change.set().edits.iter().any(|edit| near.contains(&edit.span.file)));
        if changes.is_empty() { taken.to_vec() } else { changes }
    }

    /// The first of the suspects that brings a complaint.
    fn bisect(&mut self, suspects: &[Change], choose: &dyn Fn(&Change) -> bool) -> Result<ChangeKey> {
        let (mut passing, mut failing) = (0, suspects.len());
        while failing - passing > 1 {
            let half = passing.midpoint(failing);
            let keys: BTreeSet<_> = suspects[..half].iter().map(Change::key).collect();
            let is_tried = |change: &Change| keys.contains(&change.key()) && choose(change);
            let tried = self.make(&is_tried)?;
            *(if self.judge(&tried, &is_tried)?.is_ok() { &mut passing } else { &mut failing }) = half;
        }
        Ok(suspects[failing - 1].key())
    }

    /// Says whether a change has become an assumed one, which `choose` may no longer want.
    fn note_validations(&mut self, tried: &Rechecked, examined: &Examined) -> bool {
        let known = self.rulings.untested.len();
        for change in tried.taken.iter().filter(|_| !self.is_upgrade) {
            let validation = examined.validation(change);
            if !validation.is_run && examined.needs_a_run(change) {
                self.rulings.untested.entry(change.key()).or_insert(validation.reason.clone());
            }
            self.rulings.validations.insert(change.key(), validation);
        }
        self.rulings.untested.len() > known
    }
}

fn unsettled(change: &Change) -> Complaint {
    let (functions, reason) =
        (change.functions().into_iter().collect(), "the edited code would be changed again".into());
    Complaint { file: change.key().file, functions, suspects: Vec::new(), reason }
}

fn failures(last: &Pass, examined: &Examined) -> Vec<Complaint> {
    let meanings = examined.meanings.iter();
    let meanings = meanings.map(|it| Complaint::at(last, it.span, format!("in the edited code, {}", it.what)));
    meanings.chain(examined.misbehaviours.iter().map(|misbehaviour| misbehaved(last, misbehaviour))).collect()
}

/// In another build: the findings that the changes bring, and the races that they were to end and do not.
fn findings_against(before: &Pass, after: &Pass, taken: &[Change]) -> Vec<Complaint> {
    let key = |pass: &Pass, finding: &Finding| (pass.key_of(finding.span, &finding.function), finding.rule);
    let mended = taken.iter().flat_map(|change| change.findings().map(|finding| key(&change.pass, finding)));
    let mended = BTreeSet::from_iter(mended.filter(|(_, rule)| *rule == Rule::ImplicitWarpSync));
    let kept = before.findings.iter().map(|finding| key(before, finding)).filter(|it| !mended.contains(it));
    let left = after.findings.iter().filter(|it| it.rule != Rule::RawSyncIntrinsic && !it.rule.is_upgrade());
    excess(kept, left.map(|it| (key(after, it), it))).into_iter().map(|it| still_found(after, it)).collect()
}

fn still_found(last: &Pass, finding: &Finding) -> Complaint {
    let related = finding.related.iter().flat_map(|related| last.keys_at(related.span));
    Complaint {
        file: finding.span.file,
        functions: related.chain([last.key_of(finding.span, &finding.function)]).collect(),
        suspects: Vec::new(),
        reason: format!("the edited code still has a {} finding: {}", finding.rule.name(), finding.message),
    }
}

fn misbehaved(last: &Pass, Misbehaviour { kernel, changes, difference }: &Misbehaviour) -> Complaint {
    Complaint {
        file: kernel.file,
        functions: difference.fault.into_iter().flat_map(|span| last.keys_at(span)).collect(),
        suspects: changes.clone(),
        reason: format!("`{}` failed when the fix was tried: {difference}", kernel.function),
    }
}

/// The items of `after` under each key that has more of them than `allowed` gives it.
fn excess<K: Ord, T>(allowed: impl Iterator<Item = K>, after: impl Iterator<Item = (K, T)>) -> Vec<T> {
    let mut groups = BTreeMap::<K, (usize, Vec<T>)>::new();
    allowed.for_each(|key| groups.entry(key).or_default().0 += 1);
    after.for_each(|(key, item)| groups.entry(key).or_default().1.push(item));
    groups.into_values().filter(|(allowed, items)| items.len() > *allowed).flat_map(|(_, items)| items).collect()
}

/// Whether an error is an old one, in a declaration that was left out of its unit until an edit named it.
fn came_into_view(first: &Pass, last: &Pass, span: Span, message: &str) -> bool {
    let is_clash = ["redefinition", "redeclar", "conflict", "ambiguous", "no matching", "too few", "too many"];
    let Some(declaration) = last.project.scan(span.file).optional_at(span.start) else { return false };
    let before = first.sources().get(span.file).map_or(&[][..], |file| &file.bytes);
    last.keys_at(span).next().is_none()
        && !is_clash.iter().any(|words| message.contains(words))
        && before.contains_str(last.project.text(span.file, &declaration))
        && first.units().any(|unit| unit.files.contains(&span.file) && unit.is_thinned(&first.project))
}

/// New parse errors, and code that is no longer analysed.
fn damage(first: &Pass, last: &Pass, edits_host_code: bool) -> Vec<Complaint> {
    let errors = |pass: &Pass| -> BTreeSet<_> {
        pass.units().flat_map(|unit| &unit.result.errors).map(|error| (error.span, error.message.clone())).collect()
    };
    let place = |pass: &Pass, span: Span| (span.file, pass.keys_at(span).next());
    let complaint = |span: Span, reason| Complaint::at(last, span, reason);

    // A function that had an error of some kind may now have it more often, where its text has been repeated.
    let known: BTreeSet<_> = errors(first).into_iter().map(|(span, message)| (place(first, span), message)).collect();
    // A name from a missing header gives another message in each kind of place.
    let name = |message: &str| {
        message
            .split('\'')
            .nth(1)
            .filter(|_| message.contains("undeclared") || message.contains("unknown type"))
            .map(str::to_owned)
    };
    let missing: BTreeSet<_> = known.iter().filter_map(|(_, message)| name(message)).collect();
    let is_missing = |message: &str| name(message).is_some_and(|name| missing.contains(&name));
    // The model has little of the host's API, so there only the syntax can be judged.
    let is_beyond_model = |span: Span, message: &str| {
        edits_host_code && last.keys_at(span).next().is_none() && !message.starts_with("expected")
    };
    let new_errors = errors(last).into_iter().filter(|(span, message)| {
        !is_missing(message)
            && !came_into_view(first, last, *span, message)
            && !is_beyond_model(*span, message)
            && !known.contains(&(place(last, *span), message.clone()))
    });
    let new_gaps = excess(first.gaps().map(|gap| gap.span.file), last.gaps().map(|gap| (gap.span.file, gap)));
    let errors =
        new_errors.map(|(span, message)| complaint(span, format!("the edited code does not parse: {message}")));
    errors
        .chain(
            new_gaps
                .into_iter()
                .map(|gap| complaint(gap.span, format!("the edited code is not analysed: {}", gap.reason))),
        )
        .collect()
}

/// The findings that were to be fixed and are still there, and new ones.
fn unwanted_findings(first: &Arc<Pass>, last: &Pass, taken: &[Change], is_upgrade: bool) -> Vec<Complaint> {
    let key = |pass: &Pass, finding: &Finding| (pass.key_of(finding.span, &finding.function), finding.rule);
    let first_round = taken.iter().filter(|change| Arc::ptr_eq(&change.pass, first));
    let fixed: BTreeSet<_> = first_round.flat_map(|change| &change.set().findings).collect();
    let kept = first.findings.iter().enumerate().filter(|(index, _)| !fixed.contains(index));
    // A rewrite may itself need an intrinsic for which no group stands.
    let left = last.findings.iter().filter(|finding| finding.rule != Rule::RawSyncIntrinsic);
    // Each stage answers for its own kind. An upgrade may bring a kernel's defect into view, and the reverse.
    let left = left.filter(|finding| finding.rule.is_upgrade() == is_upgrade);
    excess(kept.map(|(_, finding)| key(first, finding)), left.map(|finding| (key(last, finding), finding)))
        .into_iter()
        .map(|finding| still_found(last, finding))
        .collect()
}
