//! What is to be done at each reported site.

use super::map::tile_call;
use super::{Lanes, WARP, lanes_of};
use crate::analysis::{Defect, Fault, SiteFacts, Uniformity};
use crate::assumption::AssumptionId;
use crate::builtins::masked_form;
use crate::ir::{Expr, ExprKind, Group, Members, Operation, Type, path_to, written};
use crate::rewrite::draft::Draft;
use crate::rewrite::plan::Planner;
use crate::rewrite::syntax::{Body, Kind, Node, WarpSync};
use crate::rewrite::{Attempt, Refusal};
use crate::source::Loc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Name the lanes that call, in the form that the style asks for. `need` is the narrowest group that will do.
    /// `limit` is the widest that is meant.
    Map { need: u8, limit: u8 },
    /// Keep the mask, less the lanes that do not call.
    Narrow,
    /// Replace `__activemask()` or `coalesced_threads()` by the lanes that get there.
    Members,
    /// Put the lanes that call in this argument of a wrapper.
    MaskArgument { index: usize, need: u8 },
    /// Pass the lanes that call to the mask parameter that `callee` has been given.
    PassMask { callee: Loc, need: u8 },
    /// `__syncthreads()` becomes `block.sync()`.
    BlockSync,
}

impl Task {
    pub fn need(self) -> u8 {
        match self {
            Task::Map { need, .. } | Task::MaskArgument { need, .. } | Task::PassMask { need, .. } => need,
            Task::Narrow | Task::Members => WARP,
            Task::BlockSync => 1,
        }
    }
}

fn need_of(site: &SiteFacts) -> u8 {
    if matches!(site.intrinsic.operation, Operation::Shuffle(_)) { site.reach.max(2) } else { WARP }
}

/// For a mask-less intrinsic, or a correct one that is to be modernised.
pub fn task_for_site(draft: &Draft, loc: Loc, site: &SiteFacts) -> Attempt<Task> {
    if site.intrinsic.is_legacy() {
        return Ok(Task::Map { need: need_of(site), limit: WARP });
    }
    let is_whole = site.mask == Some(u32::MAX) && site.control.is_some_and(|it| it.among_live >= Uniformity::WARP);
    let has_form = draft.call_at(loc).is_some_and(|call| tile_call(draft, call, site, Lanes::Tile(WARP)).is_some());
    match (site.intrinsic.members, site.intrinsic.operation) {
        _ if site.in_ptx || !draft.can_use_tile(WARP) => {}
        (Members::Block, Operation::Sync) => return Ok(Task::BlockSync),
        (Members::Mask, _) if is_whole && has_form => return Ok(Task::Map { need: WARP, limit: WARP }),
        _ => {}
    }
    Err(Refusal::new("no cooperative group here does exactly the same", "leave it as it is: it is correct"))
}

/// For a wrong mask or group. Returns the function and the place to change.
pub fn task_for_defect(planner: &mut Planner, defect: &Defect, site: &SiteFacts) -> Attempt<(Loc, Loc, Task)> {
    match defect.fault {
        Fault::AbsentSource => Err(Refusal::new(
            "the result uses a value from a lane that takes no part, so there is no meaning to keep",
            "let every lane call, with a neutral value from those that have none",
        )),
        Fault::ActiveMaskAsGroup => members_task(planner, defect, site),
        _ if site.in_ptx => {
            Err(Refusal::new("the mask is an operand of inline PTX", "pass it a mask from a ballot before the branch"))
        }
        _ => mask_task(planner, defect, site),
    }
}

fn members_task(planner: &mut Planner, defect: &Defect, site: &SiteFacts) -> Attempt<(Loc, Loc, Task)> {
    let source = site.active_mask.unwrap_or(defect.site);
    let source_site = planner.program.facts.sites.get(&source).ok_or_else(Refusal::macro_in_the_way)?;
    let draft = planner.draft(site.function)?;
    let mask = draft.call_at(defect.site).and_then(|(_, call)| call.args.first());
    let is_direct = mask.is_some_and(|mask| written(mask).loc == source);
    let is_copy = mask.is_some_and(|mask| draft.effects.source_of(mask).loc == source);
    let is_whole = site.control.is_some_and(|control| control.among_live >= Uniformity::WARP);
    if site.intrinsic.members == Members::Mask && (is_direct || (is_copy && is_whole)) {
        if !is_direct {
            draft.tasks.insert(source, Task::Members);
        }
        return Ok((site.function, defect.site, Task::Map { need: need_of(site), limit: WARP }));
    }
    Ok((source_site.function, source, Task::Members))
}

/// Gives the function's other ballots under `__activemask()` the lanes that get there. Their bits would otherwise rank
/// or count another group than the one that their mended neighbours use.
pub fn mend_loose_ballots(draft: &mut Draft) {
    let sites = &draft.program.facts.sites;
    let is_own = |site: &&SiteFacts| site.function == draft.function.key;
    let ballots = sites.values().filter(is_own).filter(|site| site.intrinsic.operation == Operation::Ballot);
    for source in ballots.filter_map(|ballot| ballot.active_mask) {
        if sites.get(&source).filter(is_own).is_some_and(|site| site.intrinsic.members == Members::Implicit) {
            draft.tasks.entry(source).or_insert(Task::Members);
        }
    }
}

