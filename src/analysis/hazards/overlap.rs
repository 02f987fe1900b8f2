//! Which threads of two accesses touch the same bytes.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::domain::{Algebra, Int, Partition, Sym, Table, Threads, gcd};
use crate::warp::{MOST_WARPS, warp_of};

/// Threads with one address.
pub type Class = Rc<[u16]>;

#[derive(Clone, Default)]
pub struct Meetings {
    classes: Rc<[(Class, Class)]>,
    /// Threads that meet are in one aligned group of this size.
    pub span: usize,
}

impl Meetings {
    fn of(classes: Vec<(Class, Class)>) -> Meetings {
        // A class is in rising order.
        let differing = |(x, y): &(Class, Class)| x[0].min(y[0]) ^ x[x.len() - 1].max(y[y.len() - 1]);
        let span = (usize::from(classes.iter().map(differing).max().unwrap_or(0)) + 1).next_power_of_two();
        Meetings { classes: classes.into(), span }
    }

    pub fn iter(&self) -> std::slice::Iter<'_, (Class, Class)> {
        self.classes.iter()
    }
}

/// An address, and how many bytes are touched from there.
pub type Extent = (Int, i64);

type Classes = Rc<[((u16, i64), Class)]>;

#[derive(Default)]
pub struct Overlaps {
    classes: FxHashMap<(Table, Partition), Classes>,
    meetings: FxHashMap<(Table, Table, Partition, [i64; 3]), Meetings>,
}

impl Overlaps {
    /// The threads that overlap whatever the symbols are. A thread that meets only itself is left out unless `own`.
    pub fn certain(
        &mut self,
        algebra: &Algebra,
        (a, a_bytes): Extent,
        (b, b_bytes): Extent,
        own: bool,
    ) -> Option<Meetings> {
        let (a_range, b_range) = (algebra.range(a.without_sym()), algebra.range(b.without_sym()));
        if a.sym != b.sym
            || a_range.1.saturating_add(a_bytes) <= b_range.0
            || b_range.1.saturating_add(b_bytes) <= a_range.0
        {
            return None;
        }
        let (partition, shift) = (algebra.traits(a.sym).partition, a.constant.wrapping_sub(b.constant));
        let key = (a.table, b.table, partition, [shift, a_bytes, if own { -b_bytes } else { b_bytes }]);
        if !self.meetings.contains_key(&key) {
            let (first, second) =
                (self.classes(algebra, a.table, partition), self.classes(algebra, b.table, partition));
            let mut meetings = Vec::new();
            let mut from = 0;
            for ((class, address), threads) in first.iter() {
                let address = address.wrapping_add(shift);
                from += second[from..]
                    .iter()
                    .take_while(|(key, _)| *key <= (*class, address.wrapping_sub(b_bytes)))
                    .count();
                let others =
                    second[from..].iter().take_while(|(key, _)| *key < (*class, address.wrapping_add(a_bytes)));
                meetings.extend(
                    others
                        .filter(|(_, others)| own || threads.len() > 1 || threads != others)
                        .map(|(_, others)| (threads.clone(), others.clone())),
                );
            }
            self.meetings.insert(key, Meetings::of(meetings));
        }
        Some(self.meetings[&key].clone()).filter(|meetings| !meetings.classes.is_empty())
    }

    fn classes(&mut self, algebra: &Algebra, table: Table, partition: Partition) -> Classes {
        let classes = self.classes.entry((table, partition)).or_insert_with(|| {
            let keys =
                algebra.tables.classes(partition).iter().copied().zip(algebra.tables.values(table).iter().copied());
            let mut threads: Vec<((u16, i64), u16)> = keys.zip(0..).collect();
            threads.sort_unstable();
            threads
                .chunk_by(|a, b| a.0 == b.0)
                .map(|class| (class[0].0, class.iter().map(|&(_, thread)| thread).collect()))
                .collect()
        });
        classes.clone()
    }
}

/// What an unknown part of a difference may be: a multiple of `stride`, from `low` to `high`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Spread {
    stride: i64,
    low: i128,
    high: i128,
}

impl Spread {
    fn of(algebra: &Algebra, term: Sym, factor: i64) -> Spread {
        let (least, most) = algebra.traits(term).range;
        let [a, b] = [least, most].map(|end| i128::from(end) * i128::from(factor));
        Spread { stride: gcd(0, factor), low: a.min(b), high: a.max(b) }
    }

