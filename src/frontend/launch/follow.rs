//! Runs host code on sets of constants. A loop runs once, with what it changes taken for unknown.

use rustc_hash::{FxHashMap, FxHashSet};

use super::LAUNCH;
use super::checks::{self, Check};
use super::effects::{Effects, changed_by, variable};
use super::factors::{self, Definitions};
use super::value::{self, Ints, Value, fit, is_dim3};
use crate::ir::{
    BinaryOp, Call, Callee, Expr, ExprKind, Factors, FunctionId, Launch, Name, Node, Space, Special, Stmt, StmtKind,
    Storage, Type, TypeId, UnaryOp, Unit, VarId,
};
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
struct Frame {
    state: State,
    effects: Effects,
    definitions: Definitions,
    checks: Vec<Check>,
    broken: State,
    /// For each open `switch`, the state on entry and what it tests.
    switches: Vec<(State, Option<VarId>, Option<i64>)>,
    result: Option<Value>,
}

pub struct Follower<'u> {
    unit: &'u Unit,
    launching: &'u [bool],
    initial_values: &'u FxHashMap<VarId, Expr>,
    frame: Frame,
    depth: usize,
    runs: FxHashMap<FunctionId, FxHashMap<Vec<(VarId, Value)>, Value>>,
    entered: FxHashSet<Loc>,
    launches: Vec<Launch>,
    unseen: Vec<(Name, Span)>,
}

impl<'u> Follower<'u> {
    pub fn new(unit: &'u Unit, launching: &'u [bool], initial_values: &'u FxHashMap<VarId, Expr>) -> Self {
        let (runs, entered) = Default::default();
        Follower {
            unit,
            launching,
            initial_values,
            frame: Frame::default(),
            depth: 0,
            runs,
            entered,
            launches: Vec::new(),
            unseen: Vec::new(),
        }
    }

    /// Runs a function with no argument known.
    pub fn enter(&mut self, function: FunctionId) {
        self.run(function, Vec::new());
    }

    pub fn has_entered(&self, key: Loc) -> bool {
        self.entered.contains(&key)
    }

    pub fn finish(self) -> (Vec<Launch>, Vec<(Name, Span)>) {
        (self.launches, self.unseen)
    }

    fn run(&mut self, function: FunctionId, mut given: Vec<(VarId, Value)>) -> Value {
        let runs = self.runs.entry(function).or_default();
        if self.depth > DEEPEST_CALL || runs.len() > MOST_RUNS {
            given.clear();
        }
        if let Some(result) = runs.get(&given) {
            return result.clone();
        }
        runs.insert(given.clone(), Value::default());
        let body = &self.unit[function].body;
        self.entered.insert(self.unit[function].key);
        let frame = Frame {
            state: Some(given.iter().cloned().collect()),
            effects: Effects::of(self.unit, body),
            ..Frame::default()
        };
        let outer = std::mem::replace(&mut self.frame, frame);
        self.unit[function].params.iter().for_each(|&param| self.define(param, None));
        self.depth += 1;
        self.stmt(body);
        self.depth -= 1;
        let result = std::mem::replace(&mut self.frame, outer).result.unwrap_or_default();
        self.runs.entry(function).or_default().insert(given, result.clone());
        result
    }

    fn set(&mut self, variable: VarId, value: Value) {
        if let Some(state) = &mut self.frame.state {
            state.insert(variable, value);
        }
    }

