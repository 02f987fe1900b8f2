//! Which threads go on to use what they read from shared memory.
//!
//! The trace is walked backwards. A store is live for the threads whose address a live read takes, and a read is live
//! for the threads whose value feeds a use or a live store. A loop's general trip is walked again until it adds no live
//! byte, since a value may creep from lane to lane over many trips.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::domain::{Active, Algebra, Int, Literal, Sym, Taint, Threads, Users};
use super::trace::{Access, Action, Memory, Trace};

/// Once the walk has visited this many times as many accesses as there are, all memory counts as live in a loop.
const MOST_WALKS: usize = 24;

/// The conditions under which a byte is read, and a thread for which they hold whenever they do for any of its readers.
type Reader = (Active, Option<usize>);

/// The conditions of the next trip say nothing of this one's.
const NEXT_TRIP: Reader = (Active::EVERYONE, None);

/// No access is cut into pieces of more bytes than this.
const LARGEST_GRAIN: i64 = 16;

#[derive(Clone, Default)]
struct LiveBytes {
    /// Offsets by the symbolic part of their address. The first byte of a grain stands for the rest.
    bytes: FxHashMap<Sym, FxHashMap<i64, SmallVec<[Reader; 2]>>>,
    all: bool,
}

struct Walk<'w, 'u> {
    trace: &'w Trace<'u>,
    algebra: &'w Algebra,
    any_mixed: bool,
    grains: FxHashMap<Sym, i64>,
    used: Users,
    regions: FxHashMap<Sym, LiveBytes>,
    readers: Vec<Threads>,
    visits: usize,
}

/// For each access, the threads that go on to use what it read.
pub fn live_readers(trace: &Trace, algebra: &Algebra) -> Vec<Threads> {
    let mut walk = Walk {
        trace,
        algebra,
        any_mixed: trace.regions.values().any(|region| region.mixed),
        grains: grains(trace, algebra),
        used: Users::new(algebra),
        regions: FxHashMap::default(),
        readers: vec![Threads::default(); trace.accesses.len()],
        visits: 0,
    };
    for &(value, active) in &trace.uses {
        walk.used.mark(algebra, value, active, *algebra.threads(active));
    }
    walk.over(0..trace.accesses.len(), &trace.repeats);
    walk.readers
}

/// For each region, the largest power of two that divides the known offset and the width of each access.
fn grains(trace: &Trace, algebra: &Algebra) -> FxHashMap<Sym, i64> {
    let (mut bits_of_tables, mut grains) = (FxHashMap::default(), FxHashMap::default());
    for Access { region, address, bytes, .. } in &trace.accesses {
        let bits_of_table = || algebra.tables.values(address.table).iter().fold(0, |bits, value| bits | value);
        let grain: &mut i64 = grains.entry(*region).or_insert(LARGEST_GRAIN);
        let bits =
            *grain | bytes | address.constant | *bits_of_tables.entry(address.table).or_insert_with(bits_of_table);
        *grain = 1 << bits.trailing_zeros();
    }
    grains
}

impl Walk<'_, '_> {
    /// `repeats` are the general trips among those accesses.
    fn over(&mut self, mut times: Range<usize>, mut repeats: &[Range<usize>]) {
        while !times.is_empty() {
            match repeats.split_last().filter(|(last, _)| last.end == times.end) {
                Some((last, rest)) => {
                    let inner;
                    (repeats, inner) = rest.split_at(rest.partition_point(|other| other.end <= last.start));
                    self.repeat(last, inner);
                    times.end = last.start;
                }
                None => {
                    times.end -= 1;
                    self.visit(times.end);
                }
            }
        }
    }

    fn repeat(&mut self, times: &Range<usize>, inner: &[Range<usize>]) {
        let stores = || self.trace.accesses[times.clone()].iter().filter(|access| access.writes());
        let mut written: Vec<Sym> = stores().map(|store| store.region).collect();
        written.sort_unstable();
        written.dedup();
        // One symbol stands for another address on each trip.
        for store in stores().filter(|store| self.algebra.taint(store.address).has(Taint::TRIP)) {
            self.regions.entry(store.region).or_default().all = true;
        }
        loop {
            let is_spent = self.visits > MOST_WALKS * self.trace.accesses.len();
            let mut at_end = Vec::new();
            for region in &written {
                let live = self.regions.entry(*region).or_default();
                live.all |= is_spent;
                at_end.push(live.clone());
            }
            self.over(times.clone(), inner);
            let mut grew = false;
            for (region, mut live) in written.iter().zip(at_end) {
                let at_start = &self.regions[region];
                grew |= at_start.all && !std::mem::replace(&mut live.all, true);
                for (sym, bytes) in at_start.bytes.iter().filter(|_| !live.all) {
                    for (byte, readers) in bytes {
                        let known = live.bytes.entry(*sym).or_default().entry(*byte).or_default();
                        if !known.contains(&NEXT_TRIP) && readers.iter().any(|reader| !known.contains(reader)) {
                            known.push(NEXT_TRIP);
                            grew = true;
                        }
                    }
                }
                self.regions.insert(*region, live);
            }
            if !grew {
                return;
            }
        }
    }

