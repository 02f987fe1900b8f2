//! Pairs whose addresses or guards differ in their symbols. They are a hazard if threads meet in every sample world.
//!
//! A world has no say if nobody makes one of the accesses in it, or if its arguments are so large that a read of shared
//! memory finds nothing stored. `domain::worlds` has an example.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::overlap::Gap;
use super::{Finder, Pair, Texts};
use crate::analysis::domain::{Atoms, Freedom, Input, Int, Literal, Op, Scale, Sym, Taint, World};
use crate::analysis::trace::{Access, Action, Cover, Wait};
use crate::ir::BinaryOp;
use crate::warp::warp_of;

/// How many runs of the same two texts are tried, and how many pairs in all.
const MOST_REPEATS: usize = 12;
const MOST_PAIRS: usize = 1500;
/// How many pairs of threads are kept from a world, within warps and between them.
const MOST_MEETINGS: usize = 12;
/// How many stores are searched for what a read finds.
const MOST_STORES: usize = 48;
/// How many symbols of an address are searched for a choice.
const MOST_CHOICES: usize = 64;

#[derive(Default)]
pub(super) struct Samples {
    worlds: Vec<World>,
    repeats: FxHashMap<Texts, usize>,
    tried: usize,
}

impl Samples {
    fn take_worlds(&mut self) -> Vec<World> {
        if self.worlds.is_empty() {
            return [Scale::Block, Scale::Warp, Scale::Tiny, Scale::Huge].map(|it| World::new(it, [0; 3])).into();
        }
        std::mem::take(&mut self.worlds)
    }
}

/// The address of each thread that makes an access, in rising order.
pub(super) type Footprint = Vec<(i64, usize)>;

/// How the accesses of a pair are sampled.
#[derive(Default)]
pub(super) struct Plan {
    /// Terms of both addresses whose values are unknown. They keep the threads apart that may differ on them.
    opaque: SmallVec<[Sym; 2]>,
    /// The guards that the worlds decide. The others are judged as for any pair.
    decided: Vec<Literal>,
    /// An address is computed from each thread's own data.
    has_data: bool,
    /// A store's address has an unknown that the other lacks, so the two may well be different buffers.
    has_own_offset: bool,
}

impl Plan {
    pub(super) fn deciding(decided: Vec<Literal>) -> Plan {
        Plan { decided, ..Plan::default() }
    }
}

/// Threads that meet with nothing to order them: in one warp, and in two.
type Meetings = [Vec<Pair>; 2];

impl Finder<'_, '_> {
    pub(super) fn witness_by_samples(&mut self, first: usize, second: usize) {
        let (a, b) = (&self.trace.accesses[first], &self.trace.accesses[second]);
        if !self.is_worth_sampling(a, b) || self.samples.tried == MOST_PAIRS {
            return;
        }
        let waits = self.waits_between(first, second, false);
        // Lanes that sync only their warp have data and sizes that keep them to it.
        if waits.iter().any(|wait| wait.cover != Cover::Converged) {
            return;
        }
        let repeats = self.samples.repeats.entry(self.texts(a, b)).or_default();
        if *repeats == MOST_REPEATS {
            return;
        }
        *repeats += 1;
        self.samples.tried += 1;
        let Some(plan) = self.plan(a, b) else { return };
        let mut worlds = self.samples.take_worlds();
        let meetings = self.meetings_in_all(&mut worlds, [a, b], &plan, &waits);
        self.samples.worlds = worlds;
        if let Some(meetings) = meetings {
            self.report_sampled([first, second], &plan, meetings);
        }
    }

