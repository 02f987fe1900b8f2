//! Pairs of accesses with no sync between, where no witness is found and none is ruled out.
//!
//! ```cuda
//! tile[t] = x;
//! y = tile[(int)(t * scale)];   // no sample gives this index a value
//! ```
//!
//! Such a pair is no finding, but its function must not look clean, so it is listed.

use rustc_hash::{FxHashMap, FxHashSet};

use super::overlap::Gap;
use super::{Finder, Texts};
use crate::analysis::domain::{Freedom, Input, Op, Table, Threads};
use crate::analysis::trace::{self, Access, Action, Cover};
use crate::source::{Loc, Span};

/// How many pairs are looked at in one array, and how many runs of the same two texts.
const MOST_PAIRS: usize = 256;
const MOST_REPEATS: usize = 4;
/// How many threads of one access are held against all of the other.
const MOST_THREADS: usize = 8;

struct Open {
    texts: Texts,
    function: Span,
    place: Loc,
    reason: String,
}

#[derive(Default)]
pub(super) struct Undecided {
    open: Vec<Open>,
    pairs: Vec<[usize; 2]>,
    repeats: FxHashMap<Texts, usize>,
    /// The pairs of places that have a witness.
    pub shown: FxHashSet<[Loc; 2]>,
}

impl Finder<'_, '_> {
    /// A run that passed its budget has its kernel listed already.
    fn is_listed(&self) -> bool {
        self.live_readers.is_none() || !self.facts.skipped.is_empty()
    }

    /// Keeps the pair for a look once the search for witnesses is over.
    pub(super) fn note_exchange(&mut self, first: usize, second: usize) {
        if !self.is_listed() && self.is_exchange(&self.trace.accesses[first], &self.trace.accesses[second]) {
            self.note_if_unordered(first, second);
        }
    }

    /// Bins are cleared before atomics add to them, and read after. That holds of global memory too.
    pub(super) fn note_bins(&mut self, times: &[usize]) {
        let accesses = &self.trace.accesses;
        let is_binned = |&time: &usize| {
            accesses[time].action == Action::Atomic(true) && self.algebra.varies(accesses[time].address.sym)
        };
        let mut phases = times.windows(2).filter(|pair| is_binned(&pair[0]) != is_binned(&pair[1])).peekable();
        if self.is_listed() || phases.peek().is_none() || !self.has_barrier() && !self.is_in_shared(&accesses[times[0]])
        {
            return;
        }
        let finals = self.final_reads(times);
        let is_step = |pair: &&[usize]| {
            let (a, b) = (&accesses[pair[0]], &accesses[pair[1]]);
            (a.writes() || finals.contains(&pair[1])) && !self.are_offset(a, b)
        };
        for pair in Vec::from_iter(phases.filter(is_step)) {
            self.note_if_unordered(pair[0], pair[1]);
        }
    }

    fn note_if_unordered(&mut self, first: usize, second: usize) {
        let (a, b) = (&self.trace.accesses[first], &self.trace.accesses[second]);
        let texts = self.texts(a, b);
        let is_unordered = self.undecided.pairs.len() < MOST_PAIRS
            && self.undecided.repeats.get(&texts) != Some(&MOST_REPEATS)
            && a.position != b.position
            && self.all_between(first, second).iter().all(|it| matches!(it.cover, Cover::Converged | Cover::Perhaps))
            && self.waits_between(first, second, false).iter().all(|wait| wait.cover == Cover::Converged)
            && !self.algebra.exclusive(a.active, b.active)
            && !self.is_handed_over(first, second)
            && !self.are_in_meeting_arms(a, b);
        if is_unordered {
            *self.undecided.repeats.entry(texts).or_default() += 1;
            self.undecided.pairs.push([first, second]);
        }
    }

