//! Adds the headers that fixes need: the `#include` lines, and the two files that warpmend writes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::place::Place;
use super::repair::{Header, Refusal, Repair};
use super::tree::Tree;
use crate::project::Project;
use crate::project::lexer::Lexer;
use crate::rewrite::Edit;
use crate::source::{FileId, Span};

impl Header {
    fn name(self) -> &'static str {
        match self {
            Header::Textures => "legacy_textures.h",
            Header::Calls => "legacy_calls.h",
            Header::Toolkit(name) => name,
        }
    }

    /// `None` for a header of the toolkit.
    fn text(self) -> Option<&'static str> {
        match self {
            Header::Textures => Some(include_str!("../../rewrites/legacy_textures.h")),
            Header::Calls => Some(include_str!("../../rewrites/legacy_calls.h")),
            Header::Toolkit(_) => None,
        }
    }
}

/// Whether a file is a header that warpmend wrote, or is about to write.
pub fn is_ours(project: &Project, file: FileId) -> bool {
    let Some(source) = project.sources.get(file) else { return false };
    let has_name = [Header::Textures, Header::Calls].iter().any(|header| source.path.ends_with(header.name()));
    has_name && source.bytes.lines().next().is_none_or(|line| line.contains_str("Written by warpmend."))
}

/// Completes the fixes with what they include. Gives the files that some of them would make.
pub fn add(tree: &Tree, repairs: &mut [Repair]) -> Vec<PathBuf> {
    let mut needs = BTreeMap::<Header, BTreeSet<Span>>::new();
    for fix in repairs.iter().filter_map(|repair| repair.outcome.as_ref().ok()) {
        for &(header, place) in &fix.needs {
            needs.entry(header).or_default().extend(outside_scopes(tree, place));
        }
    }
    let mut new_files = Vec::new();
    for (header, places) in needs {
        let path = header.text().map(|_| home(tree.project, header, &places));
        let mut making = None;
        if let (Some(path), Some(text)) = (&path, header.text()) {
            let file = FileId::of(path);
            if tree.project.sources.get(file).is_none_or(|source| source.bytes.is_empty()) {
                making = Some(Edit { span: Span { file, start: 0, end: 0 }, text: text.into() });
                new_files.push(path.clone());
            }
        }
        // One line serves all the fixes of a file, whichever of them are taken.
        let mut lines = BTreeMap::new();
        for in_file in Vec::from_iter(places).chunk_by(|a, b| a.file == b.file) {
            lines.insert(in_file[0].file, include_line(tree, header, path.as_deref(), in_file));
        }
        for repair in repairs.iter_mut() {
            let Ok(fix) = &mut repair.outcome else { continue };
            let own = fix.needs.iter().filter(|(needed, _)| *needed == header);
            let files: BTreeSet<_> =
                own.flat_map(|(_, place)| outside_scopes(tree, *place)).map(|it| it.file).collect();
            fix.edits.extend(making.clone().filter(|_| !files.is_empty()));
            match files.iter().map(|file| lines[file].clone()).collect::<Result<Vec<_>, _>>() {
                Ok(edits) => fix.edits.extend(edits.into_iter().flatten()),
                Err(refusal) => repair.outcome = Err(refusal),
            }
        }
    }
    new_files
}

/// Where the header is already, or else in the deepest folder that holds all its users.
fn home(project: &Project, header: Header, places: &BTreeSet<Span>) -> PathBuf {
    let copies =
        project.sources.iter().filter(|(id, source)| source.path.ends_with(header.name()) && is_ours(project, *id));
    if let Some(path) = copies.map(|(_, source)| &source.path).min() {
        return path.clone();
    }
    let paths: Vec<_> = places.iter().map(|place| project.path(place.file)).collect();
    let mut folders = paths[0].ancestors().skip(1);
    let folder = folders.find(|folder| paths.iter().all(|path| path.starts_with(folder)));
    folder.unwrap_or(Path::new("/")).join(header.name())
}

