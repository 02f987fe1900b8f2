//! An entry in the list of what was not analysed.

use crate::source::Span;

/// Code that holds a site, or touches shared or volatile memory, and that no run has judged.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unanalyzed {
    pub span: Span,
    /// `docs/limits.md` lists the kinds.
    pub kind: &'static str,
    pub reason: String,
}

impl Unanalyzed {
    /// Whether warpmend broke down there, so that the run must not pass.
    pub fn is_failure(&self) -> bool {
        matches!(self.kind, "crash" | "timeout")
    }
}
