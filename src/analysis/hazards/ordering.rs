//! What orders two accesses: the waits between them, and the protocols that threads build from atomics.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Finder, Pair, Pass, WINDOW};
use crate::analysis::domain::{Active, Algebra, Int, Literal, Rivals, Taint};
use crate::analysis::trace::{Access, Cover, Trace, Wait};
use crate::analysis::{Facts, Fault};
use crate::source::Loc;
use crate::warp::{ALL_LANES, WARP_SIZE, lane_of, warp_of};

/// What is worked out once for a trace.
pub(super) struct Order {
    /// Indices into `Trace::waits`: those of the whole block, and those that hold the whole of each warp.
    of_block: Vec<usize>,
    of_warps: Vec<usize>,
    /// For each known mask, the widest aligned group of lanes that it names for every thread.
    mask_spans: FxHashMap<Int, usize>,
    has_pairs: bool,
    /// Some thread waits for a signal.
    has_listener: bool,
    /// The parts of the block that meet other parts at a barrier or a signal.
    parts: Vec<Active>,
    /// The times of the volatile or atomic accesses, and of those among them by which a loop waits.
    signals: Vec<usize>,
    polls: Vec<usize>,
    /// Of the waits and the accesses.
    rivals: Rivals,
}

impl Order {
    pub(super) fn of(trace: &Trace, algebra: &Algebra, facts: &Facts) -> Order {
        let Trace { accesses, waits, .. } = trace;
        let split: FxHashSet<Loc> =
            facts.defects.iter().filter(|it| it.fault == Fault::SplitBarrier).map(|it| it.site).collect();
        let (mut of_block, mut of_warps, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        let mut mask_spans = FxHashMap::default();
        for (at, wait) in waits.iter().enumerate() {
            if let Cover::Mask(mask) = wait.cover
                && mask.is_known()
            {
                mask_spans.entry(mask).or_insert_with(|| span_of(algebra, mask));
            }
            let is_by_all = algebra.mask_id(wait.active) == algebra.mask_id(Active::EVERYONE);
            let holds_warps = match wait.cover {
                Cover::Tile(size) => size % WARP_SIZE == 0 && is_by_all,
                Cover::Mask(mask) => mask.as_constant() == Some(ALL_LANES.into()) && is_by_all,
                cover => cover.is_barrier(),
            };
            of_block.extend(wait.cover.is_barrier().then_some(at));
            of_warps.extend((holds_warps && !wait.paired).then_some(at));
            let meets_others = matches!(wait.cover, Cover::Protocol | Cover::Signal) || split.contains(wait.loc);
            if meets_others && wait.active != Active::EVERYONE && !parts.contains(&wait.active) {
                parts.push(wait.active);
            }
        }
        let signals: Vec<usize> =
            (0..accesses.len()).filter(|&time| accesses[time].volatile || accesses[time].is_atomic()).collect();
        Order {
            of_block,
            of_warps,
            mask_spans,
            has_pairs: waits.iter().any(|wait| wait.paired),
            has_listener: waits.iter().any(|wait| matches!(wait.cover, Cover::Protocol | Cover::Perhaps)),
            parts,
            polls: signals.iter().copied().filter(|&time| accesses[time].polls).collect(),
            signals,
            rivals: Rivals::among(algebra, waits.iter().map(|it| it.active).chain(accesses.iter().map(|it| it.active))),
        }
    }
}

fn span_of(algebra: &Algebra, mask: Int) -> usize {
    let names_group = |size: usize, thread: usize| group_of(size, thread) & !(algebra.at(mask, thread) as u32) == 0;
    let mut sizes = (1..=WARP_SIZE.ilog2()).rev().map(|bits| 1 << bits);
    sizes.find(|&size| (0..algebra.tables.size).all(|thread| names_group(size, thread))).unwrap_or(1)
}

/// The lanes of the thread's aligned group.
fn group_of(size: usize, thread: usize) -> u32 {
    ALL_LANES >> (WARP_SIZE - size) << (lane_of(thread) / size * size)
}

/// Those of the times that lie in the range, both ends included.
fn within(times: &[usize], from: usize, to: usize) -> &[usize] {
    let end = times.partition_point(|&time| time <= to);
    &times[times.partition_point(|&time| time < from).min(end)..end]
}

impl<'r, 'u> Finder<'r, 'u> {
    /// From the nearest back.
    fn before(&self, indices: &[usize], time: usize) -> impl Iterator<Item = &'r Wait<'u>> {
        let waits = &self.trace.waits;
        let earlier = &indices[..indices.partition_point(|&at| waits[at].time <= time)];
        earlier.iter().rev().take(WINDOW).map(move |&at| &waits[at])
    }

    /// The time before which no access can race with this one.
    pub(super) fn last_barrier(&self, time: usize, pass: Pass) -> usize {
        let access = &self.trace.accesses[time];
        let literals = self.algebra.literals(access.active);
        let is_passed = |wait: &&Wait| {
            self.counts(wait, access, access, pass == Pass::Suspects)
                && wait.options.iter().all(|option| literals.contains(option))
        };
        let waits = if pass == Pass::Suspects { &self.order.of_warps } else { &self.order.of_block };
        self.before(waits, time).find(is_passed).map_or(0, |wait| wait.time)
    }

