//! Lowers one translation unit to the IR.
//!
//! Sound code comes from clang's cursors. Where an error damaged it, `recover` reads the tokens instead, and each
//! hands back to the other for the parts that it can.

mod aggregates;
mod body;
mod call;
mod captures;
mod declarations;
mod expr;
mod fields;
mod function;
mod implicit;
mod instances;
mod layout;
mod link;
mod prune;
mod recover;
mod spelling;
mod stmt;
mod tree;
mod types;
mod undeclared;
mod unresolved;
mod variables;

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use self::declarations::Declarations;
use self::function::Source;
use self::instances::Quota;
use self::link::Export;
pub use self::link::Import;
use self::types::TypeKey;
use super::bundle::Bundle;
use super::clang::{Cursor, TranslationUnit};
use super::launch::{Open, Provenance};
use super::text::Texts;
use super::text::preprocessed::Preprocessed;
use crate::ir::{FunctionId, Macro, MacroUse, Name, ParseError, RecordId, Type, TypeId, Unit, VarId};
use crate::source::{FileId, Loc, Span};

/// A unit, with what the ledger needs to know of its making.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Lowered {
    pub unit: Unit,
    pub entered: BTreeSet<FileId>,
    /// What the linked units entered.
    pub linked: BTreeSet<FileId>,
    /// The prototypes that device code calls or host code launches, and that no linked unit defines.
    pub imports: Vec<Import>,
    pub open: Open,
    /// The host functions in which launches were looked for.
    pub host_functions: Vec<Span>,
    /// Names that may be calls or launches which the IR does not show as such.
    pub loose_names: Vec<(Name, Span)>,
    /// Where a name stands that nothing in sight declares.
    pub unknown_names: Vec<(Loc, Name)>,
    pub missing_headers: Vec<String>,
    /// Device code calls a function whose body was left out.
    pub reached_blank: bool,
}

/// All that has been lowered of a unit and of those linked to it, with the host code.
#[derive(Default)]
pub struct Program {
    unit: Unit,
    /// How many units have been added, and whether there is more than one in all.
    parts: usize,
    has_links: bool,
    provenances: Vec<Provenance>,
    fixed_fields: FxHashMap<(RecordId, Name), i64>,
    interned: FxHashMap<TypeKey, TypeId>,
    /// For each function.
    macro_uses: Vec<Vec<MacroUse>>,
    imports: Vec<Import>,
    exports: Vec<Export>,
    /// All but the unit, so far.
    lowered: Lowered,
}

pub struct Lowerer<'a, 'tu> {
    unit: Unit,
    record: Preprocessed<'a>,
    declarations: Declarations<'a, 'tu>,
    is_linked: bool,
    imports: Vec<Import>,
    has_errors: bool,
    /// The errors in code as written, sorted.
    error_places: Vec<(FileId, u32)>,
    provenances: Vec<Provenance>,
    queue: VecDeque<(FunctionId, Source<'a, 'tu>)>,
    functions: FxHashMap<usize, FunctionId>,
    closures: FxHashMap<usize, FunctionId>,
    quotas: FxHashMap<usize, Quota>,
    variables: FxHashMap<usize, VarId>,
    /// Clang's types by identity.
    types: FxHashMap<usize, TypeId>,
    interned: FxHashMap<TypeKey, TypeId>,
    records: FxHashMap<(u32, usize), RecordId>,
    /// For each record, its declaration.
    classes: Vec<Option<Cursor<'tu>>>,
    /// The records that define a constructor.
    with_constructors: FxHashSet<RecordId>,
    /// The records with virtual functions, inherited ones too.
    dynamic: FxHashSet<RecordId>,
    /// The records whose destructors and virtual functions have been asked for.
    made: FxHashSet<RecordId>,
    texts: Texts<'a>,
    /// How deep the lowering of one declaration from within another has gone.
    detours: usize,
    loose_names: Vec<(Name, Span)>,
    unknown_names: Vec<(Loc, Name)>,
}

impl Lowerer<'_, '_> {
    fn is_clean(&self) -> bool {
        !self.has_errors
    }

    fn errors_in(&self, span: Span) -> impl Iterator<Item = u32> {
        let from = self.error_places.partition_point(|&place| place < (span.file, span.start));
        self.error_places[from..]
            .iter()
            .take_while(move |&&place| place < (span.file, span.end))
            .map(|(_, offset)| *offset)
    }

    fn is_model(&self, cursor: Cursor) -> bool {
        self.record.own_place(cursor.location()).is_none()
    }

