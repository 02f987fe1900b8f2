//! Values from lanes that took no part in a shuffle, while they rest in shared memory.
//!
//! A lane may keep such a value in a slot of its own and fold on, as the upper lanes of a tree do. It is a defect once
//! any other access takes it from there.

use super::Interpreter;
use crate::analysis::Defect;
use crate::analysis::domain::{Garbage, Int, Sym, Threads};
use crate::source::Loc;

/// The slots of some lanes, and the store that filled them.
pub struct Slots<'u> {
    region: Sym,
    address: Int,
    garbage: Garbage,
    store: &'u Loc,
}

impl<'u> Interpreter<'u> {
    /// Notes a store to shared memory. Gives whether what it stores is followed from here on.
    pub(super) fn keep_in_slots(&mut self, region: Sym, address: Int, value: Int, store: &'u Loc) -> bool {
        let storers = *self.algebra.threads(self.flow.active);
        if self.algebra.literals(self.flow.active).is_empty() {
            for slots in self.slots.iter_mut().filter(|slots| slots.address == address) {
                slots.garbage.0 = slots.garbage.0 - storers;
            }
            self.slots.retain(|slots| !slots.garbage.0.is_empty());
        }
        let Some((lanes, shuffle)) = self.algebra.garbage_of(value) else { return true };
        let is_followed = !self.algebra.varies(address.sym)
            && !self.trace.regions[&region].escaped
            && !self.root.is_library(self.unit)
            && self.algebra.literals(self.flow.active).is_empty();
        if is_followed {
            self.slots.push(Slots { region, address, garbage: (lanes & storers, shuffle), store });
        }
        is_followed
    }

    /// The lanes that load garbage from their own slots. Any other load of it is reported.
    pub(super) fn take_from_slots(&mut self, region: Sym, address: Int, bytes: i64) -> Option<Garbage> {
        let (algebra, mut own) = (&self.algebra, None::<Garbage>);
        let readers = *algebra.threads(self.flow.active);
        for slots in self.slots.iter().filter(|slots| slots.region == region) {
            let (lanes, shuffle) = slots.garbage;
            if slots.address == address {
                own = Some((own.map_or(Threads::default(), |own| own.0) | lanes & readers, shuffle));
                continue;
            }
            let is_taken = |lane: usize| {
                let offset = |reader: usize| algebra.at(slots.address, lane).wrapping_sub(algebra.at(address, reader));
                slots.address.sym != address.sym || readers.iter().any(|reader| (0..bytes).contains(&offset(reader)))
            };
            let (_, present, defect) = &self.absent_reads[shuffle];
            if (lanes & *present).iter().any(is_taken) {
                self.facts.note_defect(Defect { used_at: Some(*slots.store), ..defect.clone() });
            }
        }
        own
    }
}
