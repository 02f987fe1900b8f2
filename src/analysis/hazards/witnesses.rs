//! Pairs of accesses that two threads of one block are sure to collide in.

use super::{Finder, Pair, overlap};
use crate::analysis::domain::{Active, Freedom, Int, Literal, Op, Sym, Table, Taint, Threads};
use crate::analysis::trace::{self, Access, Action, Cover, Memory, Trace, Wait};
use crate::analysis::{Defect, Fault, Reach, Witness, liveness};
use crate::assumption::AssumptionId;
use crate::ir::BinaryOp;

/// How many pairs of threads are tried for one pair of accesses.
const MOST_THREAD_PAIRS: usize = 2048;
/// How many of those that no wait covers are held against their guards, within warps and between them.
const MOST_TRIES: usize = 8;

impl Finder<'_, '_> {
    /// Looks for two threads of one warp, and for two of different warps, that are sure to collide.
    pub(super) fn witness(&mut self, first: usize, second: usize) {
        let (a, b) = (&self.trace.accesses[first], &self.trace.accesses[second]);
        let Some(meetings) = self.meetings(a, b).filter(|_| self.is_judged(a, b)) else { return };
        if first == second && self.trace.elections.contains(&first) {
            return;
        }
        // Barriers in the arms of a branch pair up across them, which a trace of one arm after the other hides.
        if self.algebra.disjoint(a.active, b.active) && self.has_split_barrier_round(a, b) {
            return;
        }
        let (a_threads, b_threads) = (self.algebra.threads(a.active), self.algebra.threads(b.active));
        let waits = self.waits_between(first, second, false);
        let (mut lanes, mut warps, mut loose_wait, mut tries) = (None, None, None, [0; 2]);
        let pairs = meetings.iter().flat_map(|(x, y)| {
            let (x, y) = (x.iter().map(|&t| usize::from(t)), y.iter().map(|&t| usize::from(t)));
            let (x, y) = (x.filter(|&t| a_threads.contains(t)), y.filter(|&t| b_threads.contains(t)));
            let any = y.clone().next().is_some();
            x.filter(move |_| any).flat_map(move |t| y.clone().map(move |u| (t, u)))
        });
        for pair in pairs.filter(|(t, u)| t != u).take(MOST_THREAD_PAIRS) {
            let within_warp = pair.0 / 32 == pair.1 / 32;
            let (found, tries) =
                (if within_warp { &mut lanes } else { &mut warps }, &mut tries[usize::from(within_warp)]);
            if found.is_some() || *tries == MOST_TRIES || !within_warp && self.is_idle([first, second], pair) {
                continue;
            }
            let mut covering = waits.iter().filter(|wait| self.covers(wait, pair)).peekable();
            let (wait, is_loose) = (
                covering.peek().copied(),
                |wait: &&&Wait| matches!(wait.cover, Cover::Mask(mask) if self.algebra.taint(mask).has(Taint::ACTIVE_MASK)),
            );
            let is_open = covering.all(|wait| is_loose(&wait));
            *tries += usize::from(is_open);
            if is_open && self.collides(a, b, pair) {
                match wait {
                    Some(wait) => loose_wait = Some(((*wait.loc, wait.position), pair)),
                    None => *found = Some(pair),
                }
            }
            if lanes.is_some() && warps.is_some() {
                break;
            }
        }
        if let Some(((site, position), pair)) =
            loose_wait.filter(|_| [a, b].iter().all(|access| self.is_fixed_set(access.active)))
        {
            let witness = Witness {
                text: format!("{}, and either can be outside the other's active mask", self.describe(a, b, pair).text),
                ..self.describe(a, b, pair)
            };
            let calls = trace::calls(&self.trace.path(position));
            self.facts.note_defect(Defect {
                fault: Fault::ActiveMaskAsGroup,
                site,
                calls,
                guard: None,
                used_at: Some(*b.loc),
                launch: self.launch,
                witness,
            });
        }
        let is_trusted = self.attempt.attested && !self.is_library;
        let warps = warps.filter(|_| is_trusted && !self.is_handed_over(first, second));
        let warps = warps.filter(|_| !self.keeps_to_groups(a, b));
        let lanes = lanes.filter(|_| self.is_warp_memory(a, b) || !self.is_handed_over(first, second));
        let width = |(t, u): Pair| Reach::Lanes(((t ^ u) + 1).next_power_of_two() as u8);
        for (reach, pair) in
            [lanes.map(|pair| (width(pair), pair)), warps.map(|pair| (Reach::Warps, pair))].into_iter().flatten()
        {
            self.report(first, second, reach, Some(self.describe(a, b, pair)));
        }
    }