    /// Whether the worlds leave it open that threads meet: they cannot be asked, none has a say, or they disagree.
    pub(super) fn is_open_to_samples(&mut self, first: usize, second: usize) -> bool {
        let (a, b) = (&self.trace.accesses[first], &self.trace.accesses[second]);
        let Some(mut plan) = self.plan(a, b) else { return true };
        let (mut worlds, mut is_open) = (self.samples.take_worlds(), None);
        // The worlds hold only the first block, which tests of the edge of a grid single out.
        plan.decided.retain(|guard| !self.algebra.traits(guard.sym).taint.has(Taint::BLOCK_INDEX));
        let counts = |pair: Pair| warp_of(pair.0) == warp_of(pair.1) || self.crosses_warps(a, b, pair);
        let guards = [self.algebra.literals(a.active), self.algebra.literals(b.active)].concat();
        for world in &mut worlds {
            let [Some(ours), Some(theirs)] = [a, b].map(|access| self.footprint(world, access, &plan)) else {
                continue;
            };
            let mut pairs =
                self.meet(world, [(a, &ours), (b, &theirs)], &[]).into_iter().flatten().filter(|&pair| counts(pair));
            is_open =
                Some(pairs.any(|pair| self.collides(a, b, pair, &guards) && !self.is_idle([first, second], pair)));
            if is_open == Some(true) {
                break;
            }
        }
        self.samples.worlds = worlds;
        is_open.unwrap_or(true)
    }

    /// In global memory a kernel may read anything, and a small argument proves nothing. Only wrapped indices count.
    fn is_worth_sampling(&self, a: &Access, b: &Access) -> bool {
        self.is_in_shared(a)
            || a.address.sym == b.address.sym && self.algebra.varies(a.address.sym) && self.is_fixed_by_block(a)
            || self.is_wrapped_exchange(a, b)
    }

    /// As `a[base + lane]` and `a[base + (key & 31)]` are: no argument or data takes them far apart.
    fn is_wrapped_exchange(&self, a: &Access, b: &Access) -> bool {
        let gap = || Gap::between(self.algebra, (a.address, a.bytes), (b.address, b.bytes));
        let most = 2 * self.algebra.tables.size as i128 * i128::from(a.bytes.max(b.bytes));
        (a.action == Action::Read || b.action == Action::Read)
            && a.address.sym != b.address.sym
            && (self.has_wrapped_index(a) || self.has_wrapped_index(b))
            && gap().play() <= most
    }

    pub(super) fn has_wrapped_index(&self, access: &Access) -> bool {
        let Op::Sum(terms) = self.algebra.op(access.address.sym) else { return false };
        let wraps = |term| matches!(self.algebra.op(term), Op::Binary(BinaryOp::Rem | BinaryOp::BitAnd, ..));
        terms.iter().any(|&(term, _)| wraps(term) && self.algebra.varies(term))
    }

    /// Whether the address rests on nothing but constants and the thread's place in the grid.
    pub(super) fn is_fixed_by_block(&self, access: &Access) -> bool {
        let is_fixed =
            |&atom: &Sym| atom == access.region || matches!(self.algebra.input(atom), Some(Input::BlockIndex(_)));
        self.algebra.traits(access.address.sym).taint == Taint::BLOCK_INDEX
            && self.algebra.atoms(access.address.sym).is_some_and(|atoms| atoms.iter().all(is_fixed))
    }

    fn plan(&self, a: &Access, b: &Access) -> Option<Plan> {
        let algebra = self.algebra;
        let terms = [a, b].map(|access| algebra.terms(access.address.sym));
        let (mut plan, mut atoms, mut has_data) = (Plan::default(), [Atoms::new(), Atoms::new()], [false; 2]);
        for (side, access) in [a, b].into_iter().enumerate() {
            for term in terms[side].iter().filter(|term| term.0 != access.region) {
                let own = algebra.atoms(term.0).filter(|own| own.iter().all(|&atom| self.can_be_chosen(atom)));
                let is_data = own.iter().flatten().any(|&atom| algebra.is_varying_data(atom));
                if terms[1 - side].contains(term) && (own.is_none() || is_data) {
                    plan.opaque.push(term.0);
                    continue;
                }
                // Small data is the one kind that is surely allowed, and it makes `31 - __clz(bits)` large.
                if is_data && term.1 < 0 && matches!(algebra.op(term.0), Op::Apply(..)) {
                    return None;
                }
                has_data[side] |= is_data;
                atoms[side].extend(own?);
            }
        }
        plan.has_data = has_data.contains(&true);
        for (side, (access, other)) in [(a, b), (b, a)].into_iter().enumerate() {
            if access.action == Action::Read {
                continue;
            }
            let is_own = |atom: &Sym| !algebra.varies(*atom) && !atoms[1 - side].contains(atom);
            plan.has_own_offset |=
                atoms[side].iter().any(|atom| is_own(atom) && algebra.input(*atom) != Some(Input::Trips));
            // A queue grows at a loaded or counted place, while others read as far as a loaded count.
            let is_loaded = |sym: Sym| algebra.traits(sym).taint.has(Taint::DATA);
            let appends = atoms[side].iter().any(|atom| is_own(atom) && is_loaded(*atom))
                || has_data[side] && algebra.literals(other.active).iter().any(|literal| is_loaded(literal.sym));
            if appends {
                return None;
            }
        }
        // Two runs of one statement differ in data only where a loop's summary has lost that it cancels out.
        let is_one_text = self.trace.text_of(a) == self.trace.text_of(b);
        if has_data == [true; 2]
            || plan.has_data && is_one_text
            || self.are_unlike_buffers(a, b)
            || self.is_laid_out_by_mode(a, b)
        {
            return None;
        }
        plan.decided = self.decided_guards(a, b, atoms.concat());
        Some(plan)
    }