    /// A cursor's text, with each end in a macro widened to the whole use.
    fn rough_loc(&self, cursor: Cursor) -> Option<Loc> {
        let (start, end) = cursor.extent();
        let (file, first) = self.record.own_place(start)?;
        let mut last =
            self.record.own_place(end).filter(|(other, _)| *other == file).map_or(first, |(_, offset)| offset);
        if end.spelling() != end.expansion() {
            last = self.record.use_at(file, self.record.inclusion(file, None), last).map_or(last, |used| used.end);
        }
        Some(Loc { span: Span { file, start: first, end: last.max(first) }, in_macro: None })
    }
}

impl Program {
    pub fn of(bundle: &Bundle) -> Program {
        let (types, supposed_macros) = (vec![Type::Unknown], bundle.supposed.clone());
        let unit = Unit { main: bundle.main, types, supposed_macros, ..Unit::default() };
        Program { unit, has_links: !bundle.linked.is_empty(), ..Program::default() }
    }

    /// Adds the next unit.
    pub fn with(mut self, parsed: &TranslationUnit, entry: &str, bundle: &Bundle) -> Program {
        let top_level = parsed.cursor().children();
        let record = Preprocessed::new(parsed, &top_level, entry, bundle);
        let (mut inactive, is_linked) = (record.inactive(), self.parts > 0);

        let (errors, mut error_places) = (parsed.errors(), Vec::new());
        for error in &errors {
            let missing = error.message.strip_prefix('\'').and_then(|rest| rest.split_once("' file not found"));
            self.lowered.missing_headers.extend(missing.map(|(name, _)| name.to_owned()));
            if let Some((file, start)) = record.own_place(error.location) {
                error_places.extend((!error.in_instance).then_some((file, start)));
                let (span, message) = (Span { file, start, end: start }, error.message.clone());
                self.unit.errors.extend((!is_linked).then_some(ParseError { span, message }));
            }
        }
        error_places.sort_unstable();

        let earlier_inactive = std::mem::replace(&mut self.unit.inactive, inactive.clone());
        let first_record = self.unit.records.len();
        let mut lowerer = Lowerer {
            declarations: Declarations::new(&record, &top_level, &inactive),
            unit: self.unit,
            record,
            is_linked,
            imports: self.imports,
            has_errors: !errors.is_empty(),
            error_places,
            provenances: self.provenances,
            queue: VecDeque::new(),
            functions: FxHashMap::default(),
            closures: FxHashMap::default(),
            quotas: FxHashMap::default(),
            variables: FxHashMap::default(),
            types: FxHashMap::default(),
            interned: self.interned,
            records: FxHashMap::default(),
            classes: vec![None; first_record],
            with_constructors: FxHashSet::default(),
            dynamic: FxHashSet::default(),
            made: FxHashSet::default(),
            texts: Texts::default(),
            detours: 0,
            loose_names: Vec::new(),
            unknown_names: Vec::new(),
        };
        lowerer.lower_roots();
        if self.has_links {
            self.exports.extend(lowerer.exports(bundle.main));
        }
        let functions = lowerer.unit.functions.iter().zip(&lowerer.provenances);
        let host_classes = functions.filter(|(_, it)| it.root && !it.marked).filter_map(|(it, _)| it.owner);
        for class in BTreeSet::from_iter(host_classes) {
            self.fixed_fields.extend(lowerer.fixed_fields(class));
        }
        lowerer.list_methods(first_record);
        let Lowerer { mut unit, record, provenances, interned, imports, loose_names, unknown_names, .. } = lowerer;

        let (macros_before, includes_before) = (unit.macros.len() as u32, unit.includes.len() as u32);
        for function in &unit.functions[self.macro_uses.len()..] {
            let shifted = |used: MacroUse| MacroUse { definition: used.definition + macros_before, ..used };
            self.macro_uses.push(record.uses_in(function.span).map(shifted).collect());
        }
        let shifted = |known: Macro| Macro { includes_before: known.includes_before + includes_before, ..known };
        unit.macros.extend(record.macros.into_iter().map(shifted));
        unit.includes.extend(record.includes);
        // The first unit that enters a file says what is skipped in it.
        let lowered = &mut self.lowered;
        inactive.retain(|region| !lowered.entered.contains(&region.file) && !lowered.linked.contains(&region.file));
        unit.inactive = [earlier_inactive, inactive].concat();
        unit.inactive.sort_unstable();
        if is_linked { &mut lowered.linked } else { &mut lowered.entered }.extend(record.entered);
        lowered.loose_names.extend(loose_names);
        lowered.unknown_names.extend(unknown_names);
        Program { unit, parts: self.parts + 1, provenances, interned, imports, ..self }
    }
}
