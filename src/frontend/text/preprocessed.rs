//! What clang's preprocessor did with the bundle: the files it entered, its macros, and the regions it skipped.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use clang_sys::*;
use rustc_hash::FxHashMap;

use crate::frontend::bundle::{Bundle, BundleFile};
use crate::frontend::clang::{Cursor, File, Location, Place, TranslationUnit};
use crate::frontend::model;
use crate::ir::{Include, Macro, MacroUse};
use crate::project::lexer::Lexer;
use crate::source::{FileId, Span};

/// The text that defines the target's and the job's macros.
const ENTRY: FileId = FileId(0, 1);

pub fn is_built_in(file: FileId) -> bool {
    file == model::FILE || file == ENTRY
}

/// One inclusion of a file. A file that is included twice may be preprocessed in two ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inclusion(u32);

#[derive(Clone, Copy)]
pub struct Use {
    pub end: u32,
    /// How many definitions had been met.
    pub time: u32,
}

#[derive(Default)]
struct Pass {
    uses: BTreeMap<u32, Use>,
    skipped: Vec<Range<u32>>,
}

pub struct Preprocessed<'a> {
    entry: &'a str,
    files: FxHashMap<FileId, &'a BundleFile>,
    ids: FxHashMap<File, FileId>,
    passes: FxHashMap<FileId, BTreeMap<Inclusion, Pass>>,
    /// Each with its index in `macros`, unless it is predefined.
    definitions: Vec<(Span, Option<u32>)>,
    by_name: FxHashMap<&'a str, Vec<u32>>,
    pub macros: Vec<Macro>,
    pub includes: Vec<Include>,
    pub entered: BTreeSet<FileId>,
}

impl<'a> Preprocessed<'a> {
    pub fn new(unit: &TranslationUnit, top_level: &[Cursor], entry: &str, bundle: &'a Bundle) -> Self {
        let own = || bundle.files.iter().filter(|file| file.id != model::FILE);
        let named = own().map(|file| (file.name.as_str(), file.id)).chain([(entry, ENTRY)]);
        let mut record = Preprocessed {
            entry: &bundle.entry,
            files: own().map(|file| (file.id, file)).collect(),
            ids: named.filter_map(|(name, id)| Some((unit.file(name)?, id))).collect(),
            passes: FxHashMap::default(),
            definitions: Vec::new(),
            by_name: FxHashMap::default(),
            macros: Vec::new(),
            includes: Vec::new(),
            entered: BTreeSet::new(),
        };
        for cursor in top_level.iter().filter(|cursor| cursor.is_preprocessing()) {
            record.note(*cursor);
        }
        for (start, end) in unit.skipped_ranges() {
            if let Some((span, pass)) = record.pass_of(start, end) {
                pass.skipped.push(span.start..span.end);
            }
        }
        record
    }

    fn pass_of(&mut self, start: Location, end: Location) -> Option<(Span, &mut Pass)> {
        let (file, offset) = self.place(start.expansion())?;
        let span = Span { file, start: offset, end: end.expansion()?.1.max(offset) };
        Some((
            span,
            self.passes.entry(file).or_default().entry(Inclusion(start.serial().wrapping_sub(offset))).or_default(),
        ))
    }

    fn note(&mut self, cursor: Cursor) {
        let included = (cursor.kind() == CXCursor_InclusionDirective).then(|| cursor.included_file()).flatten();
        let included = included.and_then(|file| self.ids.get(&file).copied());
        self.entered.extend(included);
        let ((start, end), time) = (cursor.extent(), self.definitions.len() as u32);
        let Some((span, pass)) = self.pass_of(start, end) else { return };
        if cursor.kind() == CXCursor_MacroExpansion {
            pass.uses.insert(span.start, Use { end: span.end, time });
        } else if cursor.kind() == CXCursor_MacroDefinition {
            let name = self.word_at(span.file, span.start);
            self.by_name.entry(name).or_default().push(time);
            self.definitions.push((span, (span.file != ENTRY).then_some(self.macros.len() as u32)));
            if span.file != ENTRY {
                let includes_before = self.includes.len() as u32;
                self.macros.push(Macro { name: name.into(), span, includes_before, changeable_size: None });
            }
        } else if span.file != ENTRY {
            self.includes.push(Include { span, spelled: String::new(), file: included });
        }
    }

