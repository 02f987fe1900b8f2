//! Tells an edit that only renames intrinsics or adds syncs from one that moves, copies or guards the user's code.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use rustc_hash::{FxHashSet, FxHasher};

use crate::ir::{BinaryOp, Callee, ExprKind, Function, Node, Stmt, StmtKind, UnaryOp, Unit};
use crate::source::Span;

/// Whether a node steers control, touches memory, or calls the user's code.
fn is_bone(kind: &ExprKind) -> bool {
    match kind {
        ExprKind::Unary(op, _) => !matches!(op, UnaryOp::Plus | UnaryOp::Negate | UnaryOp::Not | UnaryOp::Complement),
        ExprKind::Binary(op, ..) => matches!(op, BinaryOp::And | BinaryOp::Or),
        ExprKind::Call(call) => matches!(call.callee, Callee::Function(_)) || !call.callee.targets().is_empty(),
        ExprKind::Assign { .. } | ExprKind::Conditional { .. } | ExprKind::Index { .. } => true,
        _ => false,
    }
}

fn add(node: Node, hasher: &mut FxHasher) {
    use StmtKind::{Block, Decl, Empty, Expr};
    match node {
        // A test runs ahead of its branch, so a flag that is set just before changes nothing.
        Node::Stmt(Stmt { kind: kind @ StmtKind::If { init: None, cond, then, otherwise, .. }, .. }) => {
            add(Node::Expr(cond), hasher);
            discriminant(kind).hash(hasher);
            std::iter::once(then).chain(otherwise).for_each(|arm| add(Node::Stmt(arm), hasher));
            return u8::MAX.hash(hasher);
        }
        Node::Stmt(stmt) if !matches!(stmt.kind, Block(_) | Decl(_) | Empty | Expr(_)) => {
            discriminant(&stmt.kind).hash(hasher);
        }
        Node::Expr(expr) if is_bone(&expr.kind) => discriminant(&expr.kind).hash(hasher),
        _ => return node.children(&mut |child| add(child, hasher)),
    }
    node.children(&mut |child| add(child, hasher));
    u8::MAX.hash(hasher);
}

fn skeleton(function: &Function) -> u64 {
    let mut hasher = FxHasher::default();
    function.name.hash(&mut hasher);
    add(Node::Stmt(&function.body), &mut hasher);
    hasher.finish()
}

/// The definitions of `after` whose branches, loads, stores and calls are not the ones that they had, in that order.
pub fn rearranged(before: &Unit, after: &Unit) -> BTreeSet<Span> {
    let known: FxHashSet<u64> = before.functions.iter().map(skeleton).collect();
    let changed = after.functions.iter().filter(|function| !known.contains(&skeleton(function)));
    changed.map(|function| function.span).collect()
}
