//! What a name means when clang did not say.

use clang_sys::*;

use super::declaration::is_type_keyword;
use crate::frontend::clang::Cursor;
use crate::frontend::lower::body::{Binding, Body, special};
use crate::frontend::lower::declarations::plain_name;
use crate::frontend::lower::types::library_type;
use crate::frontend::text::{QualifiedName, Run};
use crate::ir::{Expr, ExprKind, Field, Record, RecordId, Type, TypeId};
use crate::project::lexer::Kind;
use crate::sema::constant::fold;
use crate::warp::WARP_SIZE;

fn is_type_declaration(declaration: Cursor) -> bool {
    declaration.is_class()
        || matches!(
            declaration.kind(),
            CXCursor_TypedefDecl | CXCursor_TypeAliasDecl | CXCursor_EnumDecl | CXCursor_TypeAliasTemplateDecl
        )
}

/// The integer and floating types that the model names in one word.
fn scalar(name: &str) -> Option<Type> {
    let (bytes, signed) = match name {
        "float" => return Some(Type::Float { bytes: 4 }),
        "double" => return Some(Type::Float { bytes: 8 }),
        "char" | "int8_t" => (1, true),
        "uchar" | "uint8_t" => (1, false),
        "short" | "int16_t" => (2, true),
        "ushort" | "uint16_t" => (2, false),
        "int" | "int32_t" => (4, true),
        "uint" | "uint32_t" => (4, false),
        "long" | "longlong" | "int64_t" | "ptrdiff_t" | "intptr_t" | "ssize_t" => (8, true),
        "ulong" | "ulonglong" | "uint64_t" | "size_t" | "uintptr_t" => (8, false),
        _ => return None,
    };
    Some(Type::Int { bytes, signed })
}

fn vector_shape(name: &str) -> Option<(Type, usize)> {
    let stem = name.strip_suffix(['1', '2', '3', '4'])?;
    Some((scalar(if stem == "dim" { "uint" } else { stem })?, name[stem.len()..].parse().ok()?))
}

