//! CUDA that no parser gets to see: in templates, in strings, and in files that are left out.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

use crate::source::{FileId, Span};

pub const IN_STRING: &str = "this string holds CUDA, which is compiled only when the program runs";
pub const IN_TEMPLATE: &str = "this is a template; check the source that the build makes of it";

#[derive(Clone, Debug)]
pub struct Unread {
    pub span: Span,
    pub reason: &'static str,
}

impl Unread {
    pub(super) fn whole(path: &Path, reason: &'static str) -> Unread {
        Unread { span: Span { file: FileId::of(path), start: 0, end: 0 }, reason }
    }
}

/// A string that only quotes a statement may be a message. One with these words is meant for a compiler.
pub(super) fn declares_device_code(string: &[u8]) -> bool {
    ["__global__", "__device__", "__shared__"].iter().any(|word| string.contains_str(word))
}

/// Whether a C++ file has to do with compiling at run time, so that any of its strings may be a part of a kernel.
pub(super) fn compiles_strings(file: &[u8]) -> bool {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?-u)(?i:nvrtc|jit)|"(?:[^"\n]*\s)?__(?:global|device)__\s[^"\n]*\("#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    SIGN.is_match(file)
}

/// The first sign of a kernel, a site or shared memory in a text of any language. A message that merely names one
/// has no `;` after it.
pub(super) fn first_device_code(text: &[u8]) -> Option<Range<u32>> {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        let kernel = r"__global__\s+(?:\w+(?:\([^()]*\))?\s+){0,3}void\b|\bvoid\s+__global__";
        let shared = r"__shared__ [^;\n]{1,200}\];";
        let site = r"__(?:syncthreads|syncwarp|shfl|ballot|activemask|any|all)(?:_[a-z]+){0,2} ?\([^;\n]{0,200}\) ?;";
        Regex::new(&format!("(?-u){kernel}|{shared}|{site}")).expect("the pattern is valid")
    });
    SIGN.find(text).map(|found| found.start() as u32..found.end() as u32)
}
