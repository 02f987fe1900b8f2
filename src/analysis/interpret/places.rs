//! Lvalues: the place that each one names.

use std::hash::{BuildHasher, BuildHasherDefault};
use std::rc::Rc;

use super::Interpreter;
use super::aliases::is_lvalue_choice;
use super::value::{Key, Place, Target, Value};
use crate::analysis::domain::{Freedom, Input, Int, Op, Sym, Taint, Traits};
use crate::analysis::trace::{Memory, Region};
use crate::ir::{BinaryOp, Expr, ExprKind, Field, Length, Name, RecordId, Storage, Type, TypeId, UnaryOp, VarId};
use crate::source::Loc;

/// Stands for a length that is unknown. It is large and prime, so that rows do not seem to overlap.
const UNKNOWN_LENGTH: i64 = 4099;

/// The same for a class with no layout, so that an array in one object does not seem to reach the next object.
pub(super) const UNKNOWN_CLASS_BYTES: i64 = 16 * 1021;

impl<'u> Interpreter<'u> {
    pub(super) fn place(&mut self, expr: &'u Expr) -> Place {
        let mut place = match &expr.kind {
            &ExprKind::Var(var) => return self.variable(var),
            ExprKind::Unary(UnaryOp::Deref, pointer) => self.pointee(pointer),
            ExprKind::Index { base, index } => self.element(base, index),
            ExprKind::Member { base, field, arrow } if !matches!(base.kind, ExprKind::Special(_)) => {
                let object = if *arrow { self.behind_arrow(base) } else { self.place(base) };
                self.field(object, field, &expr.loc)
            }
            ExprKind::Cast { value, to_reference: true, volatile, .. } => {
                let place = self.place(value);
                Place { volatile: place.volatile || *volatile, ..place }
            }
            ExprKind::Conditional { cond, then, otherwise } if is_lvalue_choice(expr) => {
                self.chosen_place(expr, cond, then, otherwise)
            }
            _ => {
                let value = self.evaluate_lazily(expr);
                self.place_of(value, expr.ty)
            }
        };
        if self.is_known_type(expr.ty) {
            place.ty = expr.ty;
        }
        place
    }

    pub(super) fn is_known_type(&self, ty: TypeId) -> bool {
        !matches!(self.unit[ty], Type::Unknown | Type::Void)
    }

    pub(super) fn place_of(&mut self, value: Value, ty: TypeId) -> Place {
        match value {
            Value::Reference(place) => place,
            _ => Place::local(self.store.allocate(self.flow.active, value), ty),
        }
    }

    pub(super) fn variable(&mut self, var: VarId) -> Place {
        let variable = &self.unit[var];
        let ty = match self.unit[variable.ty] {
            Type::Reference(ty) => ty,
            // A parameter declared as an array is a pointer.
            Type::Array { .. } if variable.storage == Storage::Param => TypeId::UNKNOWN,
            _ => variable.ty,
        };
        let Some(&slot) = self.store.bindings.get(&var) else {
            let value = self.global(var);
            return self.place_of(value, ty);
        };
        match self.store.referent(slot) {
            Some(place) => place.clone(),
            None => Place::local(slot, ty),
        }
    }

    fn global(&mut self, var: VarId) -> Value {
        if let Some(value) = self.globals.get(&var) {
            return value.clone();
        }
        let variable = &self.unit[var];
        let value = match (variable.storage, self.unit.fixed_value(var)) {
            (Storage::Constant, Some(default)) => {
                // A constant may be defined through itself in a template.
                let placeholder = Value::Int(self.named_constant(&variable.name));
                self.globals.insert(var, placeholder);
                self.evaluate(default)
            }
            (Storage::TemplateParam, _) if matches!(self.unit[variable.ty], Type::Bool) => {
                self.met_flags = true;
                Value::Int(if self.root.flags_off { Int::ZERO } else { self.named_constant(&variable.name) })
            }
            (Storage::TemplateParam, _) => Value::Int(self.named_constant(&variable.name)),
            (Storage::Local | Storage::Param, _) => Value::Int(self.algebra.unknown()),
            (storage, _) => {
                let is_dynamic = storage == Storage::Shared
                    && matches!(self.unit[variable.ty], Type::Array { length: Length::Unknown, .. });
                let region = match self.dynamic_shared.filter(|_| is_dynamic) {
                    Some(region) => region,
                    None => self.new_region(var),
                };
                self.dynamic_shared = self.dynamic_shared.or(is_dynamic.then_some(region));
                let volatile = variable.volatile && !matches!(self.unit[variable.ty], Type::Pointer(_));
                Value::Reference(Place { volatile, ..Place::memory(region, region.into(), variable.ty) })
            }
        };
        self.globals.insert(var, value.clone());
        value
    }

