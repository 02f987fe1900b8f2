//! Puts a block barrier between the two statements of a race between warps, where the whole block passes.
//!
//! It takes the order of the text for the order that was meant, so the fix is always assumed.

use std::collections::BTreeSet;

use super::draft::Draft;
use super::program::Program;
use super::syntax::{Body, Jump, Kind, Node, empty_at, text};
use super::{Attempt, Refusal};
use crate::analysis::{Hazard, Reach, Side, Uniformity};
use crate::assumption::AssumptionId;
use crate::rules::{Finding, Rule};
use crate::source::Span;

/// The way down to a list of statements: for each level, which statement and which of its bodies.
type Path = Vec<(usize, usize)>;

/// The statement of one list that holds each access of a hazard.
struct Parted<'b, 'a> {
    path: Path,
    list: &'b Body<'a>,
    /// `None` for an access in the head of the statement that owns the list.
    first: Option<usize>,
    second: usize,
    is_carried: bool,
}

fn no_order_is_meant() -> Refusal {
    Refusal::new(
        "the result depends on an order of warps or blocks, and the source does not say which one is meant",
        "choose a barrier, an atomic or a second launch: `warpmend explain thread-order` compares them",
    )
}

fn not_uniform() -> Refusal {
    Refusal::new(
        "a barrier must go between the two accesses, and the whole block is not shown to pass there",
        "move the accesses so that all threads meet between them, and put `__syncthreads()` there",
    )
}

/// Refuses races that no barrier mends, and those whose assumption would hold back another fix of the same function.
pub fn check_races(program: &Program, finding: &Finding, races: &[usize]) -> Attempt<()> {
    if !races.iter().all(|&index| could_order(&program.facts.hazards[index])) {
        return Err(no_order_is_meant());
    }
    let is_other = |other: &Finding| other.function_key == finding.function_key && other.rule != Rule::ThreadOrder;
    if program.input.findings.iter().any(is_other) {
        return Err(Refusal::new(
            "where a barrier can go depends on how the function's other findings are mended",
            "mend those first, and run warpmend again",
        ));
    }
    Ok(())
}

fn could_order(hazard: &Hazard) -> bool {
    hazard.warp_memory
        && hazard.reach != Reach::Blocks
        && (hazard.carried_by.is_some() || hazard.first.statement != hazard.second.statement)
}

pub fn add_block_barriers<'a>(draft: &mut Draft<'a>, body: &mut Body<'a>) -> Attempt<()> {
    let hazards = Vec::from_iter(draft.races.iter().map(|&index| &draft.program.facts.hazards[index]));
    if hazards.is_empty() {
        return Ok(());
    }
    if draft.is_host_code() {
        return Err(not_uniform());
    }
    let mut all = hazards.iter().map(|hazard| parted(body, hazard)).collect::<Attempt<Vec<_>>>()?;
    all.sort_by_key(|it| (it.is_carried, it.second));
    let mut gaps = BTreeSet::<(Path, usize)>::new();
    for parted in all {
        if !gaps.iter().any(|(path, gap)| *path == parted.path && parted.is_ordered_at(*gap)) {
            gaps.insert((parted.path.clone(), parted.best_gap()?));
        }
    }
    // Inner lists first, so that no insertion moves a place that is still to be found.
    for (path, gap) in gaps.into_iter().rev() {
        insert(body, &path, gap).ok_or_else(Refusal::macro_in_the_way)?;
    }
    let text =
        format!("in `{}`, each access to shared memory is meant to see those written above it", draft.function.name);
    draft.assumptions.insert(AssumptionId::ProgramOrder.that(text));
    draft.needs_shapes = true;
    draft.because("put a barrier between one warp's access and another's");
    Ok(())
}

fn position(list: &Body, span: Span) -> Option<usize> {
    list.nodes.iter().position(|node| node.span.contains(span))
}

/// The innermost list in which the accesses part, or the body of the loop on whose trips they happen.
fn parted<'b, 'a>(body: &'b Body<'a>, hazard: &Hazard) -> Attempt<Parted<'b, 'a>> {
    let (mut path, mut list, mut is_carried) = (Path::new(), body, false);
    let find = |list: &Body, side: &Side| position(list, side.statement.span);
    loop {
        let (first, second) =
            (find(list, &hazard.first), find(list, &hazard.second).ok_or_else(Refusal::macro_in_the_way)?);
        if is_carried || first != Some(second) {
            let is_in_order = is_carried || hazard.carried_by.is_none() && first < Some(second);
            let is_placed = first.is_some() || !path.is_empty();
            return (is_in_order && is_placed)
                .then_some(Parted { path, list, first, second, is_carried })
                .ok_or_else(no_order_is_meant);
        }
        let node = &list.nodes[second];
        let (arm, inner) = node
            .bodies()
            .enumerate()
            .find(|(_, inner)| find(inner, &hazard.second).is_some())
            .ok_or_else(no_order_is_meant)?;
        is_carried =
            matches!(node.kind, Kind::Loop(_)) && hazard.carried_by.is_some_and(|looped| looped.span == node.span);
        // An access in the other arm of a branch is not ahead of this one.
        if node.bodies().enumerate().any(|(other, body)| other != arm && find(body, &hazard.first).is_some()) {
            return Err(no_order_is_meant());
        }
        path.push((second, arm));
        list = inner;
    }
}

impl Parted<'_, '_> {
    fn continues(&self) -> bool {
        self.list.exits().iter().any(|(jump, _)| *jump == Jump::Continue)
    }

    /// Whether a barrier before the statement at `gap` stands between the accesses.
    fn is_ordered_at(&self, gap: usize) -> bool {
        let (is_after_first, is_before_second) = (self.first < Some(gap), gap <= self.second);
        match self.is_carried {
            true => is_before_second || is_after_first && !self.continues(),
            false => is_after_first && is_before_second,
        }
    }

    /// At the end of a trip, where people put it, or else just before the second access.
    fn best_gap(&self) -> Attempt<usize> {
        let nodes = &self.list.nodes;
        let is_passed_by_all = |node: &Node| node.control.is_some_and(|control| control.together == Uniformity::Block);
        if !is_passed_by_all(&nodes[self.second]) {
            return Err(not_uniform());
        }
        let ends_together =
            self.list.exits().iter().all(|(jump, agree)| *jump != Jump::Continue && *agree == Uniformity::Block)
                && self.list.last_jump().is_none()
                && !nodes.iter().any(|node| matches!(node.kind, Kind::Label(_) | Kind::Directives { .. }));
        Ok(if self.is_carried && ends_together { nodes.len() } else { self.second })
    }
}

fn insert(list: &mut Body, path: &[(usize, usize)], gap: usize) -> Option<()> {
    if let Some((&(statement, arm), below)) = path.split_first() {
        return insert(list.nodes[statement].bodies_mut().nth(arm)?, below, gap);
    }
    let at = match gap.checked_sub(1).map(|last| list.nodes[last].span) {
        Some(last) => Span { start: last.end, ..last },
        None => empty_at(list.nodes.first()?.span),
    };
    list.nodes.insert(gap, Node::simple(text!["__syncthreads();"], at));
    Some(())
}
