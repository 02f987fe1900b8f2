//! Joins units as a linker does. Each is parsed alone, with its own macros and private names, and lowered into one IR.
//! A call of a prototype then goes to the definition with the same symbol.

use std::collections::BTreeSet;

use clang_sys::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::declarations::plain_name;
use super::{Lowerer, Program};
use crate::frontend::clang::Cursor;
use crate::ir::{Call, Callee, Expr, ExprKind, FunctionId, Name, Node, Role, Templating};
use crate::source::{FileId, Loc, Span};

/// What tells functions of one name apart. A part is `None` for a template, or where a missing type hides it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Symbol {
    scopes: Option<Vec<String>>,
    parameters: Option<usize>,
    signature: Option<String>,
}

/// The use of a function that the unit only declares.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Import {
    pub name: Name,
    pub class: Option<String>,
    pub declared_in: FileId,
    pub used_at: Loc,
    /// Clang chose this overload.
    is_chosen: bool,
    /// `None` where nothing declares the name. A namesake in the tree is then too weak a guess to follow.
    pub symbol: Option<Symbol>,
}

pub struct Export {
    function: FunctionId,
    /// The main file of its unit.
    unit: FileId,
    symbol: Symbol,
}

impl Symbol {
    /// `None` for a function that is private to its unit.
    fn of(function: Cursor) -> Option<Symbol> {
        let scopes = || std::iter::successors(Some(function), |scope| scope.parent());
        let named = scopes().skip(1).filter(|scope| scope.is_class() || scope.kind() == CXCursor_Namespace);
        let is_generic = scopes().any(|scope| scope.is_class_template() || scope.kind() == CXCursor_FunctionTemplate);
        let written = || function.children().iter().filter(|child| child.kind() == CXCursor_ParmDecl).count();
        let is_sound = !function.is_invalid();
        (!is_sound || function.is_external()).then(|| Symbol {
            scopes: Some(named.map(plain_name).collect()),
            parameters: is_sound.then(|| function.arguments().map_or_else(written, |parameters| parameters.len())),
            signature: (is_sound && !is_generic).then(|| function.ty().canonical().spelling()),
        })
    }

    fn matches(&self, other: &Symbol) -> bool {
        fn agree<T: PartialEq>(ours: &Option<T>, theirs: &Option<T>) -> bool {
            ours.is_none() || theirs.is_none() || ours == theirs
        }
        agree(&self.scopes, &other.scopes)
            && agree(&self.parameters, &other.parameters)
            && agree(&self.signature, &other.signature)
    }
}

impl<'tu> Lowerer<'_, 'tu> {
    pub(super) fn import(&mut self, prototype: Cursor<'tu>, used_at: Loc, is_chosen: bool) {
        let place = self.record.own_place(prototype.location());
        if let Some(((declared_in, _), symbol)) = place.and_then(|place| Some((place, Symbol::of(prototype)?))) {
            let class = prototype.parent().filter(|parent| parent.is_class()).map(plain_name);
            let (name, symbol) = (plain_name(prototype).into(), Some(symbol));
            self.imports.push(Import { name, class, declared_in, used_at, is_chosen, symbol });
        }
    }

    pub(super) fn import_undeclared(&mut self, name: &str, used_at: Loc) {
        let (name, declared_in) = (name.into(), used_at.span.file);
        self.imports.push(Import { name, class: None, declared_in, used_at, is_chosen: false, symbol: None });
    }

    pub(super) fn exports(&self, unit: FileId) -> impl Iterator<Item = Export> {
        self.declarations.definitions.iter().filter_map(move |definition| {
            let function = *self.functions.get(&definition.id())?;
            Some(Export { function, unit, symbol: definition.cursor.map_or(Some(Symbol::default()), Symbol::of)? })
        })
    }
}

/// The name and place of a function with no body in sight, if the expression calls or names one.
pub fn bodiless(expr: &Expr) -> Option<(&Name, Loc)> {
    let (callee, loc) = match &expr.kind {
        ExprKind::Call(call) => (&call.callee, call.name_loc),
        ExprKind::Function(callee) => (callee, expr.loc),
        _ => return None,
    };
    match callee {
        Callee::Unresolved { name, candidates } if candidates.is_empty() => Some((name, loc)),
        _ => None,
    }
}

impl Program {
    /// What each use of a prototype means. Where two units offer a definition, it means none.
    fn meanings(&self) -> FxHashMap<(Name, Loc), (Callee, bool)> {
        let mut by_name: FxHashMap<&str, Vec<&Export>> = FxHashMap::default();
        self.exports
            .iter()
            .for_each(|export| by_name.entry(&self.unit[export.function].name).or_default().push(export));
        let mut found: FxHashMap<_, (Vec<&Export>, bool)> = FxHashMap::default();
        for import in &self.imports {
            let (exports, is_chosen) = found.entry((import.name.clone(), import.used_at)).or_insert((Vec::new(), true));
            *is_chosen &= import.is_chosen;
            for &export in by_name.get(&*import.name).into_iter().flatten() {
                let is_same = |known: &&Export| self.unit[known.function].key == self.unit[export.function].key;
                if import.symbol.as_ref().is_some_and(|symbol| symbol.matches(&export.symbol))
                    && !exports.iter().any(is_same)
                {
                    exports.push(export);
                }
            }
        }
        let meaning = |(used, (exports, is_chosen)): ((Name, Loc), (Vec<&Export>, bool))| {
            let first = exports.first().filter(|first| exports.iter().all(|other| other.unit == first.unit))?.function;
            let callee = if is_chosen && exports.len() == 1 && self.unit[first].templating == Templating::Plain {
                Callee::Function(first)
            } else {
                Callee::Unresolved { name: used.0.clone(), candidates: exports.iter().map(|it| it.function).collect() }
            };
            Some((used, (callee, self.unit[first].role == Role::Constructor)))
        };
        found.into_iter().filter_map(meaning).collect()
    }

    pub(super) fn link(&mut self) {
        let meanings = self.meanings();
        for function in self.unit.functions.iter_mut().filter(|_| !meanings.is_empty()) {
            function.body.visit_exprs_mut(&mut |expr| {
                let Some(meaning) = bodiless(expr).and_then(|(name, loc)| meanings.get(&(name.clone(), loc))) else {
                    return;
                };
                match (&mut expr.kind, meaning) {
                    (ExprKind::Call(call), (Callee::Function(constructor), true)) => {
                        let args = std::mem::take(&mut call.args);
                        expr.kind = ExprKind::Construct { constructor: Some(*constructor), args };
                    }
                    (ExprKind::Call(call), (callee, false)) => call.callee = callee.clone(),
                    (ExprKind::Function(named), (callee, _)) => *named = callee.clone(),
                    _ => {}
                }
            });
        }
    }

    /// A launcher has no other callers once the IR shows each mention of it to be a call.
    pub(super) fn close(&mut self, launcher: Span, mentions: &[Span]) {
        let mut left = BTreeSet::from_iter(mentions);
        for function in &self.unit.functions {
            Node::Stmt(&function.body).walk_exprs(&mut |expr| {
                if let ExprKind::Call(call) = &expr.kind {
                    let Call { callee, name_loc, .. } = &**call;
                    if callee.targets().iter().any(|target| self.unit[*target].key.span == launcher) {
                        left.retain(|mention| !name_loc.span.contains(**mention));
                    }
                }
            });
        }
        for (function, provenance) in self.unit.functions.iter().zip(&mut self.provenances) {
            provenance.closed |= left.is_empty() && function.key.span == launcher;
        }
    }
}
