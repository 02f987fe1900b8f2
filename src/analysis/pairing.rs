//! From sm_70, calls with one mask meet across the arms of a branch. They are no defect, and their syncs order memory.

use std::collections::{BTreeMap, BTreeSet};

use super::domain::Algebra;
use super::trace::{Arrival, Cover, Numbered, Trace};
use super::{Defect, Facts, Fault, Parting};
use crate::assumption::AssumptionId;
use crate::source::Loc;

/// The conditions that part a warp on the way to a call, outermost first, and which way each went.
type Way = [(Loc, bool)];

/// Part of a block may wait at a numbered barrier while the rest arrives there, or waits at another call of it.
pub fn settle_numbered(facts: &mut Facts, trace: &mut Trace, algebra: &Algebra) {
    let meet = |a: &Numbered, b: &Numbered| {
        a.number.zip(b.number).is_none_or(|(a, b)| a == b)
            && (b.kind == Arrival::Counted || [a.kind, b.kind] == [Arrival::Unaligned; 2])
            && algebra.disjoint(a.active, b.active)
            && !algebra.exclusive(a.active, b.active)
    };
    let mut met = BTreeSet::new();
    for site in facts.defects.iter().filter(|defect| defect.fault == Fault::SplitBarrier).map(|defect| defect.site) {
        let mut own = trace.numbered.iter().filter(|arrival| *arrival.loc == site);
        met.extend(own.any(|own| trace.numbered.iter().any(|other| meet(own, other))).then_some(site));
    }
    facts.defects.retain(|defect| !met.contains(&defect.site));
    trace.waits.iter_mut().filter(|wait| met.contains(wait.loc)).for_each(|wait| wait.cover = Cover::Protocol);
}

/// Drops the defects of the calls that pair up, and marks their waits.
pub fn settle(facts: &mut Facts, trace: &mut Trace) {
    let keyed = |defect: &Defect| {
        let guard = defect
            .guard
            .as_ref()
            .filter(|guard| defect.fault == Fault::AbsentLanes && guard.parting == Parting::Branch)?;
        let site = facts.sites.get(&defect.site)?;
        let way = Vec::from_iter([(guard.cond, guard.taken)].into_iter().chain(guard.nested.iter().copied()));
        Some(((guard.cond, site.intrinsic.operation, site.mask), way))
    };
    let calls: Vec<_> = facts.defects.iter().map(keyed).collect();
    let mut branches = BTreeMap::<_, Vec<&Way>>::new();
    calls.iter().flatten().for_each(|(key, way)| branches.entry(key).or_default().push(way));
    branches.retain(|_, ways| calls_by_each_lane(ways).is_some());
    let (mut calls, mut paired) = (calls.iter(), BTreeSet::new());
    facts.defects.retain(|defect| {
        let is_paired = calls.next().and_then(Option::as_ref).is_some_and(|(key, _)| branches.contains_key(key));
        paired.extend(is_paired.then_some(defect.site));
        !is_paired
    });
    if paired.is_empty() {
        return;
    }
    trace.waits.iter_mut().for_each(|wait| wait.paired = paired.contains(wait.loc));
    if trace.waits.iter().any(|wait| wait.paired) {
        // A rewrite keeps the order of lock step, in which one arm ends before the other starts.
        facts.suppose_everywhere(AssumptionId::PairedArms);
    }
}

/// How many of the calls a lane makes, if that is the same whichever way it goes.
fn calls_by_each_lane(ways: &[&Way]) -> Option<usize> {
    let conditions: BTreeSet<Loc> = ways.iter().filter_map(|way| Some(way.first()?.0)).collect();
    let in_arm =
        |arm: (Loc, bool)| calls_by_each_lane(&Vec::from_iter(ways.iter().filter_map(|way| way.strip_prefix(&[arm]))));
    let branched =
        conditions.into_iter().map(|cond| in_arm((cond, true)).filter(|&n| in_arm((cond, false)) == Some(n)));
    Some(branched.sum::<Option<usize>>()? + ways.iter().filter(|way| way.is_empty()).count())
}
