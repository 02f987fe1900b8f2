//! Finds the pairs of accesses in a trace that nothing orders.
//!
//! The first pass wants witnesses, so any wait that may run counts as one. In code that relies on lock step, a second
//! pass lists what a rewrite must order, and counts only the waits that are sure to run.
//!
//! | Two addresses | Are compared by |
//! |---|---|
//! | have the same uniform symbols: `s[t]`, `s[t + 16]` | their tables, in `witnesses` |
//! | differ in symbols: `s[y * n + x]`, `s[x * n + y]`, `s[key]` | sample values, in `samples` |
//! | lie an argument apart: `a[t]`, `a[t + n]` | solving for it, in `distances` |
//! | are those of two blocks | `blocks` where they are linear, and `wrapped` |

mod blocks;
mod clusters;
mod crossing;
mod distances;
mod ordering;
mod overlap;
mod private;
mod samples;
mod sources;
mod suspects;
mod undecided;
mod updates;
mod witnesses;
mod wrapped;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use self::overlap::Overlaps;
use super::domain::{Algebra, Freedom, Literal, Sym, Threads, Users};
use super::merge::HazardIndex;
use super::roots::Root;
use super::shapes::Attempt;
use super::trace::{self, Access, Action, Memory, Position, Scope, Trace};
use super::{Facts, Hazard, Reach, Side, Witness};
use crate::source::Loc;
use crate::warp::warp_of;

/// How many earlier accesses each one is held against.
const WINDOW: usize = 160;
/// How many more a rewrite's search looks at. Past any of these limits no fix is safe.
const MOST_LOOKBACK: usize = 4000;
const MOST_HAZARDS: usize = 12_000;
const MOST_PAIRS: usize = 200_000;

/// A finished run.
pub struct Subject<'r, 'u> {
    pub trace: &'r Trace<'u>,
    pub algebra: &'r Algebra,
    pub attempt: Attempt,
    pub root: &'r Root,
    pub is_library: bool,
    /// `None` where the trace stops short.
    pub live_readers: Option<&'r OnceCell<Vec<Threads>>>,
}

struct Finder<'r, 'u> {
    trace: &'r Trace<'u>,
    algebra: &'r Algebra,
    attempt: Attempt,
    root: &'r Root,
    is_library: bool,
    live_readers: Option<&'r OnceCell<Vec<Threads>>>,
    order: ordering::Order,
    overlaps: Overlaps,
    samples: samples::Samples,
    suspects: suspects::Suspects,
    /// The times of the distinct stores to the region that is being searched.
    stores: Vec<usize>,
    kept_to_warps: FxHashMap<Sym, bool>,
    users: OnceCell<Users>,
    used_reads: OnceCell<FxHashSet<Loc>>,
    conditions: RefCell<FxHashMap<Sym, Vec<Literal>>>,
    uses_block_index: OnceCell<bool>,
    undecided: undecided::Undecided,
    noted: HazardIndex,
    facts: &'r mut Facts,
}

/// Two threads that show a hazard.
type Pair = (usize, usize);

/// What all pairs share that are reported as one: the texts of the two accesses, and of the code that holds both.
type Texts = [u64; 3];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    Witnesses,
    Suspects,
}

pub fn find(subject: Subject, facts: &mut Facts) {
    let Subject { trace, algebra, attempt, root, is_library, live_readers } = subject;
    let mut finder = Finder {
        trace,
        algebra,
        attempt,
        root,
        is_library,
        live_readers,
        order: ordering::Order::of(trace, algebra, facts),
        overlaps: Overlaps::default(),
        samples: samples::Samples::default(),
        suspects: suspects::Suspects::default(),
        stores: Vec::new(),
        kept_to_warps: FxHashMap::default(),
        users: OnceCell::new(),
        used_reads: OnceCell::new(),
        uses_block_index: OnceCell::new(),
        conditions: RefCell::default(),
        undecided: undecided::Undecided::default(),
        noted: HazardIndex::default(),
        facts,
    };
    let regions = written_regions(trace);
    for (region, times) in &regions {
        finder.find_witnesses(trace.regions[region].memory, times);
    }
    for &(write, read) in &trace.retries {
        finder.witness_retry(write, read);
    }
    finder.find_in_clusters();
    finder.find_suspects(&regions);
    finder.list_undecided();
}

/// The times of the accesses to each region that is not only read.
fn written_regions(trace: &Trace) -> BTreeMap<Sym, Vec<usize>> {
    let changes = trace.accesses.iter().filter(|access| access.action != Action::Read);
    let mut regions: BTreeMap<Sym, Vec<usize>> = changes.map(|access| (access.region, Vec::new())).collect();
    for (time, access) in trace.accesses.iter().enumerate() {
        regions.entry(access.region).and_modify(|times| times.push(time));
    }
    regions
}

