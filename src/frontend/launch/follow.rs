//! Runs host code on sets of constants. A loop runs once, with what it changes taken for unknown.

use rustc_hash::{FxHashMap, FxHashSet};

use super::LAUNCH;
use super::checks::{self, Check};
use super::factors::{self, Definitions};
use super::provenance::Provenance;
use super::value::{Ints, Value, is_dim3};
use crate::builtins::{self, Meaning};
use crate::ir::{
    BinaryOp, Call, Callee, Expr, ExprKind, Factors, FunctionId, Launch, Name, Node, RecordId, Space, Special, Stmt,
    StmtKind, Storage, Type, TypeId, UnaryOp, Unit, VarId,
};
use crate::sema::constant::{self, fit};
use crate::sema::{Sema, Usages, holders};
use crate::source::{Loc, Span};

const DEEPEST_CALL: usize = 12;
/// How many different argument lists one function is run with. Further calls run it with none known.
const MOST_RUNS: usize = 32;

/// `None` where no control gets.
type State = Option<FxHashMap<VarId, Value>>;

fn join(a: State, b: State) -> State {
    let (Some(mut a), Some(b)) = (a.clone().or_else(|| b.clone()), b.or(a)) else { return None };
    for (variable, value) in &mut a {
        match b.get(variable) {
            Some(other) if other == value => {}
            other => *value = other.map_or_else(|| value.loosened(), |other| value.join(other)),
        }
    }
    for (variable, value) in b {
        a.entry(variable).or_insert_with(|| value.loosened());
    }
    Some(a)
}

#[derive(Default)]
struct Frame<'u> {
    state: State,
    usages: Usages<'u>,
    definitions: Definitions,
    checks: Vec<Check>,
    broken: State,
    /// For each open `switch`, the state on entry and what it tests.
    switches: Vec<(State, Option<VarId>, Option<i64>)>,
    result: Option<Value>,
    returned: State,
    /// Host code of a linked unit, whose own launches that unit knows better.
    is_guest: bool,
}

#[derive(Clone, Default)]
pub struct Outcome {
    result: Value,
    /// What the function leaves in its parameters, by position.
    parameters: Vec<Value>,
}

/// The code to follow, and what is known of it beforehand.
#[derive(Clone, Copy)]
pub struct Host<'u, 'w> {
    pub unit: &'u Unit,
    pub sema: &'u Sema<'u>,
    pub provenances: &'u [Provenance],
    pub launching: &'u [bool],
    pub fixed_fields: &'u FxHashMap<(RecordId, Name), i64>,
    /// The globals that keep their initial values.
    pub unwritten: &'w FxHashSet<VarId>,
}

pub struct Follower<'u, 'w> {
    unit: &'u Unit,
    host: Host<'u, 'w>,
    frame: Frame<'u>,
    depth: usize,
    runs: FxHashMap<FunctionId, FxHashMap<Vec<(VarId, Value)>, Outcome>>,
    entered: FxHashSet<Loc>,
    pub launches: Vec<Launch>,
    /// The kernels that were launched with no body in sight.
    pub unseen: Vec<(Name, Loc)>,
    /// Those that were read and might have been written.
    pub globals: FxHashSet<VarId>,
}

impl<'u, 'w> Follower<'u, 'w> {
    pub fn new(host: Host<'u, 'w>) -> Self {
        let (frame, runs, entered, launches, unseen, globals) = Default::default();
        Follower { unit: host.unit, host, frame, depth: 0, runs, entered, launches, unseen, globals }
    }

    /// Runs a function with no argument known.
    pub fn enter(&mut self, function: FunctionId) {
        self.run(function, Vec::new());
    }

    pub fn has_entered(&self, key: Loc) -> bool {
        self.entered.contains(&key)
    }

    pub fn run(&mut self, function: FunctionId, mut given: Vec<(VarId, Value)>) -> Outcome {
        let runs = self.runs.entry(function).or_default();
        if self.depth > DEEPEST_CALL || runs.len() > MOST_RUNS {
            given.clear();
        }
        if let Some(result) = runs.get(&given) {
            return result.clone();
        }
        runs.insert(given.clone(), Outcome::default());
        let body = &self.unit[function].body;
        self.entered.insert(self.unit[function].key);
        let provenance = self.host.provenances[function.0 as usize];
        let frame = Frame {
            is_guest: provenance.linked && !provenance.marked,
            state: Some(given.iter().cloned().collect()),
            usages: self.host.sema.usages(&self.unit[function]),
            ..Frame::default()
        };
        let outer = std::mem::replace(&mut self.frame, frame);
        self.unit[function].params.iter().for_each(|&param| self.define(param, None));
        self.depth += 1;
        self.stmt(body);
        self.depth -= 1;
        self.frame.state = join(self.frame.state.take(), self.frame.returned.take());
        let parameters = self.unit[function].params.iter().map(|&param| self.get(param)).collect();
        let result =
            Outcome { result: std::mem::replace(&mut self.frame, outer).result.unwrap_or_default(), parameters };
        self.runs.entry(function).or_default().insert(given, result.clone());
        result
    }

