//! Whether the threads that leave a kernel before a barrier would have stored something that the others read.
//!
//! ```cuda
//! if (i >= n) return;
//! s[t] = in[i];
//! __syncthreads();
//! x = s[t + 1];                  // the last thread that stays reads the slot of the first that left
//! if (i + 1 < n) x = s[t + 1];   // it does not, so the exit does no harm on any GPU so far
//! ```

use rustc_hash::FxHashSet;

use super::domain::{Active, Algebra, Literal, Threads};
use super::trace::{Access, Action, Cover, Memory, Trace};
use super::{Debt, Facts, Fault};
use crate::ir::Operation;

/// Past this many pairs of accesses, or of threads in one pair, the debt is unknown.
const MOST_PAIRS: usize = 4000;
const MOST_TRIES: usize = 2048;

/// A `return` from the kernel that some threads take.
#[derive(Clone, Copy, Debug)]
pub struct Departure {
    pub before: Active,
    pub stayers: Active,
}

pub fn weigh(facts: &mut Facts, trace: &Trace, algebra: &Algebra) {
    if facts.defects.iter().all(|defect| defect.fault != Fault::BarrierAfterExit) {
        return;
    }
    let debts = trace.departures.iter().map(|departure| departure.debt(trace, algebra));
    let debt = debts.max().unwrap_or(Debt::Unknown);
    let waits_for_grid = trace.waits.iter().any(|wait| wait.cover == Cover::Grid);
    for defect in facts.defects.iter_mut().filter(|defect| defect.fault == Fault::BarrierAfterExit) {
        // A library's collective takes a value from every thread.
        let is_collective = facts.sites[&defect.site].intrinsic.operation == Operation::Collective;
        defect.debt = if is_collective || waits_for_grid { debt.max(Debt::Unknown) } else { debt };
    }
}

impl Departure {
    fn debt(&self, trace: &Trace, algebra: &Algebra) -> Debt {
        let mut debt = Debt::None;
        if trace.regions.values().any(|region| region.memory == Memory::Shared && (region.escaped || region.mixed)) {
            debt = Debt::Unknown;
        }
        let (mut stores, mut seen, mut pairs) = (Vec::<&Access>::new(), FxHashSet::default(), 0);
        let after = trace.accesses.iter().filter(|access| algebra.implies(access.active, self.stayers));
        for access in
            after.filter(|access| !access.is_atomic() && seen.insert((access.address, access.active, access.writes())))
        {
            if access.writes() {
                stores.push(access);
                continue;
            }
            let is_shared = trace.regions[&access.region].memory == Memory::Shared;
            for store in stores.iter().filter(|store| store.region == access.region && access.action == Action::Read) {
                pairs += 1;
                let is_exact = store.address.sym == access.address.sym && !algebra.varies(store.address.sym);
                match is_exact {
                    _ if pairs > MOST_PAIRS => return Debt::Unknown,
                    true if self.takes_leavers_slot(algebra, store, access) => {
                        return Debt::Slot { store: *store.loc, read: *access.loc };
                    }
                    false
                        if is_shared
                            && store.address != access.address
                            && self.has_slots_of_leavers(algebra, store) =>
                    {
                        debt = Debt::Unknown;
                    }
                    _ => {}
                }
            }
        }
        debt
    }

    fn conditions(&self, algebra: &Algebra) -> Vec<Literal> {
        algebra.literals_beyond(self.stayers, self.before).to_vec()
    }

    /// The threads that would have made the store. Where the leavers are known, the trace does not say that of them.
    fn would_store(&self, algebra: &Algebra, store: &Access) -> Threads {
        let (stayers, storers) = (*algebra.threads(self.stayers), *algebra.threads(store.active));
        let left = *algebra.threads(self.before) - stayers;
        if storers.count() > 1 || storers == stayers { storers | left } else { storers }
    }

    /// Whether `leaver` can leave and would have made the store, while `stayer` is in the set.
    fn can_owe(&self, algebra: &Algebra, (store, leaver): (&Access, usize), (set, stayer): (Active, usize)) -> bool {
        let conditions = self.conditions(algebra);
        let claims = || {
            let would_store = algebra.claims(store.active, leaver).filter(|(literal, _)| !conditions.contains(literal));
            would_store.chain(algebra.claims(set, stayer))
        };
        if !algebra.threads(self.stayers).contains(leaver) {
            return algebra.feasible(claims());
        }
        conditions.iter().any(|literal| algebra.feasible(claims().chain([(literal.opposite(), leaver)])))
    }

    fn has_slots_of_leavers(&self, algebra: &Algebra, store: &Access) -> bool {
        let stayers = || algebra.threads(self.stayers).iter();
        let ends = Vec::from_iter(stayers().next().into_iter().chain(stayers().last()));
        let mut storers = self.would_store(algebra, store).iter();
        storers.any(|leaver| ends.iter().any(|&stayer| self.can_owe(algebra, (store, leaver), (self.stayers, stayer))))
    }

    fn takes_leavers_slot(&self, algebra: &Algebra, store: &Access, read: &Access) -> bool {
        let storers = self.would_store(algebra, store).iter();
        let mut slots = Vec::from_iter(storers.map(|thread| (algebra.at(store.address, thread), thread)));
        slots.sort_unstable();
        let mut tries = 0;
        for reader in algebra.threads(read.active).iter() {
            let address = algebra.at(read.address, reader);
            let start = slots.partition_point(|slot| slot.0 <= address.saturating_sub(store.bytes));
            let owners = slots[start..].iter().take_while(|slot| slot.0 < address.saturating_add(read.bytes));
            // A slot that several threads store to is filled if the reader, or the first of them, stays.
            if owners.clone().any(|slot| slot.1 == reader && slot.0 == address && store.bytes >= read.bytes) {
                continue;
            }
            let mut last = None;
            for &(_, owner) in owners.filter(|slot| last.replace(slot.0) != Some(slot.0)) {
                tries += 1;
                if tries > MOST_TRIES || self.can_owe(algebra, (store, owner), (read.active, reader)) {
                    return true;
                }
            }
        }
        false
    }
}
