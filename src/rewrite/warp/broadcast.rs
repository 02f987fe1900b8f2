//! Replaces a slot that lane 0 posts for its warp, and that has no other use, by a shuffle from that lane.

use super::steps::{constant, is_lane, is_part_of_thread, same};
use super::{WARP, map};
use crate::analysis::Uniformity;
use crate::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, Storage, Type, VarId, variables, written};
use crate::rewrite::draft::Draft;
use crate::rewrite::inactive::inactive_in;
use crate::rewrite::syntax::{Body, Kind, Node, text};
use crate::source::{Loc, Span};

pub fn use_broadcasts<'a>(draft: &mut Draft<'a>, body: &mut Body<'a>) {
    let mut index = 0;
    while index < body.nodes.len() {
        body.nodes[index].bodies_mut().for_each(|inner| use_broadcasts(draft, inner));
        if let Some(accesses) = posted(draft, &body.nodes[index..]) {
            let (name, ty) = (draft.fresh("broadcast"), draft.type_of(accesses[0]));
            for access in accesses {
                draft.speller.move_to(access, name);
                draft.dropped.push(access);
                draft.merged.remove(access.loc);
            }
            let (at, zero) = (body.nodes[index].span, ty.zero());
            let declaration = Node::local(name, ty, Some(zero), false, at).movable().leading(&mut body.nodes[index]);
            let shuffle = map::shuffle(draft, WARP, "shfl", text![name, ", 0"]);
            body.nodes.insert(index + 1, Node::assignment(name, shuffle, Span { start: at.end, ..at }));
            body.nodes.insert(index, declaration);
            draft.because("take lane 0's value by a shuffle");
            index += 2;
        }
        index += 1;
    }
}

/// For `if (lane == 0) slots[warp] = x;` and the statements after it: that store, and every read of the array.
fn posted<'a>(draft: &Draft<'a>, nodes: &[Node<'a>]) -> Option<Vec<&'a Expr>> {
    let Kind::If(branch) = &nodes[0].kind else { return None };
    let [cond] = branch.test.exprs()[..] else { return None };
    let ExprKind::Binary(BinaryOp::Eq, lane, zero) = &written(cond).kind else { return None };
    let is_whole = nodes[0].control?.together >= Uniformity::WARP && nodes[0].is_unchanged() && !branch.rigid;
    if !is_whole || constant(draft, zero) != Some(0) || !is_lane(draft, lane) {
        return None;
    }
    if branch.otherwise.is_some() || !nodes[0].exits().is_empty() {
        return None;
    }
    let stores = branch.then.nodes.iter().filter_map(|node| match &node.expr()?.kind {
        ExprKind::Assign { op: None, target, .. } => Some(&**target),
        _ => None,
    });
    stores.into_iter().find_map(|slot| {
        let ExprKind::Index { base, index } = &slot.kind else { return None };
        let ExprKind::Var(array) = base.kind else { return None };
        let is_number = matches!(draft.unit[slot.ty], Type::Int { bytes: 4.., .. } | Type::Float { bytes: 4.. });
        let races = draft.hazards.iter().any(|&at| draft.program.facts.hazards[at].first.expr == slot.loc);
        let is_per_warp =
            is_part_of_thread(draft, index, [(BinaryOp::Div, WARP.into()), (BinaryOp::Shr, WARP.ilog2())]);
        (is_number && races && is_per_warp && is_own_array(draft, array)).then_some(())?;
        let mut accesses = vec![slot];
        for node in &nodes[1..] {
            node.for_each(&mut |inner| {
                for root in draft.open_roots(inner) {
                    crate::ir::Node::Expr(root).walk(&mut |part| match part {
                        crate::ir::Node::Expr(
                            read @ Expr { kind: ExprKind::Index { .. }, loc: Loc { in_macro: None, .. }, .. },
                        ) if variables(read).first() == Some(&array) && same(draft, read, slot) => accesses.push(read),
                        _ => {}
                    });
                }
            });
        }
        let usage = &draft.effects.variables[&array];
        (accesses.len() == usage.mentions.len()
            && usage.writes.len() == 1
            && !usage.escapes
            && slot.loc.in_macro.is_none())
        .then_some(accesses)
    })
}

/// A `__shared__` array of a fixed length that only this function can name.
fn is_own_array(draft: &Draft, var: VarId) -> bool {
    let mut is_declared = false;
    crate::ir::Node::Stmt(&draft.function.body).walk(&mut |node| {
        is_declared |= matches!(node, crate::ir::Node::Stmt(Stmt { kind: StmtKind::Decl(all), .. }) if all.len() == 1 && all[0].var == var);
    });
    let has_inactive_code = inactive_in(draft.unit, draft.function).next().is_some();
    is_declared
        && !has_inactive_code
        && draft.unit[var].storage == Storage::Shared
        && matches!(draft.unit[draft.unit[var].ty], Type::Array { length: crate::ir::Length::Fixed(_), .. })
}
