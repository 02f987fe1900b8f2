//! Runs the pipeline again on the edited text, and keeps only the changes that pass.
//!
//! All chosen changes are tried together, in further rounds while one fix makes another possible. The result must
//! parse as well as the original, hide nothing, and have lost the findings that were to be fixed without gaining
//! any. A complaint is laid to the changes of the function that it is in, or else to one found by bisection, and the
//! rest are tried again.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use miette::Result;

use super::{Change, ChangeKey, Pass, Pipeline, overlay};
use crate::rules::{Finding, Rule};
use crate::source::{FileId, Span};

const MOST_ROUNDS: usize = 3;

pub struct Rechecked {
    /// The pass on the sources with every taken change made. It has the new bytes, and the findings that are left.
    pub last: Arc<Pass>,
    /// In the order of their rounds.
    pub taken: Vec<Change>,
    /// Chosen changes that did not pass, each with the reason.
    pub rejected: Vec<(Change, String)>,
}

/// Something that is wrong with the edited sources.
struct Complaint {
    file: FileId,
    /// The functions that it concerns, by file and name.
    functions: Vec<ChangeKey>,
    reason: String,
}

struct Trial {
    last: Arc<Pass>,
    taken: Vec<Change>,
    complaints: Vec<Complaint>,
}

/// `choose` is asked about every change of every round.
///
/// The upgrade goes first and alone, so that kernels are rewritten in text that means what the new toolkit takes it to
/// mean. It has the last word too, since a rewrite may include a header that needs a newer dialect.
pub fn recheck(pipeline: &Pipeline, first: &Arc<Pass>, choose: &dyn Fn(&Change) -> bool) -> Result<Rechecked> {
    let mut all = Rechecked { last: first.clone(), taken: Vec::new(), rejected: Vec::new() };
    for is_upgrade in [true, false, true] {
        let has_failed = |change: &Change| is_upgrade && all.rejected.iter().any(|(it, _)| it.key() == change.key());
        let is_due =
            |change: &Change| change.rule().is_upgrade() == is_upgrade && !has_failed(change) && choose(change);
        let Rechecked { last, taken, rejected } = stage(pipeline, &all.last, &is_due)?;
        all.last = last;
        all.taken.extend(taken);
        all.rejected.extend(rejected);
    }
    Ok(all)
}

fn stage(pipeline: &Pipeline, first: &Arc<Pass>, choose: &dyn Fn(&Change) -> bool) -> Result<Rechecked> {
    let mut rejected = BTreeMap::<ChangeKey, (Change, String)>::new();
    loop {
        let is_open = |change: &Change| !rejected.contains_key(&change.key()) && choose(change);
        let Trial { last, taken, complaints } = trial(pipeline, first, &is_open)?;
        let Some(any) = complaints.first() else {
            return Ok(Rechecked { last, taken, rejected: rejected.into_values().collect() });
        };
        let mut blamed = Vec::new();
        for change in &taken {
            let own = functions_changed(change);
            let complaint = complaints.iter().find(|it| it.functions.iter().any(|function| own.contains(function)));
            blamed.extend(complaint.map(|complaint| (change.clone(), complaint.reason.clone())));
        }
        if blamed.is_empty() {
            blamed.push((bisect(pipeline, first, &is_open, &taken, any.file)?, any.reason.clone()));
        }
        for (change, reason) in blamed {
            log::info!("dropped the fix in `{}`: {reason}", change.set().function);
            rejected.entry(change.key()).or_insert((change, reason));
        }
    }
}

fn trial(pipeline: &Pipeline, first: &Arc<Pass>, choose: &dyn Fn(&Change) -> bool) -> Result<Trial> {
    let (mut last, mut taken) = (first.clone(), Vec::<Change>::new());
    let mut round = 0;
    loop {
        let chosen: Vec<_> = Change::all_in(&last).filter(choose).collect();
        let mut complaints = damage(first, &last, is_upgrade(&taken));
        if chosen.is_empty() || round == MOST_ROUNDS || !complaints.is_empty() {
            let unsettled = |change: &Change| Complaint {
                file: change.key().0,
                functions: functions_changed(change).into_iter().collect(),
                reason: "the edited code would be changed again".into(),
            };
            if complaints.is_empty() {
                complaints.extend(unwanted_findings(first, &last, &taken));
                complaints.extend(chosen.iter().map(unsettled));
            }
            return Ok(Trial { last, taken, complaints });
        }
        last = pipeline.rerun(&last, overlay(last.sources(), chosen.iter().map(Change::set)))?;
        taken.extend(chosen);
        round += 1;
    }
}

