//! What the analysis knows, keyed by source place and merged over every unit, instance, caller and block shape.
//!
//! A claim of uniformity holds in all of them. A defect has a witness in at least one.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::assumption::Assumption;
use crate::ir::{Intrinsic, Name};
use crate::source::{Loc, Span};
use crate::warp::WARP_SIZE;

/// The widest aligned group of threads that is proved to agree. `Lanes(1)` proves nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Uniformity {
    /// 1, 2, 4, 8, 16 or 32. Lanes that a partial warp lacks do not count.
    Lanes(u8),
    Block,
}

impl Uniformity {
    pub const THREAD: Uniformity = Uniformity::Lanes(1);
    pub const WARP: Uniformity = Uniformity::Lanes(WARP_SIZE as u8);
}

/// The widest group of which all members run a statement or expression, or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Control {
    /// Callers' guards count, and a thread that has left the kernel is missing.
    pub together: Uniformity,
    /// The same, but nobody misses a thread that has left the kernel.
    pub among_live: Uniformity,
    /// The same, among the threads that entered this function.
    pub within_function: Uniformity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Shape {
    pub extents: [u32; 3],
    /// A launch proves it. Otherwise it was guessed for a witness, or is of that guess's family.
    pub proved: bool,
}

impl Shape {
    pub fn threads(self) -> u32 {
        self.extents.iter().product()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FunctionFacts {
    pub name: Name,
    pub span: Span,
    pub shapes: BTreeSet<Shape>,
    /// One of `shapes` is a guess whose family was not run.
    pub rests_on_guess: bool,
    /// The names of the kernels that reach it.
    pub kernels: BTreeSet<Name>,
    /// Each call that reaches it, with the key of the function that makes it.
    pub callers: BTreeSet<(Loc, Loc)>,
    /// What these facts rest on besides `shapes`.
    pub suppositions: BTreeSet<Assumption>,
    /// The same for its calls that have no body in sight and are given no shared memory. Few fixes rest on those.
    pub unseen_calls: BTreeSet<Assumption>,
    /// Lost code or an ended budget left facts out, here or in a caller. Nothing may be proved from their absence.
    pub incomplete: bool,
    /// Where, if it was not the budget.
    pub hidden_code: Option<Span>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SiteFacts {
    pub intrinsic: Intrinsic,
    pub name: Name,
    /// The key of the function that holds it.
    pub function: Loc,
    pub in_ptx: bool,
    /// `None` where no thread gets there, as under a template test that is always false.
    pub control: Option<Control>,
    /// For a shuffle: the narrowest aligned group that holds each caller and the lane it reads. Otherwise 32.
    pub reach: u8,
    /// A shuffle's width, if it is the same known number everywhere.
    pub width: Option<u8>,
    /// The lanes that call in a warp, if that is the same known set in every warp that calls at all.
    pub callers: Option<u32>,
    /// The mask, if it is the same known number everywhere.
    pub mask: Option<u32>,
    /// Where the `__activemask()` or `coalesced_threads()` stands that the mask or group comes from.
    pub active_mask: Option<Loc>,
    pub example: Option<Witness>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Witness {
    /// "in a block of 256, threads 0-31 reach this barrier and 32-255 do not"
    pub text: String,
    pub block: [u32; 3],
    /// One word a warp, one bit a lane: who reaches the site, whom its mask names, and who is read.
    /// `named` and `read` are empty where they do not apply.
    pub reach: Vec<u32>,
    pub named: Vec<u32>,
    pub read: Vec<u32>,
    /// The two threads of a race, in program order, each with whether it writes.
    pub racers: Vec<(u32, bool)>,
}

/// A call on the way from the kernel to a site.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CallStep {
    pub caller: Loc,
    pub call: Loc,
    pub callee: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Parting {
    /// An `if`, `switch`, `?:`, `&&` or `||`.
    Branch,
    /// A loop's condition.
    LoopEnd,
    /// A `break`, `continue`, `goto` or a callee's `return`.
    Jump,
    /// The kernel's `return`.
    Exit,
}

/// The place at which the threads of a group part ways.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guard {
    pub parting: Parting,
    pub cond: Loc,
    /// Which way the condition goes for the threads that go on to the site.
    pub taken: bool,
    /// The same for the further branches that part a warp on the way to the site, outermost first.
    pub nested: Vec<(Loc, bool)>,
    /// The jump under that condition, for `Jump` and `Exit`.
    pub jump: Option<Loc>,
    /// How many of the defect's `calls` lead to the function that holds it.
    pub depth: usize,
    /// The variables through which the condition depends on the thread, nearest first, with where each is set.
    pub through: Vec<(Name, Loc)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Fault {
    /// Part of a block or grid reaches its barrier.
    SplitBarrier,
    BarrierAfterExit,
    /// The mask or tile names lanes that do not call.
    AbsentLanes,
    CallerOutsideMask,
    /// A value read from a lane that takes no part is used.
    AbsentSource,
    ActiveMaskAsGroup,
}

/// What the threads that leave a kernel early would have stored for those that stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Debt {
    None,
    Unknown,
    Slot { store: Loc, read: Loc },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Defect {
    pub fault: Fault,
    pub site: Loc,
    pub calls: Vec<CallStep>,
    pub guard: Option<Guard>,
    /// Where the value that the fault spoils is used.
    pub used_at: Option<Loc>,
    pub launch: Option<Span>,
    pub witness: Witness,
    /// For `BarrierAfterExit`.
    pub debt: Debt,
}

/// One of the two accesses of a hazard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Side {
    /// The innermost statement of the hazard's function. For a condition or step, its `if`, `switch` or loop.
    pub statement: Loc,
    /// In that statement: the lvalue, or the call that leads to it.
    pub expr: Loc,
    /// The lvalue itself, which may be in a callee, and the key of its function.
    pub access: Loc,
    pub access_function: Loc,
    pub write: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Reach {
    /// The narrowest aligned group that holds both threads, for every pair that may collide within a warp.
    Lanes(u8),
    Warps,
    Blocks,
}

impl Reach {
    pub const WARP: Reach = Reach::Lanes(WARP_SIZE as u8);
}

/// Two accesses by different threads that may overlap, one a plain write, with no sync that covers both.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hazard {
    /// The key of the innermost function of which one call makes both accesses.
    pub function: Loc,
    /// In lock-step order. With one statement and no `carried_by`, both are in the same run of that statement.
    pub first: Side,
    pub second: Side,
    /// The loop of `function` on different trips of which they happen.
    pub carried_by: Option<Loc>,
    pub reach: Reach,
    /// Shared or volatile memory, as against plain global memory.
    pub warp_memory: bool,
    /// In plain global memory, threads of two warps never meet in the array. It always holds of other memory.
    pub keeps_to_warps: bool,
    /// The last block barrier before the second access.
    pub after_barrier: Option<Loc>,
    /// For a hazard with no witness: a mask-less intrinsic, if nothing else shows that the run relies on lock step.
    pub legacy_site: Option<Loc>,
    /// The variable or parameter that names the memory.
    pub memory: Name,
    /// `None` where a collision within a warp is neither shown nor ruled out. A rewrite must order it all the same.
    /// Such hazards are listed only for a kernel that has one with a witness, or a mask-less intrinsic.
    pub witness: Option<Witness>,
    /// The calls from the kernel to `function`.
    pub calls: Vec<CallStep>,
    pub launch: Option<Span>,
}

/// Whose elements a read takes, if each lane's own is the one that the next store to that memory writes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Borrow {
    pub store: Loc,
    /// The sum of the tile sizes for which a lane uses an element that is nearer than that size and of no lane of
    /// its tile, or farther and perhaps of one. All of them where that is unknown.
    pub crosses: u8,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    /// By `Function::key`.
    pub functions: BTreeMap<Loc, FunctionFacts>,
    /// By the `Loc` of the call or of the `asm` statement.
    pub sites: BTreeMap<Loc, SiteFacts>,
    /// For each statement and call that a thread reaches. A loop's condition and step are listed too.
    pub control: FxHashMap<Loc, Control>,
    /// For conditions (of `if`, loops, `switch` and `?:`, and left of `&&` and `||`): the group
    /// that would agree on the value if all threads of the block had run the enclosing statements.
    pub conditions: FxHashMap<Loc, Uniformity>,
    /// For reads of shared memory whose value may be used.
    pub borrows: FxHashMap<Loc, Borrow>,
    pub defects: Vec<Defect>,
    pub hazards: Vec<Hazard>,
    /// Sites that the analysis did not get to, with the cause.
    pub skipped: BTreeMap<Loc, String>,
    /// Calls and instructions that may sync or touch shared memory, and that the analysis has no model of.
    pub unmodelled: BTreeMap<Loc, String>,
    /// Accesses to shared memory that nothing orders with an earlier one, where a race is neither shown nor ruled out.
    pub undecided: BTreeMap<Loc, String>,
}
