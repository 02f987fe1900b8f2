//! Unified diffs that `git apply` and `patch -p1` take, byte for byte.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, ChangeTag, DiffOp, TextDiffConfig};

use super::text::{self, BOLD, CYAN, GREEN, RED, printable};
use crate::config::root;
use crate::driver::{Change, Overlay};
use crate::rewrite::{Edit, edited};
use crate::source::{FileId, Sources, Span};

const CONTEXT_LINES: usize = 3;

#[derive(Clone)]
pub struct FileChange<'a> {
    pub id: FileId,
    /// Canonical.
    pub path: &'a Path,
    pub old: Arc<[u8]>,
    pub new: Arc<[u8]>,
}

pub struct Hunk<'a> {
    pub ops: Vec<DiffOp>,
    /// With their line ends.
    pub lines: Vec<similar::Change<&'a [u8]>>,
}

/// The files whose bytes differ, by path.
pub fn between<'a>(old: &'a Sources, new: &Sources) -> Vec<FileChange<'a>> {
    from_overlay(old, new.iter().map(|(id, file)| (id, file.bytes.clone())).collect())
}

pub fn from_overlay(old: &Sources, overlay: Overlay) -> Vec<FileChange<'_>> {
    let change = |(id, new)| old.get(id).map(|file| FileChange { id, path: &file.path, old: file.bytes.clone(), new });
    let mut changes: Vec<_> = overlay.into_iter().filter_map(change).filter(|file| file.old != file.new).collect();
    changes.sort_by_key(|file| file.path);
    changes
}

/// Some whole lines of a file, before and after the edits in them.
pub struct Passage<'a> {
    pub text: FileChange<'a>,
    /// How many lines come before it in the old file and in the new one.
    pub lines_before: [usize; 2],
}

/// What one change does, by path and place. It costs the size of the edits, and not that of their files.
pub fn passages(change: &Change) -> Vec<Passage<'_>> {
    let edits = BTreeSet::from_iter(&change.set().edits);
    let mut passages = Vec::new();
    for edits in Vec::from_iter(edits).chunk_by(|a, b| a.span.file == b.span.file) {
        let id = edits[0].span.file;
        let Some(file) = change.pass.sources().get(id) else { continue };
        let around = |edit: &Edit| text::lines_around(&file.bytes, edit.span.range(), CONTEXT_LINES);
        let (mut removed, mut added) = (0, 0);
        for near in edits.chunk_by(|a, b| around(b).start <= around(a).end) {
            let range = around(near[0]).start..around(near[near.len() - 1]).end;
            let shifted = |edit: &&Edit| {
                let [start, end] = [edit.span.start, edit.span.end].map(|offset| offset - range.start as u32);
                Edit { span: Span { file: id, start, end }, text: edit.text.clone() }
            };
            let old = &file.bytes[range.clone()];
            let new = edited(old, &Vec::from_iter(near.iter().map(shifted)));
            let before = file.position(range.start as u32).0 as usize - 1;
            let lines_before = [before, before + added - removed];
            (removed, added) = (removed + old.lines().count(), added + new.lines().count());
            let text = FileChange { id, path: &file.path, old: old.into(), new: new.into() };
            passages.push(Passage { text, lines_before });
        }
    }
    passages.sort_by_key(|passage| passage.text.path);
    passages
}

impl FileChange<'_> {
    /// No fix is planned in an empty file, so an empty text stands for one that does not exist.
    pub fn is_created(&self) -> bool {
        self.old.is_empty()
    }

    pub fn reversed(&self) -> Self {
        FileChange { old: self.new.clone(), new: self.old.clone(), ..*self }
    }

    /// Where a line of the new text is in the old one, or where it would be inserted. Both count from 1.
    pub fn old_line(&self, new_line: u32) -> u32 {
        let line = new_line as usize - 1;
        let hunks = self.hunks();
        let op = hunks.iter().flat_map(|hunk| &hunk.ops).rfind(|op| op.new_range().start <= line);
        let old = op.map_or(line, |op| match op {
            DiffOp::Equal { old_index, new_index, .. } => old_index + line - new_index,
            changed => changed.old_range().start,
        });
        old as u32 + 1
    }

    pub fn hunks(&self) -> Vec<Hunk<'_>> {
        // As for git, only a line feed ends a line.
        let [old, new] = [&self.old, &self.new].map(|bytes| Vec::from_iter(bytes.lines_with_terminator()));
        let diff = TextDiffConfig::default().algorithm(Algorithm::Patience).diff_slices(&old, &new);
        let hunk =
            |ops: Vec<DiffOp>| Hunk { lines: ops.iter().flat_map(|op| op.iter_changes(&old, &new)).collect(), ops };
        diff.grouped_ops(CONTEXT_LINES).into_iter().map(hunk).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Header {
    /// `git apply` then reads the paths from the current folder.
    Plain,
    /// With a `diff --git` line, which makes git read them from the top of its work tree.
    Git,
}

