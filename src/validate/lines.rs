//! Which lines two versions of a tree have in common.

use std::ops::Range;

use bstr::ByteSlice;
use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::Tree;
use crate::source::{FileId, Span};

/// The bytes of some lines that were replaced, and those of the lines that replaced them. Either may be empty.
struct Hunk {
    old: Range<u32>,
    new: Range<u32>,
}

pub struct Edits<'a> {
    pub old: Tree<'a>,
    pub new: Tree<'a>,
    /// For each new file, the old one and the hunks in order.
    files: FxHashMap<FileId, (FileId, Vec<Hunk>)>,
}

fn hunks(old: &[u8], new: &[u8]) -> Vec<Hunk> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.lines_with_terminator()));
    let length = |lines: &[&[u8]]| lines.iter().map(|line| line.len() as u32).sum::<u32>();
    let (mut hunks, mut old_at, mut new_at) = (Vec::new(), 0, 0);
    for step in capture_diff_slices(Algorithm::Myers, &old, &new) {
        let (old_end, new_end) = (old_at + length(&old[step.old_range()]), new_at + length(&new[step.new_range()]));
        if step.tag() != DiffTag::Equal {
            hunks.push(Hunk { old: old_at..old_end, new: new_at..new_end });
        }
        (old_at, new_at) = (old_end, new_end);
    }
    hunks
}

impl<'a> Edits<'a> {
    pub fn between(old: Tree<'a>, new: Tree<'a>) -> Edits<'a> {
        let mut files = FxHashMap::default();
        for (id, file) in new.sources.iter() {
            let earlier = FileId::of(&old.root.join(new.path(id)));
            let bytes = old.sources.get(earlier).map_or(&[][..], |file| &file.bytes);
            let is_same = std::ptr::eq(bytes, &*file.bytes) || *bytes == *file.bytes;
            files.insert(id, (earlier, if is_same { Vec::new() } else { hunks(bytes, &file.bytes) }));
        }
        Edits { old, new, files }
    }

    pub fn changes_file(&self, file: FileId) -> bool {
        self.files.get(&file).is_some_and(|(_, hunks)| !hunks.is_empty())
    }

    /// Whether some new text has an edited line, or lost one from its middle.
    pub fn touch(&self, span: Span) -> bool {
        let Some((_, hunks)) = self.files.get(&span.file) else { return false };
        let next = hunks.get(hunks.partition_point(|hunk| hunk.new.end <= span.start));
        next.is_some_and(|hunk| hunk.new.start < span.end.max(span.start + 1))
    }

    /// Where the start of some new text stood before: at one byte, or somewhere in the lines that its own replaced.
    pub fn origin(&self, span: Span) -> Span {
        let Some((file, hunks)) = self.files.get(&span.file) else { return span };
        let at = match hunks[..hunks.partition_point(|hunk| hunk.new.start <= span.start)].last() {
            Some(hunk) if span.start < hunk.new.end => {
                return Span { file: *file, start: hunk.old.start, end: hunk.old.end };
            }
            Some(hunk) => hunk.old.end + (span.start - hunk.new.end),
            None => span.start,
        };
        Span { file: *file, start: at, end: at + 1 }
    }
}