    fn visit(&mut self, time: usize) {
        self.visits += 1;
        let access = &self.trace.accesses[time];
        let region = &self.trace.regions[&access.region];
        self.regions.entry(access.region).or_default().all |=
            region.escaped || self.any_mixed || region.memory != Memory::Shared;
        match access.action {
            Action::Write(value) => self.store(access, value),
            _ => self.readers[time] = self.readers[time] | self.read(access),
        }
    }

    fn read(&mut self, access: &Access) -> Threads {
        let (algebra, live) = (self.algebra, self.regions.entry(access.region).or_default());
        let mut readers = *algebra.threads(access.active);
        if !access.is_atomic() {
            readers = readers & self.used.of(access.result);
        }
        live.all |= !readers.is_empty() && (algebra.varies(access.address.sym) || access.bytes > 64);
        if live.all || readers.is_empty() {
            return readers;
        }
        let (bytes, grain) = (live.bytes.entry(access.address.sym).or_default(), self.grains[&access.region]);
        for thread in readers.iter() {
            for byte in bytes_of(algebra, access, thread, grain) {
                let known = bytes.entry(byte).or_default();
                match known.iter_mut().rev().take(4).find(|reader| reader.0 == access.active) {
                    Some(reader) => reader.1 = reader.1.filter(|&other| agree(algebra, access.active, other, thread)),
                    None => known.push((access.active, Some(thread))),
                }
            }
        }
        readers
    }

    fn store(&mut self, access: &Access, value: Int) {
        let (algebra, live) = (self.algebra, self.regions.entry(access.region).or_default());
        let is_exact = !live.all
            && !algebra.varies(access.address.sym)
            && live.bytes.iter().all(|(sym, bytes)| *sym == access.address.sym || bytes.is_empty());
        if !is_exact {
            return self.used.mark(algebra, value, access.active, *algebra.threads(access.active));
        }
        let (bytes, grain) = (live.bytes.entry(access.address.sym).or_default(), self.grains[&access.region]);
        let is_live = |&thread: &usize| bytes_of(algebra, access, thread, grain).any(|it| bytes.contains_key(&it));
        let writers: Threads = algebra.threads(access.active).iter().filter(is_live).collect();
        for writer in writers.iter() {
            // A store hides older ones from each read that runs only if the store has, as on one trip of a loop.
            let is_hidden = |&(active, reader): &Reader| {
                let literals = algebra.literals(access.active);
                literals.iter().all(|literal| algebra.literals(active).contains(literal))
                    && match reader {
                        Some(reader) => agree(algebra, access.active, reader, writer),
                        None => literals.iter().all(|literal| !algebra.varies(literal.sym)),
                    }
            };
            for byte in bytes_of(algebra, access, writer, grain) {
                let Some(readers) = bytes.get_mut(&byte) else { continue };
                readers.retain(|reader| !is_hidden(reader));
                if readers.is_empty() {
                    bytes.remove(&byte);
                }
            }
        }
        self.used.mark(algebra, value, access.active, writers);
    }
}

/// Whether the unknown conditions of a set hold for both threads or for neither.
fn agree(algebra: &Algebra, active: Active, a: usize, b: usize) -> bool {
    algebra.literals(active).iter().all(|literal| algebra.class(literal.sym, a) == algebra.class(literal.sym, b))
}

fn bytes_of(algebra: &Algebra, access: &Access, thread: usize, grain: i64) -> impl Iterator<Item = i64> + use<> {
    let first = algebra.at(access.address, thread);
    (0..access.bytes.min(64)).step_by(grain as usize).map(move |byte| first.wrapping_add(byte))
}

/// Each value that is stored or decides something, with the threads for which it is.
fn uses(trace: &Trace) -> impl Iterator<Item = (Int, Active)> {
    let stored = trace.accesses.iter().filter_map(|access| match access.action {
        Action::Write(value) => Some((value, access.active)),
        _ => None,
    });
    stored.chain(trace.uses.iter().copied())
}

/// The threads that store each value or decide something by it.
pub fn users(trace: &Trace, algebra: &Algebra) -> Users {
    let mut used = Users::new(algebra);
    uses(trace).for_each(|(value, active)| used.mark(algebra, value, active, *algebra.threads(active)));
    used
}

/// The conditions that all uses of a symbol lie under, other than tests of itself.
pub fn conditions(trace: &Trace, algebra: &Algebra, sym: Sym) -> Vec<Literal> {
    let dependents = algebra.dependents(sym);
    let mut guards =
        uses(trace).map(|(value, active)| (value, algebra.literals(active))).filter(|(value, literals)| {
            dependents.contains(&value.sym) || literals.iter().any(|literal| dependents.contains(&literal.sym))
        });
    let mut common = guards.next().map_or(Vec::new(), |(_, literals)| literals.to_vec());
    common.retain(|literal| !dependents.contains(&literal.sym));
    guards.for_each(|(_, literals)| common.retain(|literal| literals.contains(literal)));
    common
}
