//! Registers, labels, and the loads and stores of a value.

use super::{Label, Lowering, Outcome, Place, Room, Value, refuse};
use crate::exec::layout::{Kind, Ty};
use crate::exec::number::{Lanewise, Scalar, apply, lanewise};
use crate::exec::program::{Coordinate, FIRST_GLOBAL, Object, Op, Reg, ZERO, start_of};
use crate::ir::{Name, VarId};

const MOST_FRAME_BYTES: u64 = 64 << 10;

impl Value {
    pub const VOID: Value = Value::of(Ty::VOID, ZERO);

    pub const fn of(ty: Ty, reg: Reg) -> Value {
        Value { ty, place: Place::Register(reg, None) }
    }

    pub fn at(ty: Ty, address: Reg) -> Value {
        Value { ty, place: Place::Memory { address, offset: 0 } }
    }
}

impl Lowering<'_> {
    pub(super) fn emit(&mut self, op: Op) {
        self.program.ops.push(op);
        self.program.locs.push(self.loc);
        self.program.functions.push(self.function);
    }

    pub(super) fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() - 1)
    }

    pub(super) fn place(&mut self, label: Label) {
        self.labels[label.0] = Some(self.program.ops.len() as u32);
    }

    pub(super) fn jump(&mut self, label: Label) {
        self.emit(Op::Jump(label.0 as u32));
    }

    pub(super) fn jump_unless(&mut self, condition: Reg, label: Label) {
        self.emit(Op::Unless(condition, label.0 as u32));
    }

    /// Lowers something, or else leaves an operation that stops a thread which gets there.
    pub(super) fn attempt(&mut self, lower: impl FnOnce(&mut Self) -> Outcome<()>) {
        let (first_label, frames, alive) = (self.labels.len(), self.frames.len(), self.alive.len());
        if let Err(reason) = lower(self) {
            self.frames.truncate(frames);
            self.alive.truncate(alive);
            let here = self.program.ops.len() as u32;
            for label in &mut self.labels[first_label..] {
                label.get_or_insert(here);
            }
            self.emit(Op::Unknown(reason));
        }
    }

    pub(super) fn register(&mut self) -> Reg {
        self.used.registers += 1;
        self.program.registers = self.program.registers.max(self.used.registers);
        Reg::Own(self.used.registers - 1)
    }

    /// Frees what was taken since `mark`.
    pub(super) fn release(&mut self, mark: Room) {
        self.used = Room { registers: mark.registers.max(self.kept.registers), bytes: mark.bytes.max(self.kept.bytes) };
    }

    pub(super) fn constant(&mut self, bits: u64) -> Reg {
        Reg::Constant(*self.constants.entry(bits).or_insert_with(|| {
            self.program.constants.push(bits);
            self.program.constants.len() as u32 - 1
        }))
    }

    pub(super) fn known(&self, reg: Reg) -> Option<u64> {
        if let Reg::Constant(at) = reg { Some(self.program.constants[at as usize]) } else { None }
    }

    pub(super) fn compute(&mut self, function: Lanewise, given: &[Reg]) -> Reg {
        let operands: [Reg; 3] = std::array::from_fn(|at| given.get(at).copied().unwrap_or(ZERO));
        if let [Some(a), Some(b), Some(c)] = operands.map(|operand| self.known(operand)) {
            return self.constant(apply(function, [a, b, c]));
        }
        let to = self.register();
        self.emit(Op::Compute { to, function, operands });
        to
    }

    pub(super) fn coordinate(&mut self, which: Coordinate) -> Reg {
        let to = self.register();
        self.emit(Op::Coordinate { to, which });
        to
    }

    /// A register that keeps today's value of another.
    pub(super) fn snapshot(&mut self, from: Reg) -> Reg {
        let to = self.register();
        self.emit(Op::Move { to, from });
        to
    }

    pub(super) fn kind(&self, ty: Ty) -> Kind {
        self.program.layouts[ty]
    }

    pub(super) fn intern(&mut self, kind: Kind) -> Ty {
        self.program.layouts.intern(kind)
    }

    pub(super) fn scalar(&self, ty: Ty) -> Outcome<Scalar> {
        self.program.layouts.scalar(ty).ok_or_else(|| "an object that is used as a number".into())
    }

    /// The address of a new object in shared memory, or in each thread's frame.
    pub(super) fn object(&mut self, name: Name, bytes: u64, is_shared: bool) -> Outcome<Reg> {
        let (mut in_frame, region) = (None, self.program.objects.len() as u64);
        if region == FIRST_GLOBAL || !is_shared && u64::from(self.used.bytes) + bytes > MOST_FRAME_BYTES {
            return refuse("local variables that are too large to run");
        }
        if !is_shared {
            in_frame = Some(self.used.bytes);
            self.used.bytes += bytes.next_multiple_of(8) as u32;
            self.program.frame_bytes = self.program.frame_bytes.max(self.used.bytes);
        }
        self.program.objects.push(Object { name, bytes, in_frame });
        Ok(self.constant(start_of(region)))
    }

    /// Room for a variable or a temporary, with no value yet.
    pub(super) fn allocate(&mut self, ty: Ty, variable: Option<VarId>) -> Outcome<Value> {
        let needs_address = variable.is_some_and(|variable| self.addressed.contains(&variable));
        if self.program.layouts.scalar(ty).is_some() && !needs_address {
            return Ok(Value { ty, place: Place::Register(self.register(), variable) });
        }
        let name = variable.map_or_else(|| "a temporary".into(), |variable| self.unit[variable].name.clone());
        Ok(Value::at(ty, self.object(name, self.program.layouts.bytes(ty), false)?))
    }

    pub(super) fn copy_of(&mut self, value: Value, variable: Option<VarId>) -> Outcome<Value> {
        let copy = self.allocate(value.ty, variable)?;
        self.copy(copy, value)?;
        Ok(copy)
    }

    /// The two are of one type.
    pub(super) fn copy(&mut self, target: Value, source: Value) -> Outcome<()> {
        let layouts = &self.program.layouts;
        if layouts.scalar(target.ty).is_some() {
            let value = self.read(source)?;
            return self.write(target, value);
        }
        // An empty class has a byte that no copy touches.
        if matches!(self.kind(target.ty), Kind::Record(_)) && layouts.members(target.ty).is_empty() {
            return Ok(());
        }
        let bytes = self.constant(layouts.bytes(target.ty).min(layouts.bytes(source.ty)));
        let (to, from) = (self.address(target)?, self.address(source)?);
        self.emit(Op::Copy { to, from, bytes });
        Ok(())
    }

    /// Sets each byte to zero, or else to garbage.
    pub(super) fn clear(&mut self, target: Value, to_zero: bool) -> Outcome<()> {
        if let Place::Register(to, _) = target.place {
            let scalar = self.scalar(target.ty)?;
            self.emit(if to_zero { Op::Move { to, from: ZERO } } else { Op::Garbage { to, scalar } });
            return Ok(());
        }
        let (to, bytes) = (self.address(target)?, self.constant(self.program.layouts.bytes(target.ty)));
        self.emit(Op::Fill { to, byte: to_zero.then_some(ZERO), bytes });
        Ok(())
    }

    pub(super) fn address(&mut self, value: Value) -> Outcome<Reg> {
        match value.place {
            Place::Memory { address, offset: 0 } => Ok(address),
            Place::Memory { address, offset } => {
                let offset = self.constant(offset.into());
                Ok(self.compute(lanewise!(|a: u64, b: u64| a.wrapping_add(b)), &[address, offset]))
            }
            Place::Register(_, Some(variable)) => {
                self.addressed.insert(variable);
                Ok(ZERO)
            }
            Place::Register(reg, None) => {
                let address = self.object("a temporary".into(), self.program.layouts.bytes(value.ty), false)?;
                self.write(Value::at(value.ty, address), reg)?;
                Ok(address)
            }
            Place::Bits { .. } => {
                let copy = Value::of(value.ty, self.read(value)?);
                self.address(copy)
            }
        }
    }

    /// The part of an object in memory that starts at an offset.
    pub(super) fn part(&mut self, whole: Value, ty: Ty, start: u64) -> Outcome<Value> {
        match (whole.place, u32::try_from(start)) {
            (Place::Memory { address, offset }, Ok(start)) if offset.checked_add(start).is_some() => {
                Ok(Value { ty, place: Place::Memory { address, offset: offset + start } })
            }
            _ => refuse("a part of an object that is not in memory"),
        }
    }

    /// An array gives its address.
    pub(super) fn read(&mut self, value: Value) -> Outcome<Reg> {
        if let Kind::Array { .. } = self.kind(value.ty) {
            return self.address(value);
        }
        let scalar = self.scalar(value.ty)?;
        let (address, offset) = match value.place {
            Place::Register(reg, _) => return Ok(reg),
            Place::Memory { address, offset } | Place::Bits { address, offset, .. } => (address, offset),
        };
        let to = self.register();
        self.emit(Op::Load { to, address, offset, scalar });
        let Place::Bits { bits: (first, width), .. } = value.place else { return Ok(to) };
        let operands = [to, self.constant((64 - first - width).into()), self.constant((64 - width).into())];
        let extract = match scalar.is_signed() {
            true => lanewise!(|word: i64, up: u32, down: u32| word.unbounded_shl(up).unbounded_shr(down)),
            false => lanewise!(|word: u64, up: u32, down: u32| word.unbounded_shl(up).unbounded_shr(down)),
        };
        Ok(self.compute(extract, &operands))
    }

    pub(super) fn write(&mut self, target: Value, mut value: Reg) -> Outcome<()> {
        let scalar = self.scalar(target.ty)?;
        let (address, offset) = match target.place {
            Place::Register(Reg::Constant(_), _) => return refuse("a store to a constant"),
            Place::Register(to, _) => {
                self.emit(Op::Move { to, from: value });
                return Ok(());
            }
            Place::Memory { address, offset } => (address, offset),
            Place::Bits { address, offset, bits: (first, width) } => {
                let word = self.read(Value { place: Place::Memory { address, offset }, ..target })?;
                let operands = [word, value, self.constant(u64::MAX >> (64 - width) << first)];
                let insert = lanewise!(
                    |word: u64, new: u64, mask: u64| word & !mask | new.unbounded_shl(mask.trailing_zeros()) & mask
                );
                value = self.compute(insert, &operands);
                (address, offset)
            }
        };
        self.emit(Op::Store { value, address, offset, scalar });
        Ok(())
    }
}