    /// Each address has an unknown offset that the other lacks, as two arrays in one pool have.
    fn are_unlike_buffers(&self, a: &Access, b: &Access) -> bool {
        let algebra = self.algebra;
        let has_offset = |own: &Access, other: &Access| {
            let others = algebra.terms(other.address.sym);
            algebra.terms(own.address.sym).iter().any(|&(term, _)| {
                !algebra.varies(term)
                    && !algebra.traits(term).taint.has(Taint::TRIP)
                    && others.iter().all(|other| other.0 != term)
            })
        };
        has_offset(a, b) && has_offset(b, a)
    }

    /// One address has an offset such as `buffers == 2 ? size : 0`. No world has the value that the code singles out.
    fn is_laid_out_by_mode(&self, a: &Access, b: &Access) -> bool {
        let algebra = self.algebra;
        let singles_out = |cond: Int| {
            algebra.literal(cond).is_some_and(|literal| {
                matches!(*algebra.op(literal.sym), Op::IsZero(value)
                    if value.constant != 0 && !algebra.varies(literal.sym) && algebra.input(value.sym) == Some(Input::Given))
            })
        };
        let mut pending = Vec::from_iter(self.difference(a.address, b.address).into_iter().map(|term| term.0));
        let mut seen = FxHashSet::default();
        while let Some(sym) = pending.pop().filter(|_| seen.len() < MOST_CHOICES) {
            match *algebra.op(sym) {
                Op::Select(cond, ..) if singles_out(cond) => return true,
                Op::Load(..) => {}
                _ => pending.extend(algebra.operands(sym).iter().map(|it| it.sym).filter(|&it| seen.insert(it))),
            }
        }
        false
    }

    /// Whether the worlds give the atom a value.
    pub(super) fn can_be_chosen(&self, atom: Sym) -> bool {
        let (algebra, taint) = (self.algebra, self.algebra.traits(atom).taint);
        algebra.input(atom).is_some()
            || taint.has(Taint::DATA) && !taint.has(Taint::ACTIVE_MASK)
            || !algebra.varies(atom) && taint == Taint::NONE && !algebra.operands(atom).is_empty()
    }

    /// The guards that bear on the addresses, and those that part threads by arithmetic that a witness cannot undo.
    fn decided_guards(&self, a: &Access, b: &Access, mut known: Vec<Sym>) -> Vec<Literal> {
        let algebra = self.algebra;
        let mut guards = Vec::new();
        for &literal in algebra.literals(a.active).iter().chain(algebra.literals(b.active)) {
            let atoms = algebra.atoms(literal.sym).filter(|atoms| atoms.iter().all(|&atom| self.can_be_chosen(atom)));
            guards.extend(atoms.map(|atoms| (literal, atoms)));
        }
        let (mut decided, in_addresses) = (Vec::new(), known.clone());
        for (literal, atoms) in guards.iter().filter(|(literal, _)| algebra.varies(literal.sym)) {
            if self.is_intricate(*literal) || atoms.iter().any(|atom| in_addresses.contains(atom)) {
                decided.push(*literal);
                known.extend(atoms);
            }
        }
        let uniform = guards.iter().filter(|(literal, _)| !algebra.varies(literal.sym));
        decided.extend(uniform.filter(|(_, atoms)| atoms.iter().all(|atom| known.contains(atom))).map(|guard| guard.0));
        decided
    }