impl<'tu> Body<'_, '_, 'tu> {
    /// The declaration outside functions that a name most likely means.
    fn declared(&self, name: &str, qualifier: Option<&str>, wanted: impl Fn(Cursor) -> bool) -> Option<Cursor<'tu>> {
        let is_alias = |qualifier: &str| {
            self.unit.declarations.others(qualifier).iter().any(|other| other.kind() == CXCursor_NamespaceAlias)
        };
        let closeness = |declaration: &Cursor| {
            let mut scope = declaration.parent()?;
            if scope.kind() == CXCursor_EnumDecl && qualifier != Some(&plain_name(scope)) {
                scope = scope.parent()?;
            }
            let is_ours = self.classes.iter().position(|class| class.location().serial() == scope.location().serial());
            match qualifier {
                Some(qualifier) if plain_name(scope) == qualifier => {
                    (!scope.is_class_template() || is_ours.is_some()).then_some(0)
                }
                Some(qualifier) => (!scope.is_class() && is_alias(qualifier)).then_some(1),
                None if scope.is_class() => is_ours.or_else(|| self.inherits_from(scope).then_some(8)),
                None => Some(9),
            }
        };
        let candidates = self.unit.declarations.others(name).iter().filter(|declaration| wanted(**declaration));
        candidates
            .filter_map(|declaration| Some((closeness(declaration)?, *declaration)))
            .min_by_key(|(distance, _)| *distance)
            .map(|(_, found)| found)
    }

    fn inherits_from(&self, class: Cursor) -> bool {
        self.owner.is_some_and(|owner| {
            self.unit.lineage(owner).iter().any(|base| *self.unit.unit[*base].name == plain_name(class))
        })
    }

    fn declared_value(&self, name: &str, qualifier: Option<&str>) -> Option<Cursor<'tu>> {
        self.declared(name, qualifier, |declaration| {
            matches!(declaration.kind(), CXCursor_VarDecl | CXCursor_EnumConstantDecl)
        })
    }

    pub(super) fn is_value(&self, name: &QualifiedName) -> bool {
        let (word, qualifier) = (self.text.get(name.name), name.qualifier.map(|at| self.text.get(at)));
        match self.lookup(word).filter(|_| qualifier.is_none()) {
            Some(binding) => !matches!(binding, Binding::Type(_)),
            None => {
                special(word).is_some()
                    || self.field(self.owner, word).is_some()
                    || self.declared_value(word, qualifier).is_some()
            }
        }
    }

    pub(super) fn is_type(&self, name: &QualifiedName) -> bool {
        let (word, qualifier) = (self.text.get(name.name), name.qualifier.map(|at| self.text.get(at)));
        match self.lookup(word).filter(|_| qualifier.is_none()) {
            Some(binding) => matches!(binding, Binding::Type(_)),
            None if !self.unit.declarations.has(word) => {
                is_type_keyword(word)
                    || scalar(word).is_some()
                    || vector_shape(word).is_some()
                    || library_type(word, None, word).is_some()
                    || word.ends_with("_t")
                    || word.ends_with("_type")
            }
            None => self.declared(word, qualifier, is_type_declaration).is_some(),
        }
    }

    /// Whether the `<` after the name at `name` opens template arguments that end before `end`.
    pub(super) fn takes_arguments(&self, name: usize, end: usize) -> bool {
        let text = self.text;
        let is_qualified = name > 0 && text.is(name - 1, "::");
        let is_member = name > 0 && matches!(text.get(name - 1), "." | "->");
        let plain = QualifiedName {
            run: name..name + 1,
            qualifier: is_qualified.then(|| name.saturating_sub(2)),
            name,
            arguments: None,
        };
        let is_comparison = text
            .outer(name + 2..end)
            .any(|at| matches!(text.get(at), "&&" | "||" | "?") && !matches!(text.get(at + 1), ">" | ","));
        let follows = match text.kind(end) {
            Some(Kind::Word) => self.is_type(&plain) || !is_comparison && !self.unit.declarations.has(text.get(name)),
            Some(Kind::Punct) | None => !is_comparison || matches!(text.get(end), "(" | "{"),
            Some(_) => false,
        };
        follows && if is_member { text.is(end, "(") && !is_comparison } else { !self.is_value(&plain) }
    }

    /// `float4`, `dim3` and their kin.
    pub fn vector_type(&mut self, name: &str) -> Option<TypeId> {
        let (element, count) = vector_shape(name)?;
        let known =
            self.unit.unit.records.iter().position(|record| &*record.name == name).map(|at| RecordId(at as u32));
        let record = known.unwrap_or_else(|| {
            let ty = self.unit.intern(element);
            let size = self.bytes_of(ty);
            let field = |(name, at): (&&str, u64)| Field {
                name: (*name).into(),
                ty,
                offset: size.map(|size| size * at),
                volatile: false,
                bits: None,
            };
            let fields = ["x", "y", "z", "w"][..count].iter().zip(0..).map(field).collect();
            let bytes = size.map(|size| size * count as u64);
            let record = Record {
                name: name.into(),
                bytes,
                is_union: false,
                bases: Vec::new(),
                fields,
                methods: Vec::new(),
                trivial: true,
                has_destructor: false,
                lends_shared_memory: false,
            };
            self.unit.add_record(record, None)
        });
        Some(self.unit.intern(Type::Record(record)))
    }

    pub fn named_type(&mut self, name: &str, qualifier: Option<&str>) -> Option<TypeId> {
        if let Some(Binding::Type(ty)) = self.lookup(name).filter(|_| qualifier.is_none()) {
            return Some(ty);
        }
        match self.declared(name, qualifier, is_type_declaration) {
            Some(class) if class.is_class() => {
                let record = self.unit.record_of(class);
                Some(self.unit.intern(Type::Record(record)))
            }
            Some(alias) if alias.is_invalid() => {
                self.unit.detached(alias, Vec::new(), |body, _| body.read_alias(0..body.text.tokens.len()))
            }
            Some(other) => Some(self.unit.ty(other.ty())),
            None => scalar(name).map(|ty| self.unit.intern(ty)).or_else(|| self.vector_type(name)),
        }
    }

    pub(super) fn type_named(&mut self, name: &QualifiedName) -> TypeId {
        let text = self.text;
        let (word, qualifier) = (text.get(name.name), name.qualifier.map(|at| text.get(at)));
        if let Some(ty) = self.named_type(word, qualifier) {
            return ty;
        }
        if library_type(word, None, word).is_none() || !qualifier.is_none_or(|qualifier| self.is_library(qualifier)) {
            return TypeId::UNKNOWN;
        }
        let arguments = name.arguments.clone().map(|run| self.template_arguments(run)).unwrap_or_default();
        let size = match arguments.get(usize::from(word.starts_with("Warp"))) {
            Some(size) => size.as_ref().and_then(|size| u32::try_from(fold(&self.unit.unit, size)?).ok()),
            None => Some(WARP_SIZE as u32),
        };
        library_type(word, size, &text.spell_whole(name.run.clone())).map_or(TypeId::UNKNOWN, |ty| self.unit.intern(ty))
    }

    /// Notes a name that nothing declares, unless it is a member of a dependent type.
    pub fn note_if_unknown(&mut self, name: &QualifiedName) {
        let text = self.text;
        let first = text.get(name.run.start + usize::from(text.is(name.run.start, "::")));
        let is_namespace = || {
            self.unit
                .declarations
                .others(first)
                .iter()
                .all(|scope| matches!(scope.kind(), CXCursor_Namespace | CXCursor_NamespaceAlias))
        };
        let is_dependent =
            name.qualifier.is_some() && (self.lookup(first).is_some() || !is_namespace()) || name.arguments.is_some();
        if !self.unit.is_clean()
            && !is_dependent
            && !self.unit.declarations.has(text.get(name.name))
            && !self.is_library(first)
        {
            self.unit.unknown_names.push((text.loc(name.name..name.name + 1), text.get(name.name).into()));
        }
    }

    pub fn name_value(&mut self, name: &QualifiedName) -> Expr {
        let text = self.text;
        let (word, qualifier, loc) =
            (text.get(name.name), name.qualifier.map(|at| text.get(at)), text.loc(name.run.clone()));
        let mut ty = TypeId::UNKNOWN;
        let kind = match self.lookup(word).filter(|_| qualifier.is_none()) {
            Some(Binding::Var(variable)) => ExprKind::Var(variable),
            Some(Binding::Int(value)) => ExprKind::Int(value),
            _ if qualifier.is_none() && self.field(self.owner, word).is_some() => {
                ExprKind::Member { base: self.this(loc).into(), field: word.into(), arrow: true }
            }
            _ => match self.declared_value(word, qualifier) {
                Some(declaration) => {
                    ty = if declaration.is_invalid() { ty } else { self.unit.ty(declaration.ty()) };
                    self.reference(declaration, None)
                }
                None => {
                    special(word).map(ExprKind::Special).or_else(|| self.function_value(name)).unwrap_or_else(|| {
                        self.note_if_unknown(name);
                        ExprKind::Constant(text.spell(name.run.clone()).into())
                    })
                }
            },
        };
        let ty = if matches!(kind, ExprKind::Var(_)) { TypeId::UNKNOWN } else { ty };
        self.make(loc, ty, kind)
    }

    pub fn template_arguments(&mut self, run: Run) -> Vec<Option<Expr>> {
        self.list(run).into_iter().map(|run| (!self.spells_type(run.clone())).then(|| self.constant(run))).collect()
    }

    fn bytes_of(&self, ty: TypeId) -> Option<u64> {
        match self.type_of(ty) {
            Type::Bool => Some(1),
            Type::Int { bytes, .. } | Type::Float { bytes } => Some((*bytes).into()),
            Type::Pointer(_) => Some(8),
            Type::Record(record) => self.unit.unit[*record].bytes,
            _ => None,
        }
    }

    /// `run` is `sizeof` or a like operator with its operand.
    pub fn size_of(&mut self, run: Run) -> ExprKind {
        let operand = self
            .text
            .inside(run.start + 1, "(")
            .filter(|inside| self.text.is(run.start, "sizeof") && self.spells_type(inside.clone()));
        let bytes = operand.and_then(|inside| self.read_type(inside)).and_then(|ty| self.bytes_of(ty));
        bytes.map_or_else(|| ExprKind::Constant(self.text.spell(run).into()), |bytes| ExprKind::Int(bytes as i64))
    }
}
