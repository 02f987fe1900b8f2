//! Settles the IR's types, and converts values between them.

use super::{Lowering, Outcome, Value, refuse};
use crate::exec::layout::{Class, Kind, Member, Ty};
use crate::exec::number::{Scalar, conversion, keeps_bits, lanewise};
use crate::exec::program::{Reg, ZERO};
use crate::ir::{BitField, Group, Length, RecordId, Type, TypeId};

const LONGEST_ARRAY: u64 = 1 << 28;

impl Lowering<'_> {
    /// Whether a template or a missing header hides part of a type.
    pub(super) fn is_open(&self, ty: TypeId) -> bool {
        match self.unit[ty] {
            Type::Unknown | Type::Group(Group::Tile(None)) => true,
            Type::Pointer(inner) | Type::Reference(inner) | Type::Array { element: inner, .. } => self.is_open(inner),
            Type::Record(record) => self.unit[record].bytes.is_none(),
            _ => false,
        }
    }

    pub(super) fn ty(&mut self, ty: TypeId) -> Outcome<Ty> {
        let kind = match &self.unit[ty] {
            Type::Unknown => {
                self.program.has_guesses = true;
                Kind::Number(self.scope().stand_in)
            }
            Type::Void => Kind::Void,
            Type::Bool => Kind::Number(Scalar::Bool),
            Type::Int { bytes, signed } => Kind::Number(Scalar::integer(*bytes, *signed).ok_or("a 128-bit integer")?),
            Type::Float { bytes: 2 } => Kind::Number(Scalar::F16),
            Type::Float { bytes: 4 } => Kind::Number(Scalar::F32),
            Type::Float { .. } => Kind::Number(Scalar::F64),
            Type::Pointer(to) => Kind::Pointer(self.ty(*to)?),
            Type::Reference(to) => Kind::Reference(self.ty(*to)?),
            Type::Array { element, length } => {
                let length = match length {
                    Length::Fixed(length) => *length,
                    Length::Dependent(length) => self.fold(length).unwrap_or(0),
                    Length::Unknown => 0,
                };
                if length > LONGEST_ARRAY {
                    return refuse("an array that is too long");
                }
                Kind::Array { element: self.ty(*element)?, length }
            }
            Type::Record(record) => return self.record_type(*record),
            Type::Group(group) => Kind::Group(*group),
            Type::Collective(_) => return refuse("a collective of CUB"),
        };
        Ok(self.intern(kind))
    }

    pub(super) fn record_type(&mut self, id: RecordId) -> Outcome<Ty> {
        if !self.program.layouts.classes.contains_key(&id) {
            // A class may point to itself.
            self.program.layouts.classes.insert(id, Class::default());
            let class = self.class(id).inspect_err(|_| drop(self.program.layouts.classes.remove(&id)))?;
            self.program.layouts.classes.insert(id, class);
        }
        Ok(self.intern(Kind::Record(id)))
    }

    /// The compiler's layout, or the natural one where that is open or a field has another size here.
    fn class(&mut self, id: RecordId) -> Outcome<Class> {
        let record = &self.unit[id];
        let (mut members, mut is_given) = (Vec::new(), record.bytes.is_some());
        for field in &record.fields {
            let ty = self.ty(field.ty)?;
            is_given &= field.offset.is_some() && !self.holds_group(ty);
            let mut member = Member { name: field.name.clone(), ty, offset: field.offset.unwrap_or(0), bits: None };
            if let Some(BitField { shift, width }) = field.bits {
                let (width, word) = (u32::from(width.unwrap_or(0)), self.program.layouts.bytes(ty));
                let first = (member.offset % word) as u32 * 8 + u32::from(shift);
                if !is_given || width == 0 || u64::from(first + width) > word * 8 {
                    return refuse("a bit-field whose place is not known");
                }
                (member.offset, member.bits) = (member.offset / word * word, Some((first, width)));
            }
            members.push(member);
        }
        if let Some(bytes) = record.bytes.filter(|_| is_given) {
            return Ok(Class { bytes, members });
        }
        let (layouts, mut end, mut alignment) = (&self.program.layouts, 0u64, 1);
        for member in &mut members {
            member.offset = if record.is_union { 0 } else { end.next_multiple_of(layouts.alignment(member.ty)) };
            end = end.max(member.offset + layouts.bytes(member.ty));
            alignment = alignment.max(layouts.alignment(member.ty));
        }
        Ok(Class { bytes: end.max(1).next_multiple_of(alignment), members })
    }

    fn holds_group(&self, ty: Ty) -> bool {
        let layouts = &self.program.layouts;
        let ty = layouts.innermost(ty);
        matches!(layouts[ty], Kind::Group(_)) || layouts.members(ty).iter().any(|member| self.holds_group(member.ty))
    }

    /// The type of something that is declared as `declared` and starts as a value of type `given`.
    pub(super) fn settle(&mut self, declared: TypeId, given: Ty, is_deduced: bool) -> Outcome<Ty> {
        let given = self.decayed(given);
        let takes_given = match (&self.unit[declared], self.kind(given)) {
            (_, Kind::Closure(_) | Kind::Function(_)) => true,
            (Type::Group(declared), Kind::Group(_)) => *declared != Group::Any,
            _ if !self.is_open(declared) => false,
            (Type::Unknown, Kind::Number(_)) => is_deduced,
            (Type::Unknown, _) | (Type::Record(_), Kind::Record(_)) => true,
            (Type::Pointer(_), Kind::Pointer(to)) => to != Ty::VOID,
            _ => false,
        };
        if takes_given { Ok(given) } else { self.ty(declared) }
    }

    pub(super) fn decayed(&mut self, ty: Ty) -> Ty {
        if let Kind::Array { element, .. } = self.kind(ty) { self.intern(Kind::Pointer(element)) } else { ty }
    }

    pub(super) fn pointee(&self, ty: Ty) -> Option<Ty> {
        if let Kind::Pointer(element) | Kind::Array { element, .. } = self.kind(ty) { Some(element) } else { None }
    }

    /// Where a base class starts in a derived one. A pattern stands for each of its instances.
    pub(super) fn base_offset(&self, derived: Ty, base: Ty) -> Option<u64> {
        let (Kind::Record(outer), Kind::Record(inner)) = (self.kind(derived), self.kind(base)) else { return None };
        if self.unit[outer].name == self.unit[inner].name && self.unit[outer].bases.is_empty() {
            return Some(0);
        }
        let first = self.first_inherited(outer, inner)?;
        let layouts = &self.program.layouts;
        let Some(start) = layouts.members(base).first() else { return Some(0) };
        layouts.members(derived).get(first)?.offset.checked_sub(start.offset)
    }

    /// How many of a class's fields come before those of one of its bases.
    fn first_inherited(&self, derived: RecordId, base: RecordId) -> Option<usize> {
        if derived == base {
            return Some(0);
        }
        let mut before = 0;
        for direct in self.unit[derived].bases.iter().filter(|direct| direct.record.0 != derived.0) {
            if let Some(within) = self.first_inherited(direct.record, base) {
                return Some(before + within);
            }
            before += self.unit[direct.record].fields.len();
        }
        None
    }

    pub(super) fn cast(&mut self, reg: Reg, from: Scalar, to: Scalar) -> Reg {
        if keeps_bits(from, to) { reg } else { self.compute(conversion(from, to), &[reg]) }
    }

    /// The value of a type whose low bytes a register holds.
    pub(super) fn reinterpret(&mut self, reg: Reg, to: Scalar) -> Reg {
        let integer = Scalar::integer(to.bytes() as u8, to.is_signed()).unwrap_or(to);
        self.cast(reg, Scalar::U64, integer)
    }

    pub(super) fn number(&mut self, value: Value, to: Scalar) -> Outcome<Reg> {
        let converted = self.convert(value, Ty::of(to))?;
        self.read(converted)
    }

    pub(super) fn convert(&mut self, value: Value, to: Ty) -> Outcome<Value> {
        if value.ty == to {
            return Ok(value);
        }
        let reg = match (self.kind(value.ty), self.kind(to)) {
            (_, Kind::Void) => return Ok(Value::VOID),
            (Kind::Record(_), Kind::Record(_)) if let Some(offset) = self.base_offset(value.ty, to) => {
                return self.part(value, to, offset);
            }
            (Kind::Record(_), _) | (_, Kind::Record(_)) => return self.convert_by_method(value, to),
            (Kind::Array { .. }, Kind::Array { .. }) => return Ok(Value { ty: to, ..value }),
            (Kind::Pointer(from) | Kind::Array { element: from, .. }, Kind::Pointer(pointee)) => {
                let (address, offset) = (self.read(value)?, self.base_offset(from, pointee).unwrap_or(0));
                let offset = self.constant(offset);
                let moved = lanewise!(|a: u64, b: u64| if a == 0 { 0 } else { a.wrapping_add(b) });
                if offset == ZERO { address } else { self.compute(moved, &[address, offset]) }
            }
            (Kind::Group(_), Kind::Group(_)) => self.read(value)?,
            (Kind::Number(_) | Kind::Pointer(_) | Kind::Array { .. }, Kind::Number(_) | Kind::Pointer(_)) => {
                let (reg, from) = (self.read(value)?, self.program.layouts.scalar(value.ty).unwrap_or(Scalar::U64));
                self.cast(reg, from, self.scalar(to)?)
            }
            _ => return refuse("a conversion that is not understood"),
        };
        Ok(Value::of(to, reg))
    }
}