    fn set(&mut self, variable: VarId, value: Value) {
        if let Some(state) = &mut self.frame.state {
            state.insert(variable, value);
        }
    }

    /// Whether it may change where no statement names it: through a pointer, a reference or a lambda.
    fn is_aliased(&self, variable: VarId) -> bool {
        let declared = &self.unit[variable];
        let is_alias = declared.storage == Storage::Local && self.unit.is_reference(variable);
        !declared.is_const && (is_alias || self.frame.usages.get(&variable).is_some_and(|usage| usage.escapes))
    }

    fn is_written(&self, variable: VarId) -> bool {
        let is_assigned = self.frame.usages.get(&variable).is_some_and(|usage| !usage.writes.is_empty());
        self.is_aliased(variable) || is_assigned && !self.unit[variable].is_const
    }

    fn loosen_written_in(&mut self, region: Span) {
        let written = self.frame.usages.iter().filter(|(_, usage)| usage.writes.iter().any(|it| region.contains(*it)));
        self.loosen(Vec::from_iter(written.map(|(variable, _)| *variable)));
    }

    fn changed_by(&self, call: &Call) -> Vec<VarId> {
        self.host.sema.changed_by(call).flat_map(|arg| holders(self.unit, arg)).collect()
    }

    fn define(&mut self, variable: VarId, value: Option<&Expr>) {
        let ty = self.unit[variable].ty;
        let is_number = matches!(self.unit[ty], Type::Int { .. }) || is_dim3(self.unit, ty);
        if is_number && !self.is_written(variable) {
            self.frame.definitions.insert(variable, value.cloned());
        }
    }

    fn loosen(&mut self, variables: impl IntoIterator<Item = VarId>) {
        let Some(state) = &mut self.frame.state else { return };
        for variable in variables.into_iter().filter(|variable| !self.unit[*variable].is_const) {
            state.entry(variable).and_modify(|value| *value = value.loosened());
        }
    }

    fn get(&mut self, variable: VarId) -> Value {
        let declared = &self.unit[variable];
        let is_global = matches!(declared.storage, Storage::Global | Storage::Constant);
        let may_be_written = is_global && !declared.is_const && !self.host.unwritten.contains(&variable);
        let is_loose = self.is_aliased(variable) || may_be_written;
        let value = self.frame.state.as_ref().and_then(|state| state.get(&variable)).cloned().unwrap_or_else(|| {
            let is_shape = matches!(self.unit[declared.ty], Type::Unknown | Type::Bool | Type::Int { .. })
                || is_dim3(self.unit, declared.ty);
            let Some(first) =
                declared.default.as_deref().filter(|_| is_global && is_shape && self.depth <= DEEPEST_CALL)
            else {
                return Value::default();
            };
            self.depth += 4;
            let value = self.value_as(first, declared.ty);
            self.depth -= 4;
            value
        });
        self.globals.extend((may_be_written && value != Value::default()).then_some(variable));
        if is_loose { value.loosened() } else { value }
    }

    /// Uses `variable == constant` on the path where it holds.
    fn assume(&mut self, cond: &Expr, holds: bool) {
        match &cond.bare().kind {
            ExprKind::Binary(BinaryOp::And, left, right) if holds => {
                [left, right].into_iter().for_each(|part| self.assume(part, true))
            }
            ExprKind::Binary(op @ (BinaryOp::Eq | BinaryOp::Ne), left, right) if holds == (*op == BinaryOp::Eq) => {
                for (name, other) in [(left, right), (right, left)] {
                    if let (ExprKind::Var(variable), Some(value)) =
                        (&name.bare().kind, constant::fold(self.unit, other))
                    {
                        self.set(*variable, Value::Int(Ints::one(value)));
                    }
                }
            }
            _ => {}
        }
    }

