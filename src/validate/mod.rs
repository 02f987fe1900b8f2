//! Holds one version of some device code against another. It shares no code with the rewriter, and opens no file.
//!
//! `meaning` compares the typed trees. `behaviour` runs a kernel before and after, and looks for races that are left.

mod behaviour;
mod climb;
mod fingerprint;
mod inputs;
mod instances;
mod lines;
mod meaning;
mod results;
mod skeleton;
mod trial;
mod wording;

use std::path::Path;

pub use self::behaviour::{Outcome, Terms, behaviour};
pub use self::fingerprint::{Kernel, kernels};
pub use self::instances::sample;
pub use self::lines::Edits;
pub use self::meaning::{ChangedMeaning, changed_meanings};
pub use self::skeleton::rearranged;
pub use self::wording::Difference;
use crate::ir::Unit;
use crate::source::{FileId, Sources, Span};

/// The files of one version. Those of two versions correspond by their paths under the roots.
#[derive(Clone, Copy)]
pub struct Tree<'a> {
    pub sources: &'a Sources,
    pub root: &'a Path,
}

impl Tree<'_> {
    pub fn path(&self, file: FileId) -> &Path {
        let path = self.sources.get(file).map_or(Path::new(""), |file| &file.path);
        path.strip_prefix(self.root).unwrap_or(path)
    }

    /// `src/blur.cu:12`
    fn place(&self, span: Span) -> String {
        let line = self.sources.get(span.file).map_or(0, |file| file.position(span.start).0);
        format!("{}:{line}", self.path(span.file).display())
    }
}

/// One unit in two versions.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub before: &'a Unit,
    pub after: &'a Unit,
    pub edits: &'a Edits<'a>,
}