    /// What a helper such as `SharedMemory<T>` hands out, where no specialisation of it can be followed.
    pub(super) fn dynamic_shared_pointer(&mut self, object: &Place) -> Option<Value> {
        let record = &self.unit[self.record_of(object)?];
        if !record.lends_shared_memory {
            return None;
        }
        let region = self.dynamic_shared.unwrap_or_else(|| self.add_region(record.name.clone(), Memory::Shared, None));
        self.dynamic_shared = Some(region);
        Some(Value::Pointer(Place::memory(region, region.into(), TypeId::UNKNOWN)))
    }

    fn add_region(&mut self, name: Name, memory: Memory, bytes: Option<i64>) -> Sym {
        let traits = Traits { range: (1 << 40, i64::MAX), ..Traits::uniform(Freedom::Fixed) };
        let region = self.algebra.new_input(Input::Given, traits).sym;
        self.trace.regions.insert(region, Region { name, memory, bytes, mixed: false, escaped: false });
        region
    }

    fn new_region(&mut self, var: VarId) -> Sym {
        let variable = &self.unit[var];
        let memory = match variable.storage {
            Storage::Shared => Memory::Shared,
            Storage::Constant => Memory::Constant,
            _ => Memory::Global,
        };
        let bytes = self.exact_size(variable.ty);
        self.add_region(variable.name.clone(), memory, bytes)
    }

    fn length(&mut self, length: &'u Length) -> Option<i64> {
        match length {
            Length::Fixed(length) => Some(*length as i64),
            Length::Dependent(length) => self.number(length).as_constant().filter(|&length| length > 0),
            Length::Unknown => None,
        }
    }

    fn exact_size(&mut self, ty: TypeId) -> Option<i64> {
        match &self.unit[ty] {
            Type::Array { element, length } => self.length(length)?.checked_mul(self.exact_size(*element)?),
            Type::Unknown => Some(1),
            Type::Record(record) => self.unit[*record].bytes.map(|bytes| bytes as i64),
            _ => Some(self.size(ty)),
        }
    }

    /// A type that is unknown counts as one byte, which makes no two elements overlap.
    pub(super) fn size(&mut self, ty: TypeId) -> i64 {
        match &self.unit[ty] {
            Type::Int { bytes, .. } | Type::Float { bytes } => (*bytes).into(),
            Type::Pointer(_) | Type::Reference(_) => 8,
            Type::Array { element, length } => {
                self.length(length).unwrap_or(UNKNOWN_LENGTH).saturating_mul(self.size(*element))
            }
            Type::Record(record) => self.unit[*record].bytes.map_or(UNKNOWN_CLASS_BYTES, |bytes| bytes as i64),
            _ => 1,
        }
        .max(1)
    }

    /// What the expression points to, or the first element if it is an array.
    pub(super) fn pointee(&mut self, expr: &'u Expr) -> Place {
        let value = if is_lvalue(expr) {
            let place = self.place(expr);
            if let Some(Value::Pointer(first)) = self.dynamic_shared_pointer(&place) {
                return first;
            }
            if let Some(first) = self.first_of_untyped(&place) {
                return first;
            }
            self.load(&place, &expr.loc)
        } else {
            self.evaluate(expr)
        };
        match value {
            Value::Pointer(place) => place,
            Value::Closure(..) => self.place_of(value, TypeId::UNKNOWN),
            _ => {
                let address = self.scalar(&value);
                self.place_at(address, TypeId::UNKNOWN)
            }
        }
    }