    pub(super) fn barrier_before(&self, time: usize) -> Option<Loc> {
        self.before(&self.order.of_block, time).next().map(|wait| *wait.loc)
    }

    pub(super) fn has_barrier(&self) -> bool {
        !self.order.of_block.is_empty()
    }

    pub(super) fn all_between(&self, first: usize, second: usize) -> &'r [Wait<'u>] {
        let waits = &self.trace.waits;
        &waits[waits.partition_point(|wait| wait.time <= first)..waits.partition_point(|wait| wait.time <= second)]
    }

    pub(super) fn has_wait_between(&self, first: usize, second: usize) -> bool {
        !self.all_between(first, second).is_empty()
    }

    /// A wait lies between this access and each whose time is less than the result.
    pub(super) fn last_wait(&self, time: usize) -> usize {
        self.all_between(0, time).last().map_or(0, |wait| wait.time)
    }

    /// Whether the wait runs when both accesses do: surely, or else possibly.
    fn counts(&self, wait: &Wait, first: &Access, second: &Access, surely: bool) -> bool {
        let is_given =
            |literal| [first, second].iter().any(|access| self.algebra.literals(access.active).contains(literal));
        match surely {
            true => self.algebra.literals(wait.active).iter().all(is_given),
            false => !self.are_exclusive(wait.active, first.active) && !self.are_exclusive(wait.active, second.active),
        }
    }

    /// For the sets of waits and accesses.
    pub(super) fn are_exclusive(&self, a: Active, b: Active) -> bool {
        self.order.rivals.exclusive(self.algebra, a, b)
    }

    /// Code that is out of sight is left out: see `lists_unknown_wait`.
    pub(super) fn waits_between(&self, first: usize, second: usize, surely: bool) -> Vec<&'r Wait<'u>> {
        let Trace { accesses, waits, .. } = self.trace;
        let (a, b) = (&accesses[first], &accesses[second]);
        let orders = |wait: &&Wait| match wait.cover {
            Cover::Perhaps => false,
            Cover::Protocol | Cover::Converged => !surely,
            Cover::Signal => !surely && self.order.has_listener,
            _ => true,
        };
        let between = self.all_between(first, second).iter().filter(orders);
        let mut ordering = Vec::from_iter(between.filter(|wait| self.counts(wait, a, b, surely)));
        if let Some(skipped) = self.skipped_option(&ordering, a, b) {
            ordering.retain(|wait| !self.algebra.literals(wait.active).contains(&skipped));
        }
        if self.order.has_pairs && self.algebra.disjoint(a.active, b.active) {
            // The arms run side by side, so what orders two accesses is that one has passed more of the paired syncs.
            let is_passed =
                |access: &Access, wait: &Wait| wait.paired && self.algebra.implies(access.active, wait.active);
            let [ours, theirs] = [(a, first), (b, second)].map(|(access, time)| {
                Vec::from_iter(waits.iter().take_while(|wait| wait.time <= time).filter(|wait| is_passed(access, wait)))
            });
            ordering.retain(|wait| ours.is_empty() || !is_passed(b, wait));
            ordering.extend(ours.iter().skip(theirs.len()).chain(theirs.iter().skip(ours.len())));
        }
        ordering
    }

    /// A condition under which alone the barriers among the waits run, and which says nothing of the accesses.
    fn skipped_option(&self, waits: &[&Wait], a: &Access, b: &Access) -> Option<Literal> {
        let algebra = self.algebra;
        let is_skipped = |&option: &Literal| {
            let has = |wait: &Wait, literal: Literal| algebra.literals(wait.active).contains(&literal);
            waits.iter().all(|wait| has(wait, option) || !wait.cover.is_barrier() && !has(wait, option.opposite()))
                && [a, b].iter().all(|access| self.is_independent(access, option))
        };
        waits.iter().find(|wait| wait.cover.is_barrier())?.options.iter().copied().find(is_skipped)
    }

    fn is_independent(&self, access: &Access, option: Literal) -> bool {
        let algebra = self.algebra;
        let Some(atoms) = algebra.atoms(option.sym) else { return false };
        let guards = || algebra.literals(access.active).iter().map(|literal| literal.sym);
        // A test of data may be the block's summary of what its threads have tested.
        let is_summary =
            algebra.traits(option.sym).taint.has(Taint::DATA) && guards().any(|it| algebra.is_varying_data(it));
        let is_apart = |sym| algebra.atoms(sym).is_some_and(|own| own.iter().all(|atom| !atoms.contains(atom)));
        !is_summary && guards().chain([access.address.sym]).all(is_apart)
    }

    pub(super) fn skips_barrier(&self, first: usize, second: usize) -> bool {
        let (a, b) = (&self.trace.accesses[first], &self.trace.accesses[second]);
        self.all_between(first, second).iter().any(|wait| wait.cover.is_barrier() && self.counts(wait, a, b, false))
    }

