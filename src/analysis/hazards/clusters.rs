//! Accesses to the shared memory of another block of a cluster. Only the cluster's barrier orders them with its own.

use super::{Finder, verb};
use crate::analysis::trace::{Access, Action, Cover, Memory};
use crate::analysis::{Reach, Witness};

/// How many remote accesses are held against the block's own.
const MOST_REMOTE: usize = 16;

impl Finder<'_, '_> {
    pub(super) fn find_in_clusters(&mut self) {
        let trace = self.trace;
        let remote =
            trace.accesses.iter().enumerate().filter_map(|(time, access)| match trace.regions[&access.region].memory {
                Memory::Remote(own) => Some((time, own)),
                _ => None,
            });
        if !trace.regions.values().any(|region| matches!(region.memory, Memory::Remote(_))) {
            return;
        }
        for (time, region) in remote.take(MOST_REMOTE) {
            for own in (0..trace.accesses.len()).filter(|&own| trace.accesses[own].region == region) {
                self.witness_in_cluster(own.min(time), own.max(time));
            }
        }
    }

    fn witness_in_cluster(&mut self, first: usize, second: usize) {
        let (a, b) = (&self.trace.accesses[first], &self.trace.accesses[second]);
        let orders = |cover| matches!(cover, Cover::Grid | Cover::Protocol | Cover::Signal | Cover::Perhaps);
        let is_known = |access: &Access| access.address.sym == access.region;
        let changes = |access: &Access| access.action != Action::Read;
        if !(a.writes() || b.writes() || changes(a) != changes(b))
            || !is_known(a)
            || !is_known(b)
            || self.all_between(first, second).iter().any(|wait| orders(wait.cover))
            || self.is_handed_over(first, second)
            || self.algebra.exclusive(a.active, b.active)
        {
            return;
        }
        if let Some(pair) = self.first_pair((a, a.address.without_sym()), (b, b.address.without_sym())) {
            let text = format!(
                "thread {} of one block {} what thread {} of another in its cluster {}",
                pair.0,
                verb(a),
                pair.1,
                verb(b)
            );
            self.report(
                first,
                second,
                Reach::Blocks,
                Some(Witness { text, reach: Vec::new(), ..self.describe(a, b, pair) }),
            );
        }
    }
}
