//! Variables, and the constants that fold away.

use clang_sys::*;

use super::Lowerer;
use super::body::{Binding, Body, Scope, special};
use super::instances::enclosing_classes;
use super::tree::{Node, name_token};
use super::types::{INT, is_volatile, written_class};
use crate::frontend::clang::{Cursor, Value};
use crate::frontend::launch;
use crate::ir::{
    BinaryOp, Declarator, Expr, ExprKind, Name, RecordId, Special, Storage, Type, TypeId, VarId, Variable,
};
use crate::sema::constant::fold;
use crate::source::{Loc, Span};

/// In bytes of source. The contents of a longer table are `Lost`, since every unit that names it would hold them.
const LONGEST_TABLE: u32 = 4096;

/// The notes that the model's keywords leave on a declaration: `shared` for `__shared__`, and so on.
pub fn annotations(declaration: Cursor) -> Vec<String> {
    let children = if declaration.has_attributes() || declaration.kind() == CXCursor_FunctionTemplate {
        declaration.children()
    } else {
        Vec::new()
    };
    children.into_iter().filter(|child| child.kind() == CXCursor_AnnotateAttr).map(Cursor::spelling).collect()
}

pub fn constant(value: Value) -> ExprKind {
    match value {
        Value::Int(value) => ExprKind::Int(value),
        Value::Float(value) => ExprKind::Float(value),
    }
}

fn is_local(declaration: Cursor) -> bool {
    declaration.parent().is_some_and(Cursor::is_function)
}

fn is_in_template(declaration: Cursor) -> bool {
    let mut outer = std::iter::successors(declaration.parent(), |scope| scope.parent());
    outer.any(|scope| scope.is_class_template() || scope.kind() == CXCursor_FunctionTemplate)
}

fn storage(declaration: Cursor, is_const: bool) -> Storage {
    let notes = annotations(declaration);
    match declaration.kind() {
        CXCursor_ParmDecl => Storage::Param,
        CXCursor_NonTypeTemplateParameter => Storage::TemplateParam,
        _ if notes.iter().any(|note| note == "shared") => Storage::Shared,
        _ if notes.iter().any(|note| note == "constant") => Storage::Constant,
        CXCursor_VarDecl | CXCursor_UnexposedDecl
            if is_local(declaration) && (is_const || !declaration.has_global_storage()) =>
        {
            Storage::Local
        }
        _ if is_const => Storage::Constant,
        _ => Storage::Global,
    }
}

impl<'tu> Lowerer<'_, 'tu> {
    pub(super) fn add_variable(&mut self, variable: Variable, declaration: Option<Cursor>) -> VarId {
        let id = VarId(self.unit.variables.len() as u32);
        self.unit.variables.push(variable);
        self.variables.extend(declaration.map(|declaration| (declaration.canonical().id(), id)));
        id
    }

    fn describe_variable(&mut self, declaration: Cursor<'tu>, loc: Loc, ty: TypeId) -> VarId {
        let is_fixed = matches!(declaration.kind(), CXCursor_EnumConstantDecl | CXCursor_NonTypeTemplateParameter);
        let is_const = is_fixed || declaration.ty().canonical().is_const();
        let (name, volatile) = (declaration.spelling().into(), is_volatile(declaration.ty()));
        let storage = storage(declaration, is_const);
        let variable = Variable { name, loc, ty, storage, is_const, volatile, default: None, spelling: None };
        self.add_variable(variable, Some(declaration))
    }

    /// The variable for a declaration outside the function in hand.
    pub(super) fn variable_of(&mut self, declaration: Cursor<'tu>) -> VarId {
        if let Some(known) = self.variables.get(&declaration.canonical().id()) {
            return *known;
        }
        let declaration = declaration.definition().unwrap_or(declaration);
        let length = declaration.spelling().len() as u32;
        let place = self.record.own_place(declaration.location());
        let span = place.map_or_else(Span::default, |(file, start)| Span { file, start, end: start + length });
        let id = self.describe_variable(declaration, Loc { span, in_macro: None }, TypeId::UNKNOWN);
        let ty = if declaration.kind() == CXCursor_EnumConstantDecl {
            self.intern(INT)
        } else {
            self.declared_type(declaration)
        };
        self.unit.variables[id.0 as usize].ty = ty;
        self.unit.variables[id.0 as usize].default = self.initial_value(declaration, id).map(Box::new);
        id
    }

    fn initial_value(&mut self, declaration: Cursor<'tu>, id: VarId) -> Option<Expr> {
        let (loc, ty) = (self.unit[id].loc, self.unit[id].ty);
        if matches!(self.unit[ty], Type::Unknown | Type::Bool | Type::Int { .. }) || launch::is_dim3(&self.unit, ty) {
            return self.value_of(declaration, Scope::new());
        }
        let written = self.rough_loc(declaration.initializer()?)?.span;
        // A constructor or a function that it names is no part of the device code until that code uses it.
        let is_data = match self.unit.class_of(ty) {
            Some(class) => class.trivial,
            None => !matches!(self.unit[ty], Type::Pointer(_)),
        };
        if !is_data || written.end - written.start > LONGEST_TABLE {
            return Some(Expr { loc, ty, kind: ExprKind::Lost { parts: Vec::new(), names: Vec::new() } });
        }
        self.value_of(declaration, Scope::new())
    }

    /// The initialiser of a declaration outside the function in hand.
    fn value_of(&mut self, declaration: Cursor<'tu>, scope: Scope) -> Option<Expr> {
        let written = self.detached(declaration, scope.clone(), |body, node| body.written_value(node));
        if written.is_some() || declaration.kind() != CXCursor_EnumConstantDecl {
            return written;
        }
        let siblings = declaration.parent()?.children();
        let before = siblings
            .iter()
            .take_while(|sibling| sibling.id() != declaration.id())
            .filter(|sibling| sibling.kind() == declaration.kind());
        let previous = before.last().copied();
        self.detached(declaration, scope, |body, node| {
            let step = body.make(node.loc, TypeId::UNKNOWN, ExprKind::Int(i64::from(previous.is_some())));
            let Some(previous) = previous else { return Some(step) };
            let kind = body.reference(previous, None);
            let base = body.make(node.loc, step.ty, kind);
            Some(body.make(node.loc, step.ty, ExprKind::Binary(BinaryOp::Add, base.into(), step.into())))
        })
    }
}