    fn define(&mut self, variable: VarId, value: Option<&Expr>) {
        let Effects { written, aliased } = &self.frame.effects;
        let (declared, ty) = (&self.unit[variable], self.unit[variable].ty);
        let is_number = matches!(self.unit[ty], Type::Int { .. }) || is_dim3(self.unit, ty);
        if is_number && (declared.is_const || !written.contains(&variable) && !aliased.contains(&variable)) {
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
        let is_loose = self.frame.effects.aliased.contains(&variable) || declared.storage == Storage::Global;
        let value = self.frame.state.as_ref().and_then(|state| state.get(&variable)).cloned().unwrap_or_else(|| {
            let fixed = declared.default.as_deref().filter(|_| declared.storage == Storage::Constant);
            let Some(first) = fixed.or(self.initial_values.get(&variable)).filter(|_| self.depth <= DEEPEST_CALL)
            else {
                return Value::default();
            };
            self.depth += 4;
            let value = self.value_as(first, declared.ty);
            self.depth -= 4;
            value
        });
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
                    if let (ExprKind::Var(variable), Some(value)) = (&name.bare().kind, value::fold(self.unit, other)) {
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
        self.frame.checks.extend(checks::of(self.unit, stmt));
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
                self.loosen(Effects::of(self.unit, stmt).written);
                let (before, outer) = (self.frame.state.clone(), self.frame.broken.take());
                looped.cond.iter().chain(&looped.step).for_each(|expr| drop(self.value(expr)));
                self.frame.state.clone_from(&before);
                self.stmt(&looped.body);
                let broken = std::mem::replace(&mut self.frame.broken, outer);
                self.frame.state = join(join(before, broken), self.frame.state.take());
            }
            StmtKind::Switch { init, value, body } => self.switch(init.as_deref(), value, body),
            StmtKind::Case { value, body } => {
                let label = value.as_ref().and_then(|value| value::fold(self.unit, value));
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
                self.loosen(self.frame.effects.written.clone());
                self.stmt(body);
            }
            StmtKind::Break => self.frame.broken = join(self.frame.broken.take(), self.frame.state.take()),
            StmtKind::Return(value) => {
                let value = value.as_ref().map(|value| self.value(value)).unwrap_or_default();
                self.frame.result =
                    Some(self.frame.result.as_ref().map_or(value.clone(), |earlier| earlier.join(&value)));
                self.frame.state = None;
            }
            StmtKind::Continue | StmtKind::Goto(_) => self.frame.state = None,
            StmtKind::Expr(value) | StmtKind::MemberInit { value, .. } => drop(self.value(value)),
            StmtKind::Lost(names) => self.loosen(names.clone()),
            StmtKind::Asm(asm) => self.loosen(asm.outputs.iter().filter_map(variable)),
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
            _ => self.loosen(variable(target)),
        }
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
                    _ => Ints::default(),
                }
            }
            ExprKind::Unary(
                UnaryOp::PreIncrement | UnaryOp::PreDecrement | UnaryOp::PostIncrement | UnaryOp::PostDecrement,
                target,
            ) => {
                self.assign(target, Value::default());
                Ints::default()
            }
            ExprKind::Unary(op, operand) => self.value(operand).ints().map(|value| value::unary(*op, value)),
            ExprKind::Binary(op, left, right) => {
                let left = self.value(left).ints();
                let right =
                    if matches!(op, BinaryOp::And | BinaryOp::Or) { self.perhaps(right) } else { self.value(right) };
                left.combine(&right.ints(), |left, right| value::binary(*op, left, right))
            }
            ExprKind::Assign { op, target, value } => {
                let mut value = self.value_as(value, target.ty);
                if let Some(op) = op {
                    value = Value::Int(
                        self.value(target).ints().combine(&value.ints(), |left, right| value::binary(*op, left, right)),
                    );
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
            ExprKind::Construct { constructor: Some(constructor), args } => self.follow(*constructor, args, &[]).ints(),
            ExprKind::Call(call) => return self.call(call, expr.loc.span),
            ExprKind::Function(callee) => self.escape(callee, expr.loc.span),
            ExprKind::Lambda(lambda) if self.launching[lambda.0 as usize] => {
                let settled = self
                    .frame
                    .state
                    .iter()
                    .flatten()
                    .filter(|(variable, _)| !self.frame.effects.written.contains(variable));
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
            if self.unit[target].space == Space::Kernel {
                self.record(span, target, &[Default::default()], &[Default::default()], (&[], &[]), &[]);
            } else if self.launching[target.0 as usize] {
                self.enter(target);
            }
        }
        Ints::default()
    }

    fn follow(&mut self, target: FunctionId, args: &[Expr], template_args: &[Option<Expr>]) -> Value {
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
        let gives_shape = matches!(self.unit[function.result], Type::Int { .. }) || is_dim3(self.unit, function.result);
        if self.launching[target.0 as usize] || gives_shape { self.run(target, given) } else { Value::default() }
    }

    fn call(&mut self, call: &Call, span: Span) -> Value {
        let name = match &call.callee {
            Callee::Builtin(name) | Callee::Unresolved { name, .. } => &**name,
            Callee::Function(_) => "",
        };
        call.object.iter().for_each(|object| drop(self.value(object)));
        let result = match (name, &call.args[..], call.callee.targets()) {
            (LAUNCH, [grid, block, kernel, args @ ..], _) => {
                self.launch(span, kernel, [grid, block], args, &call.template_args)
            }
            ("cudaLaunchKernel" | "cudaLaunchCooperativeKernel", [kernel, grid, block, ..], []) => {
                self.launch(span, kernel, [grid, block], &[], &[])
            }
            ("min" | "max", [left, right], []) => {
                let (left, right) = (self.value(left).ints(), self.value(right).ints());
                let either = Ints::of(left.values.iter().chain(&right.values).map(|value| Some(*value)), false);
                let picked = left.combine(&right, |a, b| Some(if name == "min" { a.min(b) } else { a.max(b) }));
                Value::Int(if picked.values.is_empty() { either } else { picked })
            }
            // These only ask about a kernel or tune it.
            (_, _, []) if name.starts_with("cudaFunc") || name.starts_with("cudaOccupancy") => Value::default(),
            (_, args, []) => args.iter().map(|arg| self.value(arg)).fold(Value::default(), |unknown, _| unknown),
            (_, args, all) => {
                let each = |&target: &FunctionId| match self.unit[target].space {
                    Space::Kernel => Value::Int(self.escape(&Callee::Function(target), span)),
                    _ => self.follow(target, args, &call.template_args),
                };
                all.iter().map(each).reduce(|a, b| a.join(&b)).unwrap_or_default()
            }
        };
        self.loosen(changed_by(self.unit, call, 0));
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
            ExprKind::Function(Callee::Unresolved { name, candidates }) if candidates.is_empty() => {
                self.unseen.push((name.clone(), span))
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
