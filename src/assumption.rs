//! What a fix may rest on that the source does not prove.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// A kind of assumption. Users accept it by its name, and its comment is what they are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum AssumptionId {
    /// a block whose size no launch shows is a whole number of warps
    WholeWarps,
    /// a block whose shape no launch shows is like one of those that the analysis tried
    BlockShape,
    /// a function that nothing in the tree calls is called from outside as the message says
    Callers,
    /// code that was not understood does not change who gets to a site
    LostCode,
    /// the build's macros give the code that was analysed
    BuildMacros,
    /// the build can move to C++17, which cooperative_groups.h needs from CUDA 13
    Dialect,
    /// every lane that calls a vote is meant to take part in it
    CallersVote,
    /// a counter's tags differ between lanes, its readers mask them off, and no count grows into them
    TagBits,
    /// code that names a function, and was not analysed, calls it as the rest does
    UnseenCallers,
    /// a call that could not be resolved is made like those that were
    UnresolvedCalls,
    /// the instances of a template that were not analysed behave like those that were
    TemplateInstances,
    /// a virtual function is called only as it was seen to be
    VirtualCalls,
    /// a virtual function has no override outside the tree
    Overrides,
    /// a function whose body is not in sight neither waits for other threads nor shares memory with them
    UnseenBody,
    /// a constant or a field whose value is not in sight is what its name suggests
    NamedValue,
    /// the counts that the code asserts to be multiples are so
    AssertedMultiples,
    /// groups of a size known only at run time are powers of two, and at most a warp
    RunTimeGroups,
    /// the arms of a branch that each sync the same lanes do not pass data to each other
    PairedArms,
    /// threads that race on shared memory are meant to make their accesses in the order of the text
    ProgramOrder,
    /// a fix that moves, copies or guards code is right, though warpmend could not run it
    NotRun,
}

impl AssumptionId {
    pub fn all() -> impl Iterator<Item = AssumptionId> {
        AssumptionId::value_variants().iter().copied()
    }

    pub fn meaning(self) -> String {
        self.to_possible_value().and_then(|value| value.get_help().map(ToString::to_string)).unwrap_or_default()
    }

    pub fn that(self, text: impl Into<String>) -> Assumption {
        Assumption { id: self, text: text.into() }
    }
}

impl fmt::Display for AssumptionId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| out.write_str(value.get_name()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Assumption {
    pub id: AssumptionId,
    /// A clause that names the code: "every lane of a warp calls `fold` together".
    pub text: String,
}

impl From<AssumptionId> for Assumption {
    fn from(id: AssumptionId) -> Self {
        id.that(id.meaning())
    }
}
