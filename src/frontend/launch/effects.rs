//! Which variables a piece of host code may change.

use rustc_hash::FxHashSet;

use crate::ir::{BinaryOp, Call, Callee, Expr, ExprKind, Node, Stmt, StmtKind, Type, UnaryOp, Unit, VarId};

/// The variable that an lvalue is, or is a field of.
pub fn variable(expr: &Expr) -> Option<VarId> {
    match &expr.kind {
        ExprKind::Var(variable) => Some(*variable),
        ExprKind::Member { base, arrow: false, .. } | ExprKind::Cast { value: base, to_reference: true, .. } => {
            variable(base)
        }
        _ => None,
    }
}

/// The variable that `stream >> x` fills.
pub fn extracted(unit: &Unit, expr: &Expr) -> Option<VarId> {
    match &expr.kind {
        ExprKind::Binary(BinaryOp::Shr, left, right) if !matches!(unit[left.ty], Type::Int { .. }) => variable(right),
        _ => None,
    }
}

#[derive(Default)]
pub struct Effects {
    pub written: FxHashSet<VarId>,
    /// Those that may change later too, through a pointer, a reference or a lambda.
    pub aliased: FxHashSet<VarId>,
}

/// The variables that a call may take by reference and change.
pub fn changed_by(unit: &Unit, call: &Call, depth: usize) -> Vec<VarId> {
    let may_change = |at: usize| match &call.callee {
        Callee::Builtin(name) => matches!(&**name, "swap" | "tie"),
        Callee::Unresolved { candidates, .. } if candidates.is_empty() => true,
        known => known.targets().iter().any(|&target| {
            let by_reference = unit[target]
                .params
                .get(at)
                .filter(|parameter| matches!(unit[unit[**parameter].ty], Type::Reference(_)));
            by_reference.is_some_and(|parameter| {
                depth > 2 || Effects::within(unit, &unit[target].body, depth + 1).written.contains(parameter)
            })
        }),
    };
    call.args.iter().enumerate().filter_map(|(at, arg)| variable(arg).filter(|_| may_change(at))).collect()
}

impl Effects {
    pub fn of(unit: &Unit, stmt: &Stmt) -> Effects {
        Effects::within(unit, stmt, 0)
    }

    fn within(unit: &Unit, stmt: &Stmt, depth: usize) -> Effects {
        let mut effects = Effects::default();
        Node::Stmt(stmt).walk(&mut |node| match node {
            Node::Stmt(Stmt { kind: StmtKind::Lost(names), .. }) => effects.written.extend(names),
            Node::Stmt(Stmt { kind: StmtKind::Decl(declarators), .. }) => {
                let references =
                    declarators.iter().filter(|declarator| matches!(unit[unit[declarator.var].ty], Type::Reference(_)));
                for declarator in references {
                    effects
                        .aliased
                        .extend(declarator.init.as_ref().and_then(variable).into_iter().chain([declarator.var]));
                }
            }
            Node::Stmt(_) => {}
            Node::Expr(expr) => match &expr.kind {
                ExprKind::Unary(UnaryOp::AddressOf, operand) => effects.aliased.extend(variable(operand)),
                ExprKind::Unary(
                    UnaryOp::PreIncrement | UnaryOp::PreDecrement | UnaryOp::PostIncrement | UnaryOp::PostDecrement,
                    target,
                )
                | ExprKind::Assign { target, .. } => effects.written.extend(variable(target)),
                ExprKind::Call(call) => effects.written.extend(changed_by(unit, call, depth)),
                ExprKind::Binary(..) => effects.written.extend(extracted(unit, expr)),
                ExprKind::Lambda { function: lambda, .. } => {
                    effects.aliased.extend(Effects::within(unit, &unit[*lambda].body, depth).written)
                }
                ExprKind::Lost { names, .. } => effects.written.extend(names),
                _ => {}
            },
        });
        effects.written.extend(&effects.aliased);
        effects.written.retain(|variable| !unit[*variable].is_const);
        effects.aliased.retain(|variable| !unit[*variable].is_const);
        effects
    }
}
