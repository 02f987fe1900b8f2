//! The parts of objects: which one each initialiser sets, and where a field or a base class lies.

use super::{BitField, Expr, ExprKind, Field, Record, RecordId, Type, TypeId, Unit};

impl Record {
    /// A field hides an inherited one of its name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().rfind(|field| *field.name == *name)
    }
}

impl Unit {
    /// The value that each argument of a `Construct` with no constructor gives, with the field that takes it.
    /// An array's elements have none, and neither have the arguments past the known fields.
    pub fn initialised_fields<'u>(&'u self, ty: TypeId, args: &'u [Expr]) -> Vec<(Option<&'u Field>, &'u Expr)> {
        let fields = match self[ty] {
            Type::Record(record) => &self[record].fields[..],
            _ => &[],
        };
        let (mut next, mut parts) = (0, Vec::new());
        for mut arg in args {
            if let ExprKind::Designated { field, value } = &arg.kind {
                next = fields.iter().rposition(|known| known.name == *field).unwrap_or(fields.len());
                arg = value;
            }
            parts.push((fields.get(next), arg));
            next += 1;
        }
        parts
    }

    /// The field that a `Member` names, if its class is known.
    pub fn field_of(&self, member: &Expr) -> Option<&Field> {
        let ExprKind::Member { base, field, arrow } = &member.kind else { return None };
        let class = match self[base.ty] {
            Type::Pointer(class) | Type::Array { element: class, .. } if *arrow => class,
            _ => base.ty,
        };
        let Type::Record(record) = self[class] else { return None };
        self[record].field(field)
    }

    pub fn bit_field_of(&self, member: &Expr) -> Option<BitField> {
        self.field_of(member)?.bits
    }

    /// Where `base` starts in `derived`, in bytes. A conversion between the two makes no node.
    pub fn base_offset(&self, derived: RecordId, base: RecordId) -> Option<u64> {
        if derived == base {
            return Some(0);
        }
        let bases = &self[derived].bases;
        bases.iter().find_map(|direct| Some(direct.offset? + self.base_offset(direct.record, base)?))
    }
}
