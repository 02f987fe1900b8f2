//! Pointer parameters that are only a way to hand back a value, as in `void plan(int n, int* blocks)`.

use super::Sema;
use crate::ir::{BinaryOp, Call, Callee, Expr, ExprKind, Function, Node, Stmt, StmtKind, Type, UnaryOp, VarId};

/// The `p` of `*p` or `p->field`.
pub fn pointer_in(place: &Expr) -> Option<VarId> {
    match &place.kind {
        ExprKind::Unary(UnaryOp::Deref, pointer) | ExprKind::Member { base: pointer, arrow: true, .. } => {
            if let ExprKind::Var(pointer) = pointer.kind {
                Some(pointer)
            } else {
                None
            }
        }
        _ => None,
    }
}

impl Sema<'_> {
    /// Whether a function only assigns through the pointer, outside loops, and reads through it for arithmetic.
    pub fn is_output(&self, function: &Function, param: VarId) -> bool {
        let is_plain = !self.is_unknown(function) && !function.is_virtual;
        if !is_plain || !function.params.contains(&param) || !matches!(self.unit[self.unit[param].ty], Type::Pointer(_))
        {
            return false;
        }
        let (mut mentions, mut plain_uses, mut loops, mut is_followed) = (0, 0, Vec::new(), true);
        let is_own = |place: &Expr| usize::from(pointer_in(place) == Some(param));
        Node::Stmt(&function.body).walk(&mut |node| match node {
            Node::Stmt(Stmt { kind: StmtKind::Loop(_), loc }) => loops.push(loc.span),
            Node::Stmt(Stmt { kind: StmtKind::Goto(_), .. }) => is_followed = false,
            Node::Stmt(_) => {}
            Node::Expr(expr) => match &expr.kind {
                ExprKind::Var(var) => mentions += usize::from(*var == param),
                ExprKind::Assign { target, .. } if !loops.iter().any(|it| it.contains(expr.loc.span)) => {
                    plain_uses += is_own(target);
                }
                ExprKind::Binary(op, left, right) if !matches!(op, BinaryOp::Comma | BinaryOp::Shr) => {
                    plain_uses += is_own(left) + is_own(right);
                }
                ExprKind::Cast { value, to_reference: false, .. } => plain_uses += is_own(value),
                ExprKind::Lambda { .. } => is_followed = false,
                _ => {}
            },
        });
        is_followed && mentions == plain_uses
    }

    /// The `x` of an argument `&x` for such a parameter.
    pub fn output_of<'c>(&self, call: &'c Call, index: usize) -> Option<&'c Expr> {
        let (Callee::Function(id), ExprKind::Unary(UnaryOp::AddressOf, place)) = (&call.callee, &call.args[index].kind)
        else {
            return None;
        };
        let is_output = self.unit[*id].params.get(index).is_some_and(|param| self.is_output(&self.unit[*id], *param));
        (is_output && matches!(place.kind, ExprKind::Var(_))).then_some(&**place)
    }
}
