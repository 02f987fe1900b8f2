//! Whose elements each read takes. A tail may become shuffles only if no value that is used comes from another tile.

use std::cell::LazyCell;

use rustc_hash::FxHashMap;

use super::domain::{Algebra, Sym, Threads};
use super::trace::{Access, Memory, Trace};
use super::{Borrow, Facts};
use crate::warp::{ALL_LANES, WARP_SIZE, lane_of, warp_of};

/// `readers` has the live readers of each access. With none, every lane counts as live, which costs nothing to find.
pub fn note(trace: &Trace, algebra: &Algebra, facts: &mut Facts, readers: &[Threads]) {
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
    let start = |thread: usize| algebra.at(store.address, thread).wrapping_sub(store.bytes.wrapping_mul(thread as i64));
    // The threads whose slot does not follow that of the thread before.
    let gaps = LazyCell::new(|| Threads::from_iter((1..algebra.tables.size).filter(|&it| start(it) != start(it - 1))));
    let is_packed = |first: usize, size: usize| {
        (gaps.0[warp_of(first)] >> lane_of(first)) & (ALL_LANES >> (WARP_SIZE - size)) & !1 == 0
    };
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
            match distance.unsigned_abs() < tile as u64 {
                true => owner.is_none_or(|owner| owner / tile != reader / tile),
                // In a tile whose slots are spread out, a distant element may be one of them.
                false => !is_packed(reader / tile * tile, tile),
            }
        };
        [2, 4, 8, 16, 32].into_iter().filter(is_crossed).sum::<u8>()
    };
    readers.iter().map(of_reader).fold(0, |all, tiles| all | tiles)
}
