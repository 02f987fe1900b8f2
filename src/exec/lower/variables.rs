//! Variables of each kind of storage, and the constants that the source leaves open.

use super::{Lowering, Outcome, Place, Value, refuse};
use crate::exec::layout::{Kind, Ty};
use crate::exec::number::{Scalar, mix};
use crate::exec::program::{Global, Reg, global_region, start_of};
use crate::ir::{Declarator, Expr, ExprKind, Length, Name, Storage, Type, VarId};

/// The most that a block can have.
const DYNAMIC_SHARED_BYTES: u64 = 227 << 10;
const LARGEST_TABLE: u64 = 1 << 20;

/// A number for a name, the same in every run.
pub fn digest(name: &str) -> u64 {
    name.bytes().fold(0, |digest, byte| mix(digest, byte.into()))
}

impl<'u> Lowering<'u> {
    pub(super) fn bind(&mut self, variable: VarId, value: Value) {
        self.frame().scope.variables.insert(variable, value);
    }

    pub(super) fn variable(&mut self, id: VarId) -> Outcome<Value> {
        if let Some(value) = self.scope().variables.get(&id).or(self.statics.get(&id)) {
            return Ok(*value);
        }
        let variable = &self.unit[id];
        let is_number = matches!(self.unit[variable.ty], Type::Unknown | Type::Bool | Type::Int { .. });
        let value = match (variable.storage, &variable.default) {
            (Storage::TemplateParam, _) => {
                let bound = self.scope().template_values.iter().rfind(|(name, _)| *name == variable.name);
                let bound = bound.map(|(_, value)| *value);
                let ty = if self.is_open(variable.ty) { Ty::INT } else { self.ty(variable.ty)? };
                return self.open_constant(&variable.name, ty, bound);
            }
            _ if is_number && let Some(value) = self.unit.fixed_value(id) => {
                let value = self.expr(value)?;
                let ty = self.settle(variable.ty, value.ty, true)?;
                return self.convert(value, ty);
            }
            (Storage::Local | Storage::Param, _) => {
                return refuse(format!("`{}`, whose declaration is not in sight", variable.name));
            }
            (Storage::Shared, _) => self.shared(id)?,
            (Storage::Global | Storage::Constant, initial) => self.global(id, initial.as_deref())?,
        };
        self.statics.insert(id, value);
        Ok(value)
    }

    /// A constant with the value that is `bound` to it, or else the one that was chosen.
    pub(super) fn open_constant(&mut self, name: &Name, ty: Ty, bound: Option<i64>) -> Outcome<Value> {
        let chosen = self.choices.constants.iter().find(|(known, _)| known == name).map(|(_, value)| *value);
        if bound.is_none() && !self.program.open_constants.iter().any(|(known, _)| known == name) {
            self.program.open_constants.push((name.clone(), ty == Ty::BOOL));
        }
        let bits = self.scalar(ty)?.from_i64(bound.or(chosen).unwrap_or(1));
        Ok(Value::of(ty, self.constant(bits)))
    }

    /// All arrays of no stated length start at one address, as `extern __shared__` ones do.
    fn shared(&mut self, id: VarId) -> Outcome<Value> {
        let variable = &self.unit[id];
        let ty = self.ty(variable.ty)?;
        let bytes = Some(self.program.layouts.bytes(ty)).filter(|bytes| *bytes > 0).unwrap_or(DYNAMIC_SHARED_BYTES);
        let is_dynamic = matches!(self.unit[variable.ty], Type::Array { length: Length::Unknown, .. });
        if let Kind::Array { length, .. } = self.kind(ty) {
            self.program.shared_lengths.extend(u32::try_from(length));
        }
        let address = match self.dynamic_shared {
            Some(address) if is_dynamic => address,
            _ => self.object(variable.name.clone(), bytes, true)?,
        };
        if is_dynamic {
            self.dynamic_shared = Some(address);
        }
        Ok(Value::at(ty, address))
    }

    fn global(&mut self, id: VarId, initializer: Option<&'u Expr>) -> Outcome<Value> {
        let name = self.unit[id].name.clone();
        let ty = self.ty(self.unit[id].ty)?;
        let namesakes = self.program.globals.iter().filter(|global| global.name == name).count();
        let region = global_region(mix(digest(&name), namesakes as u64));
        let mut initial = None;
        if let Some(value) = initializer.filter(|_| self.program.layouts.bytes(ty) <= LARGEST_TABLE) {
            let mut bytes = vec![0; self.program.layouts.bytes(ty) as usize];
            initial = self.fold_into(&mut bytes, ty, value).map(|()| bytes);
        }
        self.program.globals.push(Global { name, region, ty, initial });
        Ok(Value::at(ty, self.constant(start_of(region))))
    }