    fn stmt(&mut self, stmt: &Stmt) {
        let is_entry = matches!(stmt.kind, StmtKind::Case { .. } | StmtKind::Label { .. } | StmtKind::Block(_));
        if self.frame.state.is_none() && !is_entry {
            return;
        }
        self.frame.checks.extend(checks::of(self.host.sema, stmt));
        match &stmt.kind {
            StmtKind::Block(statements) => statements.iter().for_each(|stmt| self.stmt(stmt)),
            StmtKind::Decl(declarators) => {
                for declarator in declarators {
                    let value = declarator.init.as_ref().map(|init| self.value_as(init, self.unit[declarator.var].ty));
                    self.set(declarator.var, value.unwrap_or_default());
                    self.define(declarator.var, declarator.init.as_ref());
                }
            }
            StmtKind::If { init, cond, then, otherwise, .. } => {
                init.iter().for_each(|init| self.stmt(init));
                let (known, before) = (self.value(cond).ints().known(), self.frame.state.clone());
                let [taken, skipped] = [(true, Some(then)), (false, otherwise.as_ref())].map(|(holds, arm)| {
                    self.frame.state = before.clone().filter(|_| known.is_none_or(|known| (known != 0) == holds));
                    self.assume(cond, holds);
                    arm.into_iter().for_each(|arm| self.stmt(arm));
                    self.frame.state.take()
                });
                self.frame.state = join(taken, skipped);
            }
            StmtKind::Loop(looped) => {
                looped.init.iter().for_each(|init| self.stmt(init));
                self.loosen_written_in(stmt.loc.span);
                let (before, outer) = (self.frame.state.clone(), self.frame.broken.take());
                looped.cond.iter().chain(&looped.step).for_each(|expr| drop(self.value(expr)));
                self.frame.state.clone_from(&before);
                self.stmt(&looped.body);
                let broken = std::mem::replace(&mut self.frame.broken, outer);
                self.frame.state = join(join(before, broken), self.frame.state.take());
            }
            StmtKind::Switch { init, value, body } => self.switch(init.as_deref(), value, body),
            StmtKind::Case { value, body } => {
                let label = value.as_ref().and_then(|value| constant::fold(self.unit, value));
                let (mut entry, tested, known) = self.frame.switches.last().cloned().unwrap_or_default();
                if let (Some(state), Some(tested), Some(label)) = (&mut entry, tested, label) {
                    state.insert(tested, Value::Int(Ints::one(label)));
                }
                let is_possible = known.zip(label).is_none_or(|(known, label)| known == label);
                self.frame.state = join(self.frame.state.take(), entry.filter(|_| is_possible));
                self.stmt(body);
            }
            StmtKind::Label { body, .. } => {
                self.frame.state.get_or_insert_default();
                self.loosen_written_in(Span { start: 0, end: u32::MAX, ..stmt.loc.span });
                self.stmt(body);
            }
            StmtKind::Break => self.frame.broken = join(self.frame.broken.take(), self.frame.state.take()),
            StmtKind::Return(value) => {
                let value = value.as_ref().map(|value| self.value(value)).unwrap_or_default();
                self.frame.result =
                    Some(self.frame.result.as_ref().map_or(value.clone(), |earlier| earlier.join(&value)));
                self.frame.returned = join(self.frame.returned.take(), self.frame.state.take());
            }
            StmtKind::Continue | StmtKind::Goto(_) => self.frame.state = None,
            StmtKind::Expr(value) | StmtKind::MemberInit { value, .. } => drop(self.value(value)),
            StmtKind::Lost(names) => self.loosen(names.clone()),
            StmtKind::Asm(asm) => self.loosen(Vec::from_iter(asm.outputs.iter().flat_map(|it| holders(self.unit, it)))),
            StmtKind::Empty => {}
        }
    }

