//! Runs host code on sets of constants. A loop runs once, with what it changes taken for unknown.

use rustc_hash::{FxHashMap, FxHashSet};

use super::checks::{self, Check};
use super::factors::Definitions;
use super::provenance::Provenance;
use super::value::{HALF_WARP, Ints, Value, is_dim3};
use crate::ir::{
    BinaryOp, Call, Expr, ExprKind, FunctionId, Launch, Loop, Name, Node, RecordId, Stmt, StmtKind, Storage, Type,
    Unit, VarId, variables,
};
use crate::sema::constant::{self};
use crate::sema::{Effects, Sema, Usages, holders};
use crate::source::{Loc, Span};

const DEEPEST_CALL: usize = 12;
/// How many different argument lists one function is run with. Further calls run it with none known.
const MOST_RUNS: usize = 32;

/// `None` where no control gets.
type State = Option<FxHashMap<VarId, Value>>;

pub(super) fn join(a: State, b: State) -> State {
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

/// What a variable was left as by each arm of a branch, for a later branch on the same test.
struct Choice {
    test: String,
    variable: VarId,
    arms: [Value; 2],
    joined: Value,
}

#[derive(Default)]
pub(super) struct Frame<'u> {
    pub state: State,
    usages: Usages<'u>,
    /// The pointer parameters that stand in the state for what they point to.
    pub outputs: Vec<VarId>,
    pub definitions: Definitions,
    pub checks: Vec<Check>,
    broken: State,
    choices: Vec<Choice>,
    /// For each open `switch`, the state on entry and what it tests.
    switches: Vec<(State, Option<VarId>, Option<i64>)>,
    result: Option<Value>,
    returned: State,
    /// Host code of a linked unit, whose own launches that unit knows better.
    pub is_guest: bool,
}