    /// As `threadIdx.x % Width == 0` is.
    pub(super) fn is_intricate(&self, literal: Literal) -> bool {
        let traits = self.algebra.traits(literal.sym);
        self.algebra.varies(literal.sym) && traits.freedom != Freedom::Free && !traits.taint.has(Taint::DATA)
    }

    /// The meetings to report, if no world refutes them.
    fn meetings_in_all(
        &self,
        worlds: &mut [World],
        [a, b]: [&Access; 2],
        plan: &Plan,
        waits: &[&Wait],
    ) -> Option<Meetings> {
        let (mut found, mut hits, mut has_distinct_values) = (Meetings::default(), 0, false);
        for world in worlds.iter_mut().filter(|world| self.is_in_shared(a) || world.scale == Scale::Huge) {
            let [Some(ours), Some(theirs)] = [a, b].map(|access| self.footprint(world, access, plan)) else { continue };
            let sides = [(a, &ours), (b, &theirs)];
            let meetings = self.meet(world, sides, waits);
            let is_empty = |meetings: &Meetings| meetings.iter().all(Vec::is_empty);
            // A row that is long enough leaves only the lanes of one matrix instruction to meet.
            let has_long_rows = world.scale == Scale::Huge && !found[1].is_empty() && !waits.is_empty();
            if is_empty(&meetings) && (!has_long_rows || is_empty(&self.meet(world, sides, &[]))) {
                let finds_nothing = |(access, footprint): (&Access, &Footprint)| {
                    access.action == Action::Read && !self.finds_a_store(world, access, footprint, plan)
                };
                let may_be_too_large = self.is_in_shared(a) && !plan.has_own_offset;
                if !may_be_too_large || ![(a, &ours), (b, &theirs)].into_iter().any(finds_nothing) {
                    return None;
                }
                continue;
            }
            hits += 1;
            // Small offsets make any two buffers overlap, and small strides any two stores.
            let may_be_too_small = plan.has_own_offset || a.writes() && b.writes();
            has_distinct_values |= world.scale == Scale::Huge || world.scale == Scale::Tiny && !may_be_too_small;
            let [lanes, warps] = meetings;
            if found[0].is_empty() {
                found[0] = lanes;
            }
            // Large data would leave a warp's own part of an array.
            if found[1].is_empty() && (!plan.has_data || world.scale == Scale::Tiny) {
                found[1] = warps;
            }
        }
        let only_guards_vary = a.address.sym == b.address.sym && !self.algebra.varies(a.address.sym);
        // Only large sizes get a loop past its exact trips.
        let difference = self.difference(a.address, b.address);
        let is_late_trip = a.writes() != b.writes()
            && matches!(difference[..], [(term, _)] if self.algebra.input(term) == Some(Input::Trips));
        (has_distinct_values && (hits > 1 || is_late_trip || !self.is_in_shared(a)) || only_guards_vary && hits > 0)
            .then_some(found)
    }

    /// `None` if nobody makes the access, or it is undefined.
    pub(super) fn footprint(&self, world: &mut World, access: &Access, plan: &Plan) -> Option<Footprint> {
        let algebra = self.algebra;
        let threads = algebra.threads(access.active).iter();
        let mut footprint: Footprint = threads.map(|thread| (algebra.at(access.address, thread), thread)).collect();
        for &guard in algebra.literals(access.active).iter().filter(|literal| plan.decided.contains(literal)) {
            let holds = world.truth(algebra, guard)?;
            footprint.retain(|&(_, thread)| holds.at(thread) != 0);
        }
        // Sizes that take an index past its member and into the next are not ones that the code is used with.
        if let Some(&(index, length)) = self.trace.member_indices.get(&access.address)
            && let Some(index) = world.value(algebra, index)
        {
            footprint.retain(|&(_, thread)| (0..length).contains(&index.at(thread)));
        }
        for (term, factor) in algebra.terms(access.address.sym).into_iter().filter(|term| term.0 != access.region) {
            let column = if plan.opaque.contains(&term) { None } else { Some(world.value(algebra, term.into())?) };
            for (address, thread) in &mut footprint {
                *address = address.wrapping_add(match &column {
                    Some(column) => column.at(*thread).wrapping_mul(factor),
                    None => (FxBuildHasher.hash_one((term, algebra.class(term, *thread))) >> 8 << 24) as i64,
                });
            }
        }
        if plan.opaque.is_empty() && self.is_in_shared(access) {
            let extent = self.trace.regions[&access.region].bytes.unwrap_or(i64::MAX);
            footprint.retain(|(address, _)| (0..extent).contains(address));
        }
        footprint.sort_unstable();
        Some(footprint).filter(|footprint| !footprint.is_empty())
    }

