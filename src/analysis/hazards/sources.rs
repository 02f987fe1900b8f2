//! Reads of shared memory at an index that the source does not fix.
//!
//! Shared memory starts with nothing in it, so a read that is used takes some earlier store. If none of those is the
//! reader's own and no sync has followed any, it is a hazard whichever one the index picks.

use rustc_hash::FxHashSet;

use super::{Finder, Pair, overlap};
use crate::analysis::domain::{Freedom, Int, Op, Sym, Taint, Threads};
use crate::analysis::trace::{Access, Action, Memory, Trace};
use crate::analysis::{Reach, Uniformity, Witness};
use crate::warp::{MOST_WARPS, WARP_SIZE, warp_of};

/// How many accesses after the first store are looked at, and how many pairs of threads for each.
const MOST_ACCESSES: usize = 96;
const MOST_TRIES: usize = 64;

impl Finder<'_, '_> {
    /// `finals` are the reads that atomics may be the source of.
    pub(super) fn find_by_source(&mut self, times: &[usize], finals: &[usize]) {
        let (accesses, phase) = (&self.trace.accesses, self.first_phase(times));
        let mut seen = FxHashSet::default();
        for (at, &read) in phase.iter().enumerate().take(MOST_ACCESSES) {
            let access = &accesses[read];
            if access.action != Action::Read || !seen.insert(access.loc) {
                continue;
            }
            let stores = phase[..at].iter().copied().filter(|&store| {
                accesses[store].action != Action::Read && !self.algebra.exclusive(accesses[store].active, access.active)
            });
            let (alike, others): (Vec<_>, Vec<_>) =
                stores.partition(|&store| accesses[store].address.sym == access.address.sym);
            let may_take =
                |store: &Access| store.writes() || store.action == Action::Atomic(true) && finals.contains(&read);
            if others.is_empty() || alike.iter().any(|&store| self.always_meet(&accesses[store], access)) {
                continue;
            }
            let readers = self.users_of(access);
            if others
                .iter()
                .all(|&store| may_take(&accesses[store]) && self.is_foreign(&accesses[store], access, readers))
            {
                others.into_iter().rev().any(|store| self.report_source(store, read, readers));
            }
        }
    }