/// Paths are relative to `base`. A hunk's heading gives the reason of the one of `changes` that made it.
pub fn unified(files: &[FileChange], base: &Path, header: Header, changes: &[Change]) -> Vec<u8> {
    let mut editing = BTreeMap::<FileId, Vec<&Change>>::new();
    for change in changes {
        for file in BTreeSet::from_iter(change.set().edits.iter().map(|edit| edit.span.file)) {
            editing.entry(file).or_default().push(change);
        }
    }
    let mut out = Vec::new();
    for file in files {
        let path = root::relative(file.path, base);
        let [old_name, new_name] = ["a", "b"].map(|side| git_quoted(&Path::new(side).join(&path)));
        if header == Header::Git {
            let _ = writeln!(out, "diff --git {old_name} {new_name}");
            if file.is_created() {
                let _ = writeln!(out, "new file mode 100644");
            }
        }
        let end = if old_name.contains(' ') { "\t" } else { "" };
        let old_name = if file.is_created() { "/dev/null" } else { &old_name };
        let new_name = if file.new.is_empty() { "/dev/null" } else { &new_name };
        let _ = writeln!(out, "--- {old_name}{end}\n+++ {new_name}{end}");
        let edits = edited_lines(file, editing.remove(&file.id).unwrap_or_default());
        for hunk in file.hunks() {
            let lines = hunk.ops[0].old_range().start..hunk.ops[hunk.ops.len() - 1].old_range().end;
            let _ = writeln!(out, "{}{}", UnifiedHunkHeader::new(&hunk.ops), heading(&edits, lines));
            for line in hunk.lines {
                out.push(match line.tag() {
                    ChangeTag::Equal => b' ',
                    ChangeTag::Delete => b'-',
                    ChangeTag::Insert => b'+',
                });
                out.extend_from_slice(line.value());
                if !line.value().ends_with(b"\n") {
                    out.extend_from_slice(b"\n\\ No newline at end of file\n");
                }
            }
        }
    }
    out
}

/// The line of each edit that was planned on the file's old bytes, from 0 and in order, with its change.
/// An edit that several changes share, such as an include, is left out.
fn edited_lines<'a>(file: &FileChange, changes: Vec<&'a Change>) -> Vec<(usize, &'a Change)> {
    let mut edits = BTreeMap::<_, Option<_>>::new();
    for change in changes {
        let source = change.pass.sources().get(file.id);
        let Some(source) = source.filter(|source| Arc::ptr_eq(&source.bytes, &file.old)) else { continue };
        for edit in change.set().edits.iter().filter(|edit| edit.span.file == file.id) {
            let line = source.position(edit.span.start).0 as usize - 1;
            edits.entry(edit).and_modify(|shared| *shared = None).or_insert(Some((line, change)));
        }
    }
    edits.into_values().flatten().collect()
}

fn heading(edits: &[(usize, &Change)], lines: Range<usize>) -> String {
    let [start, end] = [lines.start, lines.end].map(|limit| edits.partition_point(|&(line, _)| line < limit));
    let mut changes: Vec<_> = edits[start..end].iter().map(|&(_, change)| change).collect();
    changes.dedup_by_key(|change| change.index);
    let reason = |change: &Change| {
        format!(" {} [{}]: {}.", change.set().function, change.rule().name(), text::reasons(change.set()))
    };
    printable(&changes.into_iter().map(reason).collect::<String>())
}

/// In C quotes if it has a byte that a patch's header cannot hold.
fn git_quoted(path: &Path) -> String {
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let name: String = path.as_os_str().as_bytes().iter().map(escape).collect();
    if name.contains('\\') { format!("\"{name}\"") } else { name }
}

/// A diff for people to read. It is decoded, so it is no longer one to apply.
pub fn coloured(diff: &[u8]) -> String {
    let paint = |line: &[u8]| {
        let style = match line {
            _ if line.starts_with(b"--- ") || line.starts_with(b"+++ ") => BOLD,
            [b'@', ..] => CYAN,
            [b'-', ..] => RED,
            [b'+', ..] => GREEN,
            _ => anstyle::Style::new(),
        };
        format!("{style}{}{style:#}\n", printable(&line.to_str_lossy()))
    };
    diff.lines().map(paint).collect()
}
