//! Pairs of accesses that two threads of one block are sure to collide in.

use rustc_hash::FxHashSet;

use super::{Finder, Pair, overlap};
use crate::analysis::domain::{Active, Freedom, Input, Int, Literal, Op, Scale, Sym, Table, Taint, Threads, World};
use crate::analysis::trace::{self, Access, Action, Cover, Memory, Wait};
use crate::analysis::{Debt, Defect, Fault, Reach, Witness, liveness};
use crate::source::Loc;
use crate::warp::{WARP_SIZE, warp_of};

/// How many pairs of threads are tried for one pair of accesses.
const MOST_THREAD_PAIRS: usize = 2048;
/// How many of those that no wait covers are held against their guards, within warps and between them.
const MOST_TRIES: usize = 8;

impl Finder<'_, '_> {
    /// Looks for two threads of one warp, and for two of different warps, that are sure to collide.
    pub(super) fn witness(&mut self, first: usize, second: usize) {
        let (a, b) = (&self.trace.accesses[first], &self.trace.accesses[second]);
        if first == second && (a.is_collective || self.trace.elections.contains(&first)) {
            return;
        }
        let is_shown = match self.meetings(a, b) {
            Some(_) if !self.is_judged(a, b) || self.are_in_meeting_arms(a, b) => return,
            Some(meetings) => self.witness_among(first, second, &meetings),
            None if a.address.sym == b.address.sym && !self.algebra.varies(a.address.sym) => return,
            None => false,
        };
        let mut guards = [a, b].into_iter().flat_map(|access| self.algebra.literals(access.active));
        let is_open = a.address.sym != b.address.sym
            || self.algebra.varies(a.address.sym) && !self.algebra.is_varying_data(a.address.sym)
            || guards.any(|&literal| self.is_intricate(literal));
        if is_open && !is_shown {
            self.witness_by_samples(first, second);
        }
    }

    /// Gives whether it found one.
    fn witness_among(&mut self, first: usize, second: usize, meetings: &overlap::Meetings) -> bool {
        let (a, b) = (&self.trace.accesses[first], &self.trace.accesses[second]);
        let waits = self.waits_between(first, second, false);
        if waits.iter().any(|wait| wait.cover.holds_block()) {
            return true;
        }
        let is_loose =
            |wait: &Wait| matches!(wait.cover, Cover::Mask(mask) if self.algebra.taint(mask).has(Taint::ACTIVE_MASK));
        let holds_lanes = |wait: &&Wait| !is_loose(wait) && self.holds_groups(wait, [a, b], meetings.span);
        // Within a warp, and between warps.
        let is_wanted = [
            !waits.iter().any(holds_lanes) && self.may_race_in_warp(first, second),
            meetings.span > WARP_SIZE && self.may_cross_warps(first, second),
        ];
        let (mut found, mut tries) = ([None; 2], is_wanted.map(|is_wanted| if is_wanted { 0 } else { MOST_TRIES }));
        let mut loose_wait = None;
        let mut pairs = thread_pairs(meetings, self.algebra.threads(a.active), self.algebra.threads(b.active));
        while tries != [MOST_TRIES; 2]
            && let Some(pair) = pairs.next()
        {
            let crosses = warp_of(pair.0) != warp_of(pair.1);
            let kind = usize::from(crosses);
            let covering = || waits.iter().filter(|wait| self.covers(wait, pair));
            if tries[kind] == MOST_TRIES
                || covering().any(|wait| !is_loose(wait))
                || crosses && (self.is_idle([first, second], pair) || !self.crosses_warps(a, b, pair))
            {
                continue;
            }
            tries[kind] += 1;
            match covering().next() {
                _ if !self.collides(a, b, pair, &[]) => {}
                Some(&wait) => loose_wait = Some((wait, pair)),
                None => (found[kind], tries[kind]) = (Some(pair), MOST_TRIES),
            }
        }
        if let Some((wait, pair)) = loose_wait.filter(|_| self.is_fixed_set(a.active) && self.is_fixed_set(b.active)) {
            self.report_loose_wait(wait, a, b, pair);
        }
        found[1] = found[1].filter(|&pair| !self.keeps_to_groups(a, b, pair));
        for pair in found.into_iter().flatten() {
            self.report_pair([first, second], pair, "");
        }
        found != [None; 2]
    }

