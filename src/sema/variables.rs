//! Where a function's variables are set, used and changed, and which of them can be changed from afar.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Sema;
use crate::ir::{
    BinaryOp, Call, Capture, Expr, ExprKind, Function, FunctionId, LoopForm, Node, Stmt, StmtKind, Templating, Type,
    UnaryOp, Unit, VarId, assigned,
};
use crate::source::Span;

#[derive(Clone, Default)]
pub struct Usage<'u> {
    pub init: Option<&'u Expr>,
    /// From its declaration to the end of its block. `None` for all but locals.
    pub scope: Option<Span>,
    pub mentions: Vec<&'u Expr>,
    pub writes: Vec<Span>,
    /// A pointer, a reference or a lambda may reach it.
    pub escapes: bool,
    /// Code that was not understood names it. That counts among its `writes`.
    pub in_lost_code: bool,
    /// The `for` loops that set it first.
    pub counts: Vec<Span>,
}

pub type Usages<'u> = FxHashMap<VarId, Usage<'u>>;

/// What a callee does with the object that it is given.
#[derive(Clone, Copy, Default)]
struct Passing {
    written: bool,
    /// It can still be reached from the callee's result or object after the call.
    kept: bool,
}

/// The variables that an lvalue may be, or be a part of.
pub fn holders(unit: &Unit, lvalue: &Expr) -> Vec<VarId> {
    match &lvalue.kind {
        ExprKind::Var(var) => vec![*var],
        ExprKind::Member { base, arrow: false, .. } => holders(unit, base),
        ExprKind::Index { base, .. } if matches!(unit[base.ty], Type::Array { .. }) => holders(unit, base),
        ExprKind::Cast { value, to_reference: true, .. } | ExprKind::Binary(BinaryOp::Comma, _, value) => {
            holders(unit, value)
        }
        ExprKind::Conditional { then, otherwise, .. } => [holders(unit, then), holders(unit, otherwise)].concat(),
        _ => assigned(lvalue).map(|target| holders(unit, target)).unwrap_or_default(),
    }
}

impl<'u> Sema<'u> {
    /// Those of the function's lambdas are among them.
    pub fn usages(&self, function: &'u Function) -> Usages<'u> {
        let mut survey = Survey { sema: self, function, usages: Usages::default(), in_lambda: false, lent: Vec::new() };
        survey.node(Node::Stmt(&function.body), function.body.loc.span);
        survey.usages
    }

    /// The arguments that a call may assign to.
    pub fn changed_by<'c>(&self, call: &'c Call) -> impl Iterator<Item = &'c Expr> {
        let changed = |(at, arg)| self.output_of(call, at).or(self.passing(call, at).written.then_some(arg));
        call.args.iter().enumerate().filter_map(changed)
    }

    fn passing(&self, call: &Call, index: usize) -> Passing {
        if let Some(row) = self.unit.builtin(call) {
            return Passing { written: row.changes_arguments, kept: false };
        }
        let mut passing = Passing { written: call.callee.targets().is_empty(), kept: false };
        for &target in call.callee.targets() {
            let other = self.passing_to(target, index);
            passing = Passing { written: passing.written || other.written, kept: passing.kept || other.kept };
        }
        passing
    }

    fn passing_to(&self, id: FunctionId, index: usize) -> Passing {
        let (unit, function) = (self.unit, &self.unit[id]);
        let is_changeable = |param: &&VarId| unit.is_reference(**param) && !unit[**param].is_const;
        let Some(param) = function.params.get(index).filter(is_changeable) else { return Passing::default() };
        let Some(usages) = self.usages.get(function, || Rc::new(self.usages(function))) else {
            return Passing { written: true, kept: true };
        };
        let kept = usages.get(param).is_some_and(|usage| usage.escapes);
        let is_assigned = usages.get(param).is_some_and(|usage| !usage.writes.is_empty());
        Passing { written: kept || is_assigned || function.is_virtual || self.is_unknown(function), kept }
    }
}

struct Survey<'s, 'u> {
    sema: &'s Sema<'u>,
    function: &'u Function,
    usages: Usages<'u>,
    in_lambda: bool,
    /// The variables whose addresses are passed for a result alone.
    lent: Vec<&'u Expr>,
}

