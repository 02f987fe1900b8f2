//! The kernels of a cluster that no fix has to touch. A faulty helper can tie a whole tree into one cluster, and these
//! are then most of it.

use std::collections::BTreeSet;

use crate::analysis::{Facts, FunctionFacts, Uniformity};
use crate::ir::{Space, StmtKind, Unit};
use crate::source::{Loc, Span, covering};

/// Their definitions, in order.
pub struct Bystanders(Vec<Span>);

impl Bystanders {
    /// The kernels that are not `troubled`, hold no other function, and call troubled code only with their whole block.
    pub fn of(facts: &Facts, troubled: &BTreeSet<Span>) -> Bystanders {
        let is_kernel = |it: &FunctionFacts| it.callers.is_empty() && it.kernels.contains(&it.name);
        // Code elsewhere may call a lambda in a kernel.
        let others = facts.functions.values().filter(|function| !is_kernel(function)).map(|function| function.span);
        let mut involved = BTreeSet::from_iter(others.chain(troubled.iter().copied()));
        let seeds = facts.functions.iter().filter(|(_, function)| troubled.contains(&function.span));
        let mut pending: Vec<Loc> = seeds.map(|(key, _)| *key).collect();
        let mut seen = BTreeSet::from_iter(pending.iter().copied());
        while let Some(callee) = pending.pop() {
            for (call, key) in &facts.functions[&callee].callers {
                let Some(caller) = facts.functions.get(key) else { continue };
                let is_whole = facts.control.get(call).is_some_and(|control| control.together == Uniformity::Block);
                if !(is_kernel(caller) && is_whole) {
                    involved.insert(caller.span);
                    pending.extend(seen.insert(*key).then_some(*key));
                }
            }
        }
        let stands_by = |kernel: &Span| {
            involved.range(Span { end: 0, ..*kernel }..Span { start: kernel.end, ..*kernel }).next().is_none()
        };
        let kernels = facts.functions.values().filter(|function| is_kernel(function)).map(|function| function.span);
        Bystanders(BTreeSet::from_iter(kernels.filter(stands_by)).into_iter().collect())
    }

    /// What they say of others stays: their calls, and the sites in the macros that they use.
    pub fn drop_facts(&self, facts: &mut Facts) {
        let is_elsewhere = |loc: &Loc| covering(&self.0, loc.span).is_none();
        let calls: BTreeSet<Loc> = facts.functions.values().flat_map(|it| &it.callers).map(|(call, _)| *call).collect();
        facts.control.retain(|loc, _| is_elsewhere(loc) || calls.contains(loc));
        facts.control.shrink_to_fit();
        facts.sites.retain(|loc, _| is_elsewhere(loc) || loc.in_macro.is_some());
        facts.conditions.retain(|loc, _| is_elsewhere(loc));
        facts.conditions.shrink_to_fit();
        facts.functions.retain(|key, _| is_elsewhere(key));
    }

    /// Their bodies become lost code, so a rewrite that needed one after all would be refused.
    pub fn drop_bodies(&self, unit: &mut Unit) {
        let kernels = unit.functions.iter_mut().filter(|function| function.space == Space::Kernel);
        for kernel in kernels.filter(|kernel| self.0.binary_search(&kernel.span).is_ok()) {
            (kernel.body.kind, kernel.damaged) = (StmtKind::Lost(Vec::new()), true);
            kernel.hidden_code = Some(kernel.span);
        }
    }
}