    pub(super) fn may_race_in_warp(&self, first: usize, second: usize) -> bool {
        match self.is_warp_memory(&self.trace.accesses[first], &self.trace.accesses[second]) {
            true => !self.is_locked(first, second),
            false => !self.is_handed_over(first, second),
        }
    }

    /// A sync of the active lanes is all that orders the two.
    fn report_loose_wait(&mut self, wait: &Wait, a: &Access, b: &Access, pair: Pair) {
        let mut witness = self.describe(a, b, pair);
        witness.text += ", and either can be outside the other's active mask";
        self.facts.note_defect(Defect {
            fault: Fault::ActiveMaskAsGroup,
            site: *wait.loc,
            calls: trace::calls(&self.trace.path(wait.position)),
            guard: None,
            used_at: Some(*b.loc),
            launch: self.root.launch,
            witness,
            debt: Debt::Unknown,
        });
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
        users.of(read.result) & *self.algebra.threads(read.active)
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

    /// The last lanes of a tail read the next warp's slots, and nothing comes of what they get. Where nothing seems to
    /// come of a read in any thread, its use is out of sight.
    pub(super) fn is_idle(&self, times: [usize; 2], (t, u): Pair) -> bool {
        times.into_iter().zip([t, u]).any(|(time, thread)| {
            let access = &self.trace.accesses[time];
            access.action == Action::Read
                && !access.is_collective
                && self.trace.regions[&access.region].memory == Memory::Shared
                && self.live_readers.is_some_and(|known| {
                    let readers = known.get_or_init(|| liveness::live_readers(self.trace, self.algebra));
                    !readers[time].contains(thread) && self.used_reads(readers).contains(access.loc)
                })
        })
    }

    fn used_reads(&self, readers: &[Threads]) -> &FxHashSet<Loc> {
        let used = self.trace.accesses.iter().zip(readers).filter(|(_, readers)| !readers.is_empty());
        self.used_reads.get_or_init(|| used.map(|(access, _)| *access.loc).collect())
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
            _ if a.is_collective || b.is_collective => true,
            Memory::Shared if [a, b].iter().any(|access| access.writes() && self.is_by_elected_thread(access)) => true,
            _ => self.attempt.shape.proved || by_address || by_guard,
        }
    }

    /// As under `threadIdx.x == winner`.
    fn is_by_elected_thread(&self, access: &Access) -> bool {
        let elects = |literal: &Literal| {
            literal.holds && matches!(self.algebra.op(literal.sym), Op::IsZero(value) if value.table != Table::ZERO)
        };
        self.algebra.literals(access.active).iter().any(elects)
    }

    pub(super) fn same_value(&self, (a, t): (Int, usize), (b, u): (Int, usize)) -> bool {
        a.sym == b.sym
            && self.algebra.at(a, t) == self.algebra.at(b, u)
            && self.algebra.class(a.sym, t) == self.algebra.class(b.sym, u)
    }

    /// Whether two values are the same for all samples, as where two threads work out one element on different trips.
    fn compute_alike(&self, (a, t): (Int, usize), (b, u): (Int, usize)) -> bool {
        [Scale::Block, Scale::Warp, Scale::Huge].into_iter().all(|scale| {
            let mut world = World::new(scale, [0; 3]);
            world.value(self.algebra, a).zip(world.value(self.algebra, b)).is_some_and(|(a, b)| a.at(t) == b.at(u))
        })
    }

