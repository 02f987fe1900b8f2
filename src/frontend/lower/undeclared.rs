//! Finds what may hide code: a lost part, or a name that nothing declares, which may be a macro of a missing header.

use crate::builtins::Effect;
use crate::ir::{BinaryOp, Expr, ExprKind, Name, Node, Stmt, StmtKind, Storage, Type, Unit};
use crate::project::lexer::is_shouted;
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
/// A constant is none of those if it is only stored or handed to the runtime. Nor is a call whose result is used,
/// since that counts as unknown, unless it looks like a macro and the function has shared memory for it to name.
pub fn first_risky(unit: &Unit, body: &Stmt, undeclared: &[(Loc, Name)]) -> Option<Span> {
    undeclared.first()?;
    let is_undeclared = |expr: &Expr| {
        let name = match &expr.kind {
            ExprKind::Call(call) if call.object.is_none() => call.name_loc,
            ExprKind::Constant(_) => expr.loc,
            _ => return false,
        };
        undeclared.iter().any(|(loc, _)| *loc == name)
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
            ExprKind::Call(call) if is_undeclared(expr) && is_shouted(call.callee.name(unit).as_bytes()) => {
                calls.push(expr.loc.span)
            }
            _ => {}
        },
    });
    risky.first().or(calls.first().filter(|_| shares)).copied()
}
