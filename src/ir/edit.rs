//! Traversal that may change the expressions, parents first.

use super::{Capture, Expr, ExprKind, Iteration, Stmt, StmtKind};

impl Stmt {
    pub fn visit_exprs_mut(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        let (exprs, stmts): (Vec<&mut Expr>, Vec<&mut Stmt>) = match &mut self.kind {
            StmtKind::Block(stmts) => (Vec::new(), stmts.iter_mut().collect()),
            StmtKind::Decl(declarators) => (declarators.iter_mut().flat_map(|d| &mut d.init).collect(), Vec::new()),
            StmtKind::Expr(value) | StmtKind::Return(Some(value)) | StmtKind::MemberInit { value, .. } => {
                return value.visit_mut(visit);
            }
            StmtKind::If { init, cond, then, otherwise, .. } => {
                (vec![cond], init.iter_mut().chain([then]).chain(otherwise).map(Box::as_mut).collect())
            }
            StmtKind::Loop(looped) => {
                let mut exprs = Vec::from_iter(looped.cond.iter_mut().chain(&mut looped.step));
                let mut stmts = Vec::from_iter(looped.init.iter_mut().chain([&mut looped.body]));
                if let Some(Iteration { start, more, element, advance, .. }) = looped.iteration.as_deref_mut() {
                    exprs.extend([more, element, advance]);
                    stmts.push(start);
                }
                (exprs, stmts)
            }
            StmtKind::Switch { init, value, body } => {
                (vec![value], init.iter_mut().chain([body]).map(Box::as_mut).collect())
            }
            StmtKind::Case { value, body } => (value.iter_mut().collect(), vec![body]),
            StmtKind::Label { body, .. } => return body.visit_exprs_mut(visit),
            StmtKind::Asm(asm) => (asm.outputs.iter_mut().chain(&mut asm.inputs).collect(), Vec::new()),
            StmtKind::Goto(_)
            | StmtKind::Break
            | StmtKind::Continue
            | StmtKind::Return(None)
            | StmtKind::Empty
            | StmtKind::Lost(_) => return,
        };
        exprs.into_iter().for_each(|expr| expr.visit_mut(visit));
        stmts.into_iter().for_each(|stmt| stmt.visit_exprs_mut(visit));
    }
}

impl Expr {
    pub fn visit_mut(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        visit(self);
        let below = |part: &mut Expr| part.visit_mut(visit);
        match &mut self.kind {
            ExprKind::Member { base: only, .. }
            | ExprKind::Unary(_, only)
            | ExprKind::Cast { value: only, .. }
            | ExprKind::BitCast(only)
            | ExprKind::Designated { value: only, .. } => only.visit_mut(visit),
            ExprKind::Lambda { captures, .. } => {
                for capture in captures {
                    if let Capture::Declared(_, value) = capture {
                        value.visit_mut(visit);
                    }
                }
            }
            ExprKind::Index { base: left, index: right }
            | ExprKind::Binary(_, left, right)
            | ExprKind::Assign { target: left, value: right, .. } => {
                [left, right].into_iter().map(Box::as_mut).for_each(below);
            }
            ExprKind::Conditional { cond, then, otherwise } => {
                [cond, then, otherwise].into_iter().map(Box::as_mut).for_each(below)
            }
            ExprKind::Call(call) => call
                .object
                .iter_mut()
                .chain(&mut call.args)
                .chain(call.template_args.iter_mut().flatten())
                .for_each(below),
            ExprKind::Construct { args: parts, .. } | ExprKind::Lost { parts, .. } => parts.iter_mut().for_each(below),
            ExprKind::Statements(block) => block.visit_exprs_mut(visit),
            _ => {}
        }
    }
}
