//! Whether the code that an edit kept still means what it did, by the typed trees.
//!
//! An expression counts as kept if its line is, wherever in its function that line has moved and however it is now
//! indented. It must have the same type, callee and constant value, and a name must bind to the same declaration.
//! That holds for every function of the unit, since a new `#include` can change one that no edit touched.

use std::hash::{Hash, Hasher};

use bstr::ByteSlice;
use rustc_hash::{FxHashMap, FxHasher};

use super::{Pair, Tree};
use crate::ir::{Callee, Expr, ExprKind, Function, Node, Storage, Type, TypeId, Unit, VarId};
use crate::source::Span;

/// Kept text of the new version that means something else now.
#[derive(Clone)]
pub struct ChangedMeaning {
    pub span: Span,
    pub what: String,
}

#[derive(PartialEq)]
enum Sense {
    Constant(u64),
    /// A local goes by its name, since its declaration may have moved.
    Local,
    Field,
    /// A variable outside functions, or a function, by where it is declared.
    Declared(Span),
    Builtin,
    Other,
}

struct Meaning {
    sense: Sense,
    ty: String,
}

/// The line that holds some text, less its indent, with the text's place in it.
fn hash_text(tree: Tree, span: Span, hasher: &mut FxHasher) {
    let Some(file) = tree.sources.get(span.file).filter(|file| span.end as usize <= file.bytes.len()) else { return };
    let (before, after) = (&file.bytes[..span.start as usize], &file.bytes[span.end as usize..]);
    let before = &before[before.rfind_byte(b'\n').map_or(0, |at| at + 1).max(before.len().saturating_sub(200))..];
    let after = &after[..after.find_byte(b'\n').unwrap_or(after.len()).min(200)];
    let text = tree.sources.bytes(span);
    (before.trim_ascii_start(), text.len(), &text[..text.len().min(200)], after.trim_ascii_end()).hash(hasher);
}

/// Text in a macro's body is kept if that body is, whatever became of the line that uses the macro.
fn identity(tree: Tree, expr: &Expr) -> u64 {
    let mut hasher = FxHasher::default();
    match expr.loc.in_macro {
        Some(body) => {
            hash_text(tree, body, &mut hasher);
            tree.sources.bytes(expr.loc.span).iter().take(200).for_each(|byte| byte.hash(&mut hasher));
        }
        None => hash_text(tree, expr.loc.span, &mut hasher),
    }
    hasher.finish()
}

fn variable(unit: &Unit, id: VarId) -> Sense {
    match unit[id].storage {
        Storage::Global | Storage::Constant => Sense::Declared(unit[id].loc.span),
        _ => Sense::Local,
    }
}

fn meaning(unit: &Unit, expr: &Expr) -> Option<Meaning> {
    let sense = match &expr.kind {
        ExprKind::Cast { implicit: true, .. } | ExprKind::This | ExprKind::Lost { .. } => return None,
        ExprKind::Int(value) => Sense::Constant(*value as u64),
        ExprKind::Float(value) => Sense::Constant(value.to_bits()),
        ExprKind::Var(id) => variable(unit, *id),
        ExprKind::Member { .. } => Sense::Field,
        ExprKind::Call(call) => match &call.callee {
            Callee::Function(function) => Sense::Declared(unit[*function].key.span),
            Callee::Builtin(_) => Sense::Builtin,
            Callee::Unresolved { .. } => Sense::Other,
        },
        _ => Sense::Other,
    };
    // A closure is named by its place.
    let is_nameless = matches!(unit[expr.ty], Type::Record(record) if unit[record].name.is_empty());
    Some(Meaning { sense, ty: unit.show_type(if is_nameless { TypeId::UNKNOWN } else { expr.ty }) })
}

/// Whether two meanings are the same. A type that was not known says nothing.
fn is_kept(pair: Pair, old: &Meaning, new: &Meaning) -> bool {
    let is_same_sense = match (&old.sense, &new.sense) {
        // An edit of the declaration itself is meant to show in its uses, and a run judges it.
        (Sense::Declared(_), Sense::Declared(new)) if pair.edits.touch(*new) => return true,
        (Sense::Declared(old), Sense::Declared(new)) => {
            let origin = pair.edits.origin(*new);
            origin.file == old.file && (origin.start..origin.end).contains(&old.start)
        }
        (old, new) => old == new,
    };
    is_same_sense && (old.ty == new.ty || old.ty.contains('?') || new.ty.contains('?'))
}

/// A function's name and file, which its overloads and its instances share.
fn family(tree: Tree, function: &Function) -> (std::path::PathBuf, crate::ir::Name) {
    (tree.path(function.span.file).to_owned(), function.name.clone())
}

fn describe(old: &Meaning, new: &Meaning) -> String {
    match (&old.sense, &new.sense) {
        (Sense::Constant(_), Sense::Constant(_)) if old.ty == new.ty => "has another value".into(),
        _ if old.ty != new.ty && (old.sense == new.sense) => format!("has the type {}, and had {}", new.ty, old.ty),
        _ => "names another declaration".into(),
    }
}

/// The first in each function.
pub fn changed_meanings(pair: Pair) -> Vec<ChangedMeaning> {
    let (old_tree, new_tree) = (pair.edits.old, pair.edits.new);
    let mut families = FxHashMap::<_, FxHashMap<u64, Vec<Meaning>>>::default();
    for function in &pair.before.functions {
        let known = families.entry(family(old_tree, function)).or_default();
        Node::Stmt(&function.body).walk_exprs(&mut |expr| {
            let Some(meaning) = meaning(pair.before, expr) else { return };
            let alike = known.entry(identity(old_tree, expr)).or_default();
            if !alike.iter().any(|other| other.sense == meaning.sense && other.ty == meaning.ty) {
                alike.push(meaning);
            }
        });
    }
    let mut changed = Vec::new();
    for function in &pair.after.functions {
        let (Some(known), mut first) = (families.get(&family(new_tree, function)), None) else { continue };
        Node::Stmt(&function.body).walk_exprs(&mut |expr| {
            let (Some(new), Some(olds)) = (meaning(pair.after, expr), known.get(&identity(new_tree, expr))) else {
                return;
            };
            let edits_macro = pair.after.macro_uses.iter().any(|used| {
                expr.loc.span.contains(used.span) && pair.edits.touch(pair.after.macros[used.definition as usize].span)
            });
            if first.is_none() && !olds.iter().any(|old| is_kept(pair, old, &new)) && !edits_macro {
                let (text, place) =
                    (new_tree.sources.quote(expr.loc.in_macro.unwrap_or(expr.loc.span)), new_tree.place(expr.loc.span));
                first = Some(ChangedMeaning {
                    span: expr.loc.span,
                    what: format!("`{text}` at {place} {}", describe(&olds[0], &new)),
                });
            }
        });
        changed.extend(first);
    }
    changed
}
