//! The `const` fields that have one value in every object of their class, such as a launcher's block size.

use clang_sys::*;

use super::Lowerer;
use crate::frontend::clang::{Cursor, Value};
use crate::ir::{Name, RecordId};

fn integer(expression: Cursor) -> Option<i64> {
    if let Value::Int(value) = expression.evaluate()? { Some(value) } else { None }
}

impl<'tu> Lowerer<'_, 'tu> {
    fn is_whole(&self, declaration: Cursor) -> bool {
        self.rough_loc(declaration).is_some_and(|loc| self.errors_in(loc.span).next().is_none())
    }

    fn fixed_value(&self, field: Cursor<'tu>, constructors: &[Cursor<'tu>]) -> Option<i64> {
        let is_given = |last: &Cursor| last.is_expression() && !field.is_bit_field() && self.is_whole(field);
        let default = field.children().pop().filter(is_given).and_then(integer);
        let given_by = |constructor: &Cursor<'tu>| {
            let parts = constructor.definition().filter(|own| self.is_whole(*own))?.children();
            let names_field = |part: &Cursor| {
                part.kind() == CXCursor_MemberRef && part.referenced().is_some_and(|it| it.id() == field.id())
            };
            parts.iter().position(names_field).map_or(default, |at| integer(*parts.get(at + 1)?))
        };
        // With no constructor, a list in braces can fill the fields, unless one is private.
        let first = constructors.first().map_or(default.filter(|_| field.is_private()), given_by)?;
        constructors.iter().all(|constructor| given_by(constructor) == Some(first)).then_some(first)
    }

    pub(super) fn fixed_fields(&self, record: RecordId) -> Vec<((RecordId, Name), i64)> {
        let class = self.classes[record.0 as usize].filter(|class| !class.is_class_template());
        let members = class.map(Cursor::children).unwrap_or_default();
        let mut constructors = members.clone();
        constructors.retain(|member| {
            let copies = member.is_defaulted() && (member.is_copy_constructor() || member.is_move_constructor());
            member.templated_kind() == CXCursor_Constructor && !member.is_deleted() && !copies
        });
        let fields = members.iter().filter(|it| it.kind() == CXCursor_FieldDecl && it.ty().canonical().is_const());
        fields
            .filter_map(|field| Some(((record, field.spelling().into()), self.fixed_value(*field, &constructors)?)))
            .collect()
    }
}