    /// A guard on `thread & (size - 1)` keeps to aligned groups, which no witness may lay across the edge of a warp.
    fn keeps_to_groups(&mut self, a: &Access, b: &Access) -> bool {
        let algebra = self.algebra;
        let is_rank = |term: Sym| match *algebra.op(term) {
            Op::Binary(BinaryOp::BitAnd, a, b) => [(a, b), (b, a)].into_iter().any(|(thread, mask)| {
                thread.table != Table::ZERO && mask.constant == -1 && !mask.is_known() && !algebra.varies(mask.sym)
            }),
            _ => false,
        };
        let tests_rank = |literal: &Literal| matches!(*algebra.op(literal.sym), Op::Negative(value) if algebra.terms(value.sym).iter().any(|term| is_rank(term.0)));
        let is_grouped = [a, b].iter().any(|access| algebra.literals(access.active).iter().any(tests_rank));
        if is_grouped {
            self.facts.suppose_everywhere(AssumptionId::RunTimeGroups);
        }
        is_grouped
    }

    fn has_split_barrier_round(&self, a: &Access, b: &Access) -> bool {
        let is_split = |wait: &&Wait| {
            self.facts.defects.iter().any(|defect| defect.fault == Fault::SplitBarrier && defect.site == *wait.loc)
        };
        self.trace
            .waits
            .iter()
            .filter(is_split)
            .any(|wait| [a, b].iter().any(|access| self.algebra.implies(access.active, wait.active)))
    }

    fn is_broadcast(&self, a: &Access, b: &Access) -> bool {
        a.writes()
            && b.action == Action::Read
            && self.algebra.threads(a.active).count() == 1
            && self.algebra.threads(b.active).count() > 1
    }

    /// All threads often load what only one of them goes on to use.
    pub(super) fn users_of(&self, read: &Access) -> Threads {
        let users = self.users.get_or_init(|| liveness::users(self.trace, self.algebra));
        users.get(&read.result).copied().unwrap_or_default() & *self.algebra.threads(read.active)
    }

    /// The same goes for a thread that an unknown condition picks. These hold wherever the value is used.
    pub(super) fn conditions_of_use(&self, access: &Access) -> Vec<Literal> {
        if access.action != Action::Read || self.algebra.varies(access.result) {
            return Vec::new();
        }
        let mut known = self.conditions.borrow_mut();
        known
            .entry(access.result)
            .or_insert_with(|| liveness::conditions(self.trace, self.algebra, access.result))
            .clone()
    }

    fn matters(&self, access: &Access, thread: usize, other: (&Access, usize)) -> bool {
        let claims = || self.conditions_of_use(access).into_iter().map(|literal| (literal, thread));
        access.action != Action::Read
            || self.users_of(access).contains(thread)
                && self.algebra.feasible(claims().chain(self.algebra.claims(other.0.active, other.1)))
    }

    /// The last lanes of a tail read the next warp's slots, and nothing comes of what they get.
    fn is_idle(&self, times: [usize; 2], (t, u): Pair) -> bool {
        times.into_iter().zip([t, u]).any(|(time, thread)| {
            let access = &self.trace.accesses[time];
            access.action == Action::Read
                && self.trace.regions[&access.region].memory == Memory::Shared
                && self.live_readers.is_some_and(|known| {
                    !known.get_or_init(|| liveness::live_readers(self.trace, self.algebra))[time].contains(thread)
                })
        })
    }