impl<'l, 'tu> Body<'l, '_, 'tu> {
    fn written_value(&mut self, node: &'l Node<'tu>) -> Option<Expr> {
        let text = self.text;
        let start = text.outer(name_token(node, text)? + 1..usize::MAX).find(|&at| !text.is(at, "["))?;
        let end = text.outer(start..usize::MAX).find(|&at| text.is(at, ";")).unwrap_or(text.tokens.len());
        let end = self.list(start..end).first()?.end;
        let parsed =
            node.expressions().rfind(|child| node.sound && child.run.as_ref().is_some_and(|own| own.end == end));
        let ty = self.unit.ty(node.cursor.ty());
        match (text.get(start), parsed) {
            ("=" | "(" | "{", Some(parsed)) => Some(self.initializer(parsed, ty)),
            ("=", None) => Some(self.constant(start + 1..end)),
            _ => None,
        }
    }

    /// The initialisers that a class gives its own fields.
    pub fn field_defaults(&mut self, record: RecordId) -> Vec<(Name, Expr)> {
        let class = self.unit.classes[record.0 as usize].filter(|class| !self.unit.is_model(*class));
        let mut fields = class.map(|class| written_class(class).children()).unwrap_or_default();
        fields.retain(|field| {
            field.kind() == CXCursor_FieldDecl && field.children().last().is_some_and(|last| last.is_expression())
        });
        let default = |field: Cursor<'tu>| {
            let value = self.unit.detached(field, Scope::new(), |body, node| {
                body.owner = Some(record);
                body.written_value(node)
            });
            Some((field.spelling().into(), value?))
        };
        fields.into_iter().filter_map(default).collect()
    }

    /// What a name means that refers to this variable, enumerator or template parameter.
    pub fn reference(&mut self, declaration: Cursor<'tu>, mention: Option<Cursor>) -> ExprKind {
        let variable = |declared: Cursor| self.unit.variables.get(&declared.canonical().id()).copied();
        let known = variable(declaration).or_else(|| variable(declaration.ty().declaration()?));
        let is_automatic =
            |known: &VarId| matches!(self.unit.unit[*known].storage, Storage::Local | Storage::Param | Storage::Shared);
        if let Some(local) = known.filter(is_automatic).filter(|_| self.function.is_some()) {
            return ExprKind::Var(local);
        }
        let (kind, name) = (declaration.kind(), declaration.spelling());
        // A header for builds without CUDA may declare `threadIdx` and its kin as plain variables.
        let is_stand_in =
            |special: Special| special != Special::WarpSize && kind == CXCursor_VarDecl && !is_local(declaration);
        if let Some(special) = special(&name).filter(|&it| self.unit.is_model(declaration) || is_stand_in(it)) {
            return ExprKind::Special(special);
        }
        if let Some(value) = mention.filter(|_| kind == CXCursor_NonTypeTemplateParameter).and_then(Cursor::evaluate) {
            return constant(value);
        }
        if kind == CXCursor_NonTypeTemplateParameter || kind != CXCursor_EnumConstantDecl && is_local(declaration) {
            match self.lookup(&name) {
                Some(Binding::Var(variable)) => return ExprKind::Var(variable),
                Some(Binding::Int(value)) => return ExprKind::Int(value),
                _ => {}
            }
        }
        let group = declaration.parent().filter(|_| kind == CXCursor_EnumConstantDecl).unwrap_or(declaration);
        let is_fixed = kind == CXCursor_EnumConstantDecl
            || declaration.ty().canonical().is_const() && !is_volatile(declaration.ty());
        // Clang counts on past an enumerator whose value it lost.
        let is_whole = self.unit.is_clean()
            || self.unit.rough_loc(group).is_none_or(|loc| self.unit.errors_in(loc.span).next().is_none());
        if is_fixed && is_whole && !declaration.is_invalid() {
            let listed = (kind == CXCursor_EnumConstantDecl && !is_in_template(declaration))
                .then(|| Value::Int(declaration.enumerator_value()));
            if let Some(value) = mention.unwrap_or(declaration).evaluate().or(listed) {
                return constant(value);
            }
        }
        if self.unit.is_model(declaration) {
            return ExprKind::Constant(name.into());
        }
        let variable = self.unit.variable_of(declaration);
        let is_ours =
            |class: Cursor| self.classes.iter().any(|own| own.location().serial() == class.location().serial());
        let has_arguments = self.scope.iter().any(|(_, binding)| binding.int().is_some());
        let value = if is_fixed
            && has_arguments
            && self.unit.detours < 6
            && (is_local(group) || enclosing_classes(group).any(is_ours))
        {
            self.unit.value_of(declaration, self.scope.clone())
        } else {
            self.unit.unit.fixed_value(variable).cloned()
        };
        value.and_then(|value| fold(&self.unit.unit, &value)).map_or(ExprKind::Var(variable), ExprKind::Int)
    }

    pub fn declare(&mut self, node: &'l Node<'tu>) -> VarId {
        let loc = name_token(node, self.text).map_or(node.loc, |name| self.text.loc(name..name + 1));
        let ty = if Lowerer::needs_tokens(node.cursor) {
            self.type_of_declaration(node)
        } else {
            self.unit.ty(node.cursor.ty())
        };
        let id = self.unit.describe_variable(node.cursor, loc, ty);
        self.scope.push((self.unit.unit[id].name.clone(), Binding::Var(id)));
        id
    }

    fn initializer_node(node: &'l Node<'tu>) -> Option<&'l Node<'tu>> {
        let initializer = node.cursor.initializer()?;
        node.expressions().rfind(|child| child.cursor.id() == initializer.id())
    }

    pub fn parameter(&mut self, node: &'l Node<'tu>) -> VarId {
        // A default may stand on the prototype alone, and an instance has one only once it is used.
        let written = node.run.clone().and_then(|run| {
            let sign = self.text.find(run.start..run.end + 1, "=")?;
            let close = self.text.outer(sign..usize::MAX).find(|&at| self.text.is(at, ")"))?;
            self.list(sign + 1..close).into_iter().next()
        });
        let default = match (Self::initializer_node(node), written) {
            (_, Some(run)) => Some(self.constant(run)),
            (Some(value), None) => Some(self.inherited_default(value)),
            (None, None) => None,
        };
        let id = self.declare(node);
        self.unit.unit.variables[id.0 as usize].default = default.map(Box::new);
        id
    }

    fn inherited_default(&mut self, value: &'l Node<'tu>) -> Expr {
        let ty = self.unit.ty(value.cursor.ty());
        match value.cursor.evaluate() {
            Some(folded) => self.make(value.loc, ty, constant(folded)),
            None => {
                let damaged = self.damaged;
                let read = Some(self.expr(value)).filter(|read| !read.has_lost_part());
                self.damaged = damaged;
                read.unwrap_or_else(|| {
                    self.make(value.loc, ty, ExprKind::Lost { parts: Vec::new(), names: Vec::new() })
                })
            }
        }
    }

    /// A variable, or the parts of a structured binding. Other declarations give nothing.
    pub fn declarators(&mut self, node: &'l Node<'tu>, with_value: bool) -> Vec<Declarator> {
        let parts = || node.children.iter().filter(|part| part.kind() == CXCursor_UnexposedDecl);
        if node.kind() != CXCursor_VarDecl && (node.kind() != CXCursor_UnexposedDecl || parts().next().is_none()) {
            self.declare_type(node);
            return Vec::from_iter(self.anonymous_union(node));
        }
        let var = self.declare(node);
        let value = Self::initializer_node(node)
            .or_else(|| node.expressions().next_back().filter(|_| node.kind() != CXCursor_VarDecl));
        let value = value.filter(|value| {
            with_value && self.unit.unit[var].storage != Storage::Shared && !self.is_trivial_default(value)
        });
        let init = value.map(|value| self.initializer(value, self.unit.unit[var].ty));
        self.deduce(var, init.as_ref(), node.run.clone().is_some_and(|run| self.text.find(run, "auto").is_some()));
        let mut all = vec![Declarator { var, init }];
        for part in parts() {
            let bound = self.declare(part);
            all.push(self.binding(var, bound, all.len() - 1));
        }
        all
    }

    /// The object whose members a local `union { ... };` puts in scope. Names find it by its type.
    fn anonymous_union(&mut self, node: &Node<'tu>) -> Option<Declarator> {
        let run = node.run.as_ref().filter(|_| node.cursor.is_class() && node.cursor.is_anonymous_record())?;
        let mut specifiers = (0..=run.start).rev().take_while(|&at| !matches!(self.text.get(at), ";" | "{" | "}"));
        let storage =
            if specifiers.any(|at| self.text.is(at, "__shared__")) { Storage::Shared } else { Storage::Local };
        let ty = self.unit.ty(node.cursor.ty());
        let var = self.hidden_variable(node.loc, ty, storage);
        self.unit.variables.insert(node.cursor.canonical().id(), var);
        Some(Declarator { var, init: None })
    }

    /// Gives an `auto` variable that clang could not deduce the type of its value.
    pub fn deduce(&mut self, variable: VarId, value: Option<&Expr>, is_auto: bool) {
        let Some(value) = value.filter(|_| is_auto) else { return };
        let ty = match (&self.unit.unit[self.unit.unit[variable].ty], self.type_of(value.ty)) {
            (Type::Reference(TypeId::UNKNOWN), _) => self.unit.intern(Type::Reference(value.ty)),
            (Type::Unknown | Type::Pointer(TypeId::UNKNOWN), Type::Array { element, .. } | Type::Pointer(element)) => {
                self.unit.intern(Type::Pointer(*element))
            }
            (Type::Unknown, _) => value.ty,
            _ => return,
        };
        self.unit.unit.variables[variable.0 as usize].ty = ty;
    }

    /// One name of `auto [a, b] = whole`.
    pub fn binding(&mut self, whole: VarId, var: VarId, position: usize) -> Declarator {
        let loc = self.unit.unit[var].loc;
        // It names a part of the whole, which matters only if that has another name too.
        if self.unit.unit.is_reference(whole) && !self.unit.unit.is_reference(var) {
            let part = self.unit.unit[var].ty;
            self.unit.unit.variables[var.0 as usize].ty = self.unit.intern(Type::Reference(part));
        }
        let base = self.make(loc, TypeId::UNKNOWN, ExprKind::Var(whole));
        let field = self.record(base.ty).and_then(|record| self.unit.unit[record].fields.get(position));
        let field = field.map_or_else(|| position.to_string().into(), |field| field.name.clone());
        Declarator {
            var,
            init: Some(self.make(loc, TypeId::UNKNOWN, ExprKind::Member { base: base.into(), field, arrow: false })),
        }
    }

    /// Puts a local type or its enumerators in scope, for the parser of lost code.
    fn declare_type(&mut self, node: &'l Node<'tu>) {
        if matches!(node.kind(), CXCursor_TypedefDecl | CXCursor_TypeAliasDecl) || node.cursor.is_class() {
            let ty = self.unit.ty(node.cursor.ty());
            self.scope.push((node.cursor.spelling().into(), Binding::Type(ty)));
        }
        for enumerator in node.children.iter().filter(|child| child.kind() == CXCursor_EnumConstantDecl) {
            let binding = match self.reference(enumerator.cursor, None) {
                ExprKind::Int(value) => Binding::Int(value),
                ExprKind::Var(variable) => Binding::Var(variable),
                _ => continue,
            };
            self.scope.push((enumerator.cursor.spelling().into(), binding));
        }
    }
}
