//! The code that runs under a test of some macros' values.

use rustc_hash::FxHashSet;

use super::builds::macros_in;
use crate::ir::{
    Expr, ExprKind, Function, FunctionId, Macro, Node, Stmt, StmtKind, Storage, Unit, VarId, assigned, condition_of,
    operands, variables,
};
use crate::source::{Sources, Span};

/// All that may hold a value which comes from the macros. The order of statements is ignored.
pub struct Dependents<'u> {
    /// Sorted.
    uses: Vec<Span>,
    /// The values of those that launches and device code use, which templates may have been given.
    values: FxHashSet<i64>,
    variables: FxHashSet<VarId>,
    results: FxHashSet<FunctionId>,
    unit: &'u Unit,
    sources: &'u Sources,
}

impl<'u> Dependents<'u> {
    pub fn of(sources: &'u Sources, unit: &'u Unit, is_origin: impl Fn(&Macro) -> bool) -> Self {
        let leads_to_origin = |used: &Span| macros_in(sources, unit, *used).into_iter().any(&is_origin);
        let mut verdicts = vec![None; unit.macros.len()];
        let mut uses = Vec::new();
        for used in &unit.macro_uses {
            let verdict = verdicts.get_mut(used.definition as usize);
            if verdict.is_some_and(|verdict| *verdict.get_or_insert_with(|| leads_to_origin(&used.span))) {
                uses.push(used.span);
            }
        }
        uses.sort_unstable();
        let code = unit.functions.iter().map(|it| it.span).chain(unit.launches.iter().map(|it| it.span));
        let in_code = uses.iter().filter(|used| code.clone().any(|code| code.contains(**used)));
        let origins = in_code.flat_map(|used| macros_in(sources, unit, *used)).filter(|it| is_origin(it));
        let values = origins.filter_map(|it| it.changeable_size).map(i64::from).collect();
        let (variables, results) = Default::default();
        let mut all = Dependents { uses, values, variables, results, unit, sources };
        while all.spread() {}
        all
    }

    /// Whether anything was added.
    fn spread(&mut self) -> bool {
        let (unit, before) = (self.unit, self.variables.len() + self.results.len());
        for (variable, id) in unit.variables.iter().zip((0..).map(VarId)) {
            let is_given = variable.storage == Storage::TemplateParam && !self.values.is_empty();
            if is_given || variable.default.as_deref().is_some_and(|value| self.reaches(value)) {
                self.variables.insert(id);
            }
        }
        for (function, id) in unit.functions.iter().zip((0..).map(FunctionId)) {
            Node::Stmt(&function.body).walk(&mut |node| self.visit(node, id));
        }
        self.variables.len() + self.results.len() > before
    }

    fn visit(&mut self, node: Node, function: FunctionId) {
        match node {
            Node::Stmt(Stmt { kind: StmtKind::Decl(all), .. }) => {
                for declarator in all {
                    if declarator.init.as_ref().is_some_and(|init| self.reaches(init)) {
                        self.variables.insert(declarator.var);
                    }
                }
            }
            Node::Stmt(Stmt { kind: StmtKind::Return(Some(value)), .. }) if self.reaches(value) => {
                self.results.insert(function);
            }
            Node::Expr(Expr { kind: ExprKind::Call(call), .. }) => {
                for &target in call.callee.targets() {
                    for (&param, arg) in self.unit[target].params.iter().zip(&call.args) {
                        if self.reaches(arg) {
                            self.variables.insert(param);
                        }
                    }
                }
            }
            Node::Expr(expr @ Expr { kind: ExprKind::Assign { value, .. }, .. }) if self.reaches(value) => {
                self.variables.extend(assigned(expr).and_then(|target| variables(target).first().copied()));
            }
            _ => {}
        }
    }

    fn reaches(&self, expr: &Expr) -> bool {
        let span = expr.loc.span;
        let next_use = self.uses.get(self.uses.partition_point(|used| *used < Span { end: 0, ..span }));
        let mut found = next_use.is_some_and(|used| span.contains(*used));
        Node::Expr(expr).walk_exprs(&mut |part| {
            found |= match &part.kind {
                ExprKind::Var(variable) => self.variables.contains(variable),
                ExprKind::Int(value) if self.values.contains(value) => self.is_name(part),
                _ => part.referenced().iter().any(|callee| self.results.contains(callee)),
            };
        });
        found
    }

    /// An instance has a number where its template names a parameter.
    fn is_name(&self, number: &Expr) -> bool {
        let first = self.sources.get(number.loc.span.file).and(self.sources.bytes(number.loc.span).first());
        number.loc.in_macro.is_none() && first.is_some_and(|byte| !byte.is_ascii_digit())
    }

    /// The statements and expressions whose test depends on the macros. One with a jump reaches to the function's end.
    pub fn steered_in(&self, function: &Function) -> Vec<Span> {
        let mut regions = Vec::new();
        Node::Stmt(&function.body).walk(&mut |node| {
            let test = match node {
                Node::Stmt(Stmt { kind: StmtKind::If { cond, .. } | StmtKind::Switch { value: cond, .. }, .. }) => {
                    Some(cond)
                }
                Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => looped.cond.as_ref(),
                Node::Stmt(_) => None,
                Node::Expr(expr) => operands(expr).last().and_then(|last| Some(condition_of(expr, last)?.0)),
            };
            if test.is_some_and(|test| self.reaches(test)) {
                regions.push(if has_jump(node) { function.span } else { node.loc().span });
            }
        });
        regions
    }
}

fn has_jump(code: Node) -> bool {
    let mut found = false;
    code.walk(&mut |node| {
        found |= matches!(node, Node::Stmt(stmt)
            if matches!(stmt.kind, StmtKind::Return(_) | StmtKind::Break | StmtKind::Continue | StmtKind::Goto(_)));
    });
    found
}