    fn is_fixed_set(&self, active: Active) -> bool {
        self.algebra
            .literals(active)
            .iter()
            .all(|literal| !self.algebra.traits(literal.sym).taint.has(Taint::ACTIVE_MASK))
    }

    /// A read at an unknown index counts if another access wrote both ends of its range: any index would collide.
    fn meetings(&mut self, a: &Access, b: &Access) -> Option<overlap::Meetings> {
        let mut meet = |x: Int, y: Int, own: bool| self.overlaps.certain(self.algebra, (x, a.bytes), (y, b.bytes), own);
        let (writer, ends) = match (a.extremes, b.extremes) {
            (None, Some(ends)) if !b.writes() => (a, ends),
            (Some(ends), None) if !a.writes() => (b, ends),
            _ => return meet(a.address, b.address, false),
        };
        let writers = self.algebra.threads(writer.active);
        let mut at = |end: Int| {
            let meetings = if a.writes() { meet(a.address, end, true) } else { meet(end, b.address, true) }?;
            meetings
                .iter()
                .any(|(x, y)| (if a.writes() { x } else { y }).iter().any(|&t| writers.contains(t.into())))
                .then_some(meetings)
        };
        at(ends.1).and(at(ends.0))
    }

    /// With a guessed shape or stand-in pointers, only code that tells threads apart is evidence of sharing.
    fn is_judged(&self, a: &Access, b: &Access) -> bool {
        let by_address = [a, b].iter().any(|access| access.address.without_sym().as_constant().is_none());
        let by_guard =
            [a, b].iter().any(|access| self.algebra.mask_id(access.active) != self.algebra.mask_id(Active::EVERYONE));
        match self.trace.regions[&a.region].memory {
            // A slot that one thread posts to and others then read is not private.
            Memory::Unplaced => {
                by_address || by_guard && a.volatile || self.is_broadcast(a, b) && a.address.constant != 0
            }
            _ => self.attempt.shape.proved || by_address || by_guard,
        }
    }

    pub(super) fn same_value(&self, (a, t): (Int, usize), (b, u): (Int, usize)) -> bool {
        a.sym == b.sym
            && self.algebra.at(a, t) == self.algebra.at(b, u)
            && self.algebra.class(a.sym, t) == self.algebra.class(b.sym, u)
    }

    fn may_agree(&self, a: (Int, usize), b: (Int, usize)) -> bool {
        let is_hidden =
            |value: Int| self.algebra.varies(value.sym) && self.algebra.traits(value.sym).freedom != Freedom::Free;
        self.same_value(a, b)
            || a.0.sym == b.0.sym && self.algebra.at(a.0, a.1) == self.algebra.at(b.0, b.1) && is_hidden(a.0)
    }