impl Finder<'_, '_> {
    fn find_witnesses(&mut self, memory: Memory, times: &[usize]) {
        let (accesses, mut seen) = (&self.trace.accesses, FxHashSet::default());
        let is_new_store = |&time: &usize| {
            accesses[time].action != Action::Read && seen.insert((accesses[time].address, accesses[time].active))
        };
        self.stores = times.iter().copied().filter(is_new_store).collect();
        self.for_each_pair(times, Pass::Witnesses);
        match memory {
            Memory::Global if !self.is_library => {
                self.find_at_distances(times);
                self.find_between_blocks(times);
            }
            Memory::Shared => {
                let finals = self.final_reads(times);
                self.find_after_atomics(times, &finals);
                self.find_by_source(times, &finals);
            }
            _ => {}
        }
        self.note_bins(times);
        self.weigh_undecided();
    }

    /// Visits the pairs with a write among them and no barrier between them.
    fn for_each_pair(&mut self, times: &[usize], pass: Pass) {
        if times.len() > WINDOW && self.is_private(times, pass) {
            return;
        }
        let accesses = &self.trace.accesses;
        let kinds = self.kinds(times);
        let lookback = WINDOW + if pass == Pass::Suspects { MOST_LOOKBACK } else { 0 };
        let (mut all, mut writes, mut seen) = (Recent::default(), Recent::default(), FxHashSet::default());
        for (&second, &kind) in times.iter().zip(&kinds) {
            let access = &accesses[second];
            all.push(second, kind);
            if access.writes() {
                writes.push(second, kind);
            }
            let earlier = if access.writes() { &all } else { &writes };
            let others = earlier.since(self.last_barrier(second, pass));
            let last_wait = self.last_wait(second);
            for &(first, other_kind) in others.iter().rev().take(lookback) {
                let other = &accesses[first];
                if pass == Pass::Witnesses && !self.may_be_compared(other, access) {
                    continue;
                }
                // The trips of a loop repeat the same pair, and the nearest has the fewest waits between.
                let texts = self.texts(other, access);
                let repeat = (other_kind, kind, texts[2], first < last_wait, first == second);
                if seen.insert(repeat) && !self.are_exclusive(other.active, access.active) {
                    match pass {
                        Pass::Witnesses => {
                            self.witness(first, second);
                            self.note_exchange(first, second);
                        }
                        Pass::Suspects => self.suspect(first, second, texts),
                    }
                }
            }
            if self.facts.hazards.len() >= MOST_HAZARDS
                || seen.len() > MOST_PAIRS
                || pass == Pass::Suspects && others.len() > lookback
            {
                log::debug!("the search for races in `{}` hit a limit", self.trace.regions[&access.region].name);
                self.facts.functions.values_mut().for_each(|function| function.incomplete = true);
                return;
            }
        }
    }

    /// Numbers the accesses, alike where one text makes them at one address for the same threads.
    fn kinds(&self, times: &[usize]) -> Vec<usize> {
        let (mut numbers, mut kinds) = (FxHashMap::default(), Vec::new());
        for access in times.iter().map(|&time| &self.trace.accesses[time]) {
            let next = numbers.len();
            kinds.push(*numbers.entry((self.trace.text_of(access), access.address, access.active)).or_insert(next));
        }
        kinds
    }

    fn texts(&self, a: &Access, b: &Access) -> Texts {
        [self.trace.text_of(a), self.trace.text_of(b), self.trace.text(self.trace.common(a.position, b.position))]
    }

    fn may_be_compared(&self, a: &Access, b: &Access) -> bool {
        a.address.sym == b.address.sym
            || [a, b].iter().any(|access| access.extremes.is_some() || self.has_wrapped_index(access))
            || self.is_in_shared(a)
    }

    /// An array that nothing declares may well be.
    fn may_be_shared(&self, access: &Access) -> bool {
        self.algebra.traits(access.region).freedom != Freedom::Free
            && self.trace.regions[&access.region].name.is_empty()
    }

    fn is_in_shared(&self, access: &Access) -> bool {
        self.trace.regions[&access.region].memory == Memory::Shared
    }

    fn is_warp_memory(&self, a: &Access, b: &Access) -> bool {
        a.volatile || b.volatile || self.trace.regions[&a.region].memory != Memory::Global
    }

