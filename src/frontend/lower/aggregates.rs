//! Objects that no constructor of the project makes: lists in braces, and the parts that such a list leaves out.

use clang_sys::*;

use super::body::{Body, Made};
use super::declarations::Definition;
use super::types::{INT, written_class};
use super::unresolved::accepts;
use crate::frontend::launch;
use crate::ir::{Expr, ExprKind, FunctionId, Length, Name, Node, RecordId, Type, TypeId};
use crate::source::Loc;

/// A pattern can hold itself, so the parts of parts are given their defaults only this deep.
const DEEPEST_PART: usize = 4;

impl Body<'_, '_, '_> {
    /// An object made with no constructor that is known.
    pub fn construction(&mut self, ty: TypeId, mut args: Vec<Expr>) -> Made {
        let is_reference = self.unit.without_reference(ty) != ty;
        match (self.type_of(ty), &args[..]) {
            (_, [Expr { kind: ExprKind::Designated { .. }, .. }]) => {}
            (Type::Group(_), [_]) => return Made::Operand(args.remove(0)),
            (_, [only]) if is_reference || only.ty == ty && ty != TypeId::UNKNOWN => {
                return Made::Operand(args.remove(0));
            }
            (Type::Bool | Type::Int { .. } | Type::Pointer(_), []) => return Made::Kind(ExprKind::Int(0)),
            (Type::Float { .. }, []) => return Made::Kind(ExprKind::Float(0.0)),
            (Type::Bool | Type::Int { .. } | Type::Float { .. } | Type::Pointer(_), [_]) => {
                let value = args.remove(0).into();
                return Made::Kind(ExprKind::Cast { value, implicit: false, to_reference: false, volatile: false });
            }
            _ => {}
        }
        if launch::is_dim3(&self.unit.unit, ty) {
            return self.block_shape(args);
        }
        let mut args = self.with_inner_braces(ty, args);
        if let Some(record) = self.record(ty) {
            if !self.unit.unit[record].trivial {
                self.bring_members(record, |member| {
                    member.templated_kind() == CXCursor_Constructor || member.spelling().starts_with("operator")
                });
            }
            if !self.has_own_constructor(record) {
                self.add_left_out_fields(record, ty, &mut args);
            }
        }
        Made::Kind(ExprKind::Construct { constructor: None, args })
    }

    fn block_shape(&mut self, mut args: Vec<Expr>) -> Made {
        if args.len() == 1 && self.record(args[0].ty).is_some() {
            return Made::Operand(args.remove(0));
        }
        let loc = args.last().map_or_else(|| self.text.loc(0..1), |last| last.loc);
        args.resize(3, Expr { loc, ty: self.unit.intern(INT), kind: ExprKind::Int(1) });
        Made::Kind(ExprKind::Construct { constructor: None, args })
    }

    /// The type of the part at that place in a list, for an array or a class with no constructor.
    fn part_type(&self, whole: TypeId, at: usize) -> Option<TypeId> {
        match &self.unit.unit[whole] {
            Type::Array { element, length: Length::Fixed(length) } => ((at as u64) < *length).then_some(*element),
            Type::Record(record) => {
                let record = &self.unit.unit[*record];
                let is_listed = record.trivial && record.bytes.is_some() && (at == 0 || !record.is_union);
                record.fields.get(at).filter(|_| is_listed).map(|field| field.ty)
            }
            _ => None,
        }
    }

    /// Puts back the braces that a list may leave out: `{1, 2, 3, 4}` for an `int[2][2]` is `{{1, 2}, {3, 4}}`.
    fn with_inner_braces(&self, ty: TypeId, args: Vec<Expr>) -> Vec<Expr> {
        let mut rest = args.into_iter().peekable();
        let mut parts = self.take_parts(ty, &mut rest);
        parts.extend(rest);
        parts
    }

    fn take_parts(&self, whole: TypeId, rest: &mut std::iter::Peekable<std::vec::IntoIter<Expr>>) -> Vec<Expr> {
        let mut parts = Vec::new();
        while let Some(ty) = self.part_type(whole, parts.len())
            && let Some(next) = rest.peek().filter(|next| !matches!(next.kind, ExprKind::Designated { .. }))
        {
            let is_scalar = self.is_arithmetic(next.ty) || matches!(self.type_of(next.ty), Type::Pointer(_));
            if is_scalar && self.part_type(ty, 0).is_some() {
                let loc = next.loc;
                let args = self.take_parts(ty, rest);
                parts.push(Expr { loc, ty, kind: ExprKind::Construct { constructor: None, args } });
            } else {
                parts.extend(rest.next());
            }
        }
        parts
    }

    /// Adds a `Designated` for each field that the list leaves out and that does not start at zero.
    fn add_left_out_fields(&mut self, record: RecordId, ty: TypeId, args: &mut Vec<Expr>) {
        let given = self.unit.unit.initialised_fields(ty, args);
        let given: Vec<Name> = given.into_iter().filter_map(|(field, _)| Some(field?.name.clone())).collect();
        let class = &self.unit.unit[record];
        if given.len() >= class.fields.len() || class.is_union && !given.is_empty() {
            return;
        }
        for (field, mut value) in self.starting_values(record) {
            if given.contains(&field) {
                continue;
            }
            // `this` would mean the object of the function in hand.
            if names_object(&value) {
                self.damaged = true;
                value.kind = ExprKind::Lost { parts: Vec::new(), names: Vec::new() };
            }
            let (loc, ty) = (value.loc, value.ty);
            args.push(Expr { loc, ty, kind: ExprKind::Designated { field, value: value.into() } });
        }
    }

    /// What the fields of a class start with if nothing else sets them: an initialiser of their own, or else what the
    /// default constructor of their class makes. Those of its bases count where no constructor of a base does that.
    pub fn starting_values(&mut self, record: RecordId) -> Vec<(Name, Expr)> {
        let mut values = Vec::new();
        if self.part_depth >= DEEPEST_PART {
            return values;
        }
        self.part_depth += 1;
        let mut inherited = 0;
        for base in self.unit.unit[record].bases.clone() {
            inherited += self.unit.unit[base.record].fields.len();
            if !self.has_own_constructor(base.record) {
                values.extend(self.starting_values(base.record));
            }
        }
        let (mut written, class) = (self.field_defaults(record), &self.unit.unit[record]);
        let (is_union, own) = (class.is_union, class.fields.get(inherited..).unwrap_or_default().to_vec());
        for field in own {
            let default = written.iter().position(|(name, _)| *name == field.name).map(|at| written.remove(at).1);
            let value = default.or_else(|| if is_union { None } else { self.default_object(field.ty) });
            values.extend(value.map(|value| (field.name, value)));
        }
        self.part_depth -= 1;
        values
    }

    /// `None` for a type whose objects start with no value.
    fn default_object(&mut self, ty: TypeId) -> Option<Expr> {
        let Type::Record(record) = self.unit.unit[ty] else { return None };
        let class = self.unit.classes[record.0 as usize].filter(|class| !self.unit.is_model(*class))?;
        let loc: Loc = self.unit.rough_loc(class)?;
        let kind = if self.has_own_constructor(record) {
            ExprKind::Construct { constructor: Some(self.default_constructor(record)?), args: Vec::new() }
        } else {
            let mut args = Vec::new();
            self.add_left_out_fields(record, ty, &mut args);
            args.first()?;
            ExprKind::Construct { constructor: None, args }
        };
        Some(Expr { loc, ty, kind })
    }

    fn has_own_constructor(&self, record: RecordId) -> bool {
        self.unit.with_constructors.contains(&record)
    }

    fn default_constructor(&mut self, record: RecordId) -> Option<FunctionId> {
        let members = written_class(self.unit.classes[record.0 as usize]?).children();
        let constructor = members.into_iter().find(|&member| {
            member.kind() == CXCursor_Constructor
                && !member.is_defaulted()
                && !member.is_deleted()
                && accepts(member, 0)
        })?;
        let definition = Definition::of(&self.unit.record, constructor.definition()?)?;
        (!definition.is_blank()).then(|| self.unit.function_of(definition))
    }
}

fn names_object(value: &Expr) -> bool {
    let mut found = false;
    Node::Expr(value).walk_exprs(&mut |part| found |= matches!(part.kind, ExprKind::This));
    found
}