impl<'u> Survey<'_, 'u> {
    fn usage(&mut self, var: VarId) -> &mut Usage<'u> {
        self.usages.entry(var).or_default()
    }

    fn node(&mut self, node: Node<'u>, mut scope: Span) {
        let mut indexed = None;
        match node {
            Node::Stmt(stmt) => {
                self.stmt(stmt, scope);
                if !matches!(stmt.kind, StmtKind::Case { .. } | StmtKind::Label { .. }) {
                    scope = stmt.loc.span;
                }
            }
            Node::Expr(expr) => {
                self.expr(expr);
                if let ExprKind::Index { base, .. } = &expr.kind {
                    indexed = Some(std::ptr::from_ref(&**base));
                }
            }
        }
        node.children(&mut |child| {
            // An array that is not indexed at once becomes a pointer.
            if let Node::Expr(array) = child
                && matches!(self.sema.unit[array.ty], Type::Array { .. })
                && indexed != Some(array)
            {
                self.escape(array);
            }
            self.node(child, scope);
        });
    }

    fn stmt(&mut self, stmt: &'u Stmt, scope: Span) {
        let unit = self.sema.unit;
        match &stmt.kind {
            StmtKind::Decl(declarators) => {
                for declarator in declarators {
                    let usage = self.usage(declarator.var);
                    usage.init = declarator.init.as_ref();
                    usage.scope = Some(Span { start: stmt.loc.span.start, ..scope });
                    if let Some(referent) = declarator.init.as_ref().filter(|_| unit.is_reference(declarator.var)) {
                        self.escape(referent);
                    }
                }
            }
            StmtKind::Loop(looped) if looped.form == LoopForm::Range => {
                looped.cond.iter().for_each(|it| self.escape(it))
            }
            StmtKind::Loop(looped) => {
                if let Some(Stmt { kind: StmtKind::Expr(init), .. }) = &looped.init
                    && let ExprKind::Assign { op: None, target, .. } = &init.kind
                    && let ExprKind::Var(var) = target.kind
                {
                    self.usage(var).counts.push(stmt.loc.span);
                }
            }
            StmtKind::Return(Some(value)) if matches!(unit[self.function.result], Type::Reference(_)) => {
                self.escape(value)
            }
            StmtKind::MemberInit { field, value } => {
                let class = self.function.owner.map(|owner| &unit[owner]);
                let field = class.zip(field.as_ref()).and_then(|(class, name)| class.field(name));
                if field.is_some_and(|field| matches!(unit[field.ty], Type::Reference(_))) {
                    self.escape(value);
                }
            }
            StmtKind::Asm(asm) => asm.outputs.iter().for_each(|output| self.write(output)),
            StmtKind::Lost(names) => self.lose(names, stmt.loc.span),
            _ => {}
        }
    }

    fn expr(&mut self, expr: &'u Expr) {
        let unit = self.sema.unit;
        if let Some(target) = assigned(expr) {
            self.write(target);
        }
        match &expr.kind {
            ExprKind::Var(var) => self.usage(*var).mentions.push(expr),
            ExprKind::Unary(UnaryOp::AddressOf, lvalue) => {
                match self.lent.iter().any(|it| std::ptr::eq(*it, &**lvalue)) {
                    true => self.write(lvalue),
                    false => self.escape(lvalue),
                }
            }
            ExprKind::Binary(BinaryOp::Shr, stream, target) if self.may_be_stream(stream) => self.write(target),
            ExprKind::Lost { names, .. } => self.lose(names, expr.loc.span),
            ExprKind::Lambda { function, captures } => {
                for capture in captures {
                    if let Capture::Declared(var, value) = capture
                        && unit.is_reference(*var)
                    {
                        self.escape(value);
                    }
                }
                let outer = (std::mem::replace(&mut self.function, &unit[*function]), self.in_lambda);
                self.in_lambda = true;
                self.node(Node::Stmt(&self.function.body), self.function.body.loc.span);
                (self.function, self.in_lambda) = outer;
            }
            ExprKind::Construct { constructor: Some(constructor), args } => {
                let bound = unit[*constructor].params.iter().zip(args).filter(|(param, _)| unit.is_reference(**param));
                bound.for_each(|(_, arg)| self.escape(arg));
            }
            ExprKind::Construct { constructor: None, args } => {
                for (field, value) in unit.initialised_fields(expr.ty, args) {
                    if field.is_some_and(|field| matches!(unit[field.ty], Type::Reference(_))) {
                        self.escape(value);
                    }
                }
            }
            ExprKind::Call(call) => self.call(call),
            _ => {}
        }
    }

    /// `stream >> x` fills `x`. In a template, a left side of unknown type is taken for a number.
    fn may_be_stream(&self, left: &Expr) -> bool {
        match self.sema.unit[left.ty] {
            Type::Record(_) => true,
            Type::Unknown => self.function.templating != Templating::Pattern,
            _ => false,
        }
    }

    fn call(&mut self, call: &'u Call) {
        let unit = self.sema.unit;
        let leads_back = |id: &FunctionId| matches!(unit[unit[*id].result], Type::Reference(_) | Type::Pointer(_));
        if let Some(object) = call.object.as_ref().filter(|object| !matches!(unit[object.ty], Type::Group(_))) {
            self.write(object);
            if call.callee.targets().iter().any(leads_back) {
                self.escape(object);
            }
        }
        for (index, arg) in call.args.iter().enumerate() {
            self.lent.extend(self.sema.output_of(call, index));
            if holders(unit, arg).is_empty() {
                continue;
            }
            let passing = self.sema.passing(call, index);
            if passing.written {
                self.write(arg);
            }
            if passing.kept {
                self.escape(arg);
            }
        }
    }

    /// A lambda may run at any later time, so what it writes escapes.
    fn write(&mut self, lvalue: &Expr) {
        let in_lambda = self.in_lambda;
        for var in holders(self.sema.unit, lvalue) {
            let usage = self.usage(var);
            usage.writes.push(lvalue.loc.span);
            usage.escapes |= in_lambda;
        }
    }

    fn escape(&mut self, lvalue: &Expr) {
        for var in holders(self.sema.unit, lvalue) {
            self.usage(var).escapes = true;
        }
    }

    fn lose(&mut self, names: &[VarId], at: Span) {
        for &var in names {
            let usage = self.usage(var);
            usage.writes.push(at);
            usage.in_lost_code = true;
        }
    }
}
