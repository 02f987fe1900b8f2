//! Hands each finding to the functions that must change for it, and runs the passes on them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::block_barrier::{add_block_barriers, check_races};
use super::draft::Draft;
use super::lift::lift_barriers;
use super::parameter::{add_parameter, is_specialisation};
use super::program::Program;
use super::tidy::tidy;
use super::warp::{
    FULL_MASK, Task, adopt_syncs, mend_loose_ballots, name_lanes, order, spell_lifted_barriers, task_for_defect,
    task_for_site, use_atomics,
};
use super::{Attempt, Refusal, guarded};
use crate::analysis::{Defect, Fault, Reach, Uniformity};
use crate::ir::{self, Callee, ExprKind, Members, Space};
use crate::rules::{Rule, Subject};
use crate::sema::graph::post_order;
use crate::source::Loc;

pub struct Planner<'a> {
    pub program: &'a Program<'a>,
    pub drafts: BTreeMap<Loc, Draft<'a>>,
    /// The findings that cannot be fixed. If there are any, the drafts are of no use.
    pub refused: BTreeMap<usize, Refusal>,
    /// The functions that now take a mask.
    masked: BTreeSet<Loc>,
}

impl<'a> Planner<'a> {
    pub fn run(program: &'a Program<'a>, findings: &[usize]) -> Self {
        let mut planner = Self { program, drafts: BTreeMap::new(), refused: BTreeMap::new(), masked: BTreeSet::new() };
        for &finding in findings {
            if let Err(refusal) = guarded(|| planner.assign(finding)) {
                planner.refused.insert(finding, refusal);
            }
        }
        if planner.refused.is_empty() {
            planner.rewrite();
        }
        planner
    }