    fn fold_into(&mut self, bytes: &mut [u8], ty: Ty, value: &'u Expr) -> Option<()> {
        if let Some(scalar) = self.program.layouts.scalar(ty) {
            let bits = self.fold_as(value, scalar)?.to_le_bytes();
            let length = scalar.bytes() as usize;
            bytes.get_mut(..length)?.copy_from_slice(&bits[..length]);
            return Some(());
        }
        let ExprKind::Construct { constructor: None, args } = &value.kind else { return None };
        for (position, arg) in args.iter().enumerate() {
            let (part, offset) = match self.kind(ty) {
                Kind::Array { element, .. } => (element, position as u64 * self.program.layouts.bytes(element)),
                _ => self.program.layouts.members(ty).get(position).map(|member| (member.ty, member.offset))?,
            };
            self.fold_into(bytes.get_mut(offset as usize..)?, part, arg)?;
        }
        Some(())
    }

    /// The value of an integer constant.
    pub(super) fn fold(&mut self, expr: &'u Expr) -> Option<u64> {
        self.fold_as(expr, Scalar::I64)
    }

    fn fold_as(&mut self, expr: &'u Expr, scalar: Scalar) -> Option<u64> {
        let (length, frames) = (self.program.ops.len(), self.frames.len());
        let value = self.expr(expr).and_then(|value| self.number(value, scalar));
        self.program.ops.truncate(length);
        self.program.locs.truncate(length);
        self.program.functions.truncate(length);
        self.frames.truncate(frames);
        self.known(value.ok()?)
    }

    pub(super) fn declare(&mut self, Declarator { var, init }: &'u Declarator) -> Outcome<()> {
        let variable = &self.unit[*var];
        let value = match (variable.storage, init) {
            (Storage::Shared, _) => return Ok(()),
            (Storage::Global | Storage::Constant, _) => {
                if !self.statics.contains_key(var) {
                    let value = self.global(*var, init.as_ref())?;
                    self.statics.insert(*var, value);
                }
                return Ok(());
            }
            (_, Some(init)) => self.start_with(*var, init, false)?,
            (_, None) => {
                let ty = self.ty(variable.ty)?;
                let own = self.allocate(ty, Some(*var))?;
                self.clear(own, false)?;
                self.await_destructor(own);
                own
            }
        };
        self.bind(*var, value);
        Ok(())
    }

    /// Makes a variable or a parameter from an expression.
    pub(super) fn start_with(&mut self, var: VarId, init: &'u Expr, is_deduced: bool) -> Outcome<Value> {
        let declared = self.unit[var].ty;
        if let Type::Reference(_) = self.unit[declared] {
            let referent = self.lvalue(init)?;
            return self.start_as(var, referent, is_deduced);
        }
        let is_array = matches!(self.unit[declared], Type::Array { .. }) && self.unit[var].storage != Storage::Param;
        if is_array || self.makes_object(init, declared) {
            let ty = self.ty(declared)?;
            let ty = self.with_length_of(ty, init);
            let own = self.allocate(ty, Some(var))?;
            self.with_temporaries(|lowering| lowering.initialize(own, init))?;
            self.await_destructor(own);
            return Ok(own);
        }
        let value = self.expr(init)?;
        self.start_as(var, value, is_deduced)
    }

    fn with_length_of(&mut self, ty: Ty, init: &Expr) -> Ty {
        match (self.kind(ty), &init.kind) {
            (Kind::Array { element, length: 0 }, ExprKind::Construct { args, .. }) => {
                self.intern(Kind::Array { element, length: args.len() as u64 })
            }
            _ => ty,
        }
    }

    /// Makes a variable or a parameter from a value.
    pub(super) fn start_as(&mut self, var: VarId, value: Value, is_deduced: bool) -> Outcome<Value> {
        let variable = &self.unit[var];
        if let Type::Reference(to) = self.unit[variable.ty] {
            let is_any = self.is_open(to) || matches!(self.kind(value.ty), Kind::Closure(_) | Kind::Group(_));
            let ty = if is_any { value.ty } else { self.ty(to)? };
            let referent = self.convert(value, ty)?;
            return self.pin(referent);
        }
        let ty = match self.unit[variable.ty] {
            // An array parameter is a pointer, and a `std::array` is copied.
            Type::Array { element, .. } if !self.is_open(element) => {
                let element = self.ty(element)?;
                self.intern(Kind::Pointer(element))
            }
            Type::Array { .. } => self.decayed(value.ty),
            _ => self.settle(variable.ty, value.ty, is_deduced)?,
        };
        let value = self.convert(value, ty)?;
        if let Place::Register(constant @ Reg::Constant(_), _) = value.place
            && variable.is_const
            && !self.addressed.contains(&var)
        {
            return Ok(Value { ty, place: Place::Register(constant, Some(var)) });
        }
        self.copy_of(value, Some(var))
    }

    /// The same object, reached in a way that no later store to a variable changes.
    pub(super) fn pin(&mut self, value: Value) -> Outcome<Value> {
        let place = match value.place {
            Place::Memory { address: address @ Reg::Own(_), offset } => {
                Place::Memory { address: self.snapshot(address), offset }
            }
            Place::Register(reg, None) => Place::Register(self.snapshot(reg), None),
            Place::Bits { .. } => Place::Register(self.read(value)?, None),
            place => place,
        };
        Ok(Value { place, ..value })
    }
}
