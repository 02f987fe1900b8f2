//! The built-in functions and PTX instructions, as `rewrites/builtins.toml` gives them.

mod declarations;
mod site;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

pub use self::declarations::declared_in;
pub use self::site::{Intrinsic, Members, Operation, Shuffle};

/// One row. The head of the table explains the fields.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Builtin {
    pub effect: Effect,
    #[serde(rename = "is")]
    pub meaning: Option<Meaning>,
    #[serde(default)]
    pub changes_arguments: bool,
    site: Option<Operation>,
    members: Option<Members>,
    pub alias: Option<String>,
    pub masked: Option<String>,
    pub tile: Option<String>,
    #[serde(default)]
    pub tile_needs_all: bool,
    types: Option<declarations::Signatures>,
    each: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    None,
    Reads,
    Writes,
    Atomic,
    Fence,
    Waits,
    External,
    Unknown,
}

/// What a built-in computes, as far as some pass makes use of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Meaning {
    /// A block's vote that holds only if every thread's operand does.
    AllAgree,
    BlockFence,
    /// An atomic that replaces the value, so that the order of two matters.
    Exchange,
    Load,
    Store,
    Copy,
    Texel,
    Min,
    Max,
    Abs,
    CountOnes,
    LeadingZeros,
    ReverseBits,
    FirstSet,
    Multiply,
    /// A vector of its arguments.
    Vector,
    Pair,
    Print,
    /// It does not return.
    Stop,
    FirstArgument,
    /// A reference to its argument.
    SameObject,
    Swap,
    Launch,
    /// It takes a kernel, and does not launch it.
    AboutKernel,
    ThisGrid,
    ThisBlock,
    ThisThread,
    /// Every member of the group gets the same result, or only the first gets one.
    Reduce,
    Scan,
    Partition,
    Tile,
    Rank,
    Size,
    RankInParent,
    CountInParent,
    ThreadIndex,
    BlockIndex,
    Extents,
    BlockRank,
    BlockCount,
    /// A constant, such as a type's lowest value.
    Limit,
    Element,
    /// A pointer or a reference into its object.
    IntoObject,
    Fill,
    /// CuTe's `for_each(sequence, body)`, which calls the body with each constant of the sequence.
    EachConstant,
    /// An asynchronous copy, which has landed only after an `AwaitCopies` or an `Await`.
    StartCopy,
    AwaitCopies,
    MakePipeline,
    /// The halves of a split barrier, the making of one, and the taking of a semaphore.
    Arrive,
    Await,
    SetUpBarrier,
    Acquire,
    /// A block's barrier that takes a number, and that threads may reach at different calls.
    Numbered,
    /// It waits for an earlier launch, and for no thread of this one.
    AwaitGrid,
    MatrixLoad,
    MatrixStore,
    MatrixProduct,
    /// A generator's next number, from the state that it takes first, and the start of one, whose state comes last.
    Random,
    Seed,
    /// A pointer into shared memory, as a number.
    SharedAddress,
    ThisCluster,
    BlockInCluster,
    InOtherBlock,
    /// By `threadIdx.x` alone.
    LaneIndex,
    WarpIndex,
    WarpGroupIndex,
    /// True for one lane of a warp.
    Elect,
    DivideUp,
}

type Rows = BTreeMap<String, Builtin>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    types: BTreeMap<String, String>,
    signatures: BTreeMap<String, String>,
    function: Rows,
    group: Rows,
    collective: Rows,
    member: Rows,
    ptx: Rows,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../rewrites/builtins.toml")).expect("the table of built-ins is valid")
});

/// A function that is no member of a class, and takes no group.
pub fn function(name: &str) -> Option<&'static Builtin> {
    TABLE.function.get(name)
}

/// A member of a cooperative group, or a function that takes one first.
pub fn of_group(name: &str) -> Option<&'static Builtin> {
    TABLE.group.get(name)
}

/// A member of one of CUB's block and warp classes.
pub fn of_collective(name: &str) -> Option<&'static Builtin> {
    TABLE.collective.get(name)
}

/// A member of any other class of the model.
pub fn member(name: &str) -> Option<&'static Builtin> {
    TABLE.member.get(name)
}

/// A PTX instruction, by the first part of its opcode.
pub fn instruction(stem: &str) -> Option<&'static Builtin> {
    TABLE.ptx.get(stem)
}

/// Whether a function has this name, in any namespace or class.
pub fn has_name(name: &str) -> bool {
    [function, of_group, of_collective, member].iter().any(|lookup| lookup(name).is_some())
}

/// The intrinsic that takes a mask, by its own name, that of its mask-less form, or that of the tile's member.
pub fn masked_form(name: &str) -> Option<(&'static str, &'static Builtin)> {
    let name = function(name).and_then(|legacy| legacy.masked.as_deref()).unwrap_or(name);
    let own = TABLE.function.get_key_value(name).filter(|(_, row)| row.members == Some(Members::Mask));
    let (name, row) = own.or_else(|| TABLE.function.iter().find(|(_, row)| row.tile.as_deref() == Some(name)))?;
    Some((name, row))
}

impl Builtin {
    pub fn is(&self, meaning: Meaning) -> bool {
        self.meaning == Some(meaning)
    }

    pub fn is_site(&self) -> bool {
        self.site.is_some()
    }

    /// For a shuffle: the index of its width among the arguments that follow the mask.
    pub fn width_argument(&self) -> Option<usize> {
        matches!(self.site, Some(Operation::Shuffle(_))).then_some(2)
    }

    /// For a barrier, shuffle, vote or other collective.
    pub fn intrinsic(&self) -> Option<Intrinsic> {
        Some(Intrinsic { operation: self.site?, members: self.members.unwrap_or(Members::Group) })
    }
}