    fn word_at(&self, file: FileId, offset: u32) -> &'a str {
        let text = self.text(file);
        let word = Lexer::within(text.as_bytes(), offset as usize..text.len()).next();
        word.and_then(|word| text.get(word.start as usize..word.end() as usize)).unwrap_or_default()
    }

    /// `None` for a place in the model.
    pub fn place(&self, place: Place) -> Option<(FileId, u32)> {
        let (file, offset) = place?;
        Some((*self.ids.get(&file)?, offset))
    }

    /// Where a location's outermost macro use starts, if that is in the project.
    pub fn own_place(&self, location: Location) -> Option<(FileId, u32)> {
        self.place(location.expansion()).filter(|(file, _)| !is_built_in(*file))
    }

    pub fn file(&self, file: FileId) -> Option<&'a BundleFile> {
        self.files.get(&file).copied()
    }

    pub fn text(&self, file: FileId) -> &'a str {
        match self.file(file) {
            Some(file) => &file.text,
            None if file == ENTRY => self.entry,
            None => &model::PRELUDE,
        }
    }

    /// The inclusion in which a location lies. For one inside a macro's use, it is taken to be the first.
    pub fn inclusion(&self, file: FileId, location: Option<Location>) -> Option<Inclusion> {
        let exact = location.and_then(|location| {
            let (expansion, spelling) = (location.expansion()?, location.spelling()?);
            (expansion == spelling).then(|| Inclusion(location.serial().wrapping_sub(expansion.1)))
        });
        exact.or_else(|| self.passes.get(&file)?.keys().next().copied())
    }

    fn pass(&self, file: FileId, inclusion: Option<Inclusion>) -> Option<&Pass> {
        self.passes.get(&file)?.get(&inclusion?)
    }

    pub fn skipped(&self, file: FileId, inclusion: Option<Inclusion>) -> &[Range<u32>] {
        self.pass(file, inclusion).map_or(&[], |pass| &pass.skipped)
    }

    pub fn use_at(&self, file: FileId, inclusion: Option<Inclusion>, offset: u32) -> Option<Use> {
        self.pass(file, inclusion)?.uses.get(&offset).copied()
    }

    fn definition_index(&self, name: &str, time: u32) -> Option<usize> {
        let all = self.by_name.get(name)?;
        all[..all.partition_point(|&defined| defined < time)].last().map(|&at| at as usize)
    }

    /// The last definition of a name before that time, from the name to the end of the body.
    pub fn definition(&self, name: &str, time: u32) -> Option<Span> {
        self.definition_index(name, time).map(|at| self.definitions[at].0)
    }

    pub fn uses_in(&self, span: Span) -> impl Iterator<Item = MacroUse> {
        let passes = self.passes.get(&span.file).into_iter().flat_map(BTreeMap::values);
        passes.flat_map(move |pass| pass.uses.range(span.start..span.end.max(span.start))).filter_map(
            move |(&start, used)| {
                let definition =
                    self.definitions[self.definition_index(self.word_at(span.file, start), used.time)?].1?;
                Some(MacroUse { span: Span { start, end: used.end, ..span }, definition })
            },
        )
    }

    /// The regions that every inclusion of their file skipped, sorted.
    pub fn inactive(&self) -> Vec<Span> {
        let common = |ours: Vec<Range<u32>>, theirs: Vec<Range<u32>>| -> Vec<Range<u32>> {
            let overlaps = |a: &Range<u32>| {
                let from = theirs.partition_point(|b| b.end <= a.start);
                theirs[from..]
                    .iter()
                    .take_while(|b| b.start < a.end)
                    .map(|b| a.start.max(b.start)..a.end.min(b.end))
                    .collect::<Vec<_>>()
            };
            ours.iter().flat_map(overlaps).collect()
        };
        let mut spans = Vec::new();
        for (&file, passes) in &self.passes {
            let ranges = passes.values().map(|pass| pass.skipped.clone()).reduce(common).unwrap_or_default();
            spans.extend(ranges.into_iter().map(|range| Span { file, start: range.start, end: range.end }));
        }
        spans.sort_unstable();
        spans
    }
}
