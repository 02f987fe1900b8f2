//! The barriers and warp intrinsics, by what they do.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    /// Waits and orders memory.
    Sync,
    /// `__syncthreads_count`, `_and` and `_or`.
    SyncVote,
    Shuffle(Shuffle),
    Any,
    All,
    Uni,
    Ballot,
    Match,
    /// A reduction, scan, partition or other collective of a library.
    Collective,
    /// `__activemask()` and `coalesced_threads()`.
    ActiveMask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shuffle {
    Index,
    Up,
    Down,
    Xor,
}

/// How a site says who takes part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Members {
    Block,
    /// Whoever runs along: a mask-less intrinsic, or `__activemask()`.
    Implicit,
    /// A mask, which is the intrinsic's first argument.
    Mask,
    /// A cooperative group or a CUB object.
    Group,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Intrinsic {
    pub operation: Operation,
    pub members: Members,
}

impl Intrinsic {
    /// The built-in function of that name, if it is a barrier or a warp intrinsic.
    pub fn named(name: &str) -> Option<Intrinsic> {
        super::function(name)?.intrinsic().filter(|intrinsic| intrinsic.members != Members::Group)
    }

    /// Whether the toolkit also declares an intrinsic by this name, with no underscores and a `bool` operand.
    pub fn is_alias(name: &str) -> bool {
        super::function(name).is_some_and(|row| row.alias.is_some())
    }

    /// A mask-less shuffle or vote.
    pub fn is_legacy(self) -> bool {
        self.members == Members::Implicit && self.operation != Operation::ActiveMask
    }
}

impl Operation {
    /// A shuffle, vote or match, by the name that a tile gives it.
    pub fn named(name: &str) -> Option<Operation> {
        let operation = super::of_group(name)?.intrinsic()?.operation;
        (!matches!(operation, Operation::Sync | Operation::Collective)).then_some(operation)
    }
}
