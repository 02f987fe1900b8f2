//! Compares what runs left in global memory.

use std::collections::{BTreeMap, BTreeSet};

use crate::exec::{PAGE_BYTES, Run, Scalar, World, region_of};

/// Floats that atomics add up may be rounded in any order. This is how far apart two such sums may lie.
const SUM_TOLERANCE: f64 = 1e-3;

/// Something that two runs left differently.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    /// By the address of a scalar.
    Memory(u64),
    /// One thread's calls that have no body in sight, by the thread's place in `Run::effects`.
    Effects(usize),
}

/// The scalar that either run stored at an address last.
pub fn scalar_at(first: &Run, second: &Run, address: u64) -> Scalar {
    second.store_at(address).or(first.store_at(address)).map_or(Scalar::U8, |store| store.scalar)
}

fn are_close_sums(world: &mut World, runs: [&Run; 2], address: u64, scalar: Scalar) -> bool {
    if !scalar.is_float() || !runs.iter().any(|run| run.store_at(address).is_some_and(|store| store.is_atomic)) {
        return false;
    }
    let [a, b] = runs.map(|run| scalar.to_f64(run.read(world, address, scalar)));
    let tolerance = if scalar == Scalar::F16 { 0.1 } else { SUM_TOLERANCE };
    (a - b).abs() <= tolerance * a.abs().max(b.abs()).max(100.0) || !a.is_finite() && !b.is_finite()
}

pub fn differences(world: &mut World, first: &Run, second: &Run) -> BTreeSet<Cell> {
    let mut cells = BTreeSet::new();
    let only_second = second.written.keys().filter(|start| !first.written.contains_key(start));
    for &start in first.written.keys().chain(only_second) {
        let (one, other) = (first.page(world, start), second.page(world, start));
        for at in (0..PAGE_BYTES).filter(|at| one[*at] != other[*at]) {
            let scalar = scalar_at(first, second, start + at as u64);
            let address = start + at as u64 / scalar.bytes() * scalar.bytes();
            if !are_close_sums(world, [first, second], address, scalar) {
                cells.insert(Cell::Memory(address));
            }
        }
    }
    let threads = first.effects.iter().zip(&second.effects).enumerate();
    cells.extend(threads.filter(|(_, (one, other))| one.0 != other.0).map(|(thread, _)| Cell::Effects(thread)));
    cells
}

/// The words that were stored to each region, in order of value. Tickets from an atomic leave only this much fixed.
fn contents(run: &Run) -> BTreeMap<u64, Vec<&[u8]>> {
    let mut regions = BTreeMap::<u64, Vec<&[u8]>>::new();
    for (start, page) in &run.written {
        let words = page.bytes.chunks(4).zip(page.stores.iter());
        regions
            .entry(region_of(*start))
            .or_default()
            .extend(words.filter(|(_, store)| store.is_some()).map(|(word, _)| word));
    }
    regions.values_mut().for_each(|words| words.sort_unstable());
    regions
}

/// The part of a run's result that does not depend on what the program leaves undefined.
pub struct Expected {
    pub run: Run,
    /// What other runs of the same input left differently.
    open: BTreeSet<Cell>,
    /// The regions whose values depend on the order of atomics, each with whether they only change places.
    shuffled: BTreeMap<u64, bool>,
}

impl Expected {
    pub fn new(world: &mut World, run: Run, variants: &[Run]) -> Expected {
        let mut open = BTreeSet::new();
        for variant in variants {
            open.extend(differences(world, &run, variant));
        }
        let mut shuffled = BTreeMap::new();
        if run.used_atomics {
            let (own, others) = (contents(&run), Vec::from_iter(variants.iter().map(contents)));
            for cell in &open {
                if let Cell::Memory(address) = cell {
                    let region = region_of(*address);
                    shuffled
                        .entry(region)
                        .or_insert_with(|| others.iter().all(|other| other.get(&region) == own.get(&region)));
                }
            }
        }
        Expected { run, open, shuffled }
    }

    /// Whether no part of the result is open, but for the places that atomics hand out.
    pub fn is_whole(&self) -> bool {
        let is_shuffled = |cell: &Cell| matches!(cell, Cell::Memory(address) if self.shuffled.get(&region_of(*address)) == Some(&true));
        self.open.iter().all(is_shuffled)
    }

    /// Whether any of what the run stored is defined.
    pub fn says_something(&self) -> bool {
        let stored: usize = self.run.written.values().map(|page| page.stores.iter().flatten().count()).sum();
        stored > 2 * self.open.len() || self.is_whole() && has_output(&self.run)
    }

    /// The defined cell that another run gets wrong first.
    pub fn first_wrong(&self, world: &mut World, other: &Run) -> Option<Cell> {
        let mut wrong = differences(world, &self.run, other);
        let (own, others) =
            if self.shuffled.is_empty() { Default::default() } else { (contents(&self.run), contents(other)) };
        let misfilled: BTreeSet<u64> = self
            .shuffled
            .iter()
            .filter(|(region, is_fixed)| **is_fixed && own.get(region) != others.get(region))
            .map(|(region, _)| *region)
            .collect();
        wrong.retain(|cell| match cell {
            Cell::Memory(address) if self.shuffled.contains_key(&region_of(*address)) => {
                misfilled.contains(&region_of(*address))
            }
            _ => !self.open.contains(cell),
        });
        wrong.into_iter().min_by_key(|cell| match *cell {
            Cell::Memory(address) => {
                other.store_at(address).or(self.run.store_at(address)).map_or(0, |store| store.order)
            }
            Cell::Effects(_) => u32::MAX,
        })
    }
}

pub fn has_output(run: &Run) -> bool {
    !run.written.is_empty() || run.effects.iter().any(|(digest, _)| *digest != 0)
}
