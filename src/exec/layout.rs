//! Types with nothing left open: each has a size, and each field a place.

use std::ops::{Index, Range};

use rustc_hash::FxHashMap;

use super::number::Scalar;
use crate::ir::{FunctionId, Group, Name, RecordId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty(u32);

const SCALARS: [Scalar; 12] = {
    use Scalar::*;
    [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64]
};

impl Ty {
    pub const VOID: Ty = Ty(SCALARS.len() as u32);
    pub const BOOL: Ty = Ty::of(Scalar::Bool);
    pub const INT: Ty = Ty::of(Scalar::I32);
    pub const UNSIGNED: Ty = Ty::of(Scalar::U32);
    pub const LONG: Ty = Ty::of(Scalar::I64);
    pub const SIZE: Ty = Ty::of(Scalar::U64);

    pub const fn of(scalar: Scalar) -> Ty {
        Ty(scalar as u32)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Number(Scalar),
    Void,
    Pointer(Ty),
    /// Only as a field.
    Reference(Ty),
    /// An array with no known end has length 0.
    Array {
        element: Ty,
        length: u64,
    },
    Record(RecordId),
    /// Its value says which threads are in it: see `lower::groups`.
    Group(Group),
    /// One lambda expression, at one place in the flat form. What it captured is known there.
    Closure(usize),
    Function(FunctionId),
}

#[derive(Clone, Debug)]
pub struct Member {
    pub name: Name,
    pub ty: Ty,
    pub offset: u64,
    /// A bit-field's first bit and width.
    pub bits: Option<(u32, u32)>,
}

#[derive(Clone, Debug, Default)]
pub struct Class {
    pub bytes: u64,
    pub members: Vec<Member>,
}

pub struct Layouts {
    kinds: Vec<Kind>,
    known: FxHashMap<Kind, Ty>,
    pub classes: FxHashMap<RecordId, Class>,
}

impl Default for Layouts {
    fn default() -> Layouts {
        let mut layouts = Layouts { kinds: Vec::new(), known: FxHashMap::default(), classes: FxHashMap::default() };
        for kind in SCALARS.map(Kind::Number).into_iter().chain([Kind::Void]) {
            layouts.intern(kind);
        }
        layouts
    }
}

impl Index<Ty> for Layouts {
    type Output = Kind;

    fn index(&self, ty: Ty) -> &Kind {
        &self.kinds[ty.0 as usize]
    }
}

impl Layouts {
    pub fn intern(&mut self, kind: Kind) -> Ty {
        *self.known.entry(kind).or_insert_with(|| {
            self.kinds.push(kind);
            Ty(self.kinds.len() as u32 - 1)
        })
    }

    /// How a register holds it, unless it is an array or a class.
    pub fn scalar(&self, ty: Ty) -> Option<Scalar> {
        match self[ty] {
            Kind::Number(scalar) => Some(scalar),
            Kind::Array { .. } | Kind::Record(_) | Kind::Void => None,
            _ => Some(Scalar::U64),
        }
    }

    pub fn bytes(&self, ty: Ty) -> u64 {
        match self[ty] {
            Kind::Array { element, length } => self.bytes(element).saturating_mul(length),
            Kind::Record(record) => self.classes.get(&record).map_or(0, |class| class.bytes),
            _ => self.scalar(ty).map_or(1, Scalar::bytes),
        }
    }

    pub fn alignment(&self, ty: Ty) -> u64 {
        match self[ty] {
            Kind::Array { element, .. } => self.alignment(element),
            Kind::Record(_) => self.members(ty).iter().map(|member| self.alignment(member.ty)).max().unwrap_or(1),
            _ => self.bytes(ty),
        }
    }

    pub fn members(&self, ty: Ty) -> &[Member] {
        match self[ty] {
            Kind::Record(record) => self.classes.get(&record).map_or(&[], |class| &class.members),
            _ => &[],
        }
    }

    /// The element of an array of any rank, or else the type itself.
    pub fn innermost(&self, ty: Ty) -> Ty {
        if let Kind::Array { element, .. } = self[ty] { self.innermost(element) } else { ty }
    }

    /// Visits the scalars of an object at `start` that begin within a range, each with its offset.
    pub fn leaves(&self, ty: Ty, name: &str, start: i64, within: &Range<i64>, visit: &mut impl FnMut(i64, Ty, &str)) {
        match self[ty] {
            Kind::Array { element, length } => {
                let stride = self.bytes(element).max(1) as i64;
                let last = ((within.end - 1 - start).div_euclid(stride)).min(length as i64 - 1);
                for index in (within.start - start).div_euclid(stride).max(0)..=last {
                    self.leaves(element, name, start + index * stride, within, visit);
                }
            }
            Kind::Record(_) => {
                for member in self.members(ty) {
                    self.leaves(member.ty, &member.name, start + member.offset as i64, within, visit);
                }
            }
            _ if within.contains(&start) => visit(start, ty, name),
            _ => {}
        }
    }
}