    fn may_agree(&self, a: (Int, usize), b: (Int, usize)) -> bool {
        let is_hidden =
            |value: Int| self.algebra.varies(value.sym) && self.algebra.traits(value.sym).freedom != Freedom::Free;
        self.same_value(a, b)
            || a.0.sym == b.0.sym && self.algebra.at(a.0, a.1) == self.algebra.at(b.0, b.1) && is_hidden(a.0)
    }

    /// Whether both threads can make their accesses, and the order would matter. The guards in `decided` hold for them.
    pub(super) fn collides(&self, a: &Access, b: &Access, (t, u): Pair, decided: &[Literal]) -> bool {
        let algebra = self.algebra;
        let is_harmless = match (a.action, b.action) {
            _ if a.is_collective || b.is_collective => false,
            (Action::Write(x), Action::Write(y)) => {
                // A thread that is late with the first store still makes the second.
                let ends_alike = algebra.implies(a.active, b.active)
                    && self.same_value((b.address, t), (b.address, u))
                    && self.same_value((y, t), (y, u));
                ends_alike
                    || self.may_agree((x, t), (y, u))
                    || a.loc == b.loc && x != y && self.compute_alike((x, t), (y, u))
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
        let is_one_store = a.writes() && b.writes() && a.loc == b.loc;
        let is_own_data = |sym: Sym| algebra.is_varying_data(sym) && algebra.class(sym, t) != algebra.class(sym, u);
        let may_be_laid_apart = is_one_store || a.writes() && b.writes() && a.address.sym != b.address.sym;
        let is_shared = self.is_in_shared(a) || self.is_undeclared(a);
        let is_open = |literal: &Literal| {
            let in_both = algebra.literals(a.active).contains(literal) && algebra.literals(b.active).contains(literal);
            let traits = algebra.traits(literal.sym);
            let agree = algebra.class(literal.sym, t) == algebra.class(literal.sym, u);
            match algebra.op(literal.sym) {
                _ if traits.taint.has(Taint::ATOMIC) && !agree => false,
                // Where one store meets itself, an equality of data is there to pick one thread.
                Op::IsZero(value) if is_one_store && literal.holds && is_own_data(value.sym) => false,
                _ if decided.contains(literal) => true,
                _ if agree && in_both || !algebra.varies(literal.sym) => true,
                _ if by_address && traits.taint.has(Taint::DATA) && (in_both || traits.freedom != Freedom::Opaque) => {
                    true
                }
                // An equality picks one thread.
                Op::IsZero(_) if literal.holds && in_both => false,
                // Data may elect any thread to store.
                Op::IsZero(value) if literal.holds && value.table != Table::ZERO && traits.taint.has(Taint::DATA) => {
                    a.writes() && b.action == Action::Read && algebra.literals(a.active).contains(literal)
                        || traits.freedom == Freedom::Free
                }
                Op::Negative(_) if in_both && (by_address || self.is_broadcast(a, b)) => true,
                // However one thread's index is computed, a bound that is an argument can be large enough for it.
                Op::Negative(value) if by_address && is_shared && self.has_free_bound(*value) => true,
                _ if traits.freedom == Freedom::Coarse && traits.taint.has(Taint::DATA) => warp_of(t) != warp_of(u),
                _ => traits.freedom == Freedom::Free,
            }
        };
        // Several tests of data round a store to one place are there to pick one thread.
        let data_tests = algebra
            .literals(a.active)
            .iter()
            .filter(|literal| algebra.varies(literal.sym) && algebra.traits(literal.sym).taint.has(Taint::DATA));
        let is_update = a.writes() && b.writes() || (a.active == b.active || a.loc == b.loc) && a.address == b.address;
        let picks_one = is_update && !by_address && data_tests.count() > 1;
        !is_harmless
            && !picks_one
            && !self.mixes_overloads(a, b)
            && !(may_be_laid_apart && (self.rests_on_constant(a) || self.rests_on_constant(b)))
            && algebra.literals(a.active).iter().chain(algebra.literals(b.active)).all(is_open)
            && algebra.feasible(algebra.claims(a.active, t).chain(algebra.claims(b.active, u)))
            && !self.is_kept_out(a, t)
            && !self.is_kept_out(b, u)
            && (self.is_warp_memory(a, b) && !a.is_atomic() || self.matters(a, t, (b, u)) && self.matters(b, u, (a, t)))
    }

    /// Each overload that a call may mean is run. The store of one width does not go with the load of another.
    fn mixes_overloads(&self, a: &Access, b: &Access) -> bool {
        let is_guessed = |access: &Access| {
            self.algebra.literals(access.active).iter().any(|literal| self.trace.choices.contains(&literal.sym))
        };
        a.bytes != b.bytes && is_guessed(a) && is_guessed(b)
    }

    fn is_kept_out(&self, access: &Access, thread: usize) -> bool {
        let mut overruns = self.trace.overruns.iter();
        overruns.any(|(&set, beyond)| beyond.contains(thread) && self.algebra.implies(access.active, set))
    }

    fn has_free_bound(&self, compared: Int) -> bool {
        let algebra = self.algebra;
        let is_argument =
            |term| algebra.input(term) == Some(Input::Given) && algebra.traits(term).freedom == Freedom::Free;
        algebra.terms(compared.sym).iter().any(|term| is_argument(term.0))
    }

    /// Whether an unknown constant sets a store's place or width, as in `if (sizeof(T) == 16) *(int4*)to = x;`. The
    /// author has chosen it to keep the threads' stores apart.
    fn rests_on_constant(&self, store: &Access) -> bool {
        let algebra = self.algebra;
        let is_constant = |atom: &Sym| {
            algebra.input(*atom).is_some()
                && algebra.traits(*atom).freedom == Freedom::Fixed
                && !self.trace.regions.contains_key(atom)
        };
        let compares_constant = |literal: &Literal| match *algebra.op(literal.sym) {
            Op::IsZero(value) => value.constant != 0 && algebra.traits(literal.sym).freedom == Freedom::Fixed,
            _ => false,
        };
        algebra.atoms(store.address.sym).is_some_and(|atoms| atoms.iter().any(is_constant))
            || algebra.literals(store.active).iter().any(compares_constant)
    }

    pub(super) fn witness_retry(&mut self, write: usize, read: usize) {
        let (a, b) = (&self.trace.accesses[write], &self.trace.accesses[read]);
        let threads: Vec<usize> = self.algebra.threads(b.active).iter().collect();
        let Action::Write(value) = a.action else { return };
        let gap = overlap::Gap::between(self.algebra, (a.address, a.bytes), (b.address, b.bytes));
        let is_pair = |&(t, u): &Pair| {
            warp_of(t) == warp_of(u)
                && gap.can_close(self.algebra, t, u)
                && (self.is_library || !self.same_value((value, t), (value, u)))
        };
        let pair = threads.windows(2).map(|pair| (pair[0], pair[1])).find(is_pair);
        if let Some(pair) = pair.filter(|_| self.is_warp_memory(a, b) && !self.has_wait_between(write, read)) {
            let described = self.describe(a, b, pair);
            self.report(
                write,
                read,
                Reach::WARP,
                Some(Witness { text: format!("{}, when both have the same index", described.text), ..described }),
            );
        }
    }
}

/// The different threads that meet, among those that make the accesses.
fn thread_pairs<'m>(
    meetings: &'m overlap::Meetings,
    ours: &'m Threads,
    theirs: &'m Threads,
) -> impl Iterator<Item = Pair> + 'm {
    let members = |class: &'m overlap::Class, threads: &'m Threads| {
        class.iter().map(|&thread| usize::from(thread)).filter(|&thread| threads.contains(thread))
    };
    let pairs = meetings.iter().flat_map(move |(x, y)| {
        let has_others = members(y, theirs).next().is_some();
        let firsts = members(x, ours).filter(move |_| has_others);
        firsts.flat_map(move |t| members(y, theirs).map(move |u| (t, u)))
    });
    pairs.filter(|(t, u)| t != u).take(MOST_THREAD_PAIRS)
}