    /// Keeps those of an array's pairs that are still open.
    pub(super) fn weigh_undecided(&mut self) {
        for [first, second] in std::mem::take(&mut self.undecided.pairs) {
            let (a, b) = (&self.trace.accesses[first], &self.trace.accesses[second]);
            let (texts, path) = (self.texts(a, b), self.trace.path(self.trace.common(a.position, b.position)));
            let Some((_, function)) = trace::functions(&path).next_back() else { continue };
            if self.undecided.open.iter().filter(|open| open.function == function.span).count() == MOST_REPEATS
                || self.undecided.open.iter().any(|open| open.texts == texts)
                || self.undecided.shown.contains(&[*a.loc, *b.loc])
                || !self.may_meet(a, b)
                || !(a.is_atomic() || b.is_atomic() || self.is_open_to_samples(first, second))
            {
                continue;
            }
            let name = &self.trace.regions[&a.region].name;
            let memory = if name.is_empty() { "the same memory".to_owned() } else { format!("`{name}`") };
            let earlier = if a.action == Action::Read { "read of" } else { "store to" };
            let reason = format!("no sync parts this from an earlier {earlier} {memory}, and threads may meet there");
            let place = super::side(b, &self.trace.path(b.position), super::body_of(&path)).expr;
            self.undecided.open.push(Open { texts, function: function.span, place, reason });
        }
    }

    /// One entry is enough to send a reader to a function. A pair that the fix of a finding orders needs none.
    pub(super) fn list_undecided(&mut self) {
        for Open { texts, function, place, reason } in std::mem::take(&mut self.undecided.open) {
            let mut listed = self.facts.undecided.keys().chain(self.facts.unmodelled.keys());
            if !listed.any(|known| function.contains(known.span)) && !self.suspects.has(&texts) {
                self.facts.undecided.insert(place, reason);
            }
        }
    }

    /// A plain store and another kind of access, at unlike addresses in what may be one buffer of shared memory.
    fn is_exchange(&self, a: &Access, b: &Access) -> bool {
        let algebra = self.algebra;
        let (store, other) = if a.writes() { (a, b) } else { (b, a) };
        // What a call with no body hands out may be shared memory.
        let is_lent = *algebra.op(a.region) == Op::Fresh
            && algebra.traits(a.region).freedom == Freedom::Opaque
            && store.address.table != Table::ZERO;
        if other.writes()
            || other.action == Action::Atomic(false)
            || a.address == b.address
            || !(self.is_in_shared(a) || is_lent)
        {
            return false;
        }
        let difference = self.difference(a.address, b.address);
        // Data that is added to each thread's own base keeps to that thread's part.
        let is_own_part = a.address.table == b.address.table
            && a.address.table != Table::ZERO
            && !difference.is_empty()
            && difference.iter().all(|&(term, _)| algebra.is_varying_data(term));
        // One pitch may make the two spellings the same.
        let is_respelled = || {
            matches!(difference[..], [(term, _)] if matches!(algebra.op(term), Op::Scaled(..)))
                && !self.is_foreign(store, other, *algebra.threads(other.active))
        };
        // A late trip that is past the end of a member array is never made, and does not reach the next member.
        let is_past_member = |access: &Access| {
            let member = self.trace.member_indices.get(&access.address);
            member.is_some_and(|&(index, length)| algebra.range(index).0 >= length)
        };
        !(self.are_offset(a, b) || is_own_part || is_past_member(a) || is_past_member(b) || is_respelled())
    }

    /// An unknown that only one address has, and that all threads agree on, lays out two buffers.
    fn are_offset(&self, a: &Access, b: &Access) -> bool {
        let is_offset = |term| !self.algebra.varies(term) && self.algebra.input(term) != Some(Input::Trips);
        self.difference(a.address, b.address).into_iter().any(|(term, _)| is_offset(term))
    }

    fn may_meet(&self, a: &Access, b: &Access) -> bool {
        let algebra = self.algebra;
        let [ours, theirs]: [Threads; 2] = [a, b].map(|access| match access.action {
            Action::Read => self.users_of(access),
            _ => *algebra.threads(access.active),
        });
        let gap = Gap::between(algebra, (a.address, a.bytes), (b.address, b.bytes));
        let mut some = ours.iter().step_by(ours.count().div_ceil(MOST_THREADS) | 1);
        some.any(|t| theirs.iter().any(|u| t != u && gap.can_close(algebra, t, u)))
    }
}
