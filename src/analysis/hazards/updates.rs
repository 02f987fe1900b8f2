//! Plain reads of shared memory that take the result of atomics with no sync after them.

use rustc_hash::FxHashSet;

use super::{Finder, Pass};
use crate::analysis::trace::{Action, Trace};

/// How many of the atomics before a read are held against it.
const MOST_ATOMICS: usize = 8;

impl Finder<'_, '_> {
    /// The reads that want what the atomics before them add up to. One that waits in a loop, or that more atomics
    /// follow before the next sync, is a peek that any value will do for.
    pub(super) fn final_reads(&self, times: &[usize]) -> Vec<usize> {
        let Trace { accesses, waits, .. } = self.trace;
        let Some(start) = times.iter().position(|&time| accesses[time].is_atomic()) else { return Vec::new() };
        let phase = |time: usize| waits.partition_point(|wait| wait.time <= time);
        let (mut peeks, mut next_atomic) = (FxHashSet::default(), None);
        for &time in times.iter().rev() {
            let access = &accesses[time];
            if access.is_atomic() {
                next_atomic = Some(phase(time));
            } else if access.polls && access.volatile || next_atomic == Some(phase(time)) {
                peeks.insert(access.loc);
            }
        }
        let is_final = |&time: &usize| accesses[time].action == Action::Read && !peeks.contains(accesses[time].loc);
        times[start..].iter().copied().filter(is_final).collect()
    }

    pub(super) fn find_after_atomics(&mut self, times: &[usize], finals: &[usize]) {
        let accesses = &self.trace.accesses;
        let atomics =
            Vec::from_iter(times.iter().copied().filter(|&time| accesses[time].action == Action::Atomic(true)));
        let mut seen = FxHashSet::default();
        for &read in finals {
            // The first run of each since the barrier, since a loop's exact trips come before its general one.
            let phase =
                [self.last_barrier(read, Pass::Witnesses), read].map(|end| atomics.partition_point(|&time| time < end));
            if !seen.insert((accesses[read].loc, phase[0])) {
                continue;
            }
            let mut texts = FxHashSet::default();
            for &atomic in &atomics[phase[0]..phase[1]] {
                if texts.len() < MOST_ATOMICS && texts.insert(accesses[atomic].loc) {
                    self.witness(atomic, read);
                }
            }
        }
    }
}