    /// The accesses between the two syncs round the first store of data. None if the array may hold anything else.
    fn first_phase<'t>(&self, times: &'t [usize]) -> &'t [usize] {
        let Trace { accesses, waits, regions, .. } = self.trace;
        let stores_data = |&time: &usize| match accesses[time].action {
            Action::Read => false,
            Action::Write(value) => {
                self.algebra.varies(value.sym)
                    || value.without_sym().as_constant().is_none()
                    || self.algebra.taint(value).has(Taint::DATA)
            }
            Action::Atomic(_) => true,
        };
        let Some(first) = times.iter().copied().find(stores_data) else { return &[] };
        let next = waits.partition_point(|wait| wait.time <= first);
        let start = waits[..next].last().map_or(0, |wait| times.partition_point(|&time| time < wait.time));
        let end = waits.get(next).map_or(times.len(), |wait| times.partition_point(|&time| time < wait.time));
        let phase = &times[start..end];
        if phase.iter().all(|&time| accesses[time].address.sym == accesses[first].address.sym) {
            return &[];
        }
        // In an array that was cleared, a read may mean to find nothing yet of what other code stores later.
        let is_repeat =
            |time: usize| phase.iter().take(MOST_ACCESSES).any(|&own| accesses[own].loc == accesses[time].loc);
        let mut fills =
            times[..start].iter().map(|&time| accesses[time].action).filter(|&action| action != Action::Read);
        let is_blank = fills.next().is_none_or(|first| fills.all(|other| other == first));
        let is_open = self.is_library
            || !is_blank
            || regions[&accesses[first].region].escaped
            || regions.values().any(|region| region.mixed && region.memory == Memory::Shared)
            || start > 0 && !times[end..].iter().copied().filter(stores_data).all(is_repeat);
        if is_open { &[] } else { phase }
    }

    fn always_meet(&mut self, a: &Access, b: &Access) -> bool {
        self.overlaps.certain(self.algebra, (a.address, a.bytes), (b.address, b.bytes), true).is_some()
    }

    /// The terms of each address that the other lacks, those of the second negated.
    pub(super) fn difference(&self, a: Int, b: Int) -> Vec<(Sym, i64)> {
        let (ours, theirs) = (self.algebra.terms(a.sym), self.algebra.terms(b.sym));
        let negated = theirs.iter().filter(|term| !ours.contains(term)).map(|&(term, by)| (term, by.wrapping_neg()));
        ours.iter().copied().filter(|term| !theirs.contains(term)).chain(negated).collect()
    }

    /// Whether no value of the symbols keeps each reader to what it stored itself, short of data that happens to.
    pub(super) fn is_foreign(&self, store: &Access, read: &Access, readers: Threads) -> bool {
        let algebra = self.algebra;
        let (mut rows, mut pitch) = (Vec::new(), None);
        for (term, factor) in self.difference(store.address, read.address) {
            let traits = algebra.traits(term);
            match *algebra.op(term) {
                _ if !algebra.varies(term) => {}
                Op::Scaled(table, _, unit) if !algebra.varies(unit) && *pitch.get_or_insert(unit) == unit => {
                    rows.push((Int { table, ..Int::ZERO }, factor));
                }
                Op::Scaled(..) | Op::Select(..) => return false,
                _ if traits.freedom == Freedom::Free && traits.taint.has(Taint::DATA | Taint::SHUFFLE) => {}
                _ => return false,
            }
        }
        // Each reader's distance from its own store is `known + row * pitch`, plus what all have in common.
        let distance = |thread: usize| {
            let row = rows.iter().map(|&(row, factor)| i128::from(algebra.at(row, thread)) * i128::from(factor));
            (
                i128::from(algebra.at(store.address, thread)) - i128::from(algebra.at(read.address, thread)),
                row.sum::<i128>(),
            )
        };
        let Some(origin) = readers.iter().next().map(distance) else { return false };
        let distances = || readers.iter().map(distance).map(|(known, row)| (known - origin.0, row - origin.1));
        let pitch = distances().find(|&(_, row)| row != 0).map_or(2, |(known, row)| -known / row);
        pitch < 2
            || distances().any(|(known, row)| known + row * pitch != 0)
            || !readers.is_subset(algebra.threads(store.active))
    }

    /// Whether both accesses keep to a part of the array that is their warp's own.
    fn is_within_warps(&self, store: &Access, read: &Access, threads: Threads) -> bool {
        let algebra = self.algebra;
        let mut warps = (0..MOST_WARPS).filter(|&warp| threads.0[warp] != 0).map(|warp| warp * WARP_SIZE);
        let (Some(first), Some(second)) = (warps.next(), warps.next()) else { return true };
        let step = |access: &Access| algebra.at(access.address, second).wrapping_sub(algebra.at(access.address, first));
        let has_own_base = algebra.terms(store.address.sym).iter().any(|term| {
            algebra.uniformity_of(term.0) == Uniformity::WARP && algebra.terms(read.address.sym).contains(term)
        });
        has_own_base || step(store) != 0 && step(store) == step(read)
    }

    fn report_source(&mut self, first: usize, second: usize, readers: Threads) -> bool {
        let (store, read) = (&self.trace.accesses[first], &self.trace.accesses[second]);
        let writers = *self.algebra.threads(store.active);
        let in_warp = self.is_within_warps(store, read, writers | readers);
        let gap = overlap::Gap::between(self.algebra, (store.address, store.bytes), (read.address, read.bytes));
        let pairs = readers.iter().take(2).flat_map(|u| writers.iter().map(move |t| (t, u)));
        let mut pairs = pairs
            .filter(|&(t, u): &Pair| {
                t != u && (warp_of(t) == warp_of(u)) == in_warp && gap.can_close(self.algebra, t, u)
            })
            .take(MOST_TRIES);
        let Some(pair) = pairs.find(|&pair| self.collides(store, read, pair, &[])) else { return false };
        if !in_warp && self.is_handed_over(first, second) || self.is_locked(first, second) {
            return false;
        }
        let described = self.describe(store, read, pair);
        let text = format!("{}, for some data or arguments", described.text);
        self.report(
            first,
            second,
            if in_warp { Reach::WARP } else { Reach::Warps },
            Some(Witness { text, ..described }),
        );
        true
    }
}