    /// Whether both threads can make their accesses, and the order would matter.
    pub(super) fn collides(&self, a: &Access, b: &Access, (t, u): Pair) -> bool {
        let algebra = self.algebra;
        let is_harmless = match (a.action, b.action) {
            (Action::Write(x), Action::Write(y)) => {
                // A thread that is late with the first store still makes the second.
                let ends_alike = algebra.implies(a.active, b.active)
                    && self.same_value((b.address, t), (b.address, u))
                    && self.same_value((y, t), (y, u));
                ends_alike || self.may_agree((x, t), (y, u))
            }
            // The reader has stored the same value there itself.
            (Action::Write(x), _)
                if algebra.implies(b.active, a.active) && self.same_value((a.address, t), (a.address, u)) =>
            {
                self.may_agree((x, t), (x, u))
            }
            // Every thread clamps the value to the same bound, and once is as good as twice.
            (Action::Read, Action::Write(x))
                if !algebra.varies(x.sym)
                    && a.position == b.position
                    && matches!(*algebra.op(x.sym), Op::Select(_, p, q) if [p, q].contains(&a.result.into())) =>
            {
                true
            }
            // Raising a flag.
            (Action::Write(x), Action::Atomic(_)) | (Action::Atomic(_), Action::Write(x)) => x == Int::ONE,
            (Action::Write(x), Action::Read) | (Action::Read, Action::Write(x)) => {
                x.as_constant().is_some()
                    && a.address == b.address
                    && algebra.threads(if a.writes() { a.active } else { b.active }).count() > 1
                    && !self.is_warp_memory(a, b)
            }
            _ => false,
        };
        let by_address =
            a.address.without_sym().as_constant().is_none() && b.address.without_sym().as_constant().is_none();
        let is_open = |literal: &Literal| {
            let in_both = algebra.literals(a.active).contains(literal) && algebra.literals(b.active).contains(literal);
            let traits = algebra.traits(literal.sym);
            let agree = algebra.class(literal.sym, t) == algebra.class(literal.sym, u);
            match algebra.op(literal.sym) {
                _ if traits.taint.has(Taint::ATOMIC) && !agree => false,
                _ if agree && in_both || !algebra.varies(literal.sym) => true,
                _ if by_address && traits.taint.has(Taint::DATA) && (in_both || traits.freedom != Freedom::Murky) => {
                    true
                }
                // An equality picks one thread.
                Op::IsZero(_) if literal.holds && in_both => false,
                Op::Negative(_) if in_both && (by_address || self.is_broadcast(a, b)) => true,
                _ => traits.freedom == Freedom::Free,
            }
        };
        // Several tests of data round a store to one place are there to pick one thread.
        let data_tests = algebra
            .literals(a.active)
            .iter()
            .filter(|literal| algebra.varies(literal.sym) && algebra.traits(literal.sym).taint.has(Taint::DATA));
        let picks_one = a.writes() && b.writes() && !by_address && data_tests.count() > 1;
        !is_harmless
            && !picks_one
            && algebra.literals(a.active).iter().chain(algebra.literals(b.active)).all(is_open)
            && algebra.feasible(algebra.claims(a.active, t).chain(algebra.claims(b.active, u)))
            && (self.is_warp_memory(a, b) && !a.is_atomic() || self.matters(a, t, (b, u)) && self.matters(b, u, (a, t)))
    }

    /// Threads that wait in a loop, or pass a fence and an atomic, order their accesses by a protocol of their own.
    pub(super) fn is_handed_over(&self, first: usize, second: usize) -> bool {
        let Trace { accesses, fences, .. } = self.trace;
        let (first, second) = (first.min(second), first.max(second));
        let signals = |access: &Access| access.volatile || access.is_atomic();
        let is_fenced =
            fences.iter().any(|&time| first < time && time <= second) && accesses[first..=second].iter().any(signals);
        is_fenced || accesses[..=second].iter().any(|access| access.polls && signals(access))
    }

    pub(super) fn witness_retry(&mut self, write: usize, read: usize) {
        let (a, b) = (&self.trace.accesses[write], &self.trace.accesses[read]);
        let threads: Vec<usize> = self.algebra.threads(b.active).iter().collect();
        let Action::Write(value) = a.action else { return };
        let can_meet = overlap::possible(self.algebra, (a.address, a.bytes), (b.address, b.bytes));
        let is_pair = |&(t, u): &Pair| {
            t / 32 == u / 32 && can_meet(t, u) && (self.is_library || !self.same_value((value, t), (value, u)))
        };
        let pair = threads.windows(2).map(|pair| (pair[0], pair[1])).find(is_pair);
        if let Some(pair) =
            pair.filter(|_| self.is_warp_memory(a, b) && self.waits_between(write, read, false).is_empty())
        {
            let described = self.describe(a, b, pair);
            self.report(
                write,
                read,
                Reach::Lanes(32),
                Some(Witness { text: format!("{}, when both have the same index", described.text), ..described }),
            );
        }
    }
}
