//! Values of any type. Types are dynamic, since a template's pattern does not know them.

use std::rc::Rc;

use smallvec::SmallVec;

use super::Interpreter;
use super::store::Slot;
use crate::analysis::domain::{Freedom, Int, Op, Sym, Taint, Traits};
use crate::analysis::guesses;
use crate::analysis::trace::{Memory, Region};
use crate::ir::{FunctionId, Group, Name, RecordId, Type, TypeId, VarId};

/// An array with more parts is summarised by one value.
const MOST_PARTS: usize = 16;
const MOST_LEAVES: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Any scalar, or an object of which no part is known.
    Int(Int),
    Pointer(Place),
    Reference(Place),
    Object(Rc<Object>),
    Group(Party),
    /// A CUB object, whose members are collectives, with the temporary storage that it was given.
    Collective(Party, Option<Rc<Place>>),
    Closure(Rc<Closure>),
}

/// A lambda, or a function as a value.
#[derive(Clone, Debug, PartialEq)]
pub struct Closure {
    pub function: FunctionId,
    pub this: Option<Place>,
    /// What the captured variables mean in its body: its own copies, and the variables that it refers to.
    pub captured: Vec<(VarId, Slot)>,
}

/// Who takes part in a collective.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Party {
    Grid,
    Cluster,
    Block,
    Tile(usize),
    Mask(Int),
    /// The lanes of this mask, numbered by rank.
    Coalesced(Int),
    /// Whoever runs along.
    Implicit,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub record: Option<RecordId>,
    pub parts: Vec<(Key, Value)>,
    /// Stands for the parts that are not listed.
    pub rest: Int,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Key {
    Field(Name),
    Index(Int),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub target: Target,
    pub ty: TypeId,
    pub volatile: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// The address counts bytes, and holds `region` as a term.
    Memory {
        region: Sym,
        address: Int,
        extremes: Option<Rc<(Int, Int)>>,
    },
    Local {
        slot: Slot,
        path: SmallVec<[Key; 1]>,
    },
}

impl Value {
    pub const UNSET: Value = Value::Int(Int::UNSET);

    /// Whether an array in it was written at an index that is no constant.
    pub(super) fn has_unknown_index(&self) -> bool {
        let is_unknown = |key: &Key| matches!(key, Key::Index(index) if index.as_constant().is_none());
        matches!(self, Value::Object(object) if object.parts.iter().any(|(key, part)| is_unknown(key) || part.has_unknown_index()))
    }

    fn leaves(&self) -> usize {
        match self {
            Value::Object(object) => object.parts.iter().map(|(_, part)| part.leaves()).sum(),
            _ => 1,
        }
    }
}

impl Place {
    pub fn local(slot: Slot, ty: TypeId) -> Place {
        Place { target: Target::Local { slot, path: SmallVec::new() }, ty, volatile: false }
    }

    pub fn memory(region: Sym, address: Int, ty: TypeId) -> Place {
        Place { target: Target::Memory { region, address, extremes: None }, ty, volatile: false }
    }
}