    fn switch(&mut self, init: Option<&Stmt>, value: &Expr, body: &Stmt) {
        init.into_iter().for_each(|init| self.stmt(init));
        let known = self.value(value).ints().known();
        let tested = if let ExprKind::Var(variable) = value.bare().kind { Some(variable) } else { None };
        let (entry, outer) = (self.frame.state.take(), self.frame.broken.take());
        self.frame.switches.push((entry.clone(), tested, known));
        self.stmt(body);
        self.frame.switches.pop();
        let is_default = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Case { value: None, .. });
        let has_default = matches!(&body.kind, StmtKind::Block(statements) if statements.iter().any(is_default));
        let broken = std::mem::replace(&mut self.frame.broken, outer);
        self.frame.state = join(join(self.frame.state.take(), broken), entry.filter(|_| !has_default));
    }

    fn value_as(&mut self, expr: &Expr, ty: TypeId) -> Value {
        let ty = if let Type::Reference(to) = self.unit[ty] { to } else { ty };
        if is_dim3(self.unit, ty) {
            return Value::Dims(self.extents(expr));
        }
        match self.value(expr) {
            Value::Int(ints) => Value::Int(ints.map(|value| fit(self.unit, ty, value))),
            dims => dims,
        }
    }

    /// An integer stands for a one-dimensional shape.
    fn extents(&mut self, expr: &Expr) -> Vec<[Ints; 3]> {
        match self.value(expr) {
            Value::Int(x) if !x.values.is_empty() || matches!(self.unit[expr.ty], Type::Int { .. }) => {
                vec![[x, Ints::one(1), Ints::one(1)]]
            }
            other => other.dims(),
        }
    }

    fn assign(&mut self, target: &Expr, value: Value) {
        match &target.kind {
            ExprKind::Var(variable) => self.set(*variable, value),
            ExprKind::Member { base, field, arrow: false }
                if matches!(base.kind, ExprKind::Var(_)) && is_dim3(self.unit, base.ty) =>
            {
                let mut dims = self.value(base).dims();
                dims.iter_mut().for_each(|dim| dim["xyz".find(&**field).unwrap_or(0)] = value.ints());
                self.assign(base, Value::Dims(dims));
            }
            _ => self.loosen(holders(self.unit, target)),
        }
    }

    fn fixed_field(&self, object: TypeId, field: &Name) -> Option<i64> {
        let object = if let Type::Pointer(to) = self.unit[object] { to } else { object };
        let Type::Record(record) = self.unit[object] else { return None };
        self.host.fixed_fields.get(&(record, field.clone())).copied()
    }

    /// Runs code that control may skip.
    fn perhaps(&mut self, expr: &Expr) -> Value {
        let before = self.frame.state.clone();
        let value = self.value(expr);
        self.frame.state = join(before, self.frame.state.take());
        value
    }

    fn value(&mut self, expr: &Expr) -> Value {
        let ints = match &expr.kind {
            ExprKind::Int(value) => Ints::one(*value),
            ExprKind::Special(Special::WarpSize) => Ints::one(32),
            ExprKind::Var(variable) => return self.get(*variable),
            ExprKind::Cast { value, .. } => return self.value_as(value, expr.ty),
            ExprKind::Member { base, field, .. } => {
                match (self.value(base), "xyz".find(&**field).filter(|_| field.len() == 1)) {
                    (dims @ Value::Dims(_), Some(axis)) => dims.extent(axis),
                    _ => self.fixed_field(base.ty, field).map(Ints::one).unwrap_or_default(),
                }
            }
            ExprKind::Unary(
                UnaryOp::PreIncrement | UnaryOp::PreDecrement | UnaryOp::PostIncrement | UnaryOp::PostDecrement,
                target,
            ) => {
                self.assign(target, Value::default());
                Ints::default()
            }
            ExprKind::Unary(op, operand) => self.value(operand).ints().map(|value| constant::unary(*op, value)),
            ExprKind::Binary(op, left, right) => {
                let (first, ty) = (self.value(left).ints(), &self.unit[left.ty]);
                let second =
                    if matches!(op, BinaryOp::And | BinaryOp::Or) { self.perhaps(right) } else { self.value(right) };
                // `stream >> x` fills `x`.
                if *op == BinaryOp::Shr && !matches!(ty, Type::Int { .. }) {
                    self.loosen(holders(self.unit, right));
                }
                first.combine(&second.ints(), |a, b| constant::binary(*op, ty, a, b))
            }
            ExprKind::Assign { op, target, value } => {
                let mut value = self.value_as(value, target.ty);
                if let Some(op) = op {
                    let (old, ty) = (self.value(target).ints(), &self.unit[target.ty]);
                    value = Value::Int(old.combine(&value.ints(), |a, b| constant::binary(*op, ty, a, b)));
                }
                self.assign(target, value.clone());
                return value;
            }
            ExprKind::Conditional { cond, then, otherwise } => {
                return match self.value(cond).ints().known() {
                    Some(known) => self.value(if known != 0 { then } else { otherwise }),
                    None => self.perhaps(then).join(&self.perhaps(otherwise)),
                };
            }
            ExprKind::Construct { args, .. } if is_dim3(self.unit, expr.ty) && args.len() == 3 => {
                return Value::Dims(vec![[0, 1, 2].map(|axis| self.value(&args[axis]).ints())]);
            }
            ExprKind::Construct { constructor: Some(constructor), args } => {
                self.follow(*constructor, args, &[]).result.ints()
            }
            ExprKind::Call(call) => return self.call(call, expr.loc.span),
            ExprKind::Function(Callee::Unresolved { name, candidates }) if candidates.is_empty() => {
                self.unseen.extend((!self.frame.is_guest).then(|| (name.clone(), expr.loc)));
                Ints::default()
            }
            ExprKind::Function(callee) => self.escape(callee, expr.loc.span),
            ExprKind::Lambda { function: lambda, .. } if self.host.launching[lambda.0 as usize] => {
                let settled = self.frame.state.iter().flatten().filter(|(variable, _)| !self.is_written(**variable));
                let mut given: Vec<_> = settled.map(|(variable, value)| (*variable, value.clone())).collect();
                given.sort_by_key(|(variable, _)| *variable);
                self.run(*lambda, given);
                Ints::default()
            }
            other => {
                if let ExprKind::Lost { names, .. } = other {
                    self.loosen(names.clone());
                }
                Node::Expr(expr).children(&mut |child| match child {
                    Node::Expr(part) => drop(self.value(part)),
                    Node::Stmt(block) => self.stmt(block),
                });
                Ints::default()
            }
        };
        Value::Int(ints.map(|value| fit(self.unit, expr.ty, value)))
    }

    /// A function that is used as a value may be called or launched in any way.
    fn escape(&mut self, callee: &Callee, span: Span) -> Ints {
        for &target in callee.targets() {
            if self.unit[target].space == Space::Kernel && !self.frame.is_guest {
                self.record(span, target, &[Default::default()], &[Default::default()], (&[], &[]), &[]);
            } else if self.host.launching[target.0 as usize] {
                self.enter(target);
            }
        }
        Ints::default()
    }

    fn follow(&mut self, target: FunctionId, args: &[Expr], template_args: &[Option<Expr>]) -> Outcome {
        let function = &self.unit[target];
        let defaults =
            function.params.iter().skip(args.len()).map_while(|parameter| self.unit[*parameter].default.as_deref());
        let values = args.iter().chain(defaults).zip(&function.params);
        let constants = template_args
            .iter()
            .zip(&function.template_params)
            .filter_map(|(arg, parameter)| arg.as_ref().zip(parameter.as_ref()));
        let given = values
            .chain(constants)
            .map(|(arg, parameter)| (*parameter, self.value_as(arg, self.unit[*parameter].ty)))
            .collect();
        let is_shape = |ty: TypeId| matches!(self.unit[ty], Type::Int { .. }) || is_dim3(self.unit, ty);
        let sets_shape = |param: &VarId| matches!(self.unit[self.unit[*param].ty], Type::Reference(to) if is_shape(to));
        let matters = self.host.launching[target.0 as usize]
            || is_shape(function.result)
            || function.params.iter().any(sets_shape);
        if matters { self.run(target, given) } else { Outcome::default() }
    }

    /// A call of one known function, after which the variables that it took by reference hold what it left there.
    fn plain_call(&mut self, target: FunctionId, call: &Call) -> Value {
        let Outcome { result, parameters } = self.follow(target, &call.args, &call.template_args);
        let changed = self.changed_by(call);
        self.loosen(changed.clone());
        for ((arg, param), value) in call.args.iter().zip(&self.unit[target].params).zip(parameters) {
            let is_changed_once = |own: &VarId| changed.iter().filter(|other| *other == own).count() == 1;
            let is_set = self.unit.is_reference(*param) && holders(self.unit, arg).iter().any(is_changed_once);
            if is_set && value != Value::default() {
                self.assign(arg, value);
            }
        }
        result
    }

    fn call(&mut self, call: &Call, span: Span) -> Value {
        let name = match &call.callee {
            Callee::Builtin(name) | Callee::Unresolved { name, .. } => &**name,
            Callee::Function(_) => "",
        };
        call.object.iter().for_each(|object| drop(self.value(object)));
        let meaning = call.bodiless_name().and_then(|name| builtins::function(name)?.meaning);
        let result = match (meaning, &call.args[..], call.callee.targets()) {
            (_, [grid, block, kernel, args @ ..], _) if name == LAUNCH => {
                self.launch(span, kernel, [grid, block], args, &call.template_args)
            }
            (Some(Meaning::Launch), [kernel, grid, block, ..], []) => {
                self.launch(span, kernel, [grid, block], &[], &[])
            }
            (Some(pick @ (Meaning::Min | Meaning::Max)), [left, right], []) => {
                let (left, right) = (self.value(left).ints(), self.value(right).ints());
                let either = Ints::of(left.values.iter().chain(&right.values).map(|value| Some(*value)), false);
                let picked = left.combine(&right, |a, b| Some(if pick == Meaning::Min { a.min(b) } else { a.max(b) }));
                Value::Int(if picked.values.is_empty() { either } else { picked })
            }
            (Some(Meaning::AboutKernel), ..) => Value::default(),
            (_, args, []) => args.iter().map(|arg| self.value(arg)).fold(Value::default(), |unknown, _| unknown),
            (_, _, &[target])
                if name.is_empty() && self.unit[target].space != Space::Kernel && !self.unit[target].is_virtual =>
            {
                return self.plain_call(target, call);
            }
            (_, args, all) => {
                let each = |&target: &FunctionId| match self.unit[target].space {
                    Space::Kernel => Value::Int(self.escape(&Callee::Function(target), span)),
                    _ => self.follow(target, args, &call.template_args).result,
                };
                all.iter().map(each).reduce(|a, b| a.join(&b)).unwrap_or_default()
            }
        };
        self.loosen(self.changed_by(call));
        result
    }

    fn launch(
        &mut self,
        span: Span,
        kernel: &Expr,
        shape: [&Expr; 2],
        args: &[Expr],
        template_args: &[Option<Expr>],
    ) -> Value {
        let [grid, block] = shape.map(|extents| self.extents(extents));
        let factors: Vec<_> = args
            .iter()
            .map(|arg| factors::of(self.unit, &self.frame.definitions, &self.frame.checks, shape[1], arg))
            .collect();
        let args: Vec<_> = args.iter().map(|arg| self.value(arg).ints().known()).collect();
        let constants: Vec<_> = template_args.iter().map(|arg| self.value(arg.as_ref()?).ints().known()).collect();
        let named = if let ExprKind::Unary(_, inner) = &kernel.bare().kind { inner.bare() } else { kernel.bare() };
        match &named.kind {
            _ if self.frame.is_guest => {}
            ExprKind::Function(Callee::Unresolved { name, candidates }) if candidates.is_empty() => {
                self.unseen.push((name.clone(), named.loc))
            }
            ExprKind::Function(callee) => {
                let any_marked = callee.targets().iter().any(|target| self.unit[*target].space == Space::Kernel);
                for &target in
                    callee.targets().iter().filter(|target| !any_marked || self.unit[**target].space == Space::Kernel)
                {
                    self.record(span, target, &grid, &block, (&args, &factors), &constants);
                }
            }
            _ => drop(self.value(kernel)),
        }
        Value::default()
    }

    fn record(
        &mut self,
        span: Span,
        kernel: FunctionId,
        grids: &[[Ints; 3]],
        blocks: &[[Ints; 3]],
        (args, factors): (&[Option<i64>], &[Factors]),
        constants: &[Option<i64>],
    ) {
        let extent = |value: i64| u32::try_from(value).ok().filter(|&extent| extent > 0);
        let grid = [0, 1, 2].map(|axis| Value::Dims(grids.to_vec()).extent(axis).known().and_then(extent));
        for dim in blocks {
            // Several values of one extent are several launches. Those of two may depend on each other.
            let varying: Vec<usize> = (0..3).filter(|&axis| dim[axis].values.len() > 1).collect();
            let split = if let [axis] = varying[..] { Some(axis).filter(|&axis| dim[axis].exact) } else { None };
            for choice in split.map_or(vec![None], |axis| dim[axis].values.iter().map(|value| Some(*value)).collect()) {
                let block =
                    [0, 1, 2].map(|axis| choice.filter(|_| split == Some(axis)).or(dim[axis].known()).and_then(extent));
                let hint = |axis: usize| {
                    dim[axis].values.iter().filter_map(|value| extent(*value)).rfind(|&value| value <= 1024)
                };
                let block_hint = [0, 1, 2].map(|axis| hint(axis).filter(|_| block[axis].is_none()));
                self.launches.push(Launch {
                    span,
                    kernel,
                    template_args: constants.to_vec(),
                    block,
                    grid,
                    block_hint,
                    args: args.to_vec(),
                    factors: factors.to_vec(),
                });
            }
        }
    }
}
