//! The other shapes that a block may have when no launch proves one. A guess gives a witness, and the family a fix.
//!
//! In a guessed block of 256, whole warps agree on `threadIdx.x < blockDim.x / 2`. In one of 45 they do not, so with
//! that run added a shuffle under the test gets its mask from a ballot.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::roots::Root;
use super::{Facts, Reach, Shape};
use crate::warp::{MOST_THREADS, WARP_SIZE};

/// Enough to show who gets to each site: rows that part warps, in a large block and a small one.
const RAGGED: [[u32; 2]; 2] = [[1001, 1], [45, 1]];
const RAGGED_ROWS: [[u32; 2]; 2] = [[45, 22], [5, 9]];
/// The same, for a user who vouches that blocks are whole warps.
const WHOLE: [[u32; 2]; 2] = [[992, 1], [96, 1]];
const WHOLE_ROWS: [[u32; 2]; 2] = [[40, 24], [4, 24]];
/// Lock-step code may have a step for each power of two. If the shape steers it, its accesses are sought in them all.
const WIDTHS: [u32; 8] = [8, 16, 32, 64, 128, 256, 512, 1024];

pub struct Family {
    /// The axes along which the root tells threads apart.
    pub axes: [bool; 3],
    pub most_threads: Option<u32>,
    pub whole_warps: bool,
}

/// Whether a run holds anything that a fix would have to mend.
pub fn needs_fix(facts: &Facts) -> bool {
    let shown = || facts.hazards.iter().filter(|hazard| hazard.witness.is_some());
    // Memory on which warps race too is not mended within a warp.
    let crossing =
        BTreeSet::from_iter(shown().filter(|it| it.reach == Reach::Warps).map(|it| (it.function, &it.memory)));
    !facts.defects.is_empty()
        || facts.sites.values().any(|site| site.intrinsic.is_legacy())
        || shown().any(|it| matches!(it.reach, Reach::Lanes(_)) && !crossing.contains(&(it.function, &it.memory)))
}

/// A hash of the statements that a run got to, and of the pairs of accesses that lanes share in them.
pub fn code_reached(facts: &Facts) -> u64 {
    let shared = facts.hazards.iter().filter(|hazard| matches!(hazard.reach, Reach::Lanes(_)));
    let pairs = BTreeSet::from_iter(shared.map(|hazard| (hazard.first, hazard.second)));
    FxBuildHasher.hash_one((BTreeSet::from_iter(facts.control.keys()), pairs))
}

impl Family {
    fn has_rows(&self) -> bool {
        self.axes[1] || self.axes[2]
    }

    pub fn ragged(&self, root: &Root) -> BTreeSet<Shape> {
        let members = match (self.whole_warps, self.has_rows()) {
            (false, false) => RAGGED,
            (false, true) => RAGGED_ROWS,
            (true, false) => WHOLE,
            (true, true) => WHOLE_ROWS,
        };
        self.allowed(root, members)
    }

    pub fn usual(&self, root: &Root) -> BTreeSet<Shape> {
        self.allowed(root, WIDTHS.map(|width| [width, if self.has_rows() { (128 / width).max(2) } else { 1 }]))
    }

    fn allowed(&self, root: &Root, members: impl IntoIterator<Item = [u32; 2]>) -> BTreeSet<Shape> {
        let shapes = members.into_iter().filter_map(|member| self.fitted(root, member));
        shapes.filter(|shape| !self.whole_warps || shape.is_whole_warps()).collect()
    }

    /// A member with the extents that the launch proves, halved until the kernel allows it.
    fn fitted(&self, root: &Root, [width, height]: [u32; 2]) -> Option<Shape> {
        let tried = match self.axes {
            [_, true, true] => [width, height.div_ceil(2), 2],
            [_, false, true] => [width, 1, height],
            _ => [width, height, 1],
        };
        let mut shape =
            Shape { extents: std::array::from_fn(|axis| root.block[axis].unwrap_or(tried[axis])), proved: false };
        let most = self.most_threads.unwrap_or(u32::MAX).min(MOST_THREADS as u32);
        while shape.extents.iter().fold(1u32, |threads, &extent| threads.saturating_mul(extent)) > most {
            let axis = (0..3).rfind(|&axis| root.block[axis].is_none() && shape.extents[axis] > 1)?;
            shape.extents[axis] /= 2;
        }
        Some(shape)
    }
}

impl Shape {
    pub fn is_whole_warps(self) -> bool {
        self.threads().is_multiple_of(WARP_SIZE as u32)
    }
}

/// Adds what a fix must heed of a run in another shape. The kernel may never be launched so, and so the run reports
/// only lock-step code that the guess did not get to, in a block of a usual size.
pub fn heed(facts: &mut Facts, mut other: Facts, shape: Shape, overflowed: bool) {
    let crosses_warps = other.hazards.iter().any(|hazard| hazard.reach == Reach::Warps);
    let is_usual = shape.is_whole_warps() && shape.threads().is_power_of_two() && !crosses_warps;
    let reported = BTreeSet::from_iter(facts.hazards.iter().filter(|it| it.witness.is_some()).map(|it| it.function));
    other.hazards.retain(|hazard| matches!(hazard.reach, Reach::Lanes(_)) && !overflowed);
    for hazard in other.hazards.iter_mut().filter(|hazard| !is_usual || reported.contains(&hazard.function)) {
        hazard.witness = None;
    }
    if overflowed {
        other.functions.values_mut().for_each(|function| function.shapes.clear());
    }
    if overflowed || !shape.is_whole_warps() {
        other.borrows.clear();
    }
    let Facts { functions, sites, control, conditions, borrows, hazards, .. } = other;
    facts.absorb(&Facts { functions, sites, control, conditions, borrows, hazards, ..Facts::default() });
}
