//! Fixes as data.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use crate::assumption::Assumption;
use crate::source::Span;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub span: Span,
    pub text: Vec<u8>,
}

/// Of several insertions at one place, one that opens with a blank line comes last.
impl Ord for Edit {
    fn cmp(&self, other: &Self) -> Ordering {
        let opens_blank = |edit: &Edit| edit.text.first().is_some_and(u8::is_ascii_whitespace);
        (self.span, opens_blank(self), &self.text).cmp(&(other.span, opens_blank(other), &other.text))
    }
}

impl PartialOrd for Edit {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Safety {
    Safe,
    Assumed(BTreeSet<Assumption>),
}

/// A function with the callees and macros that it edits, taken whole or not at all.
///
/// Any subset of a plan's change sets may be applied. They overlap only in identical edits, such as an include,
/// which are made once.
#[derive(Clone, Debug)]
pub struct ChangeSet {
    /// Indices of the findings that it fixes.
    pub findings: Vec<usize>,
    pub function: String,
    /// The kernels that reach the changed code.
    pub kernels: BTreeSet<String>,
    pub edits: Vec<Edit>,
    pub safety: Safety,
    /// What it does and why, a sentence for each step.
    pub reasons: Vec<String>,
}

impl ChangeSet {
    pub fn assumptions(&self) -> impl Iterator<Item = &Assumption> {
        let assumed = if let Safety::Assumed(assumptions) = &self.safety { Some(assumptions) } else { None };
        assumed.into_iter().flatten()
    }
}

/// Why a finding has no fix, and what a person should do.
#[derive(Clone, Debug)]
pub struct Manual {
    pub finding: usize,
    pub reason: String,
    pub step: String,
}

/// Each finding is in exactly one change set or in `manual`.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub change_sets: Vec<ChangeSet>,
    pub manual: Vec<Manual>,
}

/// One file's bytes with its edits made. Identical edits count once, and insertions at one place keep a fixed order.
pub fn edited<'a>(bytes: &[u8], edits: impl IntoIterator<Item = &'a Edit>) -> Vec<u8> {
    let mut result = Vec::with_capacity(bytes.len());
    let mut done = 0;
    for edit in edits.into_iter().collect::<BTreeSet<_>>() {
        result.extend_from_slice(&bytes[done..edit.span.start as usize]);
        result.extend_from_slice(&edit.text);
        done = edit.span.end as usize;
    }
    result.extend_from_slice(&bytes[done..]);
    result
}
