//! Pairs of accesses that cannot be shown to be apart, which a rewrite must order.
//!
//! They are listed for a run that relies on lock step: one with a hazard within a warp, or with a mask-less intrinsic.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::overlap::Gap;
use super::{Finder, Pair, Pass, Texts};
use crate::analysis::domain::{Algebra, Int, Sym, Taint, Threads};
use crate::analysis::trace::{Access, Action};
use crate::analysis::{Reach, Uniformity};
use crate::source::Loc;
use crate::warp::{LAST_LANE, MOST_WARPS, WARP_SIZE, lane_of, warp_of};

/// Pairs past this many are taken to be possible without a look at their guards.
const MOST_TRIES: usize = 64;

#[derive(Clone)]
struct Partners {
    /// For each thread, the lanes of its warp that it may meet.
    lanes: Rc<[u32]>,
    /// The threads that have any.
    threads: Threads,
    /// Lanes that may meet are in one aligned group of this size.
    span: usize,
}

impl Partners {
    /// `None` if nobody has a partner.
    fn of(lanes: Vec<u32>) -> Option<Partners> {
        let threads: Threads = (0..lanes.len()).filter(|&thread| lanes[thread] != 0).collect();
        let differing = |thread: usize| {
            let ends = [lanes[thread].trailing_zeros(), lanes[thread].ilog2()];
            ends.into_iter().fold(0, |bits, end| bits | end as usize ^ lane_of(thread))
        };
        let span = (threads.iter().map(differing).max()? + 1).next_power_of_two();
        Some(Partners { lanes: lanes.into(), threads, span })
    }
}

#[derive(Default)]
pub(super) struct Suspects {
    /// The mask-less intrinsic that is the run's only sign of lock step.
    pub legacy_site: Option<Loc>,
    /// The bits in which two lanes may differ that collide, as far as that is reported.
    distances: FxHashMap<Texts, usize>,
    /// By both addresses with the second's constant and their symbol taken out, and their widths.
    exact: FxHashMap<([Int; 2], [i64; 2]), Option<Partners>>,
    /// By the warps that were looked at. Two regions have no gap.
    possible: FxHashMap<(Option<Gap>, u32), Option<Partners>>,
}

impl Suspects {
    pub(super) fn has(&self, texts: &Texts) -> bool {
        self.distances.contains_key(texts)
    }
}

impl Finder<'_, '_> {
    pub(super) fn find_suspects(&mut self, regions: &BTreeMap<Sym, Vec<usize>>) {
        if !self.facts.hazards.iter().any(|hazard| hazard.keeps_to_warps && matches!(hazard.reach, Reach::Lanes(_))) {
            let legacy = self.facts.sites.iter().find(|(_, site)| site.intrinsic.is_legacy());
            let Some((&site, _)) = legacy else { return };
            self.suspects.legacy_site = Some(site);
        }
        let accesses = &self.trace.accesses;
        for (region, times) in regions {
            let this = &self.trace.regions[region];
            let may_alias = |other: &Sym| {
                let that = &self.trace.regions[other];
                other == region || this.memory == that.memory && (this.mixed || that.mixed)
            };
            if times.iter().any(|&time| self.is_warp_memory(&accesses[time], &accesses[time])) {
                let times: Vec<usize> = (0..accesses.len()).filter(|&time| may_alias(&accesses[time].region)).collect();
                self.for_each_pair(&times, Pass::Suspects);
            } else if times.iter().any(|&time| accesses[time].action == Action::Read) {
                self.for_each_pair(times, Pass::Suspects);
            }
        }
    }

    /// In plain global memory, arguments lay out parts that are each thread's own. Lanes exchange values there through
    /// an index that only one of the accesses has from data or wraps within a warp, or with a fence between them.
    fn may_exchange(&self, first: usize, second: usize) -> bool {
        let (algebra, a, b) = (self.algebra, &self.trace.accesses[first], &self.trace.accesses[second]);
        let is_mixed = |&(term, _): &(Sym, i64)| {
            let (least, most) = algebra.traits(term).range;
            algebra.traits(term).taint.has(Taint::DATA) || algebra.varies(term) && least >= 0 && most < WARP_SIZE as i64
        };
        let is_fenced = self.trace.fences.iter().any(|&time| first < time && time <= second);
        (a.action == Action::Read || b.action == Action::Read)
            && (is_fenced || self.difference(a.address, b.address).iter().any(is_mixed))
    }