    fn plus(self, other: Spread) -> Spread {
        Spread {
            stride: gcd(self.stride, other.stride),
            low: self.low.saturating_add(other.low),
            high: self.high.saturating_add(other.high),
        }
    }
}

/// The difference of two addresses, without the names of its symbols. Many pairs of accesses share one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Gap {
    tables: [Table; 2],
    shift: i64,
    bytes: [i64; 2],
    /// From the terms that only one address has.
    loose: Spread,
    /// From the terms of both, for two threads that the partition parts.
    parted: SmallVec<[(Partition, Spread); 2]>,
}

impl Gap {
    pub fn between(algebra: &Algebra, (a, a_bytes): Extent, (b, b_bytes): Extent) -> Gap {
        let (ours, theirs) = (algebra.terms(a.sym), algebra.terms(b.sym));
        let (mut loose, mut parted) = (Spread::default(), SmallVec::<[(Partition, Spread); 2]>::new());
        for &(term, factor) in theirs.iter().filter(|term| !ours.contains(term)) {
            loose = loose.plus(Spread::of(algebra, term, factor.wrapping_neg()));
        }
        for &(term, factor) in &ours {
            let (own, partition) = (Spread::of(algebra, term, factor), algebra.traits(term).partition);
            if !theirs.contains(&(term, factor)) {
                loose = loose.plus(own);
            } else if algebra.varies(term) {
                let both = own.plus(Spread::of(algebra, term, factor.wrapping_neg()));
                match parted.iter_mut().find(|known| known.0 == partition) {
                    Some(known) => known.1 = known.1.plus(both),
                    None => parted.push((partition, both)),
                }
            }
        }
        let shift = a.constant.wrapping_sub(b.constant);
        Gap { tables: [a.table, b.table], shift, bytes: [a_bytes, b_bytes], loose, parted }
    }

    fn widest(&self) -> Spread {
        self.parted.iter().fold(self.loose, |all, &(_, own)| all.plus(own))
    }

    /// How many bytes the symbols can move one address against the other.
    pub fn play(&self) -> i128 {
        let Spread { low, high, .. } = self.widest();
        high.saturating_sub(low)
    }

    /// Whether no two of the threads overlap that are in different warps.
    pub fn parts_warps(&self, algebra: &Algebra, threads: [&Threads; 2]) -> bool {
        let [ours, theirs] = [0, 1].map(|side| {
            let (values, mut ranges) = (algebra.tables.values(self.tables[side]), [None; MOST_WARPS]);
            for thread in threads[side].iter() {
                let value = i128::from(values[thread]);
                let (low, high) = ranges[warp_of(thread)].unwrap_or((value, value));
                ranges[warp_of(thread)] = Some((low.min(value), high.max(value)));
            }
            Vec::from_iter(ranges.into_iter().enumerate().filter_map(|(warp, range)| Some((warp, range?))))
        });
        let (Spread { low, high, .. }, shift) = (self.widest(), i128::from(self.shift));
        let are_apart = |x: (i128, i128), y: (i128, i128)| {
            low.saturating_add(x.0 - y.1 + shift) >= self.bytes[1].into()
                || high.saturating_add(x.1 - y.0 + shift) <= (-self.bytes[0]).into()
        };
        ours.iter().all(|&(warp, x)| theirs.iter().all(|&(other, y)| warp == other || are_apart(x, y)))
    }

    /// Whether the two threads overlap for some values of the symbols.
    pub fn can_close(&self, algebra: &Algebra, first: usize, second: usize) -> bool {
        let (tables, [a_bytes, b_bytes]) = (&algebra.tables, self.bytes);
        let mut spread = self.loose;
        for &(partition, own) in &self.parted {
            if tables.classes(partition)[first] != tables.classes(partition)[second] {
                spread = spread.plus(own);
            }
        }
        let [ours, theirs] = self.tables.map(|table| tables.values(table));
        let known = ours[first].wrapping_sub(theirs[second]).wrapping_add(self.shift);
        let Spread { stride, low, high } = spread;
        low.saturating_add(known.into()) < b_bytes.into()
            && high.saturating_add(known.into()) > (-a_bytes).into()
            && (stride <= b_bytes || known.rem_euclid(stride) < b_bytes || known.rem_euclid(stride) - stride > -a_bytes)
    }
}
