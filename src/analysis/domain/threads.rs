//! A set of threads of one block.

use std::ops::{BitAnd, BitOr, Sub};

use crate::warp::{MOST_WARPS, WARP_SIZE, lane_of, warp_of};

/// One word a warp, one bit a lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Threads(pub [u32; MOST_WARPS]);

impl Threads {
    pub fn insert(&mut self, thread: usize) {
        self.0[warp_of(thread)] |= 1 << (lane_of(thread));
    }

    pub fn contains(&self, thread: usize) -> bool {
        self.0[warp_of(thread)] >> (lane_of(thread)) & 1 == 1
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |all, word| all | word) == 0
    }

    pub fn is_subset(&self, other: &Threads) -> bool {
        (*self - *other).is_empty()
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        let (mut warp, mut word) = (0, self.0[0]);
        std::iter::from_fn(move || {
            while word == 0 {
                warp += 1;
                word = *self.0.get(warp)?;
            }
            let lane = word.trailing_zeros() as usize;
            word &= word - 1;
            Some(warp * WARP_SIZE + lane)
        })
    }

    /// The warp of `thread`, cut down to `lanes`.
    pub fn of_warp(thread: usize, lanes: u32) -> Threads {
        let mut threads = Threads::default();
        threads.0[warp_of(thread)] = lanes;
        threads
    }

    /// "thread 3" or "threads 0-31, 64-95".
    pub fn describe(self, noun: &str) -> String {
        const MOST_RANGES: usize = 4;
        let mut ranges: Vec<(usize, usize)> = Vec::new();
        for thread in self.iter() {
            match ranges.last_mut() {
                Some((_, last)) if *last + 1 == thread => *last = thread,
                _ => ranges.push((thread, thread)),
            }
        }
        let spell =
            |&(first, last): &(usize, usize)| if first == last { first.to_string() } else { format!("{first}-{last}") };
        let listed = ranges.iter().take(MOST_RANGES).map(spell).collect::<Vec<_>>().join(", ");
        let plural = if self.count() == 1 { "" } else { "s" };
        format!("{noun}{plural} {listed}{}", if ranges.len() > MOST_RANGES { ", ..." } else { "" })
    }
}

impl FromIterator<usize> for Threads {
    fn from_iter<I: IntoIterator<Item = usize>>(members: I) -> Self {
        let mut threads = Threads::default();
        members.into_iter().for_each(|thread| threads.insert(thread));
        threads
    }
}

impl BitAnd for Threads {
    type Output = Threads;

    fn bitand(self, other: Threads) -> Threads {
        Threads(std::array::from_fn(|warp| self.0[warp] & other.0[warp]))
    }
}

impl BitOr for Threads {
    type Output = Threads;

    fn bitor(self, other: Threads) -> Threads {
        Threads(std::array::from_fn(|warp| self.0[warp] | other.0[warp]))
    }
}

impl Sub for Threads {
    type Output = Threads;

    fn sub(self, other: Threads) -> Threads {
        Threads(std::array::from_fn(|warp| self.0[warp] & !other.0[warp]))
    }
}
