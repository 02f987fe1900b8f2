//! Pairs of accesses that cannot be shown to be apart, which a rewrite must order.
//!
//! They are listed for a run that relies on lock step: one with a hazard within a warp, or with a mask-less intrinsic.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Finder, Pair, Pass, Texts, overlap};
use crate::analysis::domain::{Int, Sym, Taint};
use crate::analysis::trace::{Access, Action};
use crate::analysis::{Reach, Uniformity};
use crate::source::Loc;
use crate::warp::{ALL_LANES, LAST_LANE, MOST_WARPS, WARP_SIZE, lane_of, warp_of};

/// Pairs past this many are taken to be possible without a look at their guards.
const MOST_TRIES: usize = 64;

/// For each thread, the lanes of its warp that it may meet.
type Partners = Rc<[u32]>;

#[derive(Default)]
pub(super) struct Suspects {
    /// The mask-less intrinsic that is the run's only sign of lock step.
    pub legacy_site: Option<Loc>,
    /// The bits in which two lanes may differ that collide, as far as that is reported.
    distances: FxHashMap<Texts, usize>,
    /// By both addresses with the second's constant taken out, their widths, and the warps that were looked at.
    partners: FxHashMap<([Int; 2], [i64; 2], u32), Partners>,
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
    /// an index that only one of the accesses has from data, or with a fence between them.
    fn may_exchange(&self, first: usize, second: usize) -> bool {
        let (algebra, a, b) = (self.algebra, &self.trace.accesses[first], &self.trace.accesses[second]);
        let is_data = |(term, _): &(Sym, i64)| algebra.varies(*term) && algebra.traits(*term).taint.has(Taint::DATA);
        let is_fenced = self.trace.fences.iter().any(|&time| first < time && time <= second);
        (a.action == Action::Read || b.action == Action::Read)
            && (is_fenced || self.difference(a.address, b.address).iter().any(is_data))
    }

    /// Lists the pair if two lanes of a warp may collide in it.
    pub(super) fn suspect(&mut self, first: usize, second: usize, texts: Texts) {
        let (algebra, a, b) = (self.algebra, &self.trace.accesses[first], &self.trace.accesses[second]);
        let reported = self.suspects.distances.get(&texts).copied().unwrap_or(0);
        if first == second || reported == LAST_LANE || !self.is_warp_memory(a, b) && !self.may_exchange(first, second) {
            return;
        }
        let Some(partners) = self.partners(a, b) else { return };
        let waits = self.waits_between(first, second, true);
        let (mut distance, mut tries) = (reported, 0);
        for t in algebra.threads(a.active).iter() {
            let mut lanes = partners[t] & algebra.threads(b.active).0[warp_of(t)];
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
        let is_exact = a.address.sym == b.address.sym && algebra.uniformity_of(a.address.sym) >= Uniformity::WARP;
        let warps = if is_exact { ALL_LANES } else { self.sampled_warps(a, b) };
        let addresses = [a.address, b.address].map(|address| address.plus(b.address.constant.wrapping_neg()));
        let key = (addresses, [a.bytes, b.bytes], warps);
        if !self.suspects.partners.contains_key(&key) {
            let partners = if is_exact { self.exact_partners(a, b) } else { self.possible_partners(a, b, warps) };
            let partners = if partners.iter().all(|&lanes| lanes == 0) { Vec::new() } else { partners };
            self.suspects.partners.insert(key, partners.into());
        }
        Some(self.suspects.partners[&key].clone()).filter(|partners| !partners.is_empty())
    }

    /// One bit a warp. Warps are laid out alike, so the first two and the last stand for all.
    fn sampled_warps(&self, a: &Access, b: &Access) -> u32 {
        let (ours, theirs) = (self.algebra.threads(a.active), self.algebra.threads(b.active));
        let warps = || (0..MOST_WARPS).filter(|&warp| ours.0[warp] != 0 && theirs.0[warp] != 0);
        warps().take(2).chain(warps().next_back()).fold(0, |all, warp| all | 1 << warp)
    }

    fn exact_partners(&mut self, a: &Access, b: &Access) -> Vec<u32> {
        let meetings = self.overlaps.certain(self.algebra, (a.address, a.bytes), (b.address, b.bytes), false);
        let mut partners = vec![0; if meetings.is_some() { self.algebra.tables.size } else { 0 }];
        for (ours, theirs) in meetings.iter().flat_map(|meetings| meetings.iter()) {
            let theirs: crate::analysis::domain::Threads = theirs.iter().map(|&u| usize::from(u)).collect();
            for t in ours.iter().map(|&t| usize::from(t)) {
                partners[t] |= theirs.0[warp_of(t)] & !(1 << lane_of(t));
            }
        }
        partners
    }

    fn possible_partners(&self, a: &Access, b: &Access, warps: u32) -> Vec<u32> {
        let size = self.algebra.tables.size;
        let can_meet = overlap::possible(self.algebra, (a.address, a.bytes), (b.address, b.bytes));
        let mut partners = vec![0; size];
        for t in (0..size).filter(|&t| warps >> warp_of(t) & 1 == 1) {
            let first = t - lane_of(t);
            for u in (first..size.min(first + WARP_SIZE)).filter(|&u| u != t) {
                partners[t] |= u32::from(a.region != b.region || can_meet(t, u)) << lane_of(u);
            }
        }
        partners
    }
}
