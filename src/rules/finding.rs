//! What a rule reports.

use crate::analysis::Witness;
use crate::source::{Loc, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rule {
    DivergentBarrier,
    BarrierAfterExit,
    ImplicitWarpSync,
    LegacyIntrinsic,
    MaskMismatch,
    ActivemaskMisuse,
    ThreadOrder,
    RawSyncIntrinsic,
    RemovedApi,
    BuildFlags,
}

impl Rule {
    pub const ALL: [Rule; 10] = [
        Rule::DivergentBarrier,
        Rule::BarrierAfterExit,
        Rule::ImplicitWarpSync,
        Rule::LegacyIntrinsic,
        Rule::MaskMismatch,
        Rule::ActivemaskMisuse,
        Rule::ThreadOrder,
        Rule::RawSyncIntrinsic,
        Rule::RemovedApi,
        Rule::BuildFlags,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Rule::DivergentBarrier => "divergent-barrier",
            Rule::BarrierAfterExit => "barrier-after-exit",
            Rule::ImplicitWarpSync => "implicit-warp-sync",
            Rule::LegacyIntrinsic => "legacy-intrinsic",
            Rule::MaskMismatch => "mask-mismatch",
            Rule::ActivemaskMisuse => "activemask-misuse",
            Rule::ThreadOrder => "thread-order",
            Rule::RawSyncIntrinsic => "raw-sync-intrinsic",
            Rule::RemovedApi => "removed-api",
            Rule::BuildFlags => "build-flags",
        }
    }

    pub fn on_by_default(self) -> bool {
        self != Rule::RawSyncIntrinsic && !self.is_upgrade()
    }

    /// Whether it is about what a newer toolkit builds. `upgrade` finds and fixes these.
    pub fn is_upgrade(self) -> bool {
        matches!(self, Rule::RemovedApi | Rule::BuildFlags)
    }
}

#[derive(Clone, Debug)]
pub struct Related {
    pub span: Span,
    pub message: String,
    /// It is one more place with the finding's own fault, and no reason for it.
    pub is_repeat: bool,
}

/// The facts that a finding stands for, which its fix must mend.
#[derive(Clone, Debug)]
pub enum Subject {
    /// Keys of `Facts::sites`.
    Sites(Vec<Loc>),
    /// Indices into `Facts::defects`.
    Defects(Vec<usize>),
    /// Indices into `Facts::hazards`.
    Hazards(Vec<usize>),
    /// Only the text at the finding's span. `upgrade` plans its fix.
    Text,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: Rule,
    pub span: Span,
    /// The name and key of the function that holds `span`.
    pub function: String,
    pub function_key: Loc,
    pub message: String,
    /// What goes wrong at `span`.
    pub harm: String,
    /// The chain of reasons, the other accesses or sites, the calls and the launch.
    pub related: Vec<Related>,
    pub witness: Witness,
    pub subject: Subject,
    /// It breaks a rule of the language, and is shown to do no harm on any GPU so far.
    pub is_harmless: bool,
}
