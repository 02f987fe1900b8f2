//! What a run is given, and what it ends in.

use rustc_hash::FxHashMap;

use super::number::Scalar;
use super::races::{Race, Racy};
use super::world::{PAGE_BYTES, PageBytes, World};
use crate::ir::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grid {
    pub block: [u32; 3],
    pub size: [u32; 3],
    /// The blocks that are run, one after the other.
    pub blocks: Vec<[u32; 3]>,
    /// Only the first warps of each block are run.
    pub most_warps: Option<usize>,
}

impl Grid {
    pub fn threads(&self) -> u32 {
        self.block.iter().product()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// As on Pascal: each warp in lock step, no mask is waited for, and any lane arrives at a barrier for its warp.
    LockStep,
    /// The whole block in lock step, so that a barrier under a guard holds just the threads that get there.
    BlockStep,
    /// As from Volta: a thread waits only where it says so, and nothing else orders its accesses.
    Independent,
}

#[derive(Clone, Copy)]
pub struct Settings<'r> {
    pub schedule: Schedule,
    /// Each byte of a value that nothing defines, such as unwritten memory.
    pub garbage: u8,
    /// Each byte of what a shuffle reads from a lane that takes no part.
    pub absent: u8,
    /// Warps, and the lanes of a store or an atomic, go from the last to the first.
    pub reversed: bool,
    /// No two lanes count as running together, so `__activemask()` names the caller alone.
    pub scattered: bool,
    pub finds_races: bool,
    /// These accesses, which raced in an earlier run, load or store garbage.
    pub spoiled: Option<&'r Racy>,
    /// How many operations the warps may do in all.
    pub budget: u64,
}

impl Settings<'_> {
    pub fn new(schedule: Schedule, garbage: u8, budget: u64) -> Self {
        let (reversed, scattered, finds_races) = (false, false, false);
        Settings { schedule, garbage, absent: garbage, reversed, scattered, finds_races, spoiled: None, budget }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// Code that cannot be run.
    Unknown(Name),
    NoEnd,
    Trap,
    WildAddress,
    /// A load gives garbage and the run goes on. A store ends it.
    OutOfBounds,
    DivisionByZero,
    /// Other threads wait at this other operation.
    SplitBarrier(u32),
    ExitedBeforeBarrier,
    OutsideOwnMask(u32),
    Deadlock(u32),
    /// The block's size is no multiple of this tile's.
    PartialTile(u32),
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub block: [u32; 3],
    pub thread: u32,
    pub pc: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Store {
    /// Later stores have higher numbers.
    pub order: u32,
    pub block: [u32; 3],
    pub thread: u32,
    pub pc: u32,
    pub scalar: Scalar,
    pub is_atomic: bool,
}

/// A page of global memory, with the last store to each of its words.
pub struct Written {
    pub bytes: PageBytes,
    pub stores: Box<[Option<Store>; PAGE_BYTES / 4]>,
}

/// The first and the last address touched behind each pointer, by region.
pub type Extents = FxHashMap<u64, (u64, u64)>;

#[derive(Default)]
pub struct Run {
    /// What ended it early.
    pub stop: Option<Fault>,
    /// The first of each kind that it went on after.
    pub faults: Vec<Fault>,
    pub races: Vec<Race>,
    pub racy: Racy,
    /// By their first addresses.
    pub written: FxHashMap<u64, Written>,
    pub extents: Extents,
    /// For each thread of each block, a digest of its calls that have no body in sight, and the last of them.
    pub effects: Vec<(u64, u32)>,
    /// For each operation, whether a thread did it.
    pub reached: Vec<bool>,
    pub steps: u64,
    pub used_atomics: bool,
    /// The result may depend on which lanes happen to run together.
    pub asked_who_runs: bool,
    pub read_absent_lane: bool,
}

impl Run {
    /// A page of global memory as the run left it.
    pub fn page(&self, world: &mut World, start: u64) -> PageBytes {
        self.written.get(&start).map_or_else(|| world.page(start, Scalar::U8), |page| page.bytes)
    }

    /// The last store to the word that holds an address.
    pub fn store_at(&self, address: u64) -> Option<Store> {
        let at = address as usize % PAGE_BYTES;
        self.written.get(&(address - at as u64))?.stores[at / 4]
    }

    pub fn read(&self, world: &mut World, address: u64, scalar: Scalar) -> u64 {
        let (at, length) = (address as usize % PAGE_BYTES, scalar.bytes() as usize);
        let mut bytes = [0; 8];
        bytes[..length].copy_from_slice(&self.page(world, address - at as u64)[at..at + length]);
        scalar.extend(u64::from_le_bytes(bytes))
    }
}
