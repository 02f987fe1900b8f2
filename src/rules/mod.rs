//! Pure functions from facts to findings.

mod activemask_misuse;
mod barrier_after_exit;
mod divergent_barrier;
mod finding;
mod intrinsics;
mod mask_mismatch;
mod reasons;
mod unordered;

use std::collections::BTreeSet;

pub use self::finding::*;
use self::reasons::Context;
use crate::analysis::Facts;
use crate::source::Sources;

/// The findings of the selected rules, by path and place.
pub fn check(facts: &Facts, sources: &Sources, selected: &BTreeSet<Rule>) -> Vec<Finding> {
    let context = Context { facts, sources };
    let checks = [
        divergent_barrier::check,
        barrier_after_exit::check,
        unordered::check,
        intrinsics::legacy,
        mask_mismatch::check,
        activemask_misuse::check,
    ];
    let mut findings: Vec<Finding> = checks.iter().flat_map(|check| check(&context)).collect();
    if selected.contains(&Rule::RawSyncIntrinsic) {
        findings.extend(intrinsics::raw(&context));
    }
    findings.retain(|finding| selected.contains(&finding.rule) && sources.get(finding.span.file).is_some());
    sort(&mut findings, sources);
    findings
}

pub fn sort(findings: &mut [Finding], sources: &Sources) {
    findings.sort_by_key(|finding| (sources.get(finding.span.file).map(|file| &file.path), finding.span, finding.rule));
}
