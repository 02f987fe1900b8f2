//! Traversal of a body in source order. It does not enter lambdas, which are functions of their own.

use super::{Callee, Capture, Expr, ExprKind, FunctionId, Name, Stmt, StmtKind, Unit};
use crate::source::Loc;

#[derive(Clone, Copy, Debug)]
pub enum Node<'a> {
    Stmt(&'a Stmt),
    Expr(&'a Expr),
}

impl<'a> Node<'a> {
    pub fn loc(self) -> Loc {
        match self {
            Node::Stmt(stmt) => stmt.loc,
            Node::Expr(expr) => expr.loc,
        }
    }

    /// Visits this node and everything below it, parents first.
    pub fn walk(self, visit: &mut impl FnMut(Node<'a>)) {
        visit(self);
        self.children(&mut |child| child.walk(visit));
    }

    /// Visits the expressions among this node and everything below it.
    pub fn walk_exprs(self, visit: &mut impl FnMut(&'a Expr)) {
        self.walk(&mut |node| {
            if let Node::Expr(expr) = node {
                visit(expr);
            }
        });
    }

    pub fn children(self, visit: &mut dyn FnMut(Node<'a>)) {
        match self {
            Node::Stmt(stmt) => stmt_children(stmt, visit),
            Node::Expr(expr) => expr_children(expr, visit),
        }
    }
}

fn stmt_children<'a>(stmt: &'a Stmt, visit: &mut dyn FnMut(Node<'a>)) {
    match &stmt.kind {
        StmtKind::Block(stmts) => stmts.iter().map(Node::Stmt).for_each(visit),
        StmtKind::Decl(declarators) => declarators.iter().flat_map(|d| &d.init).map(Node::Expr).for_each(visit),
        StmtKind::Expr(value) | StmtKind::Return(Some(value)) | StmtKind::MemberInit { value, .. } => {
            visit(Node::Expr(value));
        }
        StmtKind::If { init, cond, then, otherwise, .. } => {
            init.iter().for_each(|init| visit(Node::Stmt(init)));
            visit(Node::Expr(cond));
            visit(Node::Stmt(then));
            otherwise.iter().for_each(|otherwise| visit(Node::Stmt(otherwise)));
        }
        StmtKind::Loop(looped) => {
            looped.init.iter().for_each(|init| visit(Node::Stmt(init)));
            looped.cond.iter().chain(&looped.step).for_each(|expr| visit(Node::Expr(expr)));
            if let Some(iteration) = &looped.iteration {
                visit(Node::Stmt(&iteration.start));
                [&iteration.more, &iteration.element, &iteration.advance]
                    .into_iter()
                    .map(Node::Expr)
                    .for_each(&mut *visit);
            }
            visit(Node::Stmt(&looped.body));
        }
        StmtKind::Switch { init, value, body } => {
            init.iter().for_each(|init| visit(Node::Stmt(init)));
            visit(Node::Expr(value));
            visit(Node::Stmt(body));
        }
        StmtKind::Case { body, .. } | StmtKind::Label { body, .. } => visit(Node::Stmt(body)),
        StmtKind::Asm(asm) => asm.outputs.iter().chain(&asm.inputs).map(Node::Expr).for_each(visit),
        StmtKind::Goto(_)
        | StmtKind::Break
        | StmtKind::Continue
        | StmtKind::Return(None)
        | StmtKind::Empty
        | StmtKind::Lost(_) => {}
    }
}

fn expr_children<'a>(expr: &'a Expr, visit: &mut dyn FnMut(Node<'a>)) {
    match &expr.kind {
        ExprKind::Member { base: only, .. }
        | ExprKind::Unary(_, only)
        | ExprKind::Cast { value: only, .. }
        | ExprKind::BitCast(only)
        | ExprKind::Designated { value: only, .. } => visit(Node::Expr(only)),
        ExprKind::Lambda { captures, .. } => {
            for capture in captures {
                if let Capture::Declared(_, value) = capture {
                    visit(Node::Expr(value));
                }
            }
        }
        ExprKind::Index { base: left, index: right }
        | ExprKind::Binary(_, left, right)
        | ExprKind::Assign { target: left, value: right, .. } => {
            visit(Node::Expr(left));
            visit(Node::Expr(right));
        }
        ExprKind::Conditional { cond, then, otherwise } => {
            [cond, then, otherwise].into_iter().for_each(|part| visit(Node::Expr(part)));
        }
        ExprKind::Call(call) => call.object.iter().chain(&call.args).map(Node::Expr).for_each(visit),
        ExprKind::Construct { args: parts, .. } | ExprKind::Lost { parts, .. } => {
            parts.iter().map(Node::Expr).for_each(visit);
        }
        ExprKind::Statements(block) => visit(Node::Stmt(block)),
        ExprKind::Int(_)
        | ExprKind::Float(_)
        | ExprKind::Text
        | ExprKind::Constant(_)
        | ExprKind::Var(_)
        | ExprKind::Special(_)
        | ExprKind::This
        | ExprKind::Function(_) => {}
    }
}

impl Callee {
    /// Unqualified.
    pub fn name<'u>(&'u self, unit: &'u Unit) -> &'u Name {
        match self {
            Callee::Function(function) => &unit[*function].name,
            Callee::Builtin(name) | Callee::Unresolved { name, .. } => name,
        }
    }

    /// The functions that it may be.
    pub fn targets(&self) -> &[FunctionId] {
        match self {
            Callee::Function(function) => std::slice::from_ref(function),
            Callee::Unresolved { candidates, .. } => candidates,
            Callee::Builtin(_) => &[],
        }
    }
}

impl Expr {
    /// The functions that the expression itself calls, names or defines.
    pub fn referenced(&self) -> &[FunctionId] {
        match &self.kind {
            ExprKind::Call(call) => call.callee.targets(),
            ExprKind::Function(callee) => callee.targets(),
            ExprKind::Lambda { function, .. } | ExprKind::Construct { constructor: Some(function), .. } => {
                std::slice::from_ref(function)
            }
            _ => &[],
        }
    }

    pub fn has_lost_part(&self) -> bool {
        let mut lost = false;
        Node::Expr(self).walk_exprs(&mut |part| lost |= matches!(part.kind, ExprKind::Lost { .. }));
        lost
    }

    /// The expression under its conversions.
    pub fn bare(&self) -> &Expr {
        match &self.kind {
            ExprKind::Cast { value, .. } => value.bare(),
            _ => self,
        }
    }
}