#[derive(Clone, Default)]
pub struct Outcome {
    pub result: Value,
    /// What the function leaves in its parameters, by position.
    pub parameters: Vec<Value>,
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
    pub(super) unit: &'u Unit,
    pub(super) host: Host<'u, 'w>,
    pub(super) frame: Frame<'u>,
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
        if self.depth > DEEPEST_CALL || self.runs.get(&function).is_some_and(|runs| runs.len() > MOST_RUNS) {
            for (_, value) in std::mem::take(&mut given) {
                self.escape_value(&value, self.unit[function].key.span);
            }
        }
        let runs = self.runs.entry(function).or_default();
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
            outputs: self.outputs_of(function),
            ..Frame::default()
        };
        let outer = std::mem::replace(&mut self.frame, frame);
        for &param in &self.unit[function].params {
            self.define(param, None);
            let value = self.get(param);
            if self.is_written(param) && self.escape_value(&value, self.unit[function].key.span) {
                self.set(param, Value::default());
            }
        }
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

    pub(super) fn outputs_of(&self, id: FunctionId) -> Vec<VarId> {
        let is_shape = |ty| matches!(self.unit[ty], Type::Int { .. }) || is_dim3(self.unit, ty);
        let sets_shape = |param: &VarId| matches!(self.unit[self.unit[*param].ty], Type::Pointer(to) if is_shape(to));
        let params = self.unit[id].params.iter().copied().filter(|_| !self.host.launching[id.0 as usize]);
        params.filter(|param| sets_shape(param) && self.host.sema.is_output(&self.unit[id], *param)).collect()
    }

    pub(super) fn set(&mut self, variable: VarId, value: Value) {
        if let Some(state) = &mut self.frame.state {
            state.insert(variable, value);
        }
    }

    /// Whether it may change where no statement names it: through a pointer, a reference or a lambda.
    pub(super) fn is_aliased(&self, variable: VarId) -> bool {
        let declared = &self.unit[variable];
        let is_alias = declared.storage == Storage::Local && self.unit.is_reference(variable);
        !declared.is_const && (is_alias || self.frame.usages.get(&variable).is_some_and(|usage| usage.escapes))
    }

    pub(super) fn is_written(&self, variable: VarId) -> bool {
        let is_assigned = self.frame.usages.get(&variable).is_some_and(|usage| !usage.writes.is_empty());
        self.is_aliased(variable) || is_assigned && !self.unit[variable].is_const
    }

    fn loosen_written_in(&mut self, region: Span) {
        let written = self.frame.usages.iter().filter(|(_, usage)| usage.writes.iter().any(|it| region.contains(*it)));
        self.loosen(Vec::from_iter(written.map(|(variable, _)| *variable)));
    }

    pub(super) fn changed_by(&self, call: &Call) -> Vec<VarId> {
        self.host.sema.changed_by(call).flat_map(|arg| holders(self.unit, arg)).collect()
    }

    fn define(&mut self, variable: VarId, value: Option<&Expr>) {
        let ty = self.unit[variable].ty;
        let is_number = matches!(self.unit[ty], Type::Int { .. }) || is_dim3(self.unit, ty);
        if is_number && !self.is_written(variable) {
            self.frame.definitions.insert(variable, value.cloned());
        }
    }

    pub(super) fn loosen(&mut self, variables: impl IntoIterator<Item = VarId>) {
        let Some(state) = &mut self.frame.state else { return };
        for variable in variables.into_iter().filter(|variable| !self.unit[*variable].is_const) {
            state.entry(variable).and_modify(|value| *value = value.loosened());
        }
    }

    /// Code that was not understood names these.
    pub(super) fn lose(&mut self, names: &[VarId], at: Span) {
        for &variable in names {
            let value = self.get(variable);
            self.escape_value(&value, at);
        }
        self.loosen(names.iter().copied());
    }

    pub(super) fn get(&mut self, variable: VarId) -> Value {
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

    /// `while (width > 1 && width > n) width /= 2;` states its floor, so the width can end below a warp's.
    fn finish_halving(&mut self, looped: &Loop) {
        let Some((counter, cond)) = looped.halved().zip(looped.cond.as_ref()) else { return };
        let mut floor = None;
        Node::Expr(cond).walk_exprs(&mut |expr| {
            if let ExprKind::Binary(BinaryOp::Gt, tested, bound) = &expr.kind
                && matches!(tested.bare().kind, ExprKind::Var(var) if var == counter)
            {
                floor = floor.max(constant::fold(self.unit, bound));
            }
        });
        let values = self.get(counter).ints().values;
        if floor.is_some_and(|floor| floor <= HALF_WARP) && values.iter().any(|&value| value > HALF_WARP) {
            self.set(counter, Value::Int(Ints::of(values.into_iter().chain([HALF_WARP]).map(Some), false)));
        }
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

    pub(super) fn stmt(&mut self, stmt: &Stmt) {
        let is_entry = matches!(stmt.kind, StmtKind::Case { .. } | StmtKind::Label { .. } | StmtKind::Block(_));
        if self.frame.state.is_none() && !is_entry {
            return;
        }
        self.frame.checks.extend(checks::of(self.host.sema, stmt));
        let choices = self.frame.choices.len();
        match &stmt.kind {
            StmtKind::Block(statements) => statements.iter().for_each(|stmt| self.stmt(stmt)),
            StmtKind::Decl(declarators) => {
                for declarator in declarators {
                    let (init, ty) = (declarator.init.as_ref(), self.unit[declarator.var].ty);
                    let kernel = init.filter(|_| !self.is_written(declarator.var)).and_then(|it| self.kernel_in(it));
                    let value = kernel.map(Value::Kernel).or_else(|| Some(self.value_as(init?, ty)));
                    self.set(declarator.var, value.unwrap_or_default());
                    self.define(declarator.var, declarator.init.as_ref());
                }
            }
            StmtKind::If { init, cond, then, otherwise, .. } => {
                init.iter().for_each(|init| self.stmt(init));
                self.branch(cond, [Some(&**then), otherwise.as_deref()]);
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
                self.finish_halving(looped);
            }
            StmtKind::Switch { init, value, body } => self.switch(init.as_deref(), value, body),
            StmtKind::Case { value, body } => {
                self.frame.choices.clear();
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
                self.frame.choices.clear();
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
            StmtKind::Lost(names) => self.lose(names, stmt.loc.span),
            StmtKind::Asm(asm) => self.loosen(Vec::from_iter(asm.outputs.iter().flat_map(|it| holders(self.unit, it)))),
            StmtKind::Empty => {}
        }
        // Control can pass by a branch that stands in a loop or a `switch`.
        if matches!(stmt.kind, StmtKind::Loop(_) | StmtKind::Switch { .. }) {
            self.frame.choices.truncate(choices);
        }
    }

    fn branch(&mut self, cond: &Expr, arms: [Option<&Stmt>; 2]) {
        let (known, before) = (self.value(cond).ints().known(), self.frame.state.clone());
        let is_fixed = |variable| !self.is_written(variable) && self.frame.definitions.contains_key(&variable);
        let is_repeatable = self.host.sema.effects(cond).is_within(Effects::DIVIDES);
        let test = (is_repeatable && variables(cond).into_iter().all(is_fixed))
            .then(|| format!("{} {:?}", self.unit.show_expr(cond), variables(cond)));
        let [taken, skipped] = [0, 1].map(|side| {
            self.frame.state = before.clone().filter(|_| known.is_none_or(|known| (known != 0) == (side == 0)));
            let earlier = self.frame.choices.iter().filter(|choice| Some(&choice.test) == test.as_ref());
            for choice in earlier {
                let value = self.frame.state.as_mut().and_then(|state| state.get_mut(&choice.variable));
                value
                    .filter(|value| **value == choice.joined)
                    .into_iter()
                    .for_each(|it| *it = choice.arms[side].clone());
            }
            self.assume(cond, side == 0);
            let choices = self.frame.choices.len();
            arms[side].into_iter().for_each(|arm| self.stmt(arm));
            self.frame.choices.truncate(choices);
            self.frame.state.take()
        });
        if let (Some(test), Some(taken), Some(skipped)) = (test, &taken, &skipped) {
            for (&variable, first) in taken {
                let Some(second) = skipped.get(&variable).filter(|second| *second != first) else { continue };
                // A later write, or another trip of a loop, could give it the same values in the other arms.
                let writes = self.frame.usages.get(&variable).map_or(&[][..], |usage| &usage.writes);
                let is_in_arm = |write: &Span| arms.iter().flatten().any(|arm| arm.loc.span.contains(*write));
                if !writes.is_empty() && writes.iter().all(is_in_arm) {
                    let (arms, joined) = ([first.clone(), second.clone()], first.join(second));
                    self.frame.choices.push(Choice { test: test.clone(), variable, arms, joined });
                }
            }
        }
        self.frame.state = join(taken, skipped);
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
}