    fn meet(
        &self,
        world: &mut World,
        [(a, ours), (b, theirs)]: [(&Access, &Footprint); 2],
        waits: &[&Wait],
    ) -> Meetings {
        let mut meetings = Meetings::default();
        for &(address, t) in ours {
            let others = overlapping(theirs, b.bytes, address, a.bytes);
            for &(_, u) in others.iter().take(2).chain(others.iter().skip(2).last()) {
                let found = &mut meetings[usize::from(warp_of(t) != warp_of(u))];
                if t != u && found.len() < MOST_MEETINGS && !waits.iter().any(|wait| self.covers(wait, (t, u))) {
                    found.push((t, u));
                }
            }
        }
        for found in &mut meetings {
            found.retain(|&pair| self.is_order_seen(world, [(a, ours), (b, theirs)], pair));
        }
        meetings
    }

    /// Two stores must differ in value, and a reader must not have made the same store itself.
    fn is_order_seen(&self, world: &mut World, [(a, ours), (b, _)]: [(&Access, &Footprint); 2], (t, u): Pair) -> bool {
        let mut value = |value, thread| Some(world.value(self.algebra, value)?.at(thread));
        let address = |thread: usize| ours.iter().find(|own| own.1 == thread).map(|own| own.0);
        match (a.action, b.action) {
            _ if a.is_collective || b.is_collective => true,
            (Action::Write(x), Action::Write(y)) => value(x, t).zip(value(y, u)).is_some_and(|(x, y)| x != y),
            (Action::Write(x), _) if address(t) == address(u) => value(x, t) != value(x, u),
            _ => true,
        }
    }

    /// Whether any thread reads what some store of the run may have put there.
    fn finds_a_store(&self, world: &mut World, read: &Access, footprint: &Footprint, plan: &Plan) -> bool {
        if self.trace.regions[&read.region].escaped || self.stores.len() > MOST_STORES || self.is_library {
            return true;
        }
        self.stores.iter().map(|&time| &self.trace.accesses[time]).any(|store| {
            let Some(stored) = self.footprint(world, store, plan) else {
                return self
                    .algebra
                    .terms(store.address.sym)
                    .iter()
                    .any(|term| term.0 != store.region && world.value(self.algebra, term.0.into()).is_none());
            };
            footprint.iter().any(|&(address, _)| !overlapping(&stored, store.bytes, address, read.bytes).is_empty())
        })
    }

    fn report_sampled(&mut self, [first, second]: [usize; 2], plan: &Plan, [lanes, warps]: Meetings) {
        let (a, b) = (&self.trace.accesses[first], &self.trace.accesses[second]);
        if self.are_in_meeting_arms(a, b) || first == second && self.trace.elections.contains(&first) {
            return;
        }
        let shows = |&pair: &Pair| self.collides(a, b, pair, &plan.decided) && !self.is_idle([first, second], pair);
        let lanes = lanes.into_iter().filter(|_| self.may_race_in_warp(first, second)).find(shows);
        let warps =
            warps.into_iter().filter(|&pair| self.may_cross_warps(first, second) && self.crosses_warps(a, b, pair));
        let warps = { warps }.find(shows).filter(|&pair| !self.keeps_to_groups(a, b, pair));
        for pair in lanes.into_iter().chain(warps) {
            let proviso = if self.is_fixed_by_block(a) { "" } else { ", for some data or arguments" };
            self.report_pair([first, second], pair, proviso);
        }
    }
}

/// The part of a footprint, whose accesses are `width` bytes each, that touches the bytes from `address` on.
pub(super) fn overlapping(footprint: &Footprint, width: i64, address: i64, bytes: i64) -> &[(i64, usize)] {
    let start = footprint.partition_point(|other| other.0 <= address.saturating_sub(width));
    &footprint[start..footprint.partition_point(|other| other.0 < address.saturating_add(bytes)).max(start)]
}
