//! Calls in a template that may mean several functions, all of which are in sight and none of which has a barrier.

use super::Interpreter;
use super::value::{Closure, Place, Value};
use crate::analysis::Uniformity;
use crate::analysis::domain::{Freedom, Int};
use crate::builtins::{self, Meaning};
use crate::ir::{Call, Expr, ExprKind, FunctionId, Intrinsic, Role, Storage, Templating, variables};

/// How many of them are each run.
const MOST_CHOICES: usize = 4;
/// How often a lambda is run, at most, before the variables that it changes are all known.
const MOST_CALLBACKS: usize = 3;

impl<'u> Interpreter<'u> {
    /// `None` if the call must count as one with no body in sight.
    pub(super) fn call_undecided(
        &mut self,
        expr: &'u Expr,
        call: &'u Call,
        candidates: &[FunctionId],
        discarded: bool,
    ) -> Option<Value> {
        let choices = self.choices(call, candidates);
        let is_plain =
            |&it: &FunctionId| !self.survey[it].uses.synchronises() && self.survey[it].uses.thread == [false; 3];
        if choices.is_empty() || !choices.iter().all(is_plain) {
            return None;
        }
        if discarded && call.args.iter().any(|arg| matches!(arg.bare().kind, ExprKind::Lambda { .. })) {
            self.call_back(expr, &call.args);
            return Some(Value::UNSET);
        }
        if choices.len() > MOST_CHOICES || !self.names_shared_pointer(&call.args) {
            return None;
        }
        self.follow_any(expr, call, &choices)
    }

    /// A member that could not be resolved. If every candidate is that of a specialisation of one template, and it is
    /// handed a pointer into shared memory, the first shows what they do there. That gives witnesses and proves nothing.
    pub(super) fn call_member(
        &mut self,
        expr: &'u Expr,
        call: &'u Call,
        candidates: &[FunctionId],
        object: Option<&Place>,
    ) -> Option<Value> {
        let (unit, object) = (self.unit, object?);
        let Some(&first) = candidates.iter().find(|&&it| self.accepts(it, &call.args)) else {
            let row = builtins::member(call.callee.name(unit)).filter(|_| call.args.is_empty())?;
            return row.is(Meaning::SameObject).then(|| Value::Reference(Place { ty: expr.ty, ..object.clone() }));
        };
        let class = |function: FunctionId| unit[function].owner.map(|owner| &unit[owner].name);
        let is_alike = |&other: &FunctionId| class(other) == class(first) && !self.survey[other].uses.site;
        if !candidates.iter().all(is_alike)
            || self.record_of(object).is_some_and(|own| Some(&unit[own].name) != class(first))
            || !self.names_shared_pointer(&call.args)
        {
            return None;
        }
        self.guessed_overloads.extend(candidates.iter().map(|&it| unit[it].key));
        self.mark_incomplete();
        let result = self.follow(expr, call, first, Some(object.clone()));
        self.lose_argument(&result);
        self.forget(object);
        Some(Value::Int(self.algebra.unknown()))
    }

    /// Whether the arguments name a shared array, or a local that points into one.
    fn names_shared_pointer(&mut self, args: &[Expr]) -> bool {
        args.iter().flat_map(variables).any(|var| match self.unit[var].storage {
            Storage::Local | Storage::Param => {
                let place = self.variable(var);
                self.is_shared(&place) || matches!(self.glance(&place), Value::Pointer(to) if self.is_shared(&to))
            }
            storage => storage == Storage::Shared,
        })
    }

