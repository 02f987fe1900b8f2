//! Plans byte edits for findings. It opens no file.

mod assemble;
mod assumptions;
mod block_barrier;
mod builds;
mod change;
mod doubts;
mod draft;
mod effects;
mod exposed;
mod groups;
mod header;
mod inactive;
mod includers;
mod lift;
mod parameter;
mod parted;
mod plan;
mod program;
mod syntax;
mod taint;
mod tidy;
mod twins;
mod warp;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use self::change::*;
pub use self::includers::Includes;
use self::plan::Planner;
use self::program::Program;
use crate::analysis::Facts;
use crate::ir::{self, Unit};
use crate::project::Project;
use crate::rules::Finding;
use crate::source::{FileId, Loc, Sources};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    #[default]
    Groups,
    Intrinsics,
}

pub struct Input<'a> {
    pub sources: &'a Sources,
    pub project: &'a Project,
    /// At least the units that hold a finding.
    pub units: &'a [&'a Unit],
    pub facts: &'a Facts,
    pub findings: &'a [Finding],
    pub style: Style,
    /// The files that may be edited: inside the project root and inside the paths given.
    pub editable: &'a BTreeSet<FileId>,
    /// The oldest C++ dialect that a compile database or build file names, as 3, 11, 14, 17 or 20.
    pub dialect: Option<u8>,
    /// The oldest that must compile the result.
    pub oldest_toolkit: (u8, u8),
    /// The names of the macros that `-D` defines.
    pub command_line_macros: &'a [String],
    /// Shared by the plans for the same `sources` and macros.
    pub includes: &'a Includes,
}

/// The reason that stands for a panic, by which tests tell it from a refusal on purpose.
pub const PANICKED: &str = "warpmend has a bug that stopped it from planning this fix";

/// Why a rewrite is not made, and what a person should do instead.
#[derive(Clone, Debug)]
struct Refusal {
    reason: String,
    step: String,
}

type Attempt<T> = Result<T, Refusal>;

impl Refusal {
    fn new(reason: impl Into<String>, step: impl Into<String>) -> Self {
        Self { reason: reason.into(), step: step.into() }
    }

    fn panicked() -> Self {
        Self::new(PANICKED, "follow the rule's guide, and report the bug")
    }

    fn macro_in_the_way() -> Self {
        Self::new(
            "a macro or code that was not understood hides the text that must change",
            "expand the macro here by hand, and run warpmend again",
        )
    }
}

/// A fault in one function's rewrite must not cost the user the report.
fn guarded<T>(work: impl FnOnce() -> Attempt<T>) -> Attempt<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Refusal::panicked()))
}

fn loc_of(node: ir::Node) -> Loc {
    match node {
        ir::Node::Stmt(stmt) => stmt.loc,
        ir::Node::Expr(expr) => expr.loc,
    }
}

pub fn plan(input: &Input) -> Plan {
    let mut plan = Plan::default();
    let mut open: Vec<_> = (0..input.findings.len()).collect();
    if open.is_empty() {
        return plan;
    }
    let builds::Weakened { facts, builds } = builds::in_every_build(input);
    let input = &Input { facts: facts.as_ref().unwrap_or(input.facts), ..*input };
    let program = Program::new(input, builds);
    // A refusal voids the drafts that share a macro or a parameter with it, so the rest are planned again without it.
    loop {
        match assemble::assemble(Planner::run(&program, &open)) {
            Ok(change_sets) => plan.change_sets = change_sets,
            Err(refused) => {
                open.retain(|finding| !refused.contains_key(finding));
                let manual = |(finding, Refusal { reason, step })| Manual { finding, reason, step };
                plan.manual.extend(refused.into_iter().map(manual));
                continue;
            }
        }
        plan.manual.sort_by_key(|manual| manual.finding);
        return plan;
    }
}