impl Interpreter<'_> {
    /// One number that depends on all that the value depends on.
    pub(super) fn scalar(&mut self, value: &Value) -> Int {
        match value {
            Value::Int(int) => *int,
            Value::Pointer(place) | Value::Reference(place) => match &place.target {
                Target::Memory { address, .. } => *address,
                Target::Local { .. } => self.algebra.unknown(),
            },
            Value::Object(object) => {
                let mut parts: SmallVec<[Int; 8]> = object.parts.iter().map(|(_, part)| self.scalar(part)).collect();
                parts.extend(object.parts.iter().filter_map(|(key, _)| match key {
                    Key::Index(index) if index.as_constant().is_none() => Some(*index),
                    _ => None,
                }));
                parts.push(object.rest);
                self.blend(&parts)
            }
            Value::Group(_) | Value::Collective(..) | Value::Closure(..) => Int::ONE,
        }
    }

    /// Some function of the parts. It is open to a witness only where data makes it so.
    pub(super) fn blend(&mut self, parts: &[Int]) -> Int {
        self.algebra.apply_with(&Name::default(), parts, |algebra| {
            let traits = algebra.derived(parts);
            if traits.taint.has(Taint::DATA) { traits } else { Traits { freedom: Freedom::Opaque, ..traits } }
        })
    }

    /// Gives a value that nothing is known of the form that its type asks for.
    pub(super) fn typed(&mut self, value: Value, ty: TypeId) -> Value {
        let Value::Int(int) = value else { return value };
        match self.unit[ty] {
            _ if int == Int::UNSET => value,
            Type::Pointer(pointee) if !int.is_known() => Value::Pointer(self.place_at(int, pointee)),
            Type::Reference(pointee) if !matches!(self.unit[pointee], Type::Group(_) | Type::Collective(_)) => {
                Value::Reference(self.place_at(int, pointee))
            }
            Type::Reference(pointee) => self.typed(value, pointee),
            Type::Group(group) => Value::Group(self.party_of(group)),
            Type::Collective(group) => Value::Collective(self.party_of(group), None),
            Type::Int { signed: false, .. } => {
                self.algebra.bound_new_atom(int, (0, i64::MAX));
                value
            }
            _ => value,
        }
    }

    pub(super) fn party_of(&mut self, group: Group) -> Party {
        match group {
            Group::Grid => Party::Grid,
            Group::Cluster => Party::Cluster,
            Group::Block => Party::Block,
            Group::Tile(Some(size @ 1..)) => Party::Tile(size as usize),
            Group::Tile(_) | Group::Coalesced | Group::Any => Party::Unknown,
        }
    }

    /// The place that a number points to. Its region is the term that looks most like a base.
    pub(super) fn place_at(&mut self, address: Int, ty: TypeId) -> Place {
        let terms = self.algebra.terms(address.sym);
        let mut bases = terms.iter().filter(|(_, factor)| *factor == 1).map(|&(term, _)| term);
        let known = bases.clone().find(|term| self.trace.regions.contains_key(term));
        let region = known.or(bases.next()).unwrap_or(address.sym);
        let memory = match self.algebra.op(region) {
            // Null, or a summary of a local object: no memory that threads share.
            _ if address.is_known() => Memory::Constant,
            Op::Apply(name, _) if name.is_empty() && !self.algebra.traits(region).taint.has(Taint::DATA) => {
                Memory::Constant
            }
            _ if self.root.is_library(self.unit) => Memory::Unplaced,
            _ => Memory::Global,
        };
        self.trace.regions.entry(region).or_insert_with(|| Region {
            name: Name::default(),
            memory,
            bytes: None,
            mixed: false,
            escaped: false,
        });
        Place::memory(region, address, ty)
    }

    /// Joins two values part by part.
    pub(super) fn zip(&mut self, a: &Value, b: &Value, join: &mut dyn FnMut(&mut Self, Int, Int) -> Int) -> Value {
        match (a, b) {
            _ if a == b || *b == Value::UNSET => a.clone(),
            _ if *a == Value::UNSET => b.clone(),
            (Value::Pointer(first), Value::Pointer(second)) => {
                self.zip_places(first, second, join).map_or_else(|| Value::Int(self.algebra.unknown()), Value::Pointer)
            }
            (Value::Reference(first), Value::Reference(second)) => self
                .zip_places(first, second, join)
                .map_or_else(|| Value::Int(self.algebra.unknown()), Value::Reference),
            (Value::Object(_), Value::Object(_) | Value::Int(_)) | (Value::Int(_), Value::Object(_)) => {
                let (first, second) = (as_object(a.clone()), as_object(b.clone()));
                let mut parts: Vec<(Key, Value)> = Vec::with_capacity(first.parts.len().max(second.parts.len()));
                let in_step = first.parts.iter().zip(&second.parts).take_while(|(x, y)| x.0 == y.0);
                parts.extend(in_step.map(|((key, x), (_, y))| (key.clone(), self.zip(x, y, join))));
                let done = parts.len();
                for (key, _) in first.parts[done..].iter().chain(&second.parts[done..]) {
                    if !parts.iter().any(|(known, _)| known == key) {
                        let (x, y) = (self.part(a, key), self.part(b, key));
                        parts.push((key.clone(), self.zip(&x, &y, join)));
                    }
                }
                let rest = if first.rest == second.rest { first.rest } else { join(self, first.rest, second.rest) };
                self.bounded(Value::Object(Rc::new(Object { record: first.record.or(second.record), parts, rest })))
            }
            (Value::Group(_), Value::Group(_)) => Value::Group(Party::Unknown),
            (Value::Pointer(place @ Place { target: Target::Memory { region, .. }, .. }), Value::Int(Int::ZERO))
            | (Value::Int(Int::ZERO), Value::Pointer(place @ Place { target: Target::Memory { region, .. }, .. })) => {
                let (x, y) = (self.scalar(a), self.scalar(b));
                let address = join(self, x, y);
                Value::Pointer(Place { volatile: place.volatile, ..Place::memory(*region, address, place.ty) })
            }
            _ => {
                let (x, y) = (self.scalar(a), self.scalar(b));
                Value::Int(join(self, x, y))
            }
        }
    }

    fn zip_places(&mut self, a: &Place, b: &Place, join: &mut dyn FnMut(&mut Self, Int, Int) -> Int) -> Option<Place> {
        let target = match (&a.target, &b.target) {
            (&Target::Memory { region, address: x, .. }, &Target::Memory { region: other, address: y, .. }) => {
                let address = join(self, x, y);
                if region != other {
                    let mixed = Region { bytes: None, mixed: true, ..self.trace.regions[&region].clone() };
                    self.trace.regions.entry(address.sym).or_insert(mixed);
                }
                Target::Memory { region: if region == other { region } else { address.sym }, address, extremes: None }
            }
            (Target::Local { slot, path: first }, Target::Local { slot: other, path: second })
                if slot == other && first.len() == second.len() =>
            {
                let keys = first.iter().zip(second).map(|pair| match pair {
                    (&Key::Index(x), &Key::Index(y)) if x != y => Key::Index(join(self, x, y)),
                    (key, _) => key.clone(),
                });
                Target::Local { slot: *slot, path: keys.collect() }
            }
            _ => {
                // Writes through the result would be lost.
                self.forget(a);
                self.forget(b);
                return None;
            }
        };
        Some(Place { target, ..*a })
    }

    pub(super) fn choose(&mut self, cond: Int, then: &Value, otherwise: &Value) -> Value {
        match cond {
            Int::ONE => then.clone(),
            Int::ZERO => otherwise.clone(),
            _ if let Some(either) = self.either_local(cond, then, otherwise) => either,
            _ => self.zip(then, otherwise, &mut |this, a, b| this.algebra.select(cond, a, b)),
        }
    }

    pub(super) fn part(&mut self, value: &Value, key: &Key) -> Value {
        let whole = match value {
            Value::Object(object) => {
                if let Some((_, part)) = object.parts.iter().find(|(known, _)| known == key) {
                    return part.clone();
                }
                if !self.overlaps(object, key) { object.rest } else { self.scalar(value) }
            }
            _ => self.scalar(value),
        };
        Value::Int(match key {
            _ if whole == Int::UNSET || whole == Int::ZERO => whole,
            Key::Field(name) => self.member_of(whole, name),
            Key::Index(index)
                if index.as_constant().is_some()
                    && !self.algebra.varies(whole.sym)
                    && !matches!(value, Value::Object(_)) =>
            {
                self.algebra.apply(&"[]".into(), &[whole, *index])
            }
            Key::Index(index) => self.blend(&[whole, *index]),
        })
    }

    /// A summary of an object, or of the arguments of a constructor that was not followed, differs between threads if
    /// any part does. That says nothing of one member.
    fn member_of(&mut self, whole: Int, name: &Name) -> Int {
        let is_summary = matches!(self.algebra.op(whole.sym), Op::Apply(name, _) if name.is_empty());
        self.algebra.apply_with(name, &[whole], |algebra| {
            let traits = algebra.derived(&[whole]);
            // A constructor that was not followed may well have set a member of such a name from `threadIdx`.
            if traits.freedom == Freedom::Fixed && guesses::meaning_of_variable(name).is_some() {
                return Traits { partition: algebra.tables.tiles(1), freedom: Freedom::Opaque, ..traits };
            }
            if is_summary && algebra.varies(whole.sym) { Traits { freedom: Freedom::Opaque, ..traits } } else { traits }
        })
    }

    /// Whether the key may name a listed part under another name: through an unknown index, a union or a cast.
    fn overlaps(&self, object: &Object, key: &Key) -> bool {
        !object.parts.is_empty() && object.record.is_some_and(|record| self.unit[record].is_union)
            || object.parts.iter().any(|(known, _)| match (known, key) {
                (Key::Field(_), Key::Field(_)) => false,
                (Key::Index(a), Key::Index(b)) => a.as_constant().is_none() || b.as_constant().is_none(),
                _ => true,
            })
    }

    pub(super) fn with_part(&mut self, whole: Value, path: &[Key], value: Value) -> Value {
        let Some((key, below)) = path.split_first() else { return value };
        let old = if below.is_empty() { Value::UNSET } else { self.part(&whole, key) };
        let part = self.with_part(old, below, value);
        let mut object = as_object(whole);
        if let Some(at) = object.parts.iter().position(|(known, _)| known == key) {
            Rc::make_mut(&mut object).parts[at].1 = part;
            return Value::Object(object);
        }
        if self.overlaps(&object, key) || object.parts.len() >= MOST_PARTS && matches!(key, Key::Index(_)) {
            let rest = self.scalar(&Value::Object(object.clone()));
            object = Rc::new(Object { record: object.record, parts: Vec::new(), rest });
        }
        Rc::make_mut(&mut object).parts.push((key.clone(), part));
        Value::Object(object)
    }

    /// Summarises the arrays of a large object, since nested ones would multiply the cost of every write.
    pub(super) fn bounded(&mut self, value: Value) -> Value {
        if value.leaves() <= MOST_LEAVES { value } else { self.without_elements(&value) }
    }

    pub(super) fn without_elements(&mut self, value: &Value) -> Value {
        match value {
            Value::Object(object) if object.parts.iter().all(|(key, _)| matches!(key, Key::Field(_))) => {
                let parts = object.parts.iter().map(|(key, part)| (key.clone(), self.without_elements(part))).collect();
                Value::Object(Rc::new(Object { parts, ..**object }))
            }
            Value::Object(_) => Value::Int(self.scalar(value)),
            _ => value.clone(),
        }
    }

    pub(super) fn empty_object(&self, ty: TypeId, rest: Int) -> Value {
        match self.unit[ty] {
            Type::Record(record) => Value::Object(Rc::new(Object { record: Some(record), parts: Vec::new(), rest })),
            _ => Value::Int(rest),
        }
    }
}

fn as_object(value: Value) -> Rc<Object> {
    match value {
        Value::Object(object) => object,
        Value::Int(rest) => Rc::new(Object { record: None, parts: Vec::new(), rest }),
        _ => Rc::new(Object { record: None, parts: Vec::new(), rest: Int::UNSET }),
    }
}
