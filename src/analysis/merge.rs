//! Adding facts to facts. Claims of uniformity only get weaker, and a defect or hazard is kept once.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;

use rustc_hash::FxHashMap;

use super::{Borrow, CallStep, Control, Defect, Facts, Hazard, Reach, Side, SiteFacts, Uniformity, UnitFacts};
use crate::assumption::Assumption;
use crate::assumption::AssumptionId;
use crate::packed::Packed;
use crate::source::{Loc, Span};

/// The result depends on the order of the units, so give them in a fixed one. Only one is unpacked at a time.
pub fn merge(units: &[&Packed<UnitFacts>]) -> Facts {
    let (mut facts, mut listed) = (Facts::default(), Facts::default());
    let (mut reached, mut doubtful, mut roots) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for mut unit in units.iter().map(|unit| unit.unpack()) {
        facts.absorb(&unit.launched);
        // Most of what is listed was reached too, and would be held twice.
        unit.listed.sites.retain(|site, _| !facts.sites.contains_key(site));
        unit.listed.functions.retain(|key, function| function.incomplete || !facts.functions.contains_key(key));
        listed.absorb(&unit.listed);
        doubtful.extend(unit.doubtful);
        reached.extend(unit.alone.iter().flat_map(|(root, run)| run.functions.keys().filter(move |key| *key != root)));
        roots.push(Vec::from_iter(unit.alone.iter().map(|(root, _)| *root)));
    }
    reached.extend(facts.functions.keys().copied());
    reached.retain(|key| !doubtful.contains(key));
    let mut absorb_alone = |counts: &dyn Fn(&Facts, &Loc) -> bool| {
        for (unit, roots) in units.iter().zip(&roots) {
            let runs = if roots.iter().any(|root| counts(&facts, root)) { unit.unpack().alone } else { Vec::new() };
            for (root, run) in runs {
                if counts(&facts, &root) {
                    facts.absorb(&run);
                }
            }
        }
    };
    absorb_alone(&|_, root| !reached.contains(root));
    // Functions that only call each other are left.
    absorb_alone(&|facts, root| !facts.functions.contains_key(root));
    facts.absorb(&listed);
    for key in &doubtful {
        if let Some(function) = facts.functions.get_mut(key) {
            let name = &function.name;
            let clause = format!("calls that may mean `{name}`, but could not be resolved, are made like the others");
            function.suppositions.insert(AssumptionId::UnresolvedCalls.that(clause));
        }
    }
    facts.settle();
    facts
}

impl UnitFacts {
    /// The keys of the functions that take part in what may be reported. What other units know of them counts too.
    pub fn troubled(&self, reports_every_site: bool) -> BTreeSet<Loc> {
        let callers = |calls: &[CallStep]| Vec::from_iter(calls.iter().map(|step| step.caller));
        let mut keys = BTreeSet::new();
        for run in self.alone.iter().map(|(_, run)| run).chain([&self.launched, &self.listed]) {
            let sites = run.sites.values().filter(|site| reports_every_site || site.intrinsic.is_legacy());
            keys.extend(sites.map(|site| site.function));
            keys.extend(run.skipped.keys().filter(|loc| run.functions.contains_key(loc)));
            let listed = || run.unmodelled.keys().chain(run.undecided.keys());
            if listed().next().is_some() {
                let holds_one = |span: Span| listed().any(|place| span.contains(place.span));
                keys.extend(run.functions.iter().filter(|(_, function)| holds_one(function.span)).map(|(key, _)| key));
            }
            for defect in &run.defects {
                keys.extend(run.sites.get(&defect.site).map(|site| site.function));
                keys.extend(callers(&defect.calls));
            }
            for hazard in &run.hazards {
                keys.extend([hazard.function, hazard.first.access_function, hazard.second.access_function]);
                keys.extend(callers(&hazard.calls));
            }
        }
        keys
    }
}

/// Where each hazard of a run stands in `Facts::hazards`.
pub(super) type HazardIndex = FxHashMap<HazardKey, usize>;

type HazardKey = (Side, Side, Loc, Option<Loc>, Reach);

impl Control {
    pub(super) fn meet(self, other: Control) -> Control {
        Control {
            together: self.together.min(other.together),
            among_live: self.among_live.min(other.among_live),
            within_function: self.within_function.min(other.within_function),
        }
    }
}

impl Facts {
    pub(super) fn note_control(&mut self, loc: Loc, control: Control) {
        self.control.entry(loc).and_modify(|known| *known = known.meet(control)).or_insert(control);
    }

    pub(super) fn note_borrow(&mut self, read: Loc, borrow: Borrow) {
        let known = self.borrows.entry(read).or_insert(borrow);
        known.crosses |= if known.store == borrow.store { borrow.crosses } else { u8::MAX };
    }

    pub(super) fn note_condition(&mut self, loc: Loc, uniformity: Uniformity) {
        self.conditions.entry(loc).and_modify(|known| *known = uniformity.min(*known)).or_insert(uniformity);
    }

