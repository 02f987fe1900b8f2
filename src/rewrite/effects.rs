//! Which of a function's expressions may be repeated, moved, or run by idle threads.

use rustc_hash::{FxHashMap, FxHashSet};

use super::inactive::changed_in;
use crate::ir::{self, Expr, ExprKind, Function, Storage, Type, Unit, VarId, operands, variables, written};
use crate::sema::{Effects, Sema, Usages};
use crate::source::{Loc, Sources, Span};

/// What an expression may do and still change nothing. A call is never repeated, since it may take long.
const PURE: Effects = Effects::LOADS.union(Effects::DIVIDES);

/// What `sema` says of a function in all its instances and builds, and what the rewrite has changed in that.
pub struct FunctionEffects<'a> {
    unit: &'a Unit,
    sema: &'a Sema<'a>,
    pub variables: Usages<'a>,
    /// The code that idle threads now pass through without running it.
    guarded: Vec<Span>,
    /// The counters of loops that idle threads run as well.
    pub shared_counters: FxHashSet<VarId>,
    /// The parameters for which idle threads pass something else.
    pub stand_ins: FxHashSet<VarId>,
    /// The expressions of a template that run code, such as a constructor or a conversion, in one of its instances.
    impure: FxHashSet<Loc>,
}

impl<'a> FunctionEffects<'a> {
    pub fn of(sema: &'a Sema<'a>, function: &'a Function) -> Self {
        let mut variables = sema.usages(function);
        variables.values_mut().for_each(|usage| usage.escapes |= usage.in_lost_code);
        let (guarded, shared_counters, stand_ins, impure) = Default::default();
        Self { unit: sema.unit, sema, variables, guarded, shared_counters, stand_ins, impure }
    }

    /// Adds what only an instance of the template shows.
    pub fn add_instance(&mut self, sema: &'a Sema<'a>, instance: &'a Function) {
        let (unit, theirs) = (sema.unit, Self::of(sema, instance));
        let by_place: FxHashMap<_, _> = theirs.variables.iter().map(|(var, usage)| (unit[*var].loc, usage)).collect();
        for (var, usage) in &mut self.variables {
            let Some(other) = by_place.get(&self.unit[*var].loc) else { continue };
            usage.escapes |= other.escapes;
            let new: Vec<_> = other.writes.iter().filter(|write| !usage.writes.contains(write)).collect();
            usage.writes.extend(new);
        }
        ir::Node::Stmt(&instance.body).walk_exprs(&mut |expr| {
            let runs_code = matches!(expr.kind, ExprKind::Call(_) | ExprKind::Construct { constructor: Some(_), .. });
            if runs_code && !instance.damaged && !theirs.is_pure(expr) {
                self.impure.insert(expr.loc);
            }
        });
    }

    /// Adds the writes in code that another build would compile.
    pub fn add_inactive(&mut self, sources: &Sources, region: Span) {
        for (name, is_sure) in changed_in(sources, region) {
            let is_changed = |var: VarId| name.is(&self.unit[var].name) && (is_sure || !self.unit[var].is_const);
            let named = self.variables.iter_mut().filter(|(var, _)| is_changed(**var));
            named.for_each(|(_, usage)| usage.writes.push(name.span));
        }
    }

    /// It changes nothing.
    pub fn is_pure(&self, expr: &Expr) -> bool {
        self.sema.effects(expr).is_within(PURE) && !self.runs_code_in_an_instance(expr)
    }

    /// No instance of the template converts its value by a call.
    pub fn is_plain_in_instances(&self, expr: &Expr) -> bool {
        matches!(written(expr).kind, ExprKind::Call(_)) || !self.impure.contains(&expr.loc)
    }

    /// A reference that refers to nothing in the idle threads.
    pub fn may_be_unbound(&self, var: VarId) -> bool {
        let is_guarded = self.guarded.iter().any(|region| region.contains(self.unit[var].loc.span));
        self.unit.is_reference(var) && (is_guarded || self.stand_ins.contains(&var))
    }

    fn runs_code_in_an_instance(&self, expr: &Expr) -> bool {
        let in_operand = || operands(expr).into_iter().any(|operand| self.runs_code_in_an_instance(operand));
        !self.impure.is_empty() && (self.impure.contains(&expr.loc) || in_operand())
    }

    /// Its value comes from memory, and not only from local variables.
    pub fn loads(&self, expr: &Expr) -> bool {
        self.sema.effects(expr).intersects(Effects::LOADS)
    }

    pub fn address_loads(&self, lvalue: &Expr) -> bool {
        self.sema.address_effects(lvalue).intersects(Effects::LOADS)
    }

    /// A thread that was not meant to evaluate it may do so.
    pub fn is_harmless(&self, expr: &Expr) -> bool {
        self.sema.effects(expr).is_empty() && !self.runs_code_in_an_instance(expr)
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

    /// Idle threads may evaluate it, and get what they would have got if they had run the guarded code.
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
        // Each thread has its own array, and the guarded code may have filled it.
        let is_own_array =
            self.unit[var].storage == Storage::Local && matches!(self.unit[self.unit[var].ty], Type::Array { .. });
        !self.stand_ins.contains(&var)
            && !is_own_array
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