    /// Overloads that wrap a warp's intrinsics for several types are each run, so that each knows who calls it.
    pub(super) fn call_wrappers(&mut self, expr: &'u Expr, call: &'u Call, candidates: &[FunctionId]) -> Option<Value> {
        let uses = |it: &FunctionId| self.survey[*it].uses;
        let is_builtin = Intrinsic::named(call.callee.name(self.unit)).is_some();
        if candidates.len() < 2 || is_builtin || !candidates.iter().any(|it| uses(it).site) {
            return None;
        }
        let mut choices = self.choices(call, candidates);
        choices.retain(|&it| self.frames.iter().all(|frame| frame.function.key != self.unit[it].key));
        let is_wrapper =
            |it: &FunctionId| self.unit[*it].role == Role::Free && !uses(it).barrier && !uses(it).warp_memory;
        if choices.len() < 2 || !choices.iter().all(is_wrapper) || self.is_coarse() {
            return None;
        }
        self.follow_any(expr, call, &choices)
    }

    /// One for each definition that a call with no object may mean.
    fn choices(&self, call: &Call, candidates: &[FunctionId]) -> Vec<FunctionId> {
        let fits = |it: &FunctionId| call.object.is_none() && self.accepts(*it, &call.args);
        let mut choices = Vec::from_iter(candidates.iter().copied().filter(fits));
        choices.sort_by_key(|&it| (self.unit[it].key, self.unit[it].templating != Templating::Pattern));
        choices.dedup_by_key(|it| self.unit[*it].key);
        choices
    }

    fn follow_any(&mut self, expr: &'u Expr, call: &'u Call, choices: &[FunctionId]) -> Option<Value> {
        let (entry, (&last, others)) = (self.flow, choices.split_last()?);
        let results = self.follow_each(expr, call, others, None);
        let otherwise = self.follow(expr, call, last, None);
        self.flow = entry;
        Some(self.pick(results, otherwise))
    }

    /// `unroll<N>([&](int i) { ... })` may call its lambda any number of times. Since it never asks which thread runs
    /// it, threads that give it the same arguments make the same calls.
    pub(super) fn call_back(&mut self, expr: &'u Expr, args: &'u [Expr]) {
        let (mut closures, mut is_uniform) = (Vec::new(), true);
        for arg in args {
            match self.evaluate(arg) {
                Value::Closure(closure) => closures.push(closure),
                value => {
                    is_uniform &= matches!(value, Value::Int(int) if self.algebra.uniformity(int) == Uniformity::Block);
                    self.lose_argument(&value);
                }
            }
        }
        let mut changed = Vec::new();
        for round in 0..MOST_CALLBACKS {
            let mut before = Vec::from_iter(self.store.bindings.iter().map(|(var, slot)| (*var, *slot)));
            before.sort_by_key(|(var, _)| *var);
            let before = Vec::from_iter(before.into_iter().map(|(var, slot)| (var, slot, self.read_slot(slot))));
            closures.iter().for_each(|closure| self.call_perhaps(expr, closure, is_uniform));
            let known = changed.len();
            for (var, slot, value) in before {
                let is_bound = self.store.bindings.get(&var) == Some(&slot);
                if is_bound && self.read_slot(slot) != value && !changed.contains(&var) {
                    changed.push(var);
                }
            }
            for &var in &changed {
                let (place, unknown) = (self.variable(var), Value::Int(self.algebra.unknown()));
                self.assign(&place, unknown, &expr.loc);
            }
            // Two calls show what one leaves for the next.
            if round > 0 && changed.len() == known {
                return;
            }
        }
        self.mark_incomplete();
    }

    fn call_perhaps(&mut self, expr: &'u Expr, closure: &Closure, is_uniform: bool) {
        let (entry, choice) = (self.flow, self.made_up(is_uniform));
        let is_called = self.algebra.truth(choice);
        self.flow = self.narrowed(entry, is_called, Self::CHOICE);
        let params = &self.unit[closure.function].params;
        let args = params.iter().map(|_| (Value::Int(self.made_up(is_uniform)), None)).collect();
        self.invoke_closure(expr, closure.function, closure, args, Vec::new());
        self.flow = entry;
    }

    fn made_up(&mut self, is_uniform: bool) -> Int {
        if is_uniform { self.algebra.uniform(Freedom::Fixed) } else { self.algebra.unknown() }
    }
}
