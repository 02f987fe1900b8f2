//! Finds what may hide code: a lost part, or a name that nothing declares, which may be a macro of a missing header.

use crate::builtins::Effect;
use crate::ir::{BinaryOp, Expr, ExprKind, Name, Node, Stmt, StmtKind, Storage, Type, Unit};
use crate::source::{Loc, Span};

pub fn first_lost(body: &Stmt) -> Option<Span> {
    let mut first = None;
    Node::Stmt(body).walk(&mut |node| {
        if let Node::Stmt(Stmt { kind: StmtKind::Lost(_), loc })
        | Node::Expr(Expr { kind: ExprKind::Lost { .. }, loc, .. }) = node
        {
            first.get_or_insert(loc.span);
        }
    });
    first
}

/// An element of an array that is in sight may be read back, and steer the code.
fn is_behind_pointer(unit: &Unit, element: &Expr) -> bool {
    matches!(&element.kind, ExprKind::Index { base, .. } if !matches!(unit[base.ty], Type::Array { .. }))
}

/// The operands of plain arithmetic.
fn note_terms(value: &Expr, terms: &mut Vec<Loc>) {
    match &value.bare().kind {
        ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => {}
        ExprKind::Binary(_, left, right) => [left, right].into_iter().for_each(|it| note_terms(it, terms)),
        _ => terms.push(value.bare().loc),
    }
}

/// The first of the names that may be a jump, a thread's index or an access to shared memory.
///
/// A constant is none of those if it is only stored or handed to the runtime. Nor is a call whose result is used, in a
/// function that shares nothing: its value counts as unknown.
pub fn first_risky(unit: &Unit, body: &Stmt, undeclared: &[(Loc, Name)]) -> Option<Span> {
    undeclared.first()?;
    let is_undeclared = |expr: &Expr| {
        let name = if let ExprKind::Call(call) = &expr.kind { call.name_loc } else { expr.loc };
        matches!(expr.kind, ExprKind::Call(_) | ExprKind::Constant(_)) && undeclared.iter().any(|(loc, _)| *loc == name)
    };
    let (mut risky, mut calls, mut shares, mut handed_out) = (Vec::new(), Vec::new(), false, Vec::new());
    Node::Stmt(body).walk(&mut |node| match node {
        Node::Stmt(Stmt { kind: StmtKind::Expr(expr), .. }) if is_undeclared(expr) => risky.push(expr.loc.span),
        Node::Stmt(_) => {}
        Node::Expr(expr) => match &expr.kind {
            ExprKind::Var(var) => shares |= unit[*var].storage == Storage::Shared || unit[*var].volatile,
            ExprKind::Constant(_) if is_undeclared(expr) && !handed_out.contains(&expr.loc) => {
                risky.push(expr.loc.span)
            }
            ExprKind::Call(call) if unit.builtin(call).is_some_and(|row| row.effect == Effect::External) => {
                call.args.iter().for_each(|arg| note_terms(arg, &mut handed_out));
            }
            ExprKind::Assign { target, value, .. } if is_behind_pointer(unit, target) => {
                note_terms(value, &mut handed_out);
            }
            ExprKind::Call(_) if is_undeclared(expr) => calls.push(expr.loc.span),
            _ => {}
        },
    });
    risky.first().or(calls.first().filter(|_| shares)).copied()
}
