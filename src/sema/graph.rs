//! Who calls whom, and the walks that every graph of calls needs.

use std::hash::Hash;

use rustc_hash::FxHashSet;

use crate::ir::{Function, FunctionId, Node, Space, Unit};

/// The roots and all that they lead to, the nearest first.
pub fn reachable<K, I>(roots: impl IntoIterator<Item = K>, mut next: impl FnMut(K) -> I) -> Vec<K>
where
    K: Copy + Eq + Hash,
    I: IntoIterator<Item = K>,
{
    let mut seen = FxHashSet::default();
    let mut found = Vec::from_iter(roots.into_iter().filter(|&root| seen.insert(root)));
    let mut done = 0;
    while let Some(&node) = found.get(done) {
        found.extend(next(node).into_iter().filter(|&other| seen.insert(other)));
        done += 1;
    }
    found
}

/// The same, with each after all that it leads to, but for circles. The last root is walked first.
pub fn post_order<K, I>(roots: impl IntoIterator<Item = K>, mut next: impl FnMut(K) -> I) -> Vec<K>
where
    K: Copy + Eq + Hash,
    I: IntoIterator<Item = K>,
{
    let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
    let mut stack = Vec::from_iter(roots.into_iter().map(|root| (root, false)));
    while let Some((node, is_finished)) = stack.pop() {
        if is_finished {
            order.push(node);
        } else if seen.insert(node) {
            stack.push((node, true));
            stack.extend(next(node).into_iter().map(|other| (other, false)));
        }
    }
    order
}

/// What a function calls, names or defines, in its default arguments too, and the destructors and virtual functions
/// of the objects that it makes.
pub fn callees_of(unit: &Unit, function: &Function) -> Vec<FunctionId> {
    let mut callees = Vec::from_iter(unit.unnamed_callees(&function.body));
    let defaults = function.params.iter().filter_map(|param| unit[*param].default.as_deref());
    for root in defaults.map(Node::Expr).chain([Node::Stmt(&function.body)]) {
        root.walk_exprs(&mut |expr| callees.extend(expr.referenced()));
    }
    callees.sort();
    callees.dedup();
    callees
}

pub struct CallGraph {
    callees: Vec<Vec<FunctionId>>,
    callers: Vec<Vec<FunctionId>>,
}

impl CallGraph {
    pub fn of(unit: &Unit) -> CallGraph {
        let callees = Vec::from_iter(unit.functions.iter().map(|function| callees_of(unit, function)));
        let mut callers = vec![Vec::new(); callees.len()];
        for (called, caller) in callees.iter().zip(0..) {
            for callee in called.iter().filter(|callee| unit[**callee].space != Space::Kernel) {
                callers[callee.0 as usize].push(FunctionId(caller));
            }
        }
        CallGraph { callees, callers }
    }

    pub fn callees(&self, function: FunctionId) -> impl Iterator<Item = FunctionId> {
        self.callees[function.0 as usize].iter().copied()
    }

    /// A kernel has none: it is launched.
    pub fn callers(&self, function: FunctionId) -> impl Iterator<Item = FunctionId> {
        self.callers[function.0 as usize].iter().copied()
    }

    /// For each function, whether it passes the test or leads to one that does.
    pub fn leading_to(&self, unit: &Unit, test: impl Fn(&Function) -> bool) -> Vec<bool> {
        let passing = (0..unit.functions.len() as u32).map(FunctionId).filter(|&id| test(&unit[id]));
        let mut leads = vec![false; unit.functions.len()];
        for function in reachable(passing, |callee| self.callers(callee)) {
            leads[function.0 as usize] = true;
        }
        leads
    }
}