    /// Lists the pair if two lanes of a warp may collide in it.
    pub(super) fn suspect(&mut self, first: usize, second: usize, texts: Texts) {
        let (algebra, a, b) = (self.algebra, &self.trace.accesses[first], &self.trace.accesses[second]);
        let reported = self.suspects.distances.get(&texts).copied().unwrap_or(0);
        if first == second || reported == LAST_LANE || !self.is_warp_memory(a, b) && !self.may_exchange(first, second) {
            return;
        }
        let Some(partners) = self.partners(a, b).filter(|partners| partners.span > reported + 1) else { return };
        let waits = self.waits_between(first, second, true);
        if waits.iter().any(|wait| self.holds_groups(wait, [a, b], partners.span)) {
            return;
        }
        let (mut distance, mut tries) = (reported, 0);
        for t in (*algebra.threads(a.active) & partners.threads).iter() {
            if distance + 1 == partners.span {
                break;
            }
            let mut lanes = partners.lanes[t] & algebra.threads(b.active).0[warp_of(t)];
            for wait in &waits {
                if lanes != 0 {
                    lanes &= !self.lanes_covered(wait, t);
                }
            }
            while lanes != 0 && distance < LAST_LANE {
                let u = t - lane_of(t) + lanes.trailing_zeros() as usize;
                lanes &= lanes - 1;
                if t ^ u <= distance || self.store_alike(a, b, (t, u)) {
                    continue;
                }
                tries += 1;
                if tries > MOST_TRIES
                    || algebra.feasible(algebra.claims(a.active, t).chain(algebra.claims(b.active, u)))
                {
                    distance = ((t ^ u) + 1).next_power_of_two() - 1;
                }
            }
        }
        if distance > reported {
            self.suspects.distances.insert(texts, distance);
            self.report(first, second, Reach::Lanes(distance as u8 + 1), None);
        }
    }

    fn store_alike(&self, a: &Access, b: &Access, (t, u): Pair) -> bool {
        matches!((a.action, b.action), (Action::Write(x), Action::Write(y)) if self.same_value((x, t), (y, u)))
    }

    /// `None` if no two lanes can meet.
    fn partners(&mut self, a: &Access, b: &Access) -> Option<Partners> {
        let algebra = self.algebra;
        if a.address.sym == b.address.sym && algebra.uniformity_of(a.address.sym) >= Uniformity::WARP {
            let addresses = [a, b].map(|it| it.address.without_sym().plus(b.address.constant.wrapping_neg()));
            let key = (addresses, [a.bytes, b.bytes]);
            if !self.suspects.exact.contains_key(&key) {
                let partners = self.exact_partners(a, b);
                self.suspects.exact.insert(key, Partners::of(partners));
            }
            return self.suspects.exact[&key].clone();
        }
        let gap = (a.region == b.region).then(|| Gap::between(algebra, (a.address, a.bytes), (b.address, b.bytes)));
        let known = self.suspects.possible.entry((gap, sampled_warps(algebra, a, b)));
        known.or_insert_with_key(|(gap, warps)| Partners::of(possible_partners(algebra, gap.as_ref(), *warps))).clone()
    }

    fn exact_partners(&mut self, a: &Access, b: &Access) -> Vec<u32> {
        let meetings = self.overlaps.certain(self.algebra, (a.address, a.bytes), (b.address, b.bytes), false);
        let mut partners = vec![0; if meetings.is_some() { self.algebra.tables.size } else { 0 }];
        for (ours, theirs) in meetings.iter().flat_map(|meetings| meetings.iter()) {
            let theirs: Threads = theirs.iter().map(|&u| usize::from(u)).collect();
            for t in ours.iter().map(|&t| usize::from(t)) {
                partners[t] |= theirs.0[warp_of(t)] & !(1 << lane_of(t));
            }
        }
        partners
    }
}

/// One bit a warp. Warps are laid out alike, so the first two and the last stand for all.
fn sampled_warps(algebra: &Algebra, a: &Access, b: &Access) -> u32 {
    let (ours, theirs) = (algebra.threads(a.active), algebra.threads(b.active));
    let warps = || (0..MOST_WARPS).filter(|&warp| ours.0[warp] != 0 && theirs.0[warp] != 0);
    warps().take(2).chain(warps().next_back()).fold(0, |all, warp| all | 1 << warp)
}

fn possible_partners(algebra: &Algebra, gap: Option<&Gap>, warps: u32) -> Vec<u32> {
    let size = algebra.tables.size;
    let mut partners = vec![0; size];
    for t in (0..size).filter(|&t| warps >> warp_of(t) & 1 == 1) {
        let first = t - lane_of(t);
        for u in (first..size.min(first + WARP_SIZE)).filter(|&u| u != t) {
            partners[t] |= u32::from(gap.is_none_or(|gap| gap.can_close(algebra, t, u))) << lane_of(u);
        }
    }
    partners
}