fn mask_task(planner: &mut Planner, defect: &Defect, site: &SiteFacts) -> Attempt<(Loc, Loc, Task)> {
    let draft = planner.draft(site.function)?;
    let (_, call) = draft.call_at(defect.site).ok_or_else(Refusal::macro_in_the_way)?;
    let (operation, mut need, mut limit) = (site.intrinsic.operation, need_of(site), WARP);
    if site.intrinsic.members == Members::Group {
        let group = call.object.as_ref().or(call.args.first()).map(|group| &draft.unit[group.ty]);
        let size = match group {
            Some(&Type::Group(Group::Tile(Some(size)))) if size <= WARP.into() => size,
            _ => return Err(needs_whole_group()),
        };
        let is_exact = matches!(operation, Operation::Sync | Operation::Shuffle(_) | Operation::Any | Operation::All)
            || size == u32::from(WARP);
        if !is_exact || masked_form(&site.name).is_none() || (call.object.is_none() && operation != Operation::Sync) {
            return Err(needs_whole_group());
        }
        return Ok((site.function, defect.site, Task::Map { need: need.min(size as u8), limit: WARP }));
    }

    let is_shuffle = matches!(operation, Operation::Shuffle(_));
    let together = site.control.map_or(WARP, |control| lanes_of(control.among_live));
    let low_lanes = site.mask.filter(|mask| matches!(mask, 0xf | 0xff | 0xffff)).map(|mask| mask.count_ones() as u8);
    let segments = |lanes| {
        draft.program.facts.sites.values().any(|other| other.function == site.function && other.width == Some(lanes))
    };
    match low_lanes.filter(|&lanes| {
        !is_shuffle && defect.fault == Fault::CallerOutsideMask && (together == lanes || segments(lanes))
    }) {
        // Each part of the warp was meant to name itself.
        Some(_) if operation == Operation::Ballot || operation == Operation::Match => {
            return Err(Refusal::new(
                "each part of the warp uses the first part's mask, and the result's bits depend on the part",
                "use a tile of that size, whose ballot starts at bit 0",
            ));
        }
        Some(lanes) => (need, limit) = (lanes, lanes),
        None if is_shuffle || operation == Operation::Sync || site.mask.is_some() => {}
        None if defect.fault == Fault::AbsentLanes
            && call.args.first().is_some_and(|mask| draft.parameter_index(mask).is_none()) =>
        {
            return Ok((site.function, defect.site, Task::Narrow));
        }
        None => {
            let text = format!("every lane that calls `{}` in `{}` is meant to vote", site.name, draft.function.name);
            draft.assumptions.insert(AssumptionId::CallersVote.that(text));
        }
    }

    // A wrapper's mask is mended where it is passed.
    let (mut function, mut place, mut task) = (site.function, defect.site, Task::Map { need, limit });
    let mut index = call.args.first().and_then(|mask| draft.parameter_index(mask));
    for step in defect.calls.iter().rev() {
        let Some(parameter) = index else { break };
        (function, place, task) = (step.caller, step.call, Task::MaskArgument { index: parameter, need });
        let caller = planner.draft(step.caller)?;
        index = caller.call_at(step.call).and_then(|(_, call)| caller.parameter_index(call.args.get(parameter)?));
    }
    Ok((function, place, task))
}

fn needs_whole_group() -> Refusal {
    Refusal::new(
        "every member of the group must give this collective a value",
        "call it outside the branch, with a neutral value from the lanes that have no work",
    )
}

/// Turns the syncs that are to get new lanes into statements that can be lifted.
pub fn adopt_syncs<'a>(draft: &mut Draft<'a>, body: &mut Body<'a>) {
    for node in &mut body.nodes {
        node.bodies_mut().for_each(|inner| adopt_syncs(draft, inner));
        let Some(expr @ Expr { kind: ExprKind::Call(call), .. }) = node.expr() else { continue };
        let is_sync =
            draft.program.facts.sites.get(&expr.loc).is_some_and(|site| site.intrinsic.operation == Operation::Sync);
        let is_whole_statement =
            draft.open_roots(node).first().is_some_and(|root| path_to(root, &|it| std::ptr::eq(it, expr)).is_some());
        if let Some(&Task::Map { need, .. }) = draft.tasks.get(&expr.loc).filter(|_| is_sync && is_whole_statement) {
            draft.tasks.remove(&expr.loc);
            draft.dropped.extend(&call.args);
            *node = Node::new(Kind::Sync(WarpSync { lanes: need, must_leave: None, together: 1 }), node.span)
                .replacing(node);
            draft.because("sync only lanes that get there");
        }
    }
}