/// The place itself. If its file is included inside a namespace, class or function, the lines that do so.
fn outside_scopes(tree: &Tree, place: Span) -> Vec<Span> {
    let (mut found, mut pending, mut seen) = (Vec::new(), vec![place], BTreeSet::new());
    while let Some(place) = pending.pop() {
        let (mut lines, mut is_nested) = (Vec::new(), false);
        for &includer in tree.project.direct_includers(place.file) {
            let includes = tree.project.scan(includer).includes.iter().zip(tree.project.included(includer));
            for (line, _) in includes.filter(|(_, included)| **included == Some(place.file)) {
                is_nested |= !tree.file(includer).is_between_declarations(line.at.start);
                lines.push(Span { file: includer, start: line.at.start, end: line.at.end });
            }
        }
        if is_nested && seen.insert(place.file) {
            pending.extend(lines);
        } else if !is_nested {
            found.push(place);
        }
    }
    if found.is_empty() { vec![place] } else { found }
}

/// The edit that includes a header ahead of some places of one file, unless a line there does so already.
fn include_line(tree: &Tree, header: Header, path: Option<&Path>, places: &[Span]) -> Result<Option<Edit>, Refusal> {
    let (file, first) = (tree.file(places[0].file), places[0].start);
    let mut arms = file.arms_at(first);
    for place in places {
        let others = file.arms_at(place.start);
        arms.retain(|arm| others.contains(arm));
    }
    let serves_all = |offset: u32| offset <= first && file.arms_at(offset).iter().all(|arm| arms.contains(arm));
    if file.scan.includes.iter().any(|line| line.spelled.ends_with(header.name()) && serves_all(line.at.start)) {
        return Ok(None);
    }
    let spelled = match path {
        Some(path) => {
            refuse_clashes(tree, header, path, file.id)?;
            format!("\"{}\"", relative(path, tree.project.path(file.id)))
        }
        None => format!("<{}>", header.name()),
    };

    // Inside as many of the places' own conditions as can be, and there after the last include, or else at the top.
    let opening = file.directives.first().map(|line| line[0]).into_iter().chain(file.code.first().copied());
    let top = opening.map(|token| token.start).min().unwrap_or(0);
    let line_start = file.line_start(top);
    let top =
        if file.bytes[line_start as usize..top as usize].trim().is_empty() { line_start } else { file.line_start(0) };
    let mut best = (0, false, top);
    for (index, line) in file.directives.iter().enumerate() {
        let Some(after) = file.next_line(line[line.len() - 1].end()).filter(|&after| serves_all(after)) else {
            continue;
        };
        let name = line.get(1).map_or(&[][..], |token| token.text);
        let is_guard = index == 0 && name == b"pragma"
            || index == 1
                && name == b"define"
                && file.directives[0].last().map(|it| it.text) == line.get(2).map(|it| it.text);
        let rank = (file.arms_at(after).len(), name == b"include");
        let is_better = rank > (best.0, best.1) || rank == (best.0, best.1) && (rank.1 || is_guard);
        if is_better && file.is_between_declarations(after) {
            best = (rank.0, rank.1, after);
        }
    }
    Ok(Some(file.insert(best.2, format!("#include {spelled}{}", file.line_end()))))
}

fn refuse_clashes(tree: &Tree, header: Header, path: &Path, includer: FileId) -> Result<(), Refusal> {
    let name = header.name();
    if tree.project.file_at(path).is_some_and(|file| !is_ours(tree.project, file)) {
        return Err(Refusal::new(
            format!("the project has a `{name}` of its own"),
            "rename that file, and run warpmend again",
        ));
    }
    // Macros that stand in for the toolkit's or the compiler's own words are meant to apply to it.
    let is_ordinary =
        |word: &&[u8]| !word.starts_with(b"cuda") && !word.starts_with(b"__") && word[0].is_ascii_lowercase();
    let words = Lexer::new(header.text().unwrap_or_default().as_bytes()).filter(|token| token.is_word());
    let words: BTreeSet<_> = words.map(|token| token.text).filter(is_ordinary).collect();
    for word in words {
        let is_constant = |definition: &Place| definition.tokens.get(3).is_some_and(|it| it.text[0].is_ascii_digit());
        if tree.macros(includer, word).iter().any(is_constant) {
            let reason = format!("the macro `{}` would change the text of `{name}`", word.as_bstr());
            return Err(Refusal::new(reason, "rename that macro, and run warpmend again"));
        }
    }
    Ok(())
}

/// The path by which one file includes another.
fn relative(header: &Path, includer: &Path) -> String {
    let folder = includer.parent().unwrap_or(includer);
    let shared = header.iter().zip(folder).take_while(|(a, b)| a == b).count();
    let down = header.iter().skip(shared).map(|name| name.to_string_lossy());
    let parts: Vec<_> = folder.iter().skip(shared).map(|_| "..".into()).chain(down).collect();
    parts.join("/")
}
