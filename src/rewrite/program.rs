//! The functions of all units by their place in the source, and the calls between them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::Input;
use super::builds::OtherBuilds;
use super::header::Headers;
use crate::analysis::{Facts, Uniformity};
use crate::ir::{
    self, Callee, Expr, ExprKind, Function, Group, Intrinsic, Members, Operation, Space, Templating, Type, Unit,
};
use crate::project::changeable::Change;
use crate::sema::graph::reachable;
use crate::sema::{Effects, Sema};
use crate::source::{Loc, Span};

pub struct Program<'a> {
    pub input: &'a Input<'a>,
    pub facts: &'a Facts,
    pub headers: Headers<'a>,
    semas: FxHashMap<*const Unit, Sema<'a>>,
    pub builds: OtherBuilds,
    /// Each unit's copy of a function, and each instance. The one that is edited comes first.
    copies: BTreeMap<Loc, Vec<(&'a Unit, &'a Function)>>,
    by_name: FxHashMap<&'a str, Vec<Loc>>,
    /// The functions that the analysis saw each call reach.
    reached: FxHashMap<Loc, Vec<Loc>>,
    holds_barrier: RefCell<FxHashMap<Loc, bool>>,
}

/// How a call meets the rest of its block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Barrier {
    Plain,
    Vote,
    /// A library's reduction or scan, in which every thread must give a value.
    Collective,
    InCallee,
}

impl<'a> Program<'a> {
    pub fn new(input: &'a Input<'a>, builds: OtherBuilds) -> Self {
        let mut copies = BTreeMap::<_, Vec<(&'a Unit, &'a Function)>>::new();
        for &unit in input.units {
            unit.functions.iter().for_each(|function| copies.entry(function.key).or_default().push((unit, function)));
        }
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        for (key, all) in &mut copies {
            by_name.entry(&*all[0].1.name).or_default().push(*key);
            all.sort_by_key(|(_, function)| (function.damaged, function.templating == Templating::Instance));
        }
        let mut reached = FxHashMap::<_, Vec<_>>::default();
        for (key, function) in &input.facts.functions {
            function.callers.iter().for_each(|(call, _)| reached.entry(*call).or_default().push(*key));
        }
        Self {
            input,
            facts: input.facts,
            headers: Headers::new(input),
            semas: input
                .units
                .iter()
                .map(|&unit| (std::ptr::from_ref(unit), Sema::new(unit).unsure_of(builds.altered.clone())))
                .collect(),
            builds,
            copies,
            by_name,
            reached,
            holds_barrier: RefCell::default(),
        }
    }

