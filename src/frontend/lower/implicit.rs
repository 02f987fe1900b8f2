//! Calls that the text does not spell: of destructors and overrides, by a range `for`, and through template arguments.

use clang_sys::*;

use super::body::Body;
use super::call::call;
use super::declarations::{Definition, plain_name};
use super::instances::pattern_of;
use super::tree::Node;
use super::types::written_class;
use crate::frontend::clang::Cursor;
use crate::ir::{
    BinaryOp, Declarator, Expr, ExprKind, Iteration, Notation, RecordId, Stmt, StmtKind, Storage, Type, TypeId,
    UnaryOp, VarId, Variable,
};
use crate::source::Loc;

/// The first name at or below a cursor whose declaration passes the test.
fn named_below<'tu>(cursor: Cursor<'tu>, test: &impl Fn(Cursor) -> bool) -> Option<Cursor<'tu>> {
    let named = (cursor.kind() == CXCursor_DeclRefExpr).then(|| cursor.referenced()).flatten();
    named
        .filter(|named| test(*named))
        .or_else(|| cursor.children().into_iter().find_map(|part| named_below(part, test)))
}

/// The function that a template's parameter stands for in an instance.
pub fn substituted_function<'tu>(name: &Node<'tu>) -> Option<Cursor<'tu>> {
    let [argument] = &name.children[..] else { return None };
    let is_parameter =
        || name.cursor.referenced().is_none_or(|named| named.kind() == CXCursor_NonTypeTemplateParameter);
    let is_substituted = name.kind() == CXCursor_DeclRefExpr && argument.cursor.is_expression() && is_parameter();
    is_substituted.then(|| named_below(argument.cursor, &|named| named.is_function())).flatten()
}

/// The type of the iterator of a range `for`, from the variable that takes each element.
pub fn iterator_type<'tu>(element: &Node<'tu>) -> Option<crate::frontend::clang::Type<'tu>> {
    Some(named_below(element.cursor.initializer()?, &|named| named.spelling().starts_with("__begin"))?.ty())
}