    /// A template does not show which `operator->` an iterator has. One that data has moved points to data.
    fn behind_arrow(&mut self, base: &'u Expr) -> Place {
        if let ExprKind::Var(var) = base.kind
            && let place = self.variable(var)
            && matches!(self.glance(&place), Value::Object(object) if object.record.is_some())
            && let iterator = self.peek(&place)
            && let address = self.scalar(&iterator)
            && self.algebra.is_varying_data(address.sym)
        {
            return self.place_at(address, TypeId::UNKNOWN);
        }
        self.pointee(base)
    }

    /// Something of unknown type is indexed. In shared memory, or as a local with no value, it is taken for an array.
    fn first_of_untyped(&mut self, place: &Place) -> Option<Place> {
        match place.target {
            _ if matches!(self.unit[place.ty], Type::Pointer(_) | Type::Array { .. }) => None,
            Target::Memory { region, address, .. } if self.trace.regions[&region].memory != Memory::Global => {
                let offset = self.algebra.subtract(address, region.into());
                let spread = self.algebra.scale(offset, UNKNOWN_LENGTH);
                let address = self.algebra.add(region.into(), spread);
                self.trace.regions.entry(region).and_modify(|region| region.bytes = None);
                Some(Place { volatile: place.volatile, ..Place::memory(region, address, TypeId::UNKNOWN) })
            }
            Target::Local { .. }
                if matches!(self.unit[place.ty], Type::Record(_))
                    || matches!(self.glance(place), Value::Object(_) | Value::UNSET) =>
            {
                Some(first_element(place, TypeId::UNKNOWN))
            }
            _ => None,
        }
    }

    fn element(&mut self, base: &'u Expr, index: &'u Expr) -> Place {
        let (base, index) = if matches!(self.unit[index.ty], Type::Pointer(_) | Type::Array { .. }) {
            (index, base)
        } else {
            (base, index)
        };
        let first = self.pointee(base);
        let at = self.number(index);
        let mut place = self.advance(first.clone(), at);
        if let (ExprKind::Member { .. }, &Type::Array { length: Length::Fixed(length @ 2..), .. }) =
            (&base.bare().kind, &self.unit[base.bare().ty])
            && let Target::Memory { address, .. } = place.target
            && self.is_shared(&place)
        {
            self.trace.member_indices.insert(address, (at, length as i64));
        }
        if let Type::Array { length: Length::Fixed(length @ 2..), .. } = self.unit[base.bare().ty]
            && self.is_shared(&place)
        {
            self.note_overrun(at, length as i64);
        }
        let traits = self.algebra.traits(at.sym);
        let is_rotation =
            traits.taint == Taint::NONE && matches!(self.algebra.op(at.sym), Op::Binary(BinaryOp::Rem, ..));
        let is_open = traits.freedom == Freedom::Free
            && !traits.taint.has(Taint::TRIP)
            && (traits.taint.has(Taint::DATA) || !self.algebra.varies(at.sym) || is_rotation);
        if let (Target::Memory { address: start, .. }, Target::Memory { extremes, .. }) =
            (&first.target, &mut place.target)
            && is_open
            && at.without_sym().as_constant().is_some()
        {
            let (mut low, mut high) = self.algebra.range(at);
            if let Type::Array { length, .. } = &self.unit[base.ty]
                && let Some(length) = self.length(length)
            {
                (low, high) = (low.max(0), high.min(length - 1));
            }
            let size = self.size(first.ty);
            *extremes = (0 <= low && low < high && high < 1 << 16)
                .then(|| Rc::new((start.plus(low * size), start.plus(high * size))));
        }
        place
    }

    /// Under `t < n`, the length of an array that `t` indexes says how large the callers let `n` get.
    fn note_overrun(&mut self, index: Int, length: i64) {
        let (algebra, active) = (&self.algebra, self.flow.active);
        let is_bounded = || algebra.literals(active).iter().any(|literal| algebra.varies(literal.sym));
        if index.is_known() && index.as_constant().is_none() && algebra.range(index).1 >= length && is_bounded() {
            let beyond = algebra.threads(active).iter().filter(|&thread| algebra.at(index, thread) >= length);
            self.trace.overruns.entry(active).or_insert_with(|| beyond.collect());
        }
    }

