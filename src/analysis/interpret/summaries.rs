//! Calls that a long run does not follow again. The run loses their values, and never a sync.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Interpreter;
use super::calls::Arguments;
use super::value::{Place, Target, Value};
use crate::analysis::Uniformity;
use crate::analysis::trace::Cover;
use crate::ir::{FunctionId, Role};

/// From this many steps on, a call that is like an earlier one is not followed.
const LONG_RUN: usize = 60_000;

/// From this many on, calls are alike whatever their known arguments are, so that the run gets to its end.
const VERY_LONG_RUN: usize = 120_000;

/// Hashes of the calls that were followed.
#[derive(Default)]
pub struct Followed {
    calls: FxHashSet<u64>,
}

impl<'u> Interpreter<'u> {
    /// The result, if the same threads have called the function before with like arguments. Its sites were judged then.
    /// If it may share memory, nothing is proved in it or its callers afterwards.
    pub(super) fn summarise_repeated(
        &mut self,
        id: FunctionId,
        this: Option<&Place>,
        args: &Arguments<'u>,
    ) -> Option<Value> {
        if !self.is_coarse() || self.unit[id].role == Role::Lambda {
            return None;
        }
        let has_site = self.survey[id].uses.site;
        let (mut likeness, is_very_long) = (Vec::new(), self.work() > VERY_LONG_RUN);
        for (value, _) in args.iter().filter(|_| has_site) {
            let &Value::Int(int) = value else { continue };
            likeness.push(((int.is_known() && !is_very_long).then_some(int), self.algebra.uniformity(int)));
        }
        let callers = (self.control_of(self.flow).together < Uniformity::Block).then_some(self.flow.active);
        let is_new = self.followed.calls.insert(FxBuildHasher.hash_one((id, callers, likeness)));
        if is_new || self.work() < LONG_RUN || args.iter().any(|(value, _)| matches!(value, Value::Closure(_))) {
            return None;
        }
        let (function, uses) = (&self.unit[id], self.survey[id].uses);
        let takes_more = this.is_some() || args.iter().any(|(value, _)| !matches!(value, Value::Int(_)));
        let may_share = uses.warp_memory
            || this.is_some_and(|object| self.may_be_shared(object))
            || args.iter().any(|(value, _)| self.may_lead_to_shared(value));
        if may_share || has_site && takes_more {
            self.mark_incomplete();
            self.function_facts(function).incomplete = true;
        }
        let points_to_memory = |(value, _): &(Value, _)| matches!(value, Value::Pointer(place) | Value::Reference(place) if matches!(place.target, Target::Memory { .. }));
        if is_very_long || uses.warp_memory || this.is_some() || args.iter().any(points_to_memory) {
            let root = &self.unit[self.root.function];
            let reason =
                || format!("past its budget, the analysis of `{}` sought no races in calls that repeat", root.name);
            self.facts.skipped.entry(root.key).or_insert_with(reason);
        }
        if uses.site || uses.context {
            self.wait(Cover::Protocol, &function.key);
        }
        this.iter().for_each(|object| self.forget(object));
        args.iter().for_each(|(value, _)| self.lose_argument(value));
        Some(Value::Int(self.algebra.unknown()))
    }
}
