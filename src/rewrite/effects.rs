//! What a function's expressions read and write: which of them may be repeated, moved, or run by spare threads.

use rustc_hash::{FxHashMap, FxHashSet};

use super::syntax::Lexed;
use crate::ir::{
    self, BinaryOp, Call, Callee, Expr, ExprKind, Function, Special, Stmt, StmtKind, Storage, Type, UnaryOp, Unit,
    VarId, assigned, operands, variables, written,
};
use crate::source::{Loc, Sources, Span};

/// Built-in functions whose result depends only on their arguments and on who calls.
const PURE: &[&str] = &[
    "min",
    "max",
    "abs",
    "fminf",
    "fmaxf",
    "fmin",
    "fmax",
    "fabsf",
    "fabs",
    "umin",
    "umax",
    "__mul24",
    "__umul24",
    "__popc",
    "__popcll",
    "__ffs",
    "__clz",
    "__brev",
    "this_thread_block",
    "this_grid",
    "tiled_partition",
    "thread_rank",
    "size",
    "num_threads",
    "meta_group_rank",
    "meta_group_size",
    "thread_index",
    "group_index",
];

#[derive(Default)]
pub struct Usage<'a> {
    pub init: Option<&'a Expr>,
    /// From its declaration to the end of its block. `None` for all but locals.
    pub scope: Option<Span>,
    pub mentions: Vec<&'a Expr>,
    pub writes: Vec<Span>,
    /// A pointer, a reference or a lambda may reach it.
    pub escapes: bool,
    /// The `for` loops that set it first.
    counts: Vec<Span>,
}

pub struct Effects<'a> {
    unit: &'a Unit,
    pub variables: FxHashMap<VarId, Usage<'a>>,
    /// The code that spare threads now pass through without running it.
    guarded: Vec<Span>,
    /// The counters of loops that spare threads run as well.
    pub shared_counters: FxHashSet<VarId>,
    /// The parameters for which spare threads pass something else.
    pub stand_ins: FxHashSet<VarId>,
    /// The expressions of a template that run code, such as a constructor or a conversion, in one of its instances.
    impure: FxHashSet<Loc>,
}

impl<'a> Effects<'a> {
    pub fn of(unit: &'a Unit, function: &'a Function) -> Self {
        let (variables, guarded, shared_counters, stand_ins, impure) = Default::default();
        let mut effects = Self { unit, variables, guarded, shared_counters, stand_ins, impure };
        effects.survey(ir::Node::Stmt(&function.body), function.body.loc.span, false);
        effects
    }

    /// Adds what only an instance of the template shows.
    pub fn add_instance(&mut self, unit: &Unit, instance: &Function) {
        let theirs = Effects::of(unit, instance);
        let by_place: FxHashMap<_, _> = theirs.variables.iter().map(|(var, usage)| (unit[*var].loc, usage)).collect();
        for (var, usage) in &mut self.variables {
            let Some(other) = by_place.get(&self.unit[*var].loc) else { continue };
            usage.escapes |= other.escapes;
            let new: Vec<_> = other.writes.iter().filter(|write| !usage.writes.contains(write)).collect();
            usage.writes.extend(new);
        }
        ir::Node::Stmt(&instance.body).walk_exprs(&mut |expr| {
            if !instance.damaged && !theirs.is_pure_itself(expr) {
                self.impure.insert(expr.loc);
            }
        });
    }

    /// Adds the writes in code that another build would compile.
    pub fn add_inactive(&mut self, sources: &Sources, region: Span) {
        const CHANGES: &[&str] = &["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"];
        let tokens: Vec<_> = sources.tokens(region).collect();
        for (at, token) in tokens.iter().enumerate() {
            let is_changed = tokens.get(at + 1).is_some_and(|next| next.is_any(CHANGES))
                || tokens[..at].last().is_some_and(|before| before.is_any(&["++", "--", "&"]));
            let named = self.variables.iter_mut().filter(|(var, _)| is_changed && token.is(&self.unit[**var].name));
            named.for_each(|(_, usage)| usage.writes.push(token.span));
        }
    }