/// The first change that brings a complaint, among those that edit a unit which holds `file`.
fn bisect(
    pipeline: &Pipeline,
    first: &Arc<Pass>,
    choose: &dyn Fn(&Change) -> bool,
    taken: &[Change],
    file: FileId,
) -> Result<Change> {
    let near: BTreeSet<_> =
        first.units().filter(|unit| unit.files.contains(&file)).flat_map(|unit| &unit.files).collect();
    let is_near = |change: &&Change| change.set().edits.iter().any(|edit| near.contains(&edit.span.file));
    let mut suspects: Vec<_> = taken.iter().filter(is_near).collect();
    if suspects.is_empty() {
        suspects.extend(taken);
    }
    let (mut passing, mut failing) = (0, suspects.len());
    while failing - passing > 1 {
        let half = passing.midpoint(failing);
        let keys: BTreeSet<_> = suspects[..half].iter().map(|change| change.key()).collect();
        let tried = trial(pipeline, first, &|change| keys.contains(&change.key()) && choose(change))?;
        *(if tried.complaints.is_empty() { &mut passing } else { &mut failing }) = half;
    }
    Ok(suspects[failing - 1].clone())
}

fn functions_at(pass: &Pass, span: Span) -> impl Iterator<Item = ChangeKey> {
    pass.functions_at(span).map(move |name| (span.file, name.to_string()))
}

fn functions_changed(change: &Change) -> BTreeSet<ChangeKey> {
    let edited = change.set().edits.iter().flat_map(|edit| functions_at(&change.pass, edit.span));
    edited.chain(change.findings().map(|finding| (finding.span.file, finding.function.clone()))).collect()
}

/// The items of `after` under each key that has more of them than `allowed` gives it.
fn excess<K: Ord, T>(allowed: impl Iterator<Item = K>, after: impl Iterator<Item = (K, T)>) -> Vec<T> {
    let mut groups = BTreeMap::<K, (usize, Vec<T>)>::new();
    allowed.for_each(|key| groups.entry(key).or_default().0 += 1);
    after.for_each(|(key, item)| groups.entry(key).or_default().1.push(item));
    groups.into_values().filter(|(allowed, items)| items.len() > *allowed).flat_map(|(_, items)| items).collect()
}

fn is_upgrade(taken: &[Change]) -> bool {
    taken.iter().any(|change| change.rule().is_upgrade())
}

/// New parse errors, and code that is no longer analysed.
fn damage(first: &Pass, last: &Pass, edits_host_code: bool) -> Vec<Complaint> {
    let errors = |pass: &Pass| -> BTreeSet<_> {
        pass.units().flat_map(|unit| &unit.result.errors).map(|error| (error.span, error.message.clone())).collect()
    };
    let place = |pass: &Pass, span: Span| (span.file, functions_at(pass, span).next());
    let complaint =
        |span: Span, reason| Complaint { file: span.file, functions: functions_at(last, span).collect(), reason };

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
        edits_host_code && functions_at(last, span).next().is_none() && !message.starts_with("expected")
    };
    let new_errors = errors(last).into_iter().filter(|(span, message)| {
        !is_missing(message)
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
fn unwanted_findings(first: &Arc<Pass>, last: &Pass, taken: &[Change]) -> Vec<Complaint> {
    let key = |finding: &Finding| (finding.span.file, finding.function.clone(), finding.rule);
    let first_round = taken.iter().filter(|change| Arc::ptr_eq(&change.pass, first));
    let fixed: BTreeSet<_> = first_round.flat_map(|change| &change.set().findings).collect();
    let kept = first.findings.iter().enumerate().filter(|(index, _)| !fixed.contains(index));
    // A rewrite may itself need an intrinsic for which no group stands.
    let left = last.findings.iter().filter(|finding| finding.rule != Rule::RawSyncIntrinsic);
    // Each stage answers for its own kind. An upgrade may bring a kernel's defect into view, and the reverse.
    let is_upgrade = is_upgrade(taken);
    let left = left.filter(|finding| finding.rule.is_upgrade() == is_upgrade);
    let complaint = |finding: &Finding| {
        let related = finding.related.iter().flat_map(|related| functions_at(last, related.span));
        Complaint {
            file: finding.span.file,
            functions: related.chain([(finding.span.file, finding.function.clone())]).collect(),
            reason: format!("the edited code still has a {} finding: {}", finding.rule.name(), finding.message),
        }
    };
    excess(kept.map(|(_, finding)| key(finding)), left.map(|finding| (key(finding), finding)))
        .into_iter()
        .map(complaint)
        .collect()
}
