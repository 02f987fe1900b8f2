//! A change set together with the pass that planned it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Pass, Validation};
use crate::assumption::AssumptionId;
use crate::ir::Name;
use crate::rewrite::{ChangeSet, Edit, edited};
use crate::rules::{Finding, Rule};
use crate::source::{FileId, Sources};

/// New bytes for some files.
pub type Overlay = BTreeMap<FileId, Arc<[u8]>>;

/// Names a function and its changes in every round and every run, though edits move its text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChangeKey {
    pub file: FileId,
    pub function: Name,
    /// How many definitions of that name stand before it in the file.
    pub namesakes: usize,
}

/// Its edits and findings refer to the sources of `pass`, which after the first round are not those on disk.
#[derive(Clone)]
pub struct Change {
    pub pass: Arc<Pass>,
    /// Into `pass.plan.change_sets`.
    pub index: usize,
}

impl Change {
    pub fn all_in(pass: &Arc<Pass>) -> impl Iterator<Item = Change> {
        (0..pass.plan.change_sets.len()).map(|index| Change { pass: pass.clone(), index })
    }

    pub fn set(&self) -> &ChangeSet {
        &self.pass.plan.change_sets[self.index]
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.set().findings.iter().map(|&finding| &self.pass.findings[finding])
    }

    /// The rule that it is filed under, if it fixes several.
    pub fn rule(&self) -> Rule {
        self.findings().map(|finding| finding.rule).min().expect("a change set fixes a finding")
    }

    pub fn key(&self) -> ChangeKey {
        self.pass.key_of_change(self.set())
    }

    /// Those that it edits, and those that hold its findings.
    pub(super) fn functions(&self) -> BTreeSet<ChangeKey> {
        let edited = self.set().edits.iter().flat_map(|edit| self.pass.keys_at(edit.span));
        edited.chain(self.findings().map(|finding| self.pass.key_of(finding.span, &finding.function))).collect()
    }

    pub fn validation(&self) -> Validation {
        self.pass.validation(self.set())
    }

    /// The files that it edits, with only its own edits made.
    pub fn overlay(&self) -> Overlay {
        overlay(self.pass.sources(), [self.set()])
    }
}

impl Pass {
    fn key_of_change(&self, set: &ChangeSet) -> ChangeKey {
        let findings = set.findings.iter().map(|&finding| &self.findings[finding]);
        let own = findings.min_by_key(|finding| (finding.function != set.function, finding.span));
        self.key_of(own.map(|finding| finding.span).unwrap_or_default(), &set.function)
    }

    /// Of one of its plan's change sets.
    pub fn validation(&self, set: &ChangeSet) -> Validation {
        if set.findings.iter().any(|&finding| self.findings[finding].rule.is_upgrade()) {
            return Validation::of_upgrade();
        }
        self.validations.get(&self.key_of_change(set)).cloned().unwrap_or_else(Validation::pending)
    }
}

/// The files that some change sets of one plan edit.
pub fn overlay<'a>(sources: &Sources, sets: impl IntoIterator<Item = &'a ChangeSet>) -> Overlay {
    let mut by_file = BTreeMap::<FileId, Vec<&Edit>>::new();
    for edit in sets.into_iter().flat_map(|set| &set.edits) {
        by_file.entry(edit.span.file).or_default().push(edit);
    }
    by_file.into_iter().filter_map(|(id, edits)| Some((id, edited(&sources.get(id)?.bytes, edits).into()))).collect()
}

/// Changes that were agreed to, in a form that another re-check of the same sources can be held to.
#[derive(Clone, Default)]
pub struct Approved {
    /// With the assumptions that each was agreed to on.
    functions: BTreeMap<ChangeKey, BTreeSet<AssumptionId>>,
}

impl Approved {
    pub fn insert(&mut self, change: &Change) {
        self.functions.entry(change.key()).or_default().extend(change.set().assumptions().map(|it| it.id));
    }

    pub fn covers(&self, change: &Change) -> bool {
        self.functions.get(&change.key()).is_some_and(|ids| change.set().assumptions().all(|it| ids.contains(&it.id)))
    }
}