    /// Whether code that is out of sight stands between two accesses that would race without it. It is then listed.
    pub(super) fn lists_unknown_wait(&mut self, first: usize, second: usize) -> bool {
        let (a, b) = (&self.trace.accesses[first], &self.trace.accesses[second]);
        let mut between = self.all_between(first, second).iter();
        let Some(wait) = between.find(|wait| wait.cover == Cover::Perhaps && self.counts(wait, a, b, false)) else {
            return false;
        };
        if self.is_warp_memory(a, b) {
            let memory = &self.trace.regions[&a.region].name;
            let reason = format!("threads race on `{memory}` unless this syncs them, and what it does is not in sight");
            self.facts.unmodelled.entry(*wait.loc).or_insert(reason);
        }
        true
    }

    /// The lanes of the thread's warp that the wait orders it with.
    pub(super) fn lanes_covered(&self, wait: &Wait, thread: usize) -> u32 {
        let waiters = if wait.paired { ALL_LANES } else { self.algebra.threads(wait.active).0[warp_of(thread)] };
        match wait.cover {
            Cover::Grid | Cover::Block | Cover::Protocol | Cover::Signal | Cover::Perhaps => ALL_LANES,
            _ if waiters >> lane_of(thread) & 1 == 0 => 0,
            Cover::Tile(size @ ..WARP_SIZE) => waiters & group_of(size, thread),
            Cover::Mask(mask) if mask.is_known() => waiters & self.algebra.at(mask, thread) as u32,
            Cover::Tile(_) | Cover::Mask(_) | Cover::Converged => waiters,
        }
    }

    /// Whether the wait orders all lanes that make the accesses, within aligned groups of `span` threads. It spares a
    /// look at each pair.
    pub(super) fn holds_groups(&self, wait: &Wait, accesses: [&Access; 2], span: usize) -> bool {
        let held = match wait.cover {
            Cover::Tile(size) if size.is_power_of_two() => size,
            Cover::Tile(_) => 1,
            Cover::Mask(mask) if mask.is_known() => self.order.mask_spans[&mask],
            _ => WARP_SIZE,
        };
        let waiters = self.algebra.threads(wait.active);
        held >= span.min(WARP_SIZE) && accesses.iter().all(|it| self.algebra.threads(it.active).is_subset(waiters))
    }

    pub(super) fn covers(&self, wait: &Wait, (a, b): Pair) -> bool {
        if warp_of(a) == warp_of(b) {
            return self.lanes_covered(wait, a) >> lane_of(b) & 1 == 1;
        }
        let waiters = self.algebra.threads(wait.active);
        match wait.cover {
            Cover::Tile(size) => a / size == b / size && (wait.paired || waiters.contains(a) && waiters.contains(b)),
            Cover::Mask(_) | Cover::Converged => false,
            Cover::Grid | Cover::Block | Cover::Protocol | Cover::Signal | Cover::Perhaps => true,
        }
    }

    /// Waits in the arms of a branch meet across them, which a trace of one arm after the other hides.
    pub(super) fn are_in_meeting_arms(&self, a: &Access, b: &Access) -> bool {
        let algebra = self.algebra;
        let is_with_only = |part: Active, own: &Access, other: &Access| {
            !algebra.disjoint(part, own.active) && algebra.disjoint(part, other.active)
        };
        algebra.disjoint(a.active, b.active)
            && self.order.parts.iter().any(|&part| is_with_only(part, a, b) || is_with_only(part, b, a))
    }

    /// Threads that wait in a loop, or pass a fence and an atomic, order their accesses by a protocol of their own.
    pub(super) fn is_handed_over(&self, first: usize, second: usize) -> bool {
        let is_fenced = !within(&self.trace.fences, first + 1, second).is_empty()
            && !within(&self.order.signals, first, second).is_empty();
        is_fenced || !self.polls_round(first, second).is_empty()
    }

    /// Lanes too, if they wait on an atomic. A wait on a volatile flag relies on lock step like any other exchange.
    pub(super) fn is_locked(&self, first: usize, second: usize) -> bool {
        self.polls_round(first, second).iter().any(|&time| self.trace.accesses[time].is_atomic())
    }

    /// The waits in loops from the barrier before two accesses to the barrier after them.
    fn polls_round(&self, first: usize, second: usize) -> &[usize] {
        let Trace { accesses, waits, .. } = self.trace;
        let start = self.before(&self.order.of_block, first).next().map_or(0, |wait| wait.time);
        let mut end = second;
        if self.algebra.disjoint(accesses[first].active, accesses[second].active) {
            let next = self.order.of_block.iter().map(|&at| waits[at].time).find(|&time| time > second);
            end = next.map_or(accesses.len(), |time| time - 1);
        }
        within(&self.order.polls, start, end)
    }

    /// Whether blocks may order their accesses in any way.
    pub(super) fn has_protocol(&self) -> bool {
        let reaches_other_blocks = |wait: &Wait| matches!(wait.cover, Cover::Grid | Cover::Protocol | Cover::Perhaps);
        !self.trace.fences.is_empty()
            || !self.order.polls.is_empty()
            || self.trace.waits.iter().any(reaches_other_blocks)
    }
}