    pub(super) fn advance(&mut self, mut place: Place, by: Int) -> Place {
        match &mut place.target {
            _ if by == Int::ZERO => {}
            Target::Memory { region, address, extremes } => {
                let size = self.size(place.ty);
                if !self.is_known_type(place.ty) {
                    self.unscaled.insert(*region);
                }
                let bytes = self.algebra.scale(by, size);
                (*address, *extremes) = (self.algebra.add(*address, bytes), None);
            }
            Target::Local { path, .. } => match path.last_mut() {
                Some(Key::Index(index)) => *index = self.algebra.add(*index, by),
                _ => path.push(Key::Index(by)),
            },
        }
        place
    }

    /// How many elements lie between two pointers.
    pub(super) fn distance(&mut self, from: &Place, to: &Place) -> Int {
        let (from_address, to_address) =
            (self.scalar(&Value::Pointer(from.clone())), self.scalar(&Value::Pointer(to.clone())));
        let (bytes, size) = (self.algebra.subtract(to_address, from_address), self.size(from.ty));
        self.algebra.binary(BinaryOp::Div, bytes, Int::of(size))
    }

    pub(super) fn record_of(&mut self, place: &Place) -> Option<RecordId> {
        match (&self.unit[place.ty], &place.target) {
            (Type::Record(record), _) => Some(*record),
            (_, Target::Local { .. }) => match self.glance(place) {
                Value::Object(object) => object.record,
                _ => None,
            },
            _ => None,
        }
    }

    pub(super) fn declared_field(&mut self, object: &Place, name: &Name) -> Option<&'u Field> {
        let record = self.record_of(object)?;
        self.unit[record].fields.iter().find(|field| field.name == *name)
    }

    /// The field itself, even if it is a reference.
    pub(super) fn field_storage(&mut self, mut object: Place, name: &Name) -> Place {
        let field = self.declared_field(&object, name);
        let is_union = self.record_of(&object).is_some_and(|record| self.unit[record].is_union);
        match &mut object.target {
            Target::Local { path, .. } => path.push(Key::Field(name.clone())),
            Target::Memory { region, address, extremes } => {
                let offset = field.and_then(|field| field.offset).map(|offset| offset as i64).unwrap_or_else(|| {
                    // With no layout, each field gets a range of its own.
                    self.trace.regions.entry(*region).and_modify(|region| region.bytes = None);
                    if is_union { 0 } else { stand_in_offset(name) }
                });
                *address = address.plus(offset);
                *extremes = extremes.take().map(|ends| Rc::new((ends.0.plus(offset), ends.1.plus(offset))));
            }
        }
        let ty = field.map_or(TypeId::UNKNOWN, |field| field.ty);
        let volatile = field
            .is_some_and(|field| field.volatile && !matches!(self.unit[ty], Type::Pointer(_) | Type::Reference(_)));
        Place { ty, volatile: object.volatile || volatile, ..object }
    }

    pub(super) fn field(&mut self, object: Place, name: &Name, loc: &'u Loc) -> Place {
        let place = self.field_storage(object, name);
        let held = match (&self.unit[place.ty], &place.target) {
            (Type::Reference(_), _) => self.load(&place, loc),
            (Type::Unknown, Target::Local { .. }) if !matches!(self.glance(&place), Value::Object(_)) => {
                self.peek(&place)
            }
            _ => return place,
        };
        if let Value::Reference(referent) = held { referent } else { place }
    }
}

/// That of a field in a class with no layout.
pub(super) fn stand_in_offset(field: &Name) -> i64 {
    (BuildHasherDefault::<rustc_hash::FxHasher>::default().hash_one(field) % 4093 + 1) as i64 * (1 << 24)
}

pub(super) fn first_element(array: &Place, element: TypeId) -> Place {
    let mut first = Place { ty: element, ..array.clone() };
    if let Target::Local { path, .. } = &mut first.target {
        path.push(Key::Index(Int::ZERO));
    }
    first
}

pub(super) fn is_lvalue(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Member { base, .. } => !matches!(base.kind, ExprKind::Special(_)),
        ExprKind::Var(_)
        | ExprKind::Index { .. }
        | ExprKind::Unary(UnaryOp::Deref, _)
        | ExprKind::Cast { to_reference: true, .. } => true,
        _ => false,
    }
}