    pub(super) fn note_site(&mut self, loc: Loc, site: SiteFacts) {
        let known = match self.sites.entry(loc) {
            Entry::Vacant(vacant) => {
                vacant.insert(site);
                return;
            }
            Entry::Occupied(occupied) => occupied.into_mut(),
        };
        match (known.control, site.control) {
            (_, None) => {}
            (None, _) => *known = site,
            (Some(old), Some(new)) => {
                known.control = Some(old.meet(new));
                known.reach = known.reach.max(site.reach);
                known.width = known.width.filter(|_| known.width == site.width);
                known.callers = known.callers.filter(|_| known.callers == site.callers);
                known.mask = known.mask.filter(|_| known.mask == site.mask);
                known.active_mask = known.active_mask.or(site.active_mask);
            }
        }
    }

    pub(super) fn note_defect(&mut self, defect: Defect) {
        if !self.defects.iter().any(|known| defect_key(known) == defect_key(&defect)) {
            self.defects.push(defect);
        }
    }

    pub(super) fn note_hazard(&mut self, index: &mut HazardIndex, hazard: Hazard) {
        let at = *index.entry(hazard_key(&hazard)).or_insert(self.hazards.len());
        match self.hazards.get_mut(at) {
            Some(known) => join_hazards(known, &hazard),
            None => self.hazards.push(hazard),
        }
    }

    pub(super) fn suppose_everywhere(&mut self, id: AssumptionId) {
        let assumption = Assumption::from(id);
        self.functions.values_mut().for_each(|function| function.suppositions.extend([assumption.clone()]));
    }

    /// Makes fixes in a template and below it rest on the instances that were not run.
    pub(super) fn suppose_alike(&mut self, root: Loc) {
        let Some(name) = self.functions.get(&root).map(|function| function.name.clone()) else { return };
        for (_, function) in self
            .functions
            .iter_mut()
            .filter(|(key, function)| **key == root || function.kernels.contains(&name) || function.kernels.is_empty())
        {
            let clause = format!("the instances of `{name}` that were not analysed behave like those that were");
            function.suppositions.insert(AssumptionId::TemplateInstances.that(clause));
        }
    }

    /// Leaves repeated defects and hazards for `settle`.
    pub(super) fn absorb(&mut self, other: &Facts) {
        for (key, function) in &other.functions {
            let known = self.functions.entry(*key).or_insert_with(|| function.clone());
            known.shapes.extend(&function.shapes);
            known.kernels.extend(function.kernels.iter().cloned());
            known.callers.extend(&function.callers);
            known.suppositions.extend(function.suppositions.iter().cloned());
            known.unseen_calls.extend(function.unseen_calls.iter().cloned());
            known.incomplete |= function.incomplete;
            known.hidden_code = known.hidden_code.or(function.hidden_code);
            known.rests_on_guess |= function.rests_on_guess;
        }
        other.sites.iter().for_each(|(loc, site)| self.note_site(*loc, site.clone()));
        other.control.iter().for_each(|(loc, control)| self.note_control(*loc, *control));
        other.conditions.iter().for_each(|(loc, uniformity)| self.note_condition(*loc, *uniformity));
        other.borrows.iter().for_each(|(loc, borrow)| self.note_borrow(*loc, *borrow));
        self.defects.extend_from_slice(&other.defects);
        self.hazards.extend_from_slice(&other.hazards);
        self.unmodelled.extend(other.unmodelled.iter().map(|(loc, reason)| (*loc, reason.clone())));
        self.undecided.extend(other.undecided.iter().map(|(loc, reason)| (*loc, reason.clone())));
        self.skipped.extend(other.skipped.iter().map(|(loc, reason)| (*loc, reason.clone())));
    }

    pub(super) fn settle(&mut self) {
        self.defects.sort_by(|a, b| defect_key(a).cmp(&defect_key(b)));
        self.defects.dedup_by(|later, kept| {
            let is_repeat = defect_key(later) == defect_key(kept);
            if is_repeat {
                kept.debt = kept.debt.max(later.debt);
            }
            is_repeat
        });
        self.hazards.sort_by_cached_key(hazard_key);
        self.hazards.dedup_by(|later, kept| {
            let is_repeat = hazard_key(later) == hazard_key(kept);
            if is_repeat {
                join_hazards(kept, later);
            }
            is_repeat
        });
    }
}

fn defect_key(defect: &Defect) -> impl Ord {
    let guard = defect.guard.as_ref();
    (
        defect.site,
        defect.fault,
        guard.map(|guard| (guard.cond, guard.taken, &defect.calls[guard.depth.min(defect.calls.len())..])),
    )
}

fn hazard_key(hazard: &Hazard) -> HazardKey {
    (hazard.second, hazard.first, hazard.function, hazard.carried_by, hazard.reach.max(Reach::WARP))
}

fn join_hazards(known: &mut Hazard, other: &Hazard) {
    known.reach = known.reach.max(other.reach);
    known.warp_memory |= other.warp_memory;
    known.keeps_to_warps &= other.keeps_to_warps;
    known.legacy_site = known.legacy_site.or(other.legacy_site);
    if known.witness.is_none() && other.witness.is_some() {
        *known = Hazard { reach: known.reach, ..other.clone() };
    }
}
