//! The project's declarations outside functions, by name.

use clang_sys::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::instances::pattern_of;
use crate::frontend::bundle::ScannedFunction;
use crate::frontend::clang::Cursor;
use crate::frontend::select::Use;
use crate::frontend::text::preprocessed::Preprocessed;
use crate::project::scan::Signs;
use crate::source::{FileId, Span, covering};

/// A function definition that clang saw, or that only the token scan did.
#[derive(Clone, Copy)]
pub struct Definition<'a, 'tu> {
    pub cursor: Option<Cursor<'tu>>,
    pub file: FileId,
    pub scanned: Option<&'a ScannedFunction>,
}

impl<'a, 'tu> Definition<'a, 'tu> {
    pub fn of(record: &Preprocessed<'a>, cursor: Cursor<'tu>) -> Option<Self> {
        let (file, offset) = record.own_place(cursor.location())?;
        let scanned_functions = &record.file(file)?.scanned_functions;
        // A macro that stands before a function with no `;` is scanned as a part of it, and may define others.
        let scanned =
            scanned_functions[..scanned_functions.partition_point(|scanned| scanned.name.start <= offset + 1)].last();
        Some(Definition { cursor: Some(cursor), file, scanned: scanned.filter(|scanned| offset < scanned.body) })
    }

    pub fn is_blank(&self) -> bool {
        self.scanned.is_some_and(|scanned| scanned.usage == Use::Blank)
    }

    pub fn id(&self) -> usize {
        self.cursor
            .map(Cursor::id)
            .or(self.scanned.map(|scanned| std::ptr::from_ref(scanned).addr()))
            .unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Declarations<'a, 'tu> {
    /// In the order of the unit.
    pub definitions: Vec<Definition<'a, 'tu>>,
    functions: FxHashMap<String, Vec<Definition<'a, 'tu>>>,
    /// Prototypes, types, variables, enumerators, fields and namespaces.
    others: FxHashMap<String, Vec<Cursor<'tu>>>,
    /// The classes of which a member function declares shared memory.
    with_shared_memory: FxHashSet<String>,
}

/// A constructor of a template is spelled with its arguments.
pub fn plain_name(cursor: Cursor) -> String {
    let mut name = cursor.spelling();
    name.truncate(name.find('<').filter(|_| !name.starts_with("operator")).unwrap_or(name.len()));
    name
}

impl<'a, 'tu> Declarations<'a, 'tu> {
    pub fn new(record: &Preprocessed<'a>, top_level: &[Cursor<'tu>], inactive: &[Span]) -> Self {
        let mut all = Declarations::default();
        let is_own = |cursor: &&Cursor| !cursor.is_preprocessing() && record.own_place(cursor.location()).is_some();
        // Clang lists the instances that it made among the declarations.
        let is_written = |cursor: &&Cursor| {
            if cursor.is_function() {
                pattern_of(**cursor).is_none()
            } else {
                cursor.kind() != CXCursor_VarDecl || cursor.parent().and_then(Cursor::specialized_from).is_none()
            }
        };
        top_level.iter().filter(is_own).filter(is_written).for_each(|cursor| all.add(record, *cursor));

        let seen: FxHashSet<_> =
            all.definitions.iter().filter_map(|found| Some((found.file, found.scanned?.name.start))).collect();
        for file in record.entered.iter().filter_map(|file| record.file(*file)) {
            for scanned in
                file.scanned_functions.iter().filter(|scanned| !seen.contains(&(file.id, scanned.name.start)))
            {
                let name = Span { file: file.id, start: scanned.name.start, end: scanned.name.end };
                if scanned.usage != Use::Blank && covering(inactive, name).is_none() {
                    let definition = Definition { cursor: None, file: file.id, scanned: Some(scanned) };
                    all.define(file.text.get(name.range()).unwrap_or_default().to_owned(), definition);
                }
            }
        }
        all
    }

    fn define(&mut self, name: String, definition: Definition<'a, 'tu>) {
        if definition.scanned.is_some_and(|scanned| scanned.signs.any(Signs::SHARED)) {
            let class = definition.cursor.and_then(Cursor::parent).filter(|parent| parent.is_class());
            self.with_shared_memory.extend(class.map(plain_name));
        }
        self.definitions.push(definition);
        self.functions.entry(name).or_default().push(definition);
    }

    fn add(&mut self, record: &Preprocessed<'a>, cursor: Cursor<'tu>) {
        if cursor.is_function() && cursor.definition().is_some_and(|definition| definition.id() == cursor.id()) {
            if let Some(definition) =
                Definition::of(record, cursor).filter(|_| !cursor.is_defaulted() && !cursor.is_deleted())
            {
                self.define(plain_name(cursor), definition);
            }
            return;
        }
        let kind = cursor.kind();
        // Before a function, a macro that nothing defines is read as a type, and the result's type as a variable.
        let is_misread = kind == CXCursor_VarDecl && cursor.is_invalid() && plain_name(cursor).ends_with("_t");
        if is_misread {
            return;
        }
        if kind < CXCursor_CXXAccessSpecifier || kind == CXCursor_TypeAliasTemplateDecl {
            self.others.entry(plain_name(cursor)).or_default().push(cursor);
        }
        let is_scope =
            matches!(kind, CXCursor_Namespace | CXCursor_LinkageSpec | CXCursor_EnumDecl | CXCursor_FriendDecl);
        if is_scope || cursor.is_class() {
            cursor.children().into_iter().for_each(|member| self.add(record, member));
        }
    }

    pub fn functions(&self, name: &str) -> &[Definition<'a, 'tu>] {
        self.functions.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn others(&self, name: &str) -> &[Cursor<'tu>] {
        self.others.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether a member of the class does, or one of another specialisation of its template.
    pub fn declares_shared_memory(&self, class: Cursor) -> bool {
        !self.with_shared_memory.is_empty() && self.with_shared_memory.contains(&plain_name(class))
    }

    pub fn has(&self, name: &str) -> bool {
        self.functions.contains_key(name) || self.others.contains_key(name)
    }
}
