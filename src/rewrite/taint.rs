//! All that may hold a value which comes from some origins, in one unit. The order of statements is ignored.

use rustc_hash::FxHashSet;

use crate::ir::{
    Capture, Expr, ExprKind, Function, FunctionId, Name, Node, Role, Stmt, StmtKind, Storage, Type, UnaryOp, Unit,
    VarId, assigned, condition_of, operands, variables,
};
use crate::sema::holders;
use crate::source::Span;

#[derive(Clone, Default)]
pub struct Holders {
    pub variables: FxHashSet<VarId>,
    pub results: FxHashSet<FunctionId>,
    /// Those that a member function sets, in any class.
    pub fields: FxHashSet<Name>,
}

impl Holders {
    pub fn count(&self) -> usize {
        self.variables.len() + self.results.len() + self.fields.len()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Through {
    Values,
    /// What is set under a test of such a value is one too.
    ValuesAndTests,
}

pub struct Taint<'t> {
    unit: &'t Unit,
    is_origin: &'t dyn Fn(&Expr) -> bool,
    held: Holders,
    /// In the function that is being visited: each test of such a value, and the code that it steers.
    tests: Vec<(Span, Span)>,
    /// The functions that are called from such code.
    steered: FxHashSet<FunctionId>,
}

/// The test that a statement or an operator makes.
pub fn test_of(node: Node<'_>) -> Option<&Expr> {
    match node {
        Node::Stmt(Stmt { kind: StmtKind::If { cond, .. } | StmtKind::Switch { value: cond, .. }, .. }) => Some(cond),
        Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => looped.cond.as_ref(),
        Node::Stmt(_) => None,
        Node::Expr(expr) => operands(expr).last().and_then(|last| Some(condition_of(expr, last)?.0)),
    }
}

/// The code that a test steers. A jump out of it takes that to the whole loop, or on to the function's end.
pub fn reach_of(function: &Function, code: Node) -> Span {
    let is_loop = |node: Node| matches!(node, Node::Stmt(Stmt { kind: StmtKind::Loop(_), .. }));
    let is_switch = matches!(code, Node::Stmt(Stmt { kind: StmtKind::Switch { .. }, .. }));
    let (mut leaves, mut breaks) = (false, false);
    code.walk(&mut |node| match node {
        Node::Stmt(Stmt { kind: StmtKind::Return(_) | StmtKind::Goto(_), .. }) => leaves = true,
        Node::Stmt(Stmt { kind: StmtKind::Break, .. }) => breaks |= !is_loop(code) && !is_switch,
        Node::Stmt(Stmt { kind: StmtKind::Continue, .. }) => breaks |= !is_loop(code),
        _ => {}
    });
    let own = code.loc().span;
    let mut outer = None;
    if breaks || leaves {
        // A later trip is steered too, and after a return that holds for every loop round the code.
        Node::Stmt(&function.body).walk(&mut |node| {
            if is_loop(node) && node.loc().span.contains(own) && (outer.is_none() || !leaves) {
                outer = Some(node.loc().span);
            }
        });
    }
    match outer.unwrap_or(if breaks { function.span } else { own }) {
        span if leaves => Span { end: function.span.end, ..span },
        span => span,
    }
}

/// The locals whose addresses an expression gives away.
pub fn addressed(unit: &Unit, expr: &Expr) -> Vec<VarId> {
    let mut found = match &expr.kind {
        ExprKind::Unary(UnaryOp::AddressOf, place) => holders(unit, place),
        _ if matches!(unit[expr.ty], Type::Array { .. }) => holders(unit, expr),
        ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Unary(UnaryOp::Deref, _) => Vec::new(),
        _ => operands(expr).into_iter().flat_map(|operand| addressed(unit, operand)).collect(),
    };
    found.retain(|var| matches!(unit[*var].storage, Storage::Local | Storage::Param));
    found
}

/// The field of `*this` that an lvalue is in.
fn own_field(lvalue: &Expr) -> Option<&Name> {
    match &lvalue.kind {
        ExprKind::Member { base, field, .. } if matches!(base.kind, ExprKind::This) => Some(field),
        _ => own_field(operands(lvalue).first()?),
    }
}

impl<'t> Taint<'t> {
    /// What is `held` is an origin too.
    pub fn of(unit: &'t Unit, held: Holders, is_origin: &'t dyn Fn(&Expr) -> bool, through: Through) -> Self {
        let mut taint = Taint { unit, is_origin, held, tests: Vec::new(), steered: FxHashSet::default() };
        loop {
            let before = taint.held.count() + taint.steered.len();
            for (function, id) in unit.functions.iter().zip((0..).map(FunctionId)) {
                taint.tests.clear();
                if taint.steered.contains(&id) {
                    taint.tests.push((Span { end: function.span.start, ..function.span }, function.span));
                }
                if through == Through::ValuesAndTests {
                    Node::Stmt(&function.body).walk(&mut |node| {
                        let test = test_of(node).filter(|it| taint.reaches(it));
                        taint.tests.extend(test.map(|test| (test.loc.span, reach_of(function, node))));
                    });
                }
                function.params.iter().for_each(|&it| unit[it].default.iter().for_each(|from| taint.bind(from, it)));
                Node::Stmt(&function.body).walk(&mut |node| taint.visit(node, id));
            }
            if taint.held.count() + taint.steered.len() == before {
                return taint;
            }
        }
    }

