//! Everything that one parse reads, in memory.
//!
//! Each file keeps its byte offsets. Its `#include` lines name other files of the bundle by number, so that clang
//! follows the project's choices and opens nothing. Bodies that cannot matter are blank.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::select::Use;
use crate::project::scan::Signs;
use crate::source::{FileId, Span};

/// No such folder exists.
pub const FOLDER: &str = "/warpmend-unit";

#[derive(Debug, Serialize, Deserialize)]
pub struct Bundle {
    pub main: FileId,
    /// The predefined macros, then the lines that include the main file.
    pub entry: String,
    pub files: Vec<BundleFile>,
    pub supposed: Vec<String>,
    /// Other units, of which only the functions that this one needs are lowered.
    pub linked: Vec<Bundle>,
    pub context: Context,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct BundleFile {
    pub id: FileId,
    pub name: String,
    pub text: String,
    pub owned: bool,
    /// Its function definitions, in order.
    pub scanned_functions: Vec<ScannedFunction>,
}

/// A function definition as the token scan saw it.
#[derive(Debug, Serialize, Deserialize)]
pub struct ScannedFunction {
    pub at: Range<u32>,
    pub name: Range<u32>,
    /// Where the body starts.
    pub body: u32,
    pub class: Option<Range<u32>>,
    pub signs: Signs,
    pub usage: Use,
    /// Nothing outside this unit's kept code names it.
    pub closed: bool,
}

/// What only the whole tree can tell about a unit's host code. Functions and variables go by the places of their names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Context {
    /// For a launcher, every place that names it.
    pub mentions: BTreeMap<Span, Vec<Span>>,
    pub unwritten: BTreeSet<Span>,
}
