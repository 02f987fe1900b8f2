//! Makes `cg::reduce` of the last five steps of an integer tail, which is one instruction from sm_80.
//!
//! The steps give lane 0 the result for the warp. Any other lane would need elements from beyond the warp, and the
//! tail is exact only if none of those is used. So nobody can tell that every lane now has lane 0's result.

use super::WARP;
use super::steps::{Step, constant, only_orders};
use super::tails::{Role, Tail};
use crate::builtins::Meaning;
use crate::ir::{self, BinaryOp, Expr, ExprKind, Type, variable, written};
use crate::rewrite::draft::Draft;
use crate::rewrite::syntax::{Kind, NameId, Node, scalar_type, text};

/// The first toolkit whose cooperative groups can reduce.
const FIRST_TOOLKIT: (u8, u8) = (11, 0);
const DISTANCES: [u32; 5] = [16, 8, 4, 2, 1];

/// The statements at the end of a tail that fold a whole warp with one operation.
pub struct Reduction {
    pub statements: usize,
    functor: &'static str,
    ty: &'static str,
}

impl Reduction {
    pub fn of<'a>(draft: &Draft<'a>, nodes: &[Node<'a>], tail: &Tail<'a>, tile: u8) -> Option<Reduction> {
        let [slot] = tail.slots[..] else { return None };
        let is_integer = matches!(draft.unit[slot.ty], Type::Int { bytes: 4, .. });
        let is_possible = tile == WARP && is_integer && draft.program.input.oldest_toolkit >= FIRST_TOOLKIT;
        let is_always_integer = draft.program.change_in_other_builds(draft.function.key).is_none();
        if !is_possible || !is_always_integer || !draft.can_use_tile(WARP) || !draft.header().can_reduce {
            return None;
        }
        let last = nodes.last()?;
        let (statements, distances) = match &last.kind {
            Kind::Loop(looped) if looped.body.nodes.iter().filter(|node| !only_orders(node)).count() == 1 => {
                (1, Some(&DISTANCES[..1]).filter(|_| counts_down_to_one(draft, looped.source))?)
            }
            _ => {
                let mut steps = nodes.iter().enumerate().rev().filter(|(_, node)| !only_orders(node));
                let first = steps.by_ref().take(DISTANCES.len()).map(|(at, node)| node.expr().map(|_| at));
                (nodes.len() - first.collect::<Option<Vec<_>>>()?.last()?, &DISTANCES[..])
            }
        };
        let first_step = tail.steps.len().checked_sub(distances.len())?;
        let steps = tail.steps.iter().zip(&tail.roles).skip(first_step).zip(distances);
        let functors = steps.map(|((step, roles), &distance)| functor_of(draft, step, roles, distance));
        let functors = functors.collect::<Option<Vec<_>>>()?;
        let is_uniform = functors.iter().all(|functor| *functor == functors[0]);
        let has_comments = nodes[nodes.len() - statements..].iter().skip(1).any(|node| draft.has_comment(node));
        let ty = scalar_type(&draft.unit[slot.ty])?;
        (is_uniform && !has_comments).then_some(Reduction { statements, functor: functors[0], ty })
    }

    /// The statement that takes the place of `first` and the steps after it.
    pub fn statement<'a>(&self, draft: &mut Draft<'a>, register: NameId, first: &Node<'a>) -> Node<'a> {
        let (namespace, tile) = (draft.namespace(), draft.tile(WARP, None, false));
        let functor = format!("{namespace}::{}<{}>()", self.functor, self.ty);
        draft.groups.needs_reduce = true;
        draft.because("fold the integers of the warp with one reduce");
        let call = text![namespace, "::reduce(", tile, ", ", register, ", ", functor, ")"];
        Node::assignment(register, call, first.span).replacing(first)
    }
}

/// `for (int d = ...; d > 0; ...)`, with a counter that ends with the loop.
fn counts_down_to_one(draft: &Draft, looped: &ir::Loop) -> bool {
    let Some(ir::Stmt { kind: ir::StmtKind::Decl(all), .. }) = &looped.init else { return false };
    let Some(cond) = looped.cond.as_ref().map(written) else { return false };
    let (counter, stops_at_zero) = match &cond.kind {
        ExprKind::Binary(BinaryOp::Gt | BinaryOp::Ne, counter, bound) => {
            (&**counter, constant(draft, bound) == Some(0))
        }
        ExprKind::Binary(BinaryOp::Ge, counter, bound) => (&**counter, constant(draft, bound) == Some(1)),
        _ => (cond, true),
    };
    stops_at_zero && variable(counter) == Some(all[0].var)
}

/// For `s[t] += s[t + distance]` and its kin, made by every lane.
fn functor_of(draft: &Draft, step: &Step, roles: &[Role], distance: u32) -> Option<&'static str> {
    let assignment = step.accesses.last()?.assignment?;
    let ExprKind::Assign { op, target, value } = &assignment.kind else { return None };
    let role_of = |operand: &Expr| {
        let at = step.accesses.iter().position(|access| std::ptr::eq(access.expr, operand) && access.tests == 0)?;
        Some(roles[at].partner.map(|partner| (partner.op, partner.farthest, partner.varies, partner.ascends)))
    };
    let (functor, operands) = match (op, &value.kind) {
        (Some(op), _) => (named(*op)?, [&**target, &**value]),
        (None, ExprKind::Binary(op, left, right)) => (named(*op)?, [&**left, &**right]),
        (None, ExprKind::Call(call)) => match (draft.unit.meaning(call)?, &call.args[..]) {
            (Meaning::Min, [left, right]) => ("less", [left, right]),
            (Meaning::Max, [left, right]) => ("greater", [left, right]),
            _ => return None,
        },
        _ => return None,
    };
    let partner = Some((BinaryOp::Add, distance, !step.counters.is_empty(), false));
    let found = [role_of(operands[0])?, role_of(operands[1])?];
    let is_plain = !step.sets_variable && step.block_tests.is_empty() && step.guard.is_none();
    (is_plain && (found == [None, partner] || found == [partner, None])).then_some(functor)
}

fn named(op: BinaryOp) -> Option<&'static str> {
    match op {
        BinaryOp::Add => Some("plus"),
        BinaryOp::BitAnd => Some("bit_and"),
        BinaryOp::BitOr => Some("bit_or"),
        BinaryOp::BitXor => Some("bit_xor"),
        _ => None,
    }
}