    fn describe(&self, a: &Access, b: &Access, (t, u): Pair) -> Witness {
        let shape = self.attempt.shape;
        let text =
            format!("in {}, thread {t} {} the element that thread {u} then {}", shape.describe(), verb(a), verb(b));
        let reach = shape.words(*self.algebra.threads(b.active));
        let racers = vec![(t as u32, a.action != Action::Read), (u as u32, b.action != Action::Read)];
        Witness { text, block: shape.extents, reach, racers, ..Witness::default() }
    }

    /// Reports two threads of one block. `proviso` ends the witness's sentence.
    fn report_pair(&mut self, [first, second]: [usize; 2], pair: Pair, proviso: &str) {
        if self.lists_unknown_wait(first, second) {
            return;
        }
        let mut witness = self.describe(&self.trace.accesses[first], &self.trace.accesses[second], pair);
        witness.text += proviso;
        if self.skips_barrier(first, second) {
            witness.text += ", if the block skips the barrier between them";
        }
        let reach = match warp_of(pair.0) == warp_of(pair.1) {
            true => Reach::Lanes(((pair.0 ^ pair.1) + 1).next_power_of_two() as u8),
            false => Reach::Warps,
        };
        self.report(first, second, reach, Some(witness));
    }

    fn report(&mut self, first: usize, second: usize, reach: Reach, witness: Option<Witness>) {
        let (a, b) = (&self.trace.accesses[first], &self.trace.accesses[second]);
        self.undecided.shown.extend(witness.as_ref().map(|_| [*a.loc, *b.loc]));
        let (a_path, b_path) = (self.trace.path(a.position), self.trace.path(b.position));
        let shared = a_path.iter().zip(&b_path).take_while(|(x, y)| x.0 == y.0).count();
        let common = &a_path[..shared];
        let Some((_, function)) = trace::functions(common).next_back() else { return };
        let body = body_of(common);
        let carried_by = match (common.last(), a_path.get(shared), b_path.get(shared)) {
            (Some((_, Scope::Statement(looped))), Some((_, Scope::Trip)), Some((_, Scope::Trip))) => Some(**looped),
            _ => None,
        };
        let warp_memory = self.is_warp_memory(a, b);
        let hazard = Hazard {
            function: function.key,
            first: side(a, &a_path, body),
            second: side(b, &b_path, body),
            carried_by,
            reach,
            warp_memory,
            keeps_to_warps: warp_memory || self.keeps_to_warps(a.region),
            after_barrier: self.barrier_before(second),
            legacy_site: self.suspects.legacy_site.filter(|_| witness.is_none()),
            memory: self.trace.regions[&a.region].name.clone(),
            witness,
            calls: trace::calls(common),
            launch: self.root.launch,
        };
        self.facts.note_hazard(&mut self.noted, hazard);
    }
}

/// Accesses in order, each with its kind. Of one kind only the last two stay, so that a loop's trips do not pile up.
#[derive(Default)]
struct Recent {
    accesses: Vec<(usize, usize)>,
    last_two: FxHashMap<usize, [Option<usize>; 2]>,
}

impl Recent {
    fn push(&mut self, time: usize, kind: usize) {
        let last_two = self.last_two.entry(kind).or_default();
        let [oldest, last] = *last_two;
        *last_two = [last, Some(time)];
        if let Some(oldest) = oldest {
            self.accesses.remove(self.accesses.partition_point(|&(time, _)| time < oldest));
        }
        self.accesses.push((time, kind));
    }

    fn since(&self, start: usize) -> &[(usize, usize)] {
        &self.accesses[self.accesses.partition_point(|&(time, _)| time < start)..]
    }
}

fn verb(access: &Access) -> &'static str {
    match access.action {
        Action::Read => "reads",
        Action::Write(_) => "writes",
        Action::Atomic(_) => "updates",
    }
}

/// Where the scopes of the innermost function start.
fn body_of(path: &[(Position, Scope)]) -> usize {
    path.iter().rposition(|(_, scope)| matches!(scope, Scope::Call(..))).map_or(0, |call| call + 1)
}

/// The access as the function sees it whose scopes start at `body`.
fn side(access: &Access, path: &[(Position, Scope)], body: usize) -> Side {
    let (mut statement, mut expr) = (*access.loc, *access.loc);
    for (_, scope) in &path[body..] {
        match *scope {
            Scope::Statement(loc) => statement = *loc,
            Scope::Trip => {}
            Scope::Call(call, _) => {
                expr = call.copied().unwrap_or(expr);
                break;
            }
        }
    }
    let access_function = trace::functions(path).next_back().map_or(statement, |(_, function)| function.key);
    Side { statement, expr, access: *access.loc, access_function, write: access.action != Action::Read }
}
