//! Interned lists of literals, in order. Sets of threads that differ only in their masks share one.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::Literal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Conjunction(u32);

impl Conjunction {
    pub const TRUE: Conjunction = Conjunction(0);
}

pub(super) struct Conjunctions {
    /// Each with the sum of its literals' hashes, so that a list is looked up before it is built.
    lists: Vec<(u64, Box<[Literal]>)>,
    ids: HashTable<Conjunction>,
}

/// The hasher alone is close to linear, and would give many lists the same sum.
fn summand(literal: Literal) -> u64 {
    let hash = FxBuildHasher.hash_one(literal);
    FxBuildHasher.hash_one(hash ^ hash >> 32)
}

impl Conjunctions {
    pub fn new() -> Self {
        Conjunctions { lists: vec![(0, Box::default())], ids: HashTable::new() }
    }

    pub fn literals(&self, list: Conjunction) -> &[Literal] {
        &self.lists[list.0 as usize].1
    }

    pub fn with(&mut self, list: Conjunction, literal: Literal) -> Conjunction {
        let (sum, literals) = &self.lists[list.0 as usize];
        let Err(at) = literals.binary_search(&literal) else { return list };
        let (sum, (before, after)) = (sum.wrapping_add(summand(literal)), literals.split_at(at));
        let is_same = |other: &Conjunction| {
            let (other_sum, other) = &self.lists[other.0 as usize];
            *other_sum == sum
                && other.starts_with(before)
                && other.get(at) == Some(&literal)
                && other[at + 1..] == *after
        };
        if let Some(&known) = self.ids.find(sum, is_same) {
            return known;
        }
        let (id, longer) = (Conjunction(self.lists.len() as u32), [before, &[literal], after].concat());
        self.lists.push((sum, longer.into()));
        self.ids.insert_unique(sum, id, |other| self.lists[other.0 as usize].0);
        id
    }
}
