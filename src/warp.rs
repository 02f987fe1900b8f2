//! The warp: its width, and the places of threads in it.

/// The lanes of a warp. A mask has one bit for each.
pub const WARP_SIZE: usize = u32::BITS as usize;
/// The last lane, which also picks the lane out of a thread's rank.
pub const LAST_LANE: usize = WARP_SIZE - 1;
/// The mask that names every lane.
pub const ALL_LANES: u32 = u32::MAX;
/// The threads of the largest block.
pub const MOST_THREADS: usize = 1024;
pub const MOST_WARPS: usize = MOST_THREADS / WARP_SIZE;

/// `thread` is a rank in a block, here and below.
pub fn warp_of(thread: usize) -> usize {
    thread / WARP_SIZE
}

pub fn lane_of(thread: usize) -> usize {
    thread % WARP_SIZE
}

/// The rank of lane 0 of the thread's warp.
pub fn first_of_warp(thread: usize) -> usize {
    thread - lane_of(thread)
}