    fn visit(&mut self, node: Node, function: FunctionId) {
        let (unit, at) = (self.unit, node.loc().span);
        match node {
            Node::Stmt(Stmt { kind: StmtKind::Decl(all), .. }) => {
                all.iter().for_each(|it| it.init.iter().for_each(|init| self.bind(init, it.var)));
            }
            Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => {
                if let (Some(Stmt { kind: StmtKind::Decl(all), .. }), Some(range)) = (&looped.init, &looped.cond) {
                    all.iter().filter(|it| it.init.is_none()).for_each(|element| self.bind(range, element.var));
                }
            }
            Node::Stmt(Stmt { kind: StmtKind::Return(Some(value)), .. }) => {
                let is_chosen = self.tests.iter().any(|(test, reach)| test.start < test.end && reach.contains(at));
                self.held.results.extend((is_chosen || self.reaches(value)).then_some(function));
            }
            Node::Stmt(Stmt { kind: StmtKind::MemberInit { field, value }, .. }) if self.reaches(value) => {
                self.held.fields.extend(field.clone());
            }
            Node::Stmt(Stmt { kind: StmtKind::Asm(asm), .. }) => {
                asm.outputs.iter().for_each(|output| self.assign(output, &asm.inputs, at));
            }
            Node::Stmt(_) => {}
            Node::Expr(expr) => self.visit_expr(expr),
        }
        if let Node::Expr(expr) = node
            && self.tests.iter().any(|(_, reach)| reach.contains(at))
        {
            let sets_outer = |id: &&FunctionId| unit[**id].role != Role::Constructor;
            self.steered.extend(expr.referenced().iter().filter(sets_outer));
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        let unit = self.unit;
        let args = match &expr.kind {
            ExprKind::Call(call) => &call.args[..],
            ExprKind::Construct { args, .. } => &args[..],
            ExprKind::Assign { value, .. } => std::slice::from_ref(&**value),
            ExprKind::Lambda { captures, .. } => {
                for capture in captures {
                    if let Capture::Declared(own, value) = capture {
                        self.bind(value, *own);
                    }
                }
                &[]
            }
            _ => &[],
        };
        for callee in expr.referenced() {
            unit[*callee].params.iter().zip(args).for_each(|(&param, arg)| self.bind(arg, param));
        }
        if let Some(target) = assigned(expr) {
            self.assign(target, args, expr.loc.span);
        }
    }

    /// What is stored through a pointer or a reference gets to the local behind it.
    fn bind(&mut self, from: &Expr, to: VarId) {
        if !self.held.variables.contains(&to) && !self.reaches(from) {
            return;
        }
        self.held.variables.insert(to);
        self.held.variables.extend(addressed(self.unit, from));
        if self.unit.is_reference(to) && !self.unit[to].is_const {
            self.held.variables.extend(holders(self.unit, from));
        }
    }

    fn assign(&mut self, target: &Expr, from: &[Expr], at: Span) {
        let (unit, variable) = (self.unit, variables(target).first().copied());
        // A variable that lives only under a test has one value wherever it has any.
        let is_inner = |test: Span, reach: Span| {
            let is_own = |it: &VarId| !matches!(unit[unit[*it].ty], Type::Pointer(_) | Type::Reference(_));
            let declared = variable.filter(|it| is_own(it) && own_field(target).is_none()).map(|it| unit[it].loc.span);
            declared.is_some_and(|declared| reach.contains(declared) && declared.start >= test.end)
        };
        let is_chosen = self.tests.iter().any(|&(test, reach)| reach.contains(at) && !is_inner(test, reach));
        if is_chosen || self.reaches(target) || from.iter().any(|from| self.reaches(from)) {
            match own_field(target) {
                Some(field) => drop(self.held.fields.insert(field.clone())),
                None => self.held.variables.extend(variable),
            }
            self.held.variables.extend(from.iter().flat_map(|from| addressed(unit, from)));
        }
    }

    /// Whether the expression itself, and not one of its operands, gives such a value.
    pub fn holds(&self, expr: &Expr) -> bool {
        matches!(expr.kind, ExprKind::Var(variable) if self.held.variables.contains(&variable))
            || matches!(&expr.kind, ExprKind::Member { field, .. } if self.held.fields.contains(field))
            || expr.referenced().iter().any(|callee| self.held.results.contains(callee))
            || (self.is_origin)(expr)
    }

    pub fn reaches(&self, expr: &Expr) -> bool {
        let mut found = false;
        Node::Expr(expr).walk_exprs(&mut |part| found = found || self.holds(part));
        found
    }
}
