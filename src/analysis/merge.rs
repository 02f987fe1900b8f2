//! Adding facts to facts. Claims of uniformity only get weaker, and a defect or hazard is kept once.

use std::collections::btree_map::Entry;

use super::{Borrow, Control, Defect, Facts, Hazard, Reach, SiteFacts, Uniformity};
use crate::source::Loc;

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

    pub(super) fn note_hazard(&mut self, hazard: Hazard) {
        match self.hazards.iter_mut().rev().find(|known| hazard_key(known) == hazard_key(&hazard)) {
            Some(known) => join_hazards(known, &hazard),
            None => self.hazards.push(hazard),
        }
    }

    /// Makes fixes in a template and below it rest on the instances that were not run.
    pub(super) fn suppose_alike(&mut self, root: Loc) {
        let Some(name) = self.functions.get(&root).map(|function| function.name.clone()) else { return };
        for (_, function) in self
            .functions
            .iter_mut()
            .filter(|(key, function)| **key == root || function.kernels.contains(&name) || function.kernels.is_empty())
        {
            function
                .suppositions
                .insert(format!("the instances of `{name}` that were not analysed behave like those that were"));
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
            known.incomplete |= function.incomplete;
        }
        other.sites.iter().for_each(|(loc, site)| self.note_site(*loc, site.clone()));
        other.control.iter().for_each(|(loc, control)| self.note_control(*loc, *control));
        other.conditions.iter().for_each(|(loc, uniformity)| self.note_condition(*loc, *uniformity));
        other.borrows.iter().for_each(|(loc, borrow)| self.note_borrow(*loc, *borrow));
        self.defects.extend_from_slice(&other.defects);
        self.hazards.extend_from_slice(&other.hazards);
        self.skipped.extend(other.skipped.iter().map(|(loc, reason)| (*loc, reason.clone())));
    }

    pub(super) fn settle(&mut self) {
        self.defects.sort_by(|a, b| defect_key(a).cmp(&defect_key(b)));
        self.defects.dedup_by(|a, b| defect_key(a) == defect_key(b));
        self.hazards.sort_by(|a, b| hazard_key(a).cmp(&hazard_key(b)));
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

fn hazard_key(hazard: &Hazard) -> impl Ord {
    (&hazard.second, &hazard.first, hazard.function, hazard.carried_by, hazard.reach.max(Reach::Lanes(32)))
}

fn join_hazards(known: &mut Hazard, other: &Hazard) {
    known.reach = known.reach.max(other.reach);
    known.warp_memory |= other.warp_memory;
    if known.witness.is_none() && other.witness.is_some() {
        *known = Hazard { reach: known.reach, ..other.clone() };
    }
}
