//! The flat form: a kernel with all its calls written out, as one list of operations on registers and memory.
//!
//! So a place in the list also says through which calls a thread came, and threads that parted meet again at the
//! first place that all of them get to.

use super::layout::{Layouts, Ty};
use super::number::{Lanewise, Scalar};
use crate::ir::{FunctionId, Name, Shuffle};
use crate::source::Loc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reg {
    /// Each thread has its own.
    Own(u32),
    /// Into `Program::constants`.
    Constant(u32),
}

/// The constant 0.
pub const ZERO: Reg = Reg::Constant(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Coordinate {
    Thread(usize),
    Block(usize),
    BlockSize(usize),
    GridSize(usize),
    /// The thread's number in its block.
    Rank,
}

#[derive(Clone, Debug)]
pub enum Op {
    Move {
        to: Reg,
        from: Reg,
    },
    Compute {
        to: Reg,
        function: Lanewise,
        operands: [Reg; 3],
    },
    Coordinate {
        to: Reg,
        which: Coordinate,
    },
    /// A value that nothing defines.
    Garbage {
        to: Reg,
        scalar: Scalar,
    },
    /// An integer is about to be divided by it.
    Divisor(Reg),
    Load {
        to: Reg,
        address: Reg,
        offset: u32,
        scalar: Scalar,
    },
    Store {
        value: Reg,
        address: Reg,
        offset: u32,
        scalar: Scalar,
    },
    Copy {
        to: Reg,
        from: Reg,
        bytes: Reg,
    },
    /// With garbage, if no byte is given.
    Fill {
        to: Reg,
        byte: Option<Reg>,
        bytes: Reg,
    },
    /// Stores `update(old, operands...)`, and gives the old value.
    Atomic {
        to: Reg,
        address: Reg,
        scalar: Scalar,
        update: Lanewise,
        operands: [Reg; 2],
    },
    /// Logs a call that has no body in sight, by a digest of its name and arguments.
    Effect(Reg),
    Jump(u32),
    /// Jumps if the value is zero.
    Unless(Reg, u32),
    /// Waits for the block, and gives how many threads had a vote that is not zero.
    Barrier {
        to: Reg,
        vote: Reg,
    },
    Meet(Meet),
    /// Gives the lanes that run together.
    Converged {
        to: Reg,
    },
    /// The block is cut into tiles of this size.
    Partition(Reg),
    Trap,
    Exit,
    /// Code that cannot be run, and why. It matters only if a thread gets there.
    Unknown(Name),
}

/// An operation of several lanes of a warp.
#[derive(Clone, Copy, Debug)]
pub struct Meet {
    pub kind: MeetKind,
    pub mask: Reg,
    pub value: Reg,
    /// The lane that a shuffle reads.
    pub source: Reg,
    pub to: Reg,
}

/// Lanes meet only in operations of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MeetKind {
    Sync,
    Shuffle(Shuffle),
    Ballot,
    Any,
    All,
    /// As a group's `all`, which compares with its whole mask, so that a lane that has exited votes against.
    AllNamed,
    Uniform,
    /// Gives the lanes that have the same value.
    Match,
}

/// An address is a region's number, and 36 bits of which the middle one is the region's start.
pub const REGION_SHIFT: u32 = 36;
const ORIGIN: u64 = 1 << (REGION_SHIFT - 1);
/// The regions below this are those of `Program::objects`, and the others are global memory.
pub const FIRST_GLOBAL: u64 = 1 << 20;

pub fn start_of(region: u64) -> u64 {
    region << REGION_SHIFT | ORIGIN
}

pub fn region_of(address: u64) -> u64 {
    address >> REGION_SHIFT
}

pub fn offset_of(address: u64) -> i64 {
    address.wrapping_sub(start_of(region_of(address))) as i64
}

/// A region of global memory, by a number that two versions of a kernel agree on.
pub fn global_region(identity: u64) -> u64 {
    FIRST_GLOBAL + identity % ((1 << (63 - REGION_SHIFT)) - FIRST_GLOBAL)
}

/// A variable in local or shared memory.
#[derive(Clone, Debug)]
pub struct Object {
    pub name: Name,
    pub bytes: u64,
    /// Its place in each thread's frame. `None` for shared memory.
    pub in_frame: Option<u32>,
}

/// A variable in global or constant memory, or a kernel's parameter.
#[derive(Clone, Debug)]
pub struct Global {
    pub name: Name,
    pub region: u64,
    pub ty: Ty,
    /// What the source gives it to start with.
    pub initial: Option<Vec<u8>>,
}

impl Global {
    pub fn address(&self) -> u64 {
        start_of(self.region)
    }
}

#[derive(Default)]
pub struct Program {
    pub ops: Vec<Op>,
    /// The statement of each operation.
    pub locs: Vec<Loc>,
    /// The function of each operation.
    pub functions: Vec<FunctionId>,
    pub constants: Vec<u64>,
    pub registers: u32,
    pub frame_bytes: u32,
    /// By region. The first is what a null pointer points to.
    pub objects: Vec<Object>,
    pub parameters: Vec<Global>,
    pub globals: Vec<Global>,
    pub layouts: Layouts,
    /// The constants that the source leaves open, such as a template's parameters, each with whether it is a `bool`.
    pub open_constants: Vec<(Name, bool)>,
    /// The integers that the code compares values with.
    pub thresholds: Vec<i64>,
    /// How many elements each shared array has.
    pub shared_lengths: Vec<u32>,
    /// A type or a callee that the source leaves open was chosen.
    pub has_guesses: bool,
    /// Some object of a hidden class is run as one number: see `lower::sketch`.
    pub is_sketch: bool,
}

impl Program {
    pub fn has_barrier(&self) -> bool {
        self.ops.iter().any(|op| matches!(op, Op::Barrier { .. }))
    }

    /// How many axes of the block the code looks at.
    pub fn block_axes(&self) -> usize {
        let mut axes = 1;
        for op in &self.ops {
            if let Op::Coordinate { which: Coordinate::Thread(axis), .. } = op {
                axes = axes.max(axis + 1);
            }
        }
        axes
    }
}