    pub fn draft(&mut self, key: Loc) -> Attempt<&mut Draft<'a>> {
        Ok(match self.drafts.entry(key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Draft::new(self.program, key)?),
        })
    }

    fn draft_for(&mut self, key: Loc, finding: usize) -> Attempt<&mut Draft<'a>> {
        let draft = self.draft(key)?;
        draft.causes.insert(finding);
        Ok(draft)
    }

    fn assign(&mut self, index: usize) -> Attempt<()> {
        let (finding, facts) = (&self.program.input.findings[index], self.program.facts);
        let site = |loc| facts.sites.get(loc).ok_or_else(Refusal::macro_in_the_way);
        match &finding.subject {
            Subject::Hazards(races) if finding.rule == Rule::ThreadOrder => {
                check_races(self.program, finding, races)?;
                self.draft_for(finding.function_key, index)?.races.extend(races);
                Ok(())
            }
            Subject::Text => unreachable!("`upgrade` plans the fixes of its own findings"),
            Subject::Sites(sites) => sites.iter().try_for_each(|loc| {
                let draft = self.draft_for(site(loc)?.function, index)?;
                let task = task_for_site(draft, *loc, site(loc)?)?;
                draft.tasks.entry(*loc).or_insert(task);
                // Code with a mask-less intrinsic was written for lock step, and may rely on it in memory too.
                for (at, hazard) in facts.hazards.iter().enumerate().filter(|(_, it)| it.legacy_site == Some(*loc)) {
                    self.draft_for(hazard.function, index)?.hazards.push(at);
                }
                Ok(())
            }),
            Subject::Defects(defects) => defects.iter().map(|&at| &facts.defects[at]).try_for_each(|defect| {
                let site = site(&defect.site)?;
                if matches!(defect.fault, Fault::SplitBarrier | Fault::BarrierAfterExit) {
                    return self.assign_barrier(defect, site.function, index);
                }
                self.draft_for(site.function, index)?;
                if site.intrinsic.members == Members::Implicit
                    && site.intrinsic.is_legacy()
                    && defect.fault != Fault::AbsentSource
                {
                    return Ok(());
                }
                let (function, place, task) = task_for_defect(self, defect, site)?;
                let known = self.draft_for(function, index)?.tasks.entry(place).or_insert(task);
                if *known == Task::Narrow {
                    *known = task;
                }
                if defect.fault == Fault::ActiveMaskAsGroup {
                    mend_loose_ballots(self.draft(function)?);
                }
                Ok(())
            }),
            Subject::Hazards(hazards) => hazards.iter().try_for_each(|&at| {
                let function = facts.hazards[at].function;
                let draft = self.draft_for(function, index)?;
                let is_unproved = |hazard: &crate::analysis::Hazard| {
                    hazard.function == function && hazard.witness.is_none() && matches!(hazard.reach, Reach::Lanes(_))
                };
                if draft.hazards.iter().all(|&known| facts.hazards[known].witness.is_none()) {
                    draft.hazards.extend((0..facts.hazards.len()).filter(|&other| is_unproved(&facts.hazards[other])));
                }
                draft.hazards.push(at);
                Ok(())
            }),
        }
    }

    fn assign_barrier(&mut self, defect: &Defect, function: Loc, finding: usize) -> Attempt<()> {
        let places = defect.calls.iter().map(|step| (step.caller, step.call)).chain([(function, defect.site)]);
        let depth = defect.guard.as_ref().map_or(0, |guard| guard.depth);
        for (at, (function, place)) in places.enumerate() {
            let is_split = self.program.facts.control.get(&place).is_some_and(|it| it.together < Uniformity::Block);
            if at >= depth || is_split {
                let draft = self.draft_for(function, finding)?;
                if at > depth && draft.function.role == ir::Role::Destructor {
                    return Err(Refusal::new(
                        "the barrier is reached through a destructor, which only the threads with an object run",
                        "make the object outside the branch, or call the barrier by name",
                    ));
                }
                draft.divergent.insert(place);
            }
        }
        Ok(())
    }

    /// Runs a pass on one function, and blames its findings if that fails.
    fn attempt<T>(&mut self, key: Loc, pass: impl FnOnce(&mut Self) -> Attempt<T>) -> Option<T> {
        let causes = self.drafts.get(&key)?.causes.clone();
        if causes.iter().any(|cause| self.refused.contains_key(cause)) {
            return None;
        }
        guarded(|| pass(self))
            .map_err(|refusal| self.refused.extend(causes.into_iter().map(|cause| (cause, refusal.clone()))))
            .ok()
    }

    /// The draft of a function that must change because `source` does.
    fn linked(&mut self, key: Loc, source: Loc) -> Attempt<&mut Draft<'a>> {
        let causes = self.draft(source)?.causes.clone();
        let draft = self.draft(key)?;
        draft.causes.extend(causes);
        Ok(draft)
    }

    fn callees_of(&self, key: Loc) -> Vec<Loc> {
        let mut found = Vec::new();
        if let Some((unit, function)) = self.program.copies(key).first() {
            ir::Node::Stmt(&function.body).walk(&mut |node| {
                if let ir::Node::Expr(expr) = node {
                    found.extend(self.program.callees(unit, expr));
                }
            });
        }
        found
    }

    fn rewrite(&mut self) {
        let keys: Vec<_> = self.drafts.keys().copied().collect();
        let mut atomic = FxHashSet::default();
        for &key in &keys {
            self.attempt(key, |planner| {
                planner.draft(key)?.edit(|draft, body| {
                    use_atomics(draft, body, &mut atomic);
                    add_block_barriers(draft, body)
                })
            });
        }
        for &key in &keys {
            self.attempt(key, |planner| {
                planner.draft(key)?.edit(|draft, body| {
                    adopt_syncs(draft, body);
                    order(draft, body, &atomic)
                })
            });
        }
        let divergent = keys.iter().copied().filter(|key| !self.drafts[key].divergent.is_empty());
        let callees_first = post_order(divergent, |key| self.callees_of(key));
        let mut lifted = BTreeSet::new();
        for key in callees_first.into_iter().rev() {
            lifted.insert(key);
            self.attempt(key, |planner| planner.lift(key, &lifted));
        }
        let callers = |key| self.program.callers(key).map(|(_, caller)| caller);
        let callers_first = post_order(self.drafts.keys().copied(), callers);
        let mut named = BTreeSet::new();
        for key in callers_first.into_iter().rev() {
            named.insert(key);
            self.attempt(key, |planner| planner.name_lanes(key, &named));
        }
    }

    fn lift(&mut self, key: Loc, done: &BTreeSet<Loc>) -> Attempt<()> {
        let draft = self.draft(key)?;
        if draft.divergent.is_empty() && !draft.has_idle_threads {
            return Ok(());
        }
        for call in lift_barriers(draft)? {
            if done.contains(&call.callee) {
                return Err(recursive());
            }
            let callee = self.linked(call.callee, key)?;
            callee.has_idle_threads = true;
            callee
                .effects
                .stand_ins
                .extend(call.stand_ins.iter().filter_map(|&index| callee.function.params.get(index)));
        }
        if self.draft(key)?.exits_deferred {
            for callee in post_order([key], |key| self.callees_of(key)) {
                self.drafts.entry(callee).and_modify(|callee| callee.exits_deferred = true);
            }
        }
        Ok(())
    }

    fn name_lanes(&mut self, key: Loc, done: &BTreeSet<Loc>) -> Attempt<()> {
        let reached = if self.drafts[&key].lifted.is_empty() {
            Vec::new()
        } else {
            post_order([key], |key| self.callees_of(key))
        };
        let callee_votes = reached.iter().any(|callee| self.drafts.get(callee).is_some_and(|it| it.has_voting_loop));
        let (mut need, draft) = (None, self.draft(key)?);
        draft.edit(|draft, body| {
            need = name_lanes(draft, body)?;
            // With `nvcc -G` 13.0, `block.sync()` hangs or misorders next to such a loop, and `__syncthreads()` works.
            if draft.function.space == Space::Kernel && !callee_votes && !draft.has_voting_loop {
                spell_lifted_barriers(draft)?;
            }
            tidy(draft, body);
            draft.declare_groups(body);
            Ok(())
        })?;
        let is_dropped = |loc: &Loc| draft.dropped.iter().any(|dropped| dropped.bare().loc == *loc);
        if draft.groups.misused_partition || draft.tasks.keys().any(|loc| !draft.done.contains(loc) && !is_dropped(loc))
        {
            return Err(Refusal::macro_in_the_way());
        }
        let Some(need) = need else { return Ok(()) };
        self.masked.insert(key);
        for (call, caller) in self.program.callers(key) {
            let control = self.program.facts.control.get(&call);
            let is_deferred = self.drafts.get(&caller).is_some_and(|caller| caller.exits_deferred);
            if control.is_none_or(|it| if is_deferred { it.together } else { it.among_live } >= Uniformity::WARP) {
                continue;
            }
            if done.contains(&caller) {
                return Err(recursive());
            }
            let draft = self.linked(caller, key)?;
            let need = draft.tasks.get(&call).map_or(need, |known| known.need().max(need));
            draft.tasks.insert(call, Task::PassMask { callee: key, need });
            draft.overloaded.insert(call);
        }
        Ok(())
    }

    /// Gives the other functions that a call with a new mask may reach a parameter to ignore it with.
    pub fn complete_overloads(&mut self) {
        for key in self.drafts.keys().copied().collect::<Vec<_>>() {
            self.attempt(key, |planner| {
                let draft = &planner.drafts[&key];
                let mut others = BTreeSet::new();
                for (expr, call) in draft.overloaded.iter().filter_map(|call| draft.call_at(*call)) {
                    others.extend(planner.program.callees(draft.unit, expr));
                    if let (ExprKind::Call(_), Callee::Unresolved { candidates, .. }, None) =
                        (&expr.kind, &call.callee, &call.object)
                    {
                        others.extend(candidates.iter().map(|id| draft.unit[*id].key));
                    }
                }
                for other in others {
                    let is_new = planner.masked.insert(other);
                    let draft = planner.linked(other, key)?;
                    if is_new {
                        add_parameter(draft, "unsigned", "", FULL_MASK)?;
                    }
                }
                Ok(())
            });
        }
        for key in self.drafts.keys().copied().collect::<Vec<_>>() {
            self.attempt(key, |planner| planner.complete_specialisations(key));
        }
    }

    /// A template and its specialisations must have the same parameters.
    fn complete_specialisations(&mut self, key: Loc) -> Attempt<()> {
        let (program, draft) = (self.program, &self.drafts[&key]);
        let (function, added) = (draft.function, draft.added_parameters.clone());
        let is_special = |function| is_specialisation(program.input.sources, function);
        let is_kin = |other: &'a ir::Function| {
            other.params.len() == function.params.len()
                && [(function, other), (other, function)]
                    .iter()
                    .any(|(a, b)| is_special(a) && (is_special(b) || b.templating != ir::Templating::Plain))
        };
        for (_, other) in program.namesakes(function).filter(|(_, other)| !added.is_empty() && is_kin(other)) {
            let draft = self.linked(other.key, key)?;
            let missing = added.strip_prefix(&draft.added_parameters[..]).unwrap_or_default();
            if let [(ty, default)] = missing {
                add_parameter(draft, ty, "", default)?;
            }
        }
        Ok(())
    }
}

fn recursive() -> Refusal {
    Refusal::new("the site is reached through recursion", "pass the group or a flag down the calls by hand")
}
