//! Files as bytes, and places in them. Offsets are always byte offsets into the file as it is saved.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

/// A hash of the canonical path, so that every worker gives a file the same identity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileId(pub u32, pub u32);

impl FileId {
    pub fn of(canonical: &Path) -> Self {
        let mut hasher = DefaultHasher::new();
        canonical.hash(&mut hasher);
        let hash = hasher.finish();
        Self((hash >> 32) as u32, hash as u32)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn contains(self, inner: Span) -> bool {
        self.file == inner.file && self.start <= inner.start && inner.end <= self.end
    }
}

/// The one of some sorted, disjoint spans that holds the start of `inner`.
pub fn covering(spans: &[Span], inner: Span) -> Option<Span> {
    let before = spans.partition_point(|span| (span.file, span.start) <= (inner.file, inner.start));
    spans[..before].last().copied().filter(|span| span.file == inner.file && inner.start < span.end)
}

/// Where a node of the IR was written. All instantiations and includers agree on it, so facts are keyed by it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Loc {
    /// The node's text in its function. An end that comes from a macro's body widens to that macro's whole use.
    /// A node that lies wholly in a macro's argument has the argument's own text.
    pub span: Span,
    /// Set when the node is made by one use of a macro, which `span` then covers: its text in the macro's body.
    /// The span is empty, at the node's first or operator token, where its ends are not both in that body.
    pub in_macro: Option<Span>,
}

#[derive(Debug)]
pub struct SourceFile {
    pub path: PathBuf,
    pub bytes: Arc<[u8]>,
    line_starts: OnceLock<Vec<u32>>,
}

impl SourceFile {
    pub fn new(path: PathBuf, bytes: Arc<[u8]>) -> Self {
        Self { path, bytes, line_starts: OnceLock::new() }
    }

    /// The line and the column in characters, both from 1.
    pub fn position(&self, offset: u32) -> (u32, u32) {
        let starts = self.line_starts.get_or_init(|| {
            let first = if self.bytes.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
            let ends =
                memchr::memchr2_iter(b'\n', b'\r', &self.bytes).filter(|&at| !self.bytes[at..].starts_with(b"\r\n"));
            std::iter::once(first).chain(ends.map(|at| at as u32 + 1)).collect()
        });
        let line = starts.partition_point(|&start| start <= offset).max(1);
        let before = self.bytes.get(starts[line - 1] as usize..offset as usize).unwrap_or_default();
        (line as u32, String::from_utf8_lossy(before).chars().count() as u32 + 1)
    }
}

/// The files of a run as they were read, or as an overlay of edits has them.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: BTreeMap<FileId, Arc<SourceFile>>,
}

impl Sources {
    pub fn insert(&mut self, canonical: PathBuf, bytes: Arc<[u8]>) -> FileId {
        let id = FileId::of(&canonical);
        self.files.insert(id, Arc::new(SourceFile::new(canonical, bytes)));
        id
    }

    pub fn get(&self, file: FileId) -> Option<&SourceFile> {
        self.files.get(&file).map(Arc::as_ref)
    }

    pub fn iter(&self) -> impl Iterator<Item = (FileId, &SourceFile)> {
        self.files.iter().map(|(id, file)| (*id, file.as_ref()))
    }

    /// Empty for a span outside the files that were read, such as one in the built-in model.
    pub fn bytes(&self, span: Span) -> &[u8] {
        self.get(span.file).and_then(|file| file.bytes.get(span.range())).unwrap_or_default()
    }

    /// The text of a span on one line, for a message.
    pub fn quote(&self, span: Span) -> String {
        const MOST_CHARS: usize = 60;
        let text = String::from_utf8_lossy(self.bytes(span)).split_whitespace().collect::<Vec<_>>().join(" ");
        match text.char_indices().nth(MOST_CHARS) {
            Some((cut, _)) => format!("{}...", &text[..cut]),
            None => text,
        }
    }
}
