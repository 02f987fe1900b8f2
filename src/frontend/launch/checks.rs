//! Host statements that insist on a count being a multiple of a constant, such as `assert(n % 128 == 0)`.

use crate::ir::{BinaryOp, Expr, ExprKind, Node, Stmt, StmtKind, Type, UnaryOp, Unit, VarId};
use crate::sema::constant::fold;
use crate::sema::{Effects, Sema};

/// A variable, and what it must be a multiple of.
pub type Check = (VarId, u32);

pub fn of(sema: &Sema, stmt: &Stmt) -> Vec<Check> {
    let unit = sema.unit;
    match &stmt.kind {
        StmtKind::Expr(expr) => match &expr.kind {
            ExprKind::Cast { value, .. } if matches!(unit[expr.ty], Type::Void) => implied(unit, value, true),
            ExprKind::Call(call) => {
                let checks = call.args.first().map(|cond| implied(unit, cond, true));
                checks.filter(|it| !it.is_empty() && may_stop(sema, expr)).unwrap_or_default()
            }
            _ => Vec::new(),
        },
        StmtKind::If { cond, then, otherwise: None, .. } => {
            Some(implied(unit, cond, false)).filter(|it| !it.is_empty() && gives_up(sema, then)).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

/// What follows if the condition comes out as `holds` says.
fn implied(unit: &Unit, cond: &Expr, holds: bool) -> Vec<Check> {
    match (&cond.bare().kind, holds) {
        (ExprKind::Unary(UnaryOp::Not, inner), _) => implied(unit, inner, !holds),
        (ExprKind::Binary(BinaryOp::And, a, b), true) | (ExprKind::Binary(BinaryOp::Or, a, b), false) => {
            [a, b].into_iter().flat_map(|part| implied(unit, part, holds)).collect()
        }
        (ExprKind::Binary(op @ (BinaryOp::Eq | BinaryOp::Ne), a, b), _) if fold(unit, b) == Some(0) => {
            implied(unit, a, holds == (*op == BinaryOp::Ne))
        }
        (ExprKind::Binary(BinaryOp::Rem, count, by), false) if let ExprKind::Var(count) = count.bare().kind => {
            Vec::from_iter(fold(unit, by).and_then(|by| Some((count, by.try_into().ok()?))))
        }
        _ => Vec::new(),
    }
}

fn may_stop(sema: &Sema, expr: &Expr) -> bool {
    sema.effects(expr).contains(Effects::STOPS)
}

fn gives_up(sema: &Sema, arm: &Stmt) -> bool {
    let mut found = false;
    Node::Stmt(arm).walk(&mut |node| {
        found |= match node {
            Node::Stmt(stmt) => matches!(stmt.kind, StmtKind::Return(_)),
            Node::Expr(call @ Expr { kind: ExprKind::Call(_), .. }) => may_stop(sema, call),
            Node::Expr(_) => false,
        }
    });
    found
}
