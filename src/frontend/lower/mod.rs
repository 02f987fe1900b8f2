//! Lowers one translation unit to the IR.
//!
//! Sound code comes from clang's cursors. Where an error damaged it, `recover` reads the tokens instead, and each
//! hands back to the other for the parts that it can.

mod body;
mod call;
mod declarations;
mod expr;
mod function;
mod implicit;
mod instances;
mod prune;
mod recover;
mod stmt;
mod tree;
mod types;
mod unresolved;
mod variables;

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use self::declarations::Declarations;
use self::function::Source;
use self::instances::Quota;
use self::types::TypeKey;
use super::bundle::Bundle;
use super::clang::{Cursor, TranslationUnit};
use super::launch;
use super::text::Text;
use super::text::preprocessed::{Inclusion, Preprocessed};
use crate::ir::{Expr, FunctionId, Name, ParseError, RecordId, Type, TypeId, Unit, VarId};
use crate::source::{FileId, Loc, Span};

/// A unit, with what the ledger needs to know of its making.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Lowered {
    pub unit: Unit,
    pub entered: BTreeSet<FileId>,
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

/// What is known of a function besides its IR. Host functions are lowered too, until their launches are found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Standing {
    /// It says `__device__` or `__global__`.
    pub marked: bool,
    /// The scan saw a site in it, and no launch.
    pub has_sites: bool,
    pub root: bool,
    /// All its callers are in this unit.
    pub closed: bool,
    /// For a lambda, the function that holds it.
    pub within: Option<FunctionId>,
    pub calls_blank: bool,
}

pub struct Lowerer<'a, 'tu> {
    unit: Unit,
    record: Preprocessed<'a>,
    declarations: Declarations<'a, 'tu>,
    has_errors: bool,
    /// The errors in code as written, sorted.
    error_places: Vec<(FileId, u32)>,
    standings: Vec<Standing>,
    queue: VecDeque<(FunctionId, Source<'a, 'tu>)>,
    functions: FxHashMap<usize, FunctionId>,
    closures: FxHashMap<usize, FunctionId>,
    quotas: FxHashMap<usize, Quota>,
    variables: FxHashMap<usize, VarId>,
    /// What the globals that are not `const` start with.
    initial_values: FxHashMap<VarId, Expr>,
    /// Clang's types by identity.
    types: FxHashMap<usize, TypeId>,
    interned: FxHashMap<TypeKey, TypeId>,
    records: FxHashMap<(u32, usize), RecordId>,
    /// For each record, its declaration and its bases.
    classes: Vec<(Option<Cursor<'tu>>, Vec<RecordId>)>,
    /// The records whose destructors and virtual functions have been asked for.
    made: FxHashSet<RecordId>,
    texts: FxHashMap<(Span, Option<Inclusion>), Rc<Text<'a>>>,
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

pub fn lower(parsed: &TranslationUnit, entry: &str, bundle: &Bundle) -> Lowered {
    let top_level = parsed.cursor().children();
    let record = Preprocessed::new(parsed, &top_level, entry, bundle);
    let mut unit =
        Unit { main: bundle.main, types: vec![Type::Unknown], inactive: record.inactive(), ..Unit::default() };
    unit.supposed_macros.clone_from(&bundle.supposed);

    let errors = parsed.errors();
    let (mut error_places, mut missing_headers) = (Vec::new(), Vec::new());
    for error in &errors {
        let missing = error.message.strip_prefix('\'').and_then(|rest| rest.split_once("' file not found"));
        missing_headers.extend(missing.map(|(name, _)| name.to_owned()));
        if let Some((file, start)) = record.own_place(error.location) {
            error_places.extend((!error.in_instance).then_some((file, start)));
            unit.errors.push(ParseError { span: Span { file, start, end: start }, message: error.message.clone() });
        }
    }
    error_places.sort_unstable();

    let mut lowerer = Lowerer {
        declarations: Declarations::new(&record, &top_level, &unit.inactive),
        unit,
        record,
        has_errors: !errors.is_empty(),
        error_places,
        standings: Vec::new(),
        queue: VecDeque::new(),
        functions: FxHashMap::default(),
        closures: FxHashMap::default(),
        quotas: FxHashMap::default(),
        variables: FxHashMap::default(),
        initial_values: FxHashMap::default(),
        types: FxHashMap::default(),
        interned: FxHashMap::default(),
        records: FxHashMap::default(),
        classes: Vec::new(),
        made: FxHashSet::default(),
        texts: FxHashMap::default(),
        detours: 0,
        loose_names: Vec::new(),
        unknown_names: Vec::new(),
    };
    lowerer.lower_roots();
    launch::find(&mut lowerer.unit, &lowerer.standings, &lowerer.initial_values, &mut lowerer.loose_names);
    Lowered { missing_headers, ..lowerer.finish() }
}
