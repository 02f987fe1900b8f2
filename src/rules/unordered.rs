//! `implicit-warp-sync`: lanes of a warp talk through shared or volatile memory with no sync. The fix orders them.
//! `thread-order`: any other pair of accesses that nothing orders. Its fix, if it has one, is a block barrier.

use std::collections::{BTreeMap, BTreeSet};

use super::reasons::{self, Context, Wording, note};
use super::{Finding, Rule, Subject};
use crate::analysis::{Hazard, Reach, Side};
use crate::source::Loc;

/// Past this many, an access is listed only if it is the first in its function.
const MOST_LISTED: usize = 8;

pub fn check(context: &Context) -> Vec<Finding> {
    let hazards = &context.facts.hazards;
    let pair = |hazard: &Hazard| (hazard.first, hazard.second, hazard.carried_by);
    let between_warps: BTreeSet<_> = hazards.iter().filter(|hazard| hazard.reach == Reach::Warps).map(pair).collect();
    // The barrier that a loop lacks between two trips would order its lanes too.
    let back_edge = |hazard: &Hazard| hazard.carried_by.map(|looped| (looped, hazard.first.statement));
    let lacks_barrier: BTreeSet<_> =
        hazards.iter().filter(|it| it.reach == Reach::Warps).filter_map(back_edge).collect();
    // In plain global memory, a warp's sync mends only an array that no other threads race on.
    let is_wider = |hazard: &&Hazard| !hazard.keeps_to_warps || hazard.reach >= Reach::Warps || is_one_store(hazard);
    let wider = hazards.iter().filter(|hazard| hazard.witness.is_some()).filter(is_wider);
    let contested: BTreeSet<_> = wider.map(|hazard| (hazard.function, &hazard.memory)).collect();
    let mut causes: BTreeMap<(Loc, Rule), Vec<usize>> = BTreeMap::new();
    for (index, hazard) in hazards.iter().enumerate().filter(|(_, hazard)| hazard.witness.is_some()) {
        let is_lock_step = matches!(hazard.reach, Reach::Lanes(_))
            && (hazard.warp_memory || !contested.contains(&(hazard.function, &hazard.memory)))
            && !is_one_store(hazard)
            && !between_warps.contains(&pair(hazard))
            && back_edge(hazard).is_none_or(|edge| !lacks_barrier.contains(&edge));
        causes
            .entry((hazard.function, if is_lock_step { Rule::ImplicitWarpSync } else { Rule::ThreadOrder }))
            .or_default()
            .push(index);
    }
    // A suspected hazard goes with the finding of its function, or else with one that shares an access or a kernel.
    let mut owners: BTreeMap<Loc, Loc> = BTreeMap::new();
    for ((function, _), indices) in causes.iter().filter(|((_, rule), _)| *rule == Rule::ImplicitWarpSync) {
        owners.extend(indices.iter().flat_map(|&index| ties(&hazards[index])).map(|tie| (tie, *function)));
    }
    for (index, hazard) in hazards.iter().enumerate().filter(|(_, hazard)| hazard.witness.is_none()) {
        let mut functions =
            [hazard.function].into_iter().chain(ties(hazard).filter_map(|tie| owners.get(&tie).copied()));
        if let Some(key) = functions
            .find_map(|function| Some((function, Rule::ImplicitWarpSync)).filter(|key| causes.contains_key(key)))
        {
            causes.entry(key).or_default().push(index);
        }
    }
    let mut findings = Vec::new();
    for ((function, rule), indices) in causes {
        let groups = if rule == Rule::ThreadOrder { by_phase(hazards, indices) } else { vec![indices] };
        findings.extend(groups.into_iter().filter_map(|indices| finding(context, rule, function, indices)));
    }
    findings
}

/// Its accesses, and the function that its run started in.
fn ties(hazard: &Hazard) -> impl Iterator<Item = Loc> {
    sides(hazard).map(|side| side.access).chain([hazard.calls.first().map_or(hazard.function, |step| step.caller)])
}

fn is_one_store(hazard: &Hazard) -> bool {
    hazard.first == hazard.second && hazard.carried_by.is_none()
}

/// Parts a function's hazards where barriers part them, so that a race which is known hides no new one further on.
fn by_phase(hazards: &[Hazard], indices: Vec<usize>) -> Vec<Vec<usize>> {
    let mut groups: Vec<(BTreeSet<Option<Loc>>, Vec<usize>)> = Vec::new();
    for index in indices {
        let hazard = &hazards[index];
        let mut places = BTreeSet::from([hazard.after_barrier, Some(hazard.second.expr)]);
        let mut members = vec![index];
        for (theirs, others) in Vec::from_iter(groups.extract_if(.., |(theirs, _)| !theirs.is_disjoint(&places))) {
            places.extend(theirs);
            members.extend(others);
        }
        members.sort_unstable();
        groups.push((places, members));
    }
    groups.into_iter().map(|(_, members)| members).collect()
}

fn sides(hazard: &Hazard) -> impl Iterator<Item = &Side> {
    [&hazard.first, &hazard.second].into_iter()
}

fn finding(context: &Context, rule: Rule, function: Loc, indices: Vec<usize>) -> Option<Finding> {
    let shown = || indices.iter().map(|&index| &context.facts.hazards[index]).filter(|hazard| hazard.witness.is_some());
    let lead = shown().min_by_key(|hazard| {
        (rule == Rule::ThreadOrder && hazard.reach < Reach::Warps, hazard.carried_by.is_some(), hazard.second.statement)
    })?;
    let verb = |side: &Side| if side.write { "writes" } else { "reads" };
    let trip = if lead.carried_by.is_some() { ", on an earlier trip" } else { "" };
    let mut related = vec![note(
        lead.first.access.span,
        format!("another thread {} `{}`{trip}", verb(&lead.first), context.sources.quote(lead.first.access.span)),
    )];
    let mut functions = BTreeSet::from([function]);
    let mut statements =
        BTreeSet::from([(lead.first.statement, lead.first.access_function), (lead.second.statement, function)]);
    for side in [&lead.second].into_iter().chain(shown().flat_map(sides)) {
        let is_new_function = functions.insert(side.access_function);
        if statements.insert((side.statement, side.access_function)) && related.len() < MOST_LISTED || is_new_function {
            related.push(reasons::repeat(
                side.access.span,
                format!("`{}` is not ordered either", context.sources.quote(side.access.span)),
            ));
        }
    }
    related.extend(reasons::calls(&lead.calls).chain(reasons::launch(lead.launch)));
    let name = context.function_name(function);
    let memory = if lead.memory.is_empty() { "memory".to_owned() } else { format!("`{}`", lead.memory) };
    let wording = match (rule, lead.reach) {
        (Rule::ImplicitWarpSync, _) => Wording {
            message: format!("lanes of a warp share {memory} in `{name}` with no sync"),
            harm: "right only in lock step: from sm_70 lanes run apart, and without `volatile` any compiler may reorder it",
        },
        (_, reach) => Wording {
            message: format!(
                "the use of {memory} in `{name}` needs {} to run in some order",
                if reach == Reach::Blocks { "blocks" } else { "threads" }
            ),
            harm: "no GPU promises that order, so the result can change from run to run",
        },
    };
    Some(context.finding(
        rule,
        (lead.second.expr, function),
        wording,
        lead.witness.as_ref()?,
        Subject::Hazards(indices.clone()),
        related,
    ))
}
