//! All that may hold a value which comes from some origins, in one unit. The order of statements is ignored.

use rustc_hash::FxHashSet;

use crate::ir::{Expr, ExprKind, FunctionId, Node, Stmt, StmtKind, Unit, VarId, assigned, variables};

pub struct Taint<'t> {
    unit: &'t Unit,
    is_origin: &'t dyn Fn(&Expr) -> bool,
    variables: FxHashSet<VarId>,
    results: FxHashSet<FunctionId>,
}

impl<'t> Taint<'t> {
    /// `variables` are origins too.
    pub fn of(unit: &'t Unit, variables: FxHashSet<VarId>, is_origin: &'t dyn Fn(&Expr) -> bool) -> Self {
        let mut taint = Taint { unit, is_origin, variables, results: FxHashSet::default() };
        loop {
            let before = taint.variables.len() + taint.results.len();
            for (function, id) in unit.functions.iter().zip((0..).map(FunctionId)) {
                Node::Stmt(&function.body).walk(&mut |node| taint.visit(node, id));
            }
            if taint.variables.len() + taint.results.len() == before {
                return taint;
            }
        }
    }

    fn visit(&mut self, node: Node, function: FunctionId) {
        match node {
            Node::Stmt(Stmt { kind: StmtKind::Decl(all), .. }) => {
                all.iter().for_each(|it| self.flow(it.init.as_ref(), Some(it.var)));
            }
            Node::Stmt(Stmt { kind: StmtKind::Return(Some(value)), .. }) if self.reaches(value) => {
                self.results.insert(function);
            }
            Node::Expr(Expr { kind: ExprKind::Call(call), .. }) => {
                let unit = self.unit;
                for (&param, arg) in call.callee.targets().iter().flat_map(|id| unit[*id].params.iter().zip(&call.args))
                {
                    self.flow(Some(arg), Some(param));
                    if unit.is_reference(param) && self.variables.contains(&param) && !unit[param].is_const {
                        self.variables.extend(variables(arg).first());
                    }
                }
            }
            Node::Expr(expr @ Expr { kind: ExprKind::Assign { value, .. }, .. }) => {
                self.flow(Some(value), assigned(expr).and_then(|target| variables(target).first().copied()));
            }
            _ => {}
        }
    }

    fn flow(&mut self, from: Option<&Expr>, to: Option<VarId>) {
        if let Some(to) = to.filter(|to| !self.variables.contains(to) && from.is_some_and(|from| self.reaches(from))) {
            self.variables.insert(to);
        }
    }

    /// Whether the expression itself, and not one of its operands, gives such a value.
    pub fn holds(&self, expr: &Expr) -> bool {
        matches!(expr.kind, ExprKind::Var(variable) if self.variables.contains(&variable))
            || expr.referenced().iter().any(|callee| self.results.contains(callee))
            || (self.is_origin)(expr)
    }

    pub fn reaches(&self, expr: &Expr) -> bool {
        let mut found = false;
        Node::Expr(expr).walk_exprs(&mut |part| found = found || self.holds(part));
        found
    }
}
