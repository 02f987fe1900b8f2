//! Calls whose target a value picks: virtual functions and function pointers.

use super::Interpreter;
use super::flow::Cause;
use super::value::{Place, Value};
use crate::analysis::Parting;
use crate::analysis::domain::{Freedom, Int};
use crate::assumption::AssumptionId;
use crate::ir::{Call, Callee, Expr, ExprKind, FunctionId, Notation, Type, VarId};

/// How many possible targets of one call are run.
const MOST_TARGETS: usize = 8;

impl<'u> Interpreter<'u> {
    /// A branch that no text spells.
    pub(super) const CHOICE: Cause<'u> = Cause { parting: Parting::Branch, cond: None, taken: true, jump: None };

    /// Follows the target where it is known. Otherwise each function that it may be is run, as one arm of a choice.
    pub(super) fn dispatch(&mut self, expr: &'u Expr, call: &'u Call, object: Place, discarded: bool) -> Value {
        let held = match self.peek(&object) {
            Value::Pointer(pointee) if let closure @ Value::Closure(..) = self.peek(&pointee) => closure,
            held => held,
        };
        let mut targets = self.overrides(call);
        if let Value::Object(known) = &held
            && let Some(class) = known.record
        {
            return match self.unit[class].methods.iter().find(|method| targets.contains(method)) {
                Some(&method) => self.follow(expr, call, method, Some(object)),
                None => self.call_as_named(expr, call, Some(object), Some(held), discarded),
            };
        }
        if let Some(&first) = targets.first() {
            let clause = format!("`{}` has no override that is not in sight", self.unit[first].name);
            self.suppose(AssumptionId::Overrides.that(clause));
            targets.retain(|&target| !matches!(call.callee, Callee::Function(named) if named == target));
        } else if !matches!(held, Value::Closure(..)) {
            targets = self.pointer_targets(expr, call);
        }
        targets.sort_by_key(|&target| !self.survey[target].uses.synchronises());
        targets.truncate(MOST_TARGETS);
        let entry = self.flow;
        let results = self.follow_each(expr, call, &targets, Some(&object));
        let named = self.call_as_named(expr, call, Some(object), Some(held), discarded);
        self.flow = entry;
        self.pick(results, named)
    }

    /// The result of the first arm whose test holds.
    pub(super) fn pick(&mut self, arms: Vec<(Int, Value)>, last: Value) -> Value {
        arms.into_iter().rfold(last, |otherwise, (is_picked, result)| self.choose(is_picked, &result, &otherwise))
    }

    /// Runs each as one arm of a choice, and gives its test and its result. The flow is left at the arm that takes none.
    pub(super) fn follow_each(
        &mut self,
        expr: &'u Expr,
        call: &'u Call,
        targets: &[FunctionId],
        object: Option<&Place>,
    ) -> Vec<(Int, Value)> {
        let mut results = Vec::new();
        for &target in targets {
            let (rest, choice) = (self.flow, self.algebra.uniform(Freedom::Fixed));
            let is_picked = self.algebra.truth(choice);
            self.trace.choices.extend(self.algebra.literal(is_picked).map(|literal| literal.sym));
            self.flow = self.narrowed(rest, is_picked, Self::CHOICE);
            results.push((is_picked, self.follow(expr, call, target, object.cloned())));
            let is_passed_over = self.algebra.not(is_picked);
            self.flow = self.narrowed(rest, is_passed_over, Self::CHOICE);
        }
        results
    }

    /// The virtual functions that a call may reach. One that is running calls its base's, not itself.
    fn overrides(&self, call: &Call) -> Vec<FunctionId> {
        let unit = self.unit;
        let (name, params) = match &call.callee {
            Callee::Function(_) if matches!(call.notation, Notation::Qualified(_)) => return Vec::new(),
            &Callee::Function(named) if unit[named].is_virtual => (&unit[named].name, Some(&unit[named].params)),
            Callee::Unresolved { name, candidates } if candidates.is_empty() => (name, None),
            _ => return Vec::new(),
        };
        let has_same_types = |own: &[VarId], named: &[VarId]| {
            own.iter().map(|&param| unit[param].ty).eq(named.iter().map(|&param| unit[param].ty))
                || own.len() == named.len() && own.iter().any(|&param| !self.is_known_type(unit[param].ty))
        };
        let fits = |&&id: &&FunctionId| {
            unit[id].name == *name
                && params.map_or_else(|| self.accepts(id, &call.args), |named| has_same_types(&unit[id].params, named))
                && self.frames.iter().all(|frame| frame.id != id)
        };
        self.survey.virtuals.iter().filter(fits).copied().collect()
    }

    /// The functions with sites that a pointer of the call's type may hold.
    fn pointer_targets(&self, expr: &Expr, call: &Call) -> Vec<FunctionId> {
        let unit = self.unit;
        let is_pointer = |object: &Expr| matches!(unit[object.ty], Type::Pointer(_));
        let is_through_pointer = call.object.as_ref().is_some_and(|object| match &object.kind {
            ExprKind::Unary(_, pointer) => is_pointer(pointer) && !self.is_known_type(object.ty),
            _ => is_pointer(object),
        });
        if !is_through_pointer || !matches!(&call.callee, Callee::Unresolved { name, .. } if &**name == "operator()") {
            return Vec::new();
        }
        let takes = |(&param, arg): (&VarId, &Expr)| match (&unit[unit[param].ty], &unit[arg.ty]) {
            (Type::Pointer(own), Type::Array { element: given, .. }) => own == given,
            (&Type::Reference(own), _) => own == arg.ty,
            _ => unit[param].ty == arg.ty,
        };
        let fits = |&id: &FunctionId| {
            let function = &unit[id];
            function.result == expr.ty
                && function.params.len() == call.args.len()
                && function.params.iter().zip(&call.args).all(takes)
        };
        self.survey.pointed_to(unit).iter().copied().filter(fits).collect()
    }
}