    pub fn sema(&self, unit: &Unit) -> &Sema<'a> {
        &self.semas[&std::ptr::from_ref(unit)]
    }

    /// What a call of a function with that many arguments may do, in each of its instances if there are any.
    pub fn summary(&self, key: Loc, arguments: usize) -> Effects {
        let has_instances = self.instances(key).next().is_some();
        let mut effects = if self.copies(key).is_empty() { Effects::UNKNOWN } else { Effects::empty() };
        for &(unit, function) in self.copies(key) {
            if !has_instances || function.templating == Templating::Instance {
                let (sema, left_out) = (self.sema(unit), function.params.iter().skip(arguments));
                effects |= sema.summary(function);
                effects.extend(left_out.filter_map(|param| unit[*param].default.as_deref()).map(|it| sema.effects(it)));
            }
        }
        effects
    }

    pub fn copies(&self, key: Loc) -> &[(&'a Unit, &'a Function)] {
        self.copies.get(&key).map_or(&[], Vec::as_slice)
    }

    pub fn instances(&self, key: Loc) -> impl Iterator<Item = (&'a Unit, &'a Function)> {
        self.copies(key).iter().copied().filter(|(_, function)| function.templating == Templating::Instance)
    }

    /// Whether every unit that includes a function gives its macros the same values.
    pub fn has_one_reading(&self, key: Loc) -> bool {
        let numbers = |(_, function): &(&Unit, &Function)| {
            let mut found = Vec::new();
            ir::Node::Stmt(&function.body).walk_exprs(&mut |expr| {
                found.extend(if let ExprKind::Int(value) = expr.kind { Some(value) } else { None })
            });
            found
        };
        let mut readings = self.copies(key).iter().filter(|it| it.1.templating != Templating::Instance).map(numbers);
        readings.next().is_none_or(|first| readings.all(|other| other == first))
    }

    /// The most that another build may change in a function or in its callers.
    pub fn change_in_other_builds(&self, key: Loc) -> Option<Change> {
        let callers = reachable([key], |key| self.callers(key).map(|(_, caller)| caller));
        callers.iter().filter_map(|key| self.builds.changes.get(key)).max().copied()
    }

    /// A barrier that only another build has, in a function or in what it calls.
    pub fn barrier_in_other_builds(&self, key: Loc) -> Option<Span> {
        let is_below = |holder: Loc| reachable([holder], |it| self.callers(it).map(|(_, by)| by)).contains(&key);
        self.builds.twins.barriers.iter().find(|(holder, _)| is_below(**holder)).map(|(_, barrier)| *barrier)
    }

    /// The other functions of that name, in any class or namespace.
    pub fn namesakes(&self, function: &Function) -> impl Iterator<Item = (&'a Unit, &'a Function)> {
        let keys = self.by_name.get(&*function.name).into_iter().flatten().filter(|key| **key != function.key);
        keys.map(|key| self.copies[key][0])
    }

    /// Each call of a function, with the key of the function that makes it.
    pub fn callers(&self, key: Loc) -> impl Iterator<Item = (Loc, Loc)> + use<'a> {
        self.facts.functions.get(&key).into_iter().flat_map(|function| &function.callers).copied()
    }

    /// The functions that a call may reach, in this instance or another.
    pub fn callees(&self, unit: &Unit, expr: &Expr) -> BTreeSet<Loc> {
        let mut found = BTreeSet::new();
        match &expr.kind {
            ExprKind::Call(call) => {
                found.extend(self.reached.get(&expr.loc).into_iter().flatten());
                match &call.callee {
                    Callee::Function(id) => found.extend([unit[*id].key]),
                    Callee::Unresolved { candidates, .. } if found.is_empty() && call.object.is_none() => {
                        found.extend(candidates.iter().map(|id| unit[*id].key));
                    }
                    _ => {}
                }
            }
            ExprKind::Construct { constructor: Some(id), .. } => found.extend([unit[*id].key]),
            _ => {}
        }
        found
    }

    pub fn barrier(&self, unit: &Unit, node: ir::Node) -> Option<Barrier> {
        let of = |operation| match operation {
            Operation::Sync => Barrier::Plain,
            Operation::SyncVote => Barrier::Vote,
            _ => Barrier::Collective,
        };
        let (ir::Node::Expr(&Expr { loc, .. }) | ir::Node::Stmt(&ir::Stmt { loc, .. })) = node;
        let site = self.facts.sites.get(&loc).map(|site| site.intrinsic);
        let expr = match node {
            ir::Node::Expr(expr) => expr,
            ir::Node::Stmt(stmt) => {
                let is_barrier = |site: &Intrinsic| site.members == Members::Block;
                return site
                    .filter(is_barrier)
                    .filter(|_| matches!(stmt.kind, ir::StmtKind::Asm(_)))
                    .map(|site| of(site.operation));
            }
        };
        if let ExprKind::Call(call) = &expr.kind {
            let named = if let Callee::Builtin(name) = &call.callee { Intrinsic::named(name) } else { None };
            let group = call.object.as_ref().or(call.args.first()).map(|group| &unit[group.ty]);
            let of_block =
                matches!(group, Some(Type::Group(Group::Block | Group::Grid) | Type::Collective(Group::Block)));
            let is_wide =
                |site: &Intrinsic| site.members == Members::Block || (site.members == Members::Group && of_block);
            if let Some(site) = site.or(named).filter(is_wide) {
                return Some(of(site.operation));
            }
        }
        self.callees(unit, expr).into_iter().any(|key| self.holds_barrier(key)).then_some(Barrier::InCallee)
    }

    pub fn holds_barrier(&self, key: Loc) -> bool {
        if let Some(&known) = self.holds_barrier.borrow().get(&key) {
            return known;
        }
        self.holds_barrier.borrow_mut().insert(key, false);
        let mut found = false;
        if let Some((unit, function)) = self.copies(key).first() {
            ir::Node::Stmt(&function.body).walk(&mut |node| found = found || self.barrier(unit, node).is_some());
        }
        self.holds_barrier.borrow_mut().insert(key, found);
        found
    }

    /// The widest group that enters a function together. Threads that have left the kernel count if `exited` is set.
    pub fn entry(&self, function: &Function, exited: bool) -> Uniformity {
        let of = |loc: &Loc| self.facts.control.get(loc).map(|it| if exited { it.together } else { it.among_live });
        if function.space == Space::Kernel {
            return Uniformity::Block;
        }
        let by_callers = || self.callers(function.key).filter_map(|(call, _)| of(&call)).min();
        of(&function.body.loc).or_else(by_callers).unwrap_or(Uniformity::Block)
    }
}