    fn usage(&mut self, var: VarId) -> &mut Usage<'a> {
        self.variables.entry(var).or_default()
    }

    fn survey(&mut self, node: ir::Node<'a>, mut scope: Span, in_lambda: bool) {
        match node {
            ir::Node::Stmt(stmt) => {
                self.survey_stmt(stmt, scope);
                if !matches!(stmt.kind, StmtKind::Case { .. } | StmtKind::Label { .. }) {
                    scope = stmt.loc.span;
                }
            }
            ir::Node::Expr(expr) => self.survey_expr(expr, in_lambda),
        }
        node.children(&mut |child| {
            let indexed = matches!((node, child), (ir::Node::Expr(Expr { kind: ExprKind::Index { base, .. }, .. }),
                ir::Node::Expr(child)) if std::ptr::eq(&**base, child));
            if let ir::Node::Expr(child) = child
                && !indexed
                && matches!(self.unit[child.ty], Type::Array { .. })
            {
                self.escape(child);
            }
            self.survey(child, scope, in_lambda);
        });
    }

    fn survey_stmt(&mut self, stmt: &'a Stmt, scope: Span) {
        match &stmt.kind {
            StmtKind::Decl(declarators) => {
                for declarator in declarators {
                    let usage = self.usage(declarator.var);
                    (usage.init, usage.scope) =
                        (declarator.init.as_ref(), Some(Span { start: stmt.loc.span.start, ..scope }));
                    if self.is_reference(declarator.var) {
                        declarator.init.iter().for_each(|init| self.escape(init));
                    }
                }
            }
            StmtKind::Loop(looped) => {
                if let Some(Stmt { kind: StmtKind::Expr(init), .. }) = &looped.init
                    && let ExprKind::Assign { op: None, target, .. } = &init.kind
                    && let ExprKind::Var(var) = target.kind
                {
                    self.usage(var).counts.push(stmt.loc.span);
                }
            }
            StmtKind::Asm(asm) => asm.outputs.iter().for_each(|output| self.write(output, false)),
            StmtKind::Lost(names) => names.iter().for_each(|var| self.usage(*var).escapes = true),
            _ => {}
        }
    }

    fn survey_expr(&mut self, expr: &'a Expr, in_lambda: bool) {
        if let Some(target) = assigned(expr) {
            self.write(target, in_lambda);
        }
        match &expr.kind {
            ExprKind::Var(var) => self.usage(*var).mentions.push(expr),
            ExprKind::Unary(UnaryOp::AddressOf, value) => self.escape(value),
            ExprKind::Lost { names, .. } => names.iter().for_each(|var| self.usage(*var).escapes = true),
            ExprKind::Lambda { function: id, .. } => {
                let body = &self.unit[*id].body;
                self.survey(ir::Node::Stmt(body), body.loc.span, true);
            }
            ExprKind::Construct { constructor: Some(id), args } => {
                for (param, arg) in self.unit[*id].params.iter().zip(args) {
                    if self.is_reference(*param) {
                        self.escape(arg);
                    }
                }
            }
            ExprKind::Construct { constructor: None, args } => {
                if let Type::Record(record) = self.unit[expr.ty] {
                    for (field, arg) in self.unit[record].fields.iter().zip(args) {
                        if matches!(self.unit[field.ty], Type::Reference(_)) {
                            self.escape(arg);
                        }
                    }
                }
            }
            ExprKind::Call(call) => {
                let object = call.object.iter().filter(|object| !matches!(self.unit[object.ty], Type::Group(_)));
                let args = call.args.iter().enumerate().filter(|(index, _)| self.may_change(call, *index));
                let changed: Vec<_> = object.chain(args.map(|(_, arg)| arg)).collect();
                let leads_back = |id: &ir::FunctionId| {
                    matches!(self.unit[self.unit[*id].result], Type::Reference(_) | Type::Pointer(_))
                };
                let escapes = in_lambda || matches!(&call.callee, Callee::Function(id) if leads_back(id));
                changed.into_iter().for_each(|lvalue| self.write(lvalue, escapes));
            }
            _ => {}
        }
    }

    fn may_change(&self, call: &Call, index: usize) -> bool {
        let changes = |id: &ir::FunctionId| {
            self.unit[*id]
                .params
                .get(index)
                .is_some_and(|param| self.is_reference(*param) && !self.unit[*param].is_const)
        };
        match &call.callee {
            Callee::Function(id) => changes(id),
            Callee::Builtin(_) => false,
            Callee::Unresolved { name, .. } if PURE.contains(&&**name) || name.starts_with("__") => false,
            Callee::Unresolved { candidates, .. } => candidates.is_empty() || candidates.iter().any(changes),
        }
    }

    pub fn is_reference(&self, var: VarId) -> bool {
        matches!(self.unit[self.unit[var].ty], Type::Reference(_))
    }

    /// The variables that an lvalue may be, or be a part of.
    fn holders(&self, lvalue: &Expr) -> Vec<VarId> {
        match &lvalue.kind {
            ExprKind::Var(var) => vec![*var],
            ExprKind::Member { base, arrow: false, .. } => self.holders(base),
            ExprKind::Index { base, .. } if matches!(self.unit[base.ty], Type::Array { .. }) => self.holders(base),
            ExprKind::Cast { value, to_reference: true, .. } | ExprKind::Binary(BinaryOp::Comma, _, value) => {
                self.holders(value)
            }
            ExprKind::Conditional { then, otherwise, .. } => [self.holders(then), self.holders(otherwise)].concat(),
            _ => assigned(lvalue).map(|target| self.holders(target)).unwrap_or_default(),
        }
    }

    fn write(&mut self, lvalue: &Expr, escapes: bool) {
        for var in self.holders(lvalue) {
            let usage = self.usage(var);
            usage.writes.push(lvalue.loc.span);
            usage.escapes |= escapes;
        }
    }

    fn escape(&mut self, lvalue: &Expr) {
        for var in self.holders(lvalue) {
            self.usage(var).escapes = true;
        }
    }

    /// It changes nothing.
    pub fn is_pure(&self, expr: &Expr) -> bool {
        self.is_pure_itself(expr)
            && !self.impure.contains(&expr.loc)
            && operands(expr).into_iter().all(|operand| self.is_pure(operand))
    }

    fn is_pure_itself(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Call(call) => match &call.callee {
                Callee::Builtin(name) => PURE.contains(&&**name) || name.starts_with("make_"),
                Callee::Unresolved { name, candidates } => candidates.is_empty() && PURE.contains(&&**name),
                Callee::Function(_) => false,
            },
            ExprKind::Construct { constructor, .. } => constructor.is_none(),
            ExprKind::Statements(_) | ExprKind::Lost { .. } => false,
            _ => assigned(expr).is_none(),
        }
    }

    /// Its value comes from memory, and not only from local variables.
    pub fn loads(&self, expr: &Expr) -> bool {
        if matches!(self.unit[expr.ty], Type::Array { .. }) {
            return self.address_loads(expr);
        }
        match &expr.kind {
            ExprKind::Var(var) => {
                matches!(self.unit[*var].storage, Storage::Shared | Storage::Global)
                    || (self.is_reference(*var) && !matches!(self.unit[expr.ty], Type::Group(_)))
            }
            ExprKind::Index { .. } | ExprKind::Unary(UnaryOp::Deref, _) | ExprKind::Member { arrow: true, .. } => true,
            ExprKind::Unary(UnaryOp::AddressOf, lvalue) => self.address_loads(lvalue),
            _ => operands(expr).into_iter().any(|operand| self.loads(operand)),
        }
    }

    pub fn address_loads(&self, lvalue: &Expr) -> bool {
        match &lvalue.kind {
            ExprKind::Var(_) => false,
            ExprKind::Member { base, arrow: false, .. } => self.address_loads(base),
            _ => operands(lvalue).into_iter().any(|operand| self.loads(operand)),
        }
    }

    pub fn may_trap(&self, expr: &Expr) -> bool {
        let is_nonzero = |divisor: &Expr| match &divisor.bare().kind {
            ExprKind::Int(value) => *value != 0,
            ExprKind::Constant(_) | ExprKind::Special(Special::WarpSize) => true,
            ExprKind::Var(var) => self.unit[*var].storage == Storage::TemplateParam,
            ExprKind::Member { base, .. } => {
                matches!(base.kind, ExprKind::Special(Special::BlockDim | Special::GridDim))
            }
            _ => matches!(self.unit[divisor.ty], Type::Float { .. }),
        };
        matches!(&expr.kind, ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) if !is_nonzero(divisor))
            || operands(expr).into_iter().any(|operand| self.may_trap(operand))
    }

    /// A thread that was not meant to evaluate it may do so.
    pub fn is_harmless(&self, expr: &Expr) -> bool {
        self.is_pure(expr) && !self.loads(expr) && !self.may_trap(expr)
    }

    /// It has one value throughout `region`.
    pub fn is_stable(&self, expr: &Expr, region: Span) -> bool {
        self.is_pure(expr) && !self.loads(expr) && variables(expr).into_iter().all(|var| self.is_kept(var, region))
    }

    /// Nothing writes the variable in `region`.
    pub fn is_kept(&self, var: VarId, region: Span) -> bool {
        let is_array = matches!(self.unit[self.unit[var].ty], Type::Array { .. });
        is_array
            || self.variables.get(&var).is_none_or(|usage| {
                (!usage.escapes || self.unit[var].is_const) && !usage.writes.iter().any(|write| region.contains(*write))
            })
    }

    pub fn guard(&mut self, region: Span) {
        self.guarded.push(region);
    }

    /// Spare threads may evaluate it, and get what they would have got if they had run the guarded code.
    pub fn is_free(&self, expr: &Expr) -> bool {
        self.is_harmless(expr) && variables(expr).into_iter().all(|var| self.is_free_variable(var, 0))
    }

    fn is_free_variable(&self, var: VarId, depth: usize) -> bool {
        const LONGEST_CHAIN: usize = 8;
        let Some(usage) = self.variables.get(&var).filter(|_| !self.shared_counters.contains(&var)) else {
            return true;
        };
        let declared_inside = self.guarded.iter().any(|region| region.contains(self.unit[var].loc.span));
        let free_init = |init: &Expr| {
            let is_free = |from| from != var && self.is_free_variable(from, depth + 1);
            depth < LONGEST_CHAIN && self.is_harmless(init) && variables(init).into_iter().all(is_free)
        };
        !self.stand_ins.contains(&var)
            && self.guarded.iter().all(|region| self.is_kept(var, *region))
            && (!declared_inside || usage.init.is_none_or(free_init))
    }

    /// Its value is of no use outside the `for` loops that set it.
    pub fn only_counts(&self, var: VarId) -> bool {
        self.variables.get(&var).is_some_and(|usage| {
            let in_loop = |mention: &&Expr| usage.counts.iter().any(|looped| looped.contains(mention.loc.span));
            self.unit[var].storage == Storage::Local && !usage.escapes && usage.mentions.iter().all(in_loop)
        })
    }

    /// Code outside `region` cannot tell what a loop's counter was set to there.
    pub fn is_local_to(&self, counter: VarId, region: Span) -> bool {
        region.contains(self.unit[counter].loc.span) || self.only_counts(counter)
    }

    /// What a variable that never changes was set to, or else the expression itself.
    pub fn source_of(&self, expr: &'a Expr) -> &'a Expr {
        let ExprKind::Var(var) = written(expr).kind else { return written(expr) };
        let unchanged = self.variables.get(&var).filter(|usage| usage.writes.is_empty() && !usage.escapes);
        match unchanged.and_then(|usage| usage.init) {
            Some(init) if init.loc.span.end <= expr.loc.span.start => self.source_of(init),
            _ => written(expr),
        }
    }
}
