//! Questions about the shape of one expression.

use super::{BinaryOp, Call, Callee, Expr, ExprKind, Name, Node, Type, UnaryOp, Unit, VarId};
use crate::builtins::{self, Builtin, Meaning};

/// The expression under its implicit conversions.
pub fn written(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Cast { value, implicit: true, .. } => written(value),
        _ => expr,
    }
}

/// The target of an assignment, an increment or a decrement.
pub fn assigned(expr: &Expr) -> Option<&Expr> {
    use UnaryOp::{PostDecrement, PostIncrement, PreDecrement, PreIncrement};
    match &expr.kind {
        ExprKind::Assign { target, .. }
        | ExprKind::Unary(PreIncrement | PreDecrement | PostIncrement | PostDecrement, target) => Some(target),
        _ => None,
    }
}

pub fn operands(expr: &Expr) -> Vec<&Expr> {
    let mut found = Vec::new();
    Node::Expr(expr).children(&mut |child| {
        if let Node::Expr(child) = child {
            found.push(child);
        }
    });
    found
}

pub fn variables(expr: &Expr) -> Vec<VarId> {
    let mut found = Vec::new();
    Node::Expr(expr).walk(&mut |node| {
        if let Node::Expr(Expr { kind: ExprKind::Var(var), .. }) = node {
            found.push(*var);
        }
    });
    found
}

/// The test that decides whether `child` of `expr` is evaluated, and which way it must go.
pub fn condition_of<'a>(expr: &'a Expr, child: &Expr) -> Option<(&'a Expr, bool)> {
    let is = |operand: &Expr| std::ptr::eq(operand, child);
    match &expr.kind {
        ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) if is(right) => {
            Some((left, *op == BinaryOp::And))
        }
        ExprKind::Conditional { cond, then, .. } if !is(cond) => Some((cond, is(then))),
        _ => None,
    }
}

/// The expressions from `root` down to the first that passes the test.
pub fn path_to<'a>(root: &'a Expr, test: &dyn Fn(&'a Expr) -> bool) -> Option<Vec<&'a Expr>> {
    let mut path = if test(root) { Vec::new() } else { operands(root).into_iter().find_map(|it| path_to(it, test))? };
    path.insert(0, root);
    Some(path)
}

/// The variable that an expression is.
pub fn variable(expr: &Expr) -> Option<VarId> {
    if let ExprKind::Var(var) = written(expr).kind { Some(var) } else { None }
}

impl Call {
    /// The callee's name, if no function of the project answers the call.
    pub fn bodiless_name(&self) -> Option<&Name> {
        match &self.callee {
            Callee::Builtin(name) => Some(name),
            Callee::Unresolved { name, candidates } if candidates.is_empty() => Some(name),
            _ => None,
        }
    }
}

impl Unit {
    /// The row that says what a call does. A project's prototype counts as the built-in only if it takes no class.
    pub fn builtin(&self, call: &Call) -> Option<&'static Builtin> {
        let name = call.bodiless_name()?;
        let is_of_model = matches!(call.callee, Callee::Builtin(_));
        let takes_class = || call.args.iter().any(|arg| matches!(self[arg.ty], Type::Record(_)));
        let subject = call.object.as_ref().or(call.args.first());
        match (subject.map(|subject| &self[subject.ty]), &call.object) {
            (Some(Type::Group(_)), _) => builtins::of_group(name),
            (Some(Type::Collective(_)), Some(_)) => builtins::of_collective(name),
            (_, Some(_)) => builtins::member(name).filter(|_| is_of_model),
            (None, None) => builtins::function(name).or(builtins::member(name).filter(|row| row.is(Meaning::Limit))),
            (_, None) => builtins::function(name).filter(|_| is_of_model || !takes_class()),
        }
    }

    pub fn meaning(&self, call: &Call) -> Option<Meaning> {
        self.builtin(call)?.meaning
    }

    pub fn is_reference(&self, var: VarId) -> bool {
        matches!(self[self[var].ty], Type::Reference(_))
    }
}
