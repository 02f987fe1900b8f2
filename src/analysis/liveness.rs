//! Which lanes' reads of shared memory matter. A tail may become shuffles only if none of those leaves its tile.
//!
//! The trace is walked backwards. A store is live for the threads whose address a live read takes, and a read is live
//! for the threads whose value feeds a use or a live store.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::domain::{Active, Algebra, Int, Sym, Threads};
use super::trace::{Access, Action, Memory, Trace};
use super::{Borrow, Facts};

#[derive(Default)]
struct LiveBytes {
    /// Offsets by the symbolic part of their address, each with the conditions under which it is read.
    bytes: FxHashMap<Sym, FxHashMap<i64, SmallVec<[Active; 2]>>>,
    all: bool,
}

/// With `exactly` off, every lane counts as live, which costs nothing to find.
pub fn note(trace: &Trace, algebra: &Algebra, facts: &mut Facts, exactly: bool) {
    let readers = if exactly { live_readers(trace, algebra) } else { Vec::new() };
    let mut next_stores: FxHashMap<Sym, &Access> = FxHashMap::default();
    for (time, access) in trace.accesses.iter().enumerate().rev() {
        if access.writes() {
            next_stores.insert(access.region, access);
            continue;
        }
        let is_global = trace.regions[&access.region].memory == Memory::Global;
        let borrow = match (readers.get(time), next_stores.get(&access.region)) {
            (Some(readers), _) if readers.is_empty() => continue,
            (_, None) if is_global => continue,
            (Some(readers), Some(store)) if !is_global => {
                Borrow { store: *store.loc, crosses: crossed_tiles(algebra, access, readers, store) }
            }
            _ => Borrow { store: *access.loc, crosses: u8::MAX },
        };
        facts.note_borrow(*access.loc, borrow);
    }
}

fn crossed_tiles(algebra: &Algebra, read: &Access, readers: &Threads, store: &Access) -> u8 {
    let sym = store.address.sym;
    if read.address.sym != sym || read.bytes != store.bytes || store.bytes <= 0 {
        return u8::MAX;
    }
    let of_reader = |reader: usize| {
        let wanted = algebra.at(read.address, reader);
        let distance = wanted.wrapping_sub(algebra.at(store.address, reader)) / store.bytes;
        let owner = reader.checked_add_signed(distance as isize).filter(|&owner| {
            owner < algebra.tables.size
                && algebra.at(store.address, owner) == wanted
                && algebra.class(sym, owner) == algebra.class(sym, reader)
        });
        let is_crossed = |&tile: &u8| {
            let tile = usize::from(tile);
            distance.unsigned_abs() < tile as u64 && owner.is_none_or(|owner| owner / tile != reader / tile)
        };
        [2, 4, 8, 16, 32].into_iter().filter(is_crossed).sum::<u8>()
    };
    readers.iter().map(of_reader).fold(0, |all, tiles| all | tiles)
}

/// For each access, the threads that go on to use what it read.
fn live_readers(trace: &Trace, algebra: &Algebra) -> Vec<Threads> {
    let mut found = vec![Threads::default(); trace.accesses.len()];
    let mut used: FxHashMap<Sym, Threads> = FxHashMap::default();
    trace.uses.iter().for_each(|&(value, active)| mark(algebra, &mut used, value, active, *algebra.threads(active)));
    let any_mixed = trace.regions.values().any(|region| region.mixed);
    let mut regions: FxHashMap<Sym, LiveBytes> = FxHashMap::default();
    for (time, access) in trace.accesses.iter().enumerate().rev() {
        let (region, threads) = (&trace.regions[&access.region], *algebra.threads(access.active));
        let live = regions.entry(access.region).or_default();
        live.all |= region.escaped || any_mixed || region.memory != Memory::Shared;
        let bytes_of = |thread: usize| {
            (0..access.bytes.min(64)).map(move |byte| algebra.at(access.address, thread).wrapping_add(byte))
        };
        let Action::Write(value) = access.action else {
            let readers = if access.action == Action::Atomic {
                threads
            } else {
                threads & used.get(&access.result).copied().unwrap_or_default()
            };
            found[time] = readers;
            live.all |= !readers.is_empty() && (algebra.varies(access.address.sym) || access.bytes > 64);
            if !live.all && !readers.is_empty() {
                let bytes = live.bytes.entry(access.address.sym).or_default();
                for byte in readers.iter().flat_map(bytes_of) {
                    let reads = bytes.entry(byte).or_default();
                    if reads.last() != Some(&access.active) {
                        reads.push(access.active);
                    }
                }
            }
            continue;
        };
        let is_exact = !live.all
            && !algebra.varies(access.address.sym)
            && live.bytes.iter().all(|(sym, bytes)| *sym == access.address.sym || bytes.is_empty());
        let bytes = live.bytes.entry(access.address.sym).or_default();
        let writers: Threads = threads
            .iter()
            .filter(|&thread| !is_exact || bytes_of(thread).any(|byte| bytes.contains_key(&byte)))
            .collect();
        // A store hides older ones from each read that runs only if the store has, as on one trip of a loop.
        let literals = algebra.literals(access.active);
        if is_exact && literals.iter().all(|literal| !algebra.varies(literal.sym)) {
            for byte in writers.iter().flat_map(bytes_of) {
                let Some(reads) = bytes.get_mut(&byte) else { continue };
                reads.retain(|read| !literals.iter().all(|literal| algebra.literals(*read).contains(literal)));
                if reads.is_empty() {
                    bytes.remove(&byte);
                }
            }
        }
        mark(algebra, &mut used, value, access.active, writers);
    }
    found
}

/// The threads that store each value or decide something by it.
pub fn users(trace: &Trace, algebra: &Algebra) -> FxHashMap<Sym, Threads> {
    let stored = trace.accesses.iter().filter_map(|access| match access.action {
        Action::Write(value) => Some((value, access.active)),
        _ => None,
    });
    let mut used = FxHashMap::default();
    stored
        .chain(trace.uses.iter().copied())
        .for_each(|(value, active)| mark(algebra, &mut used, value, active, *algebra.threads(active)));
    used
}

/// `threads` use the value, and the tests that decide whether they are in `active`.
fn mark(algebra: &Algebra, used: &mut FxHashMap<Sym, Threads>, value: Int, active: Active, threads: Threads) {
    let mut pending: SmallVec<[Sym; 16]> = algebra.literals(active).iter().map(|literal| literal.sym).collect();
    pending.push(value.sym);
    while let Some(sym) = pending.pop() {
        let users = used.entry(sym).or_default();
        if !threads.is_subset(users) {
            *users = *users | threads;
            pending.extend(algebra.operands(sym).into_iter().map(|operand| operand.sym));
        }
    }
}