impl<'a, 'tu> Body<'_, 'a, 'tu> {
    /// Lowers the members of a class that code may run without naming them.
    pub fn bring_members(&mut self, record: RecordId, is_wanted: impl Fn(Cursor) -> bool) {
        let class = self.unit.classes[record.0 as usize].filter(|class| !self.unit.is_model(*class));
        for member in class.map(|class| written_class(class).children()).unwrap_or_default() {
            if member.is_function()
                && is_wanted(member)
                && !member.is_defaulted()
                && !member.is_deleted()
                && let Some(definition) = pattern_of(member)
                    .or(member.definition())
                    .and_then(|found| Definition::of(&self.unit.record, found))
                && !definition.is_blank()
            {
                self.unit.function_of(definition);
            }
        }
    }

    pub fn bring_unnamed_members(&mut self, body: &Stmt) {
        for class in self.unit.unit.classes_made(body) {
            for record in self.unit.lineage(class) {
                if self.unit.made.insert(record) {
                    self.bring_members(record, |member| member.kind() == CXCursor_Destructor || member.is_virtual());
                }
            }
        }
    }

    /// A function that is a template's argument may be called in instances that are not lowered.
    pub fn note_function_arguments(&mut self, node: &Node<'tu>, is_operand: bool) {
        let text = self.text;
        if let Some(run) = node.run.as_ref().filter(|run| node.kind() == CXCursor_DeclRefExpr && run.start > 0) {
            let before = text.get(run.start - 1 - usize::from(run.start > 1 && text.is(run.start - 1, "&")));
            let is_argument = match (before, text.get(run.end)) {
                ("<" | ",", ">" | ">>") | ("<", ",") => true,
                (",", ",") => !is_operand,
                _ => false,
            };
            let named = is_argument.then(|| node.cursor.referenced()).flatten();
            if let Some(named) = named.filter(|named| named.is_function() || named.kind() == CXCursor_OverloadedDeclRef)
            {
                self.unit.loose_names.push((plain_name(named).into(), node.loc.span));
            }
        }
        let is_operand = match node.kind() {
            CXCursor_UnexposedExpr | CXCursor_UnaryOperator => is_operand,
            kind => kind == CXCursor_CallExpr,
        };
        node.children.iter().for_each(|child| self.note_function_arguments(child, is_operand));
    }

    /// Spells out a range `for` over a class of the project.
    pub fn iteration(&mut self, range: &Expr, iterator: TypeId) -> Option<Box<Iteration>> {
        let loc = range.loc;
        self.record(range.ty)?;
        let reference = self.unit.intern(Type::Reference(range.ty));
        let [whole, at, end] = [reference, iterator, iterator].map(|ty| self.hidden_variable(loc, ty, Storage::Local));
        let [range, this, last] = [whole, at, end].map(|var| self.make(loc, TypeId::UNKNOWN, ExprKind::Var(var)));
        let mut declare = |var: VarId, name: &str| {
            Some(Declarator { var, init: Some(self.implicit_call(name, iterator, range.clone(), Vec::new())?) })
        };
        let start = Stmt { loc, kind: StmtKind::Decl(vec![declare(at, "begin")?, declare(end, "end")?]) };
        let [more, element, advance] = if matches!(self.type_of(iterator), Type::Pointer(_)) {
            let unary = |op| ExprKind::Unary(op, this.clone().into());
            let differs = ExprKind::Binary(BinaryOp::Ne, this.clone().into(), last.into());
            [differs, unary(UnaryOp::Deref), unary(UnaryOp::PreIncrement)]
                .map(|kind| self.make(loc, TypeId::UNKNOWN, kind))
        } else {
            let mut operator = |name, args| self.implicit_call(name, TypeId::UNKNOWN, this.clone(), args);
            [
                operator("operator!=", vec![last])?,
                operator("operator*", Vec::new())?,
                operator("operator++", Vec::new())?,
            ]
        };
        Some(Box::new(Iteration { range: whole, start, more, element, advance }))
    }

    /// A variable that has no name in the text.
    pub fn hidden_variable(&mut self, loc: Loc, ty: TypeId, storage: Storage) -> VarId {
        let (default, spelling) = (None, None);
        let variable =
            Variable { name: "".into(), loc, ty, storage, is_const: false, volatile: false, default, spelling };
        self.unit.add_variable(variable, None)
    }

    /// The call of a member of the subject's class, or else of a free function that takes that class first.
    fn implicit_call(&mut self, name: &str, ty: TypeId, subject: Expr, mut args: Vec<Expr>) -> Option<Expr> {
        let lineage = self.unit.lineage(self.record(subject.ty)?);
        let classes = Vec::from_iter(lineage.iter().map(|class| self.unit.unit[*class].name.clone()));
        let is_ours = |class: Cursor| class.is_class() && classes.iter().any(|own| **own == plain_name(class));
        let is_member = |definition: &Definition| definition.cursor.and_then(Cursor::parent).is_some_and(is_ours);
        let takes_ours = |definition: &Definition| {
            let parameters = definition.cursor.map(Cursor::children).unwrap_or_default();
            let first = parameters.into_iter().find(|child| child.kind() == CXCursor_ParmDecl);
            let ty = first.map(|first| first.ty().canonical());
            ty.and_then(|ty| if ty.is_reference() { ty.pointee() } else { ty }.declaration()).is_some_and(is_ours)
        };
        let is_blank = self.unit.declarations.functions(name).iter().any(|found| found.is_blank() && is_member(found));
        self.function.into_iter().for_each(|caller| self.unit.provenances[caller.0 as usize].calls_blank |= is_blank);
        let (loc, mut object) = (subject.loc, None);
        let mut definitions = self.candidates(name, Some(subject.ty), None, Some(args.len()));
        definitions.retain(is_member);
        if definitions.is_empty() {
            args.insert(0, subject);
            definitions = self.candidates(name, None, None, Some(args.len()));
            definitions.retain(takes_ours);
        } else {
            object = Some(subject);
        }
        definitions.first()?;
        let made =
            call(self.unresolved(name.into(), definitions, loc), (loc, Notation::Unwritten), object, args, Vec::new());
        Some(self.finish(loc, ty, made))
    }
}
