//! Calls of the model's functions.

use super::collectives::Tally;
use super::library::{formula, real_function};
use super::{Lowering, Outcome, Value, refuse};
use crate::builtins::{Effect, Meaning};
use crate::exec::layout::{Kind, Ty};
use crate::exec::number::{Lanewise, Scalar, extreme, lanewise, operator};
use crate::exec::program::{Coordinate, Op, ZERO};
use crate::ir::{BinaryOp, Call, Intrinsic, Members, Operation, Type, TypeId};
use crate::warp::ALL_LANES;

/// How an atomic or a warp reduction combines two values of one type.
fn combination(name: &str, scalar: Scalar) -> Option<Lanewise> {
    let op = match name {
        "Add" | "add" if scalar == Scalar::F16 => return Some(lanewise!(|a: half::f16, b: half::f16| a + b)),
        "Add" | "add" => BinaryOp::Add,
        "Sub" => BinaryOp::Sub,
        "And" | "and" => BinaryOp::BitAnd,
        "Or" | "or" => BinaryOp::BitOr,
        "Xor" | "xor" => BinaryOp::BitXor,
        "Min" | "min" => return Some(extreme(scalar, false)),
        "Max" | "max" => return Some(extreme(scalar, true)),
        "Exch" => return Some(lanewise!(|_old: u64, new: u64| new)),
        "CAS" => return Some(lanewise!(|old: u64, expected: u64, new: u64| if old == expected { new } else { old })),
        "Inc" => return Some(lanewise!(|old: u32, limit: u32| if old >= limit { 0 } else { old + 1 })),
        "Dec" => return Some(lanewise!(|old: u32, limit: u32| if old == 0 || old > limit { limit } else { old - 1 })),
        _ => return None,
    };
    operator(op, scalar)
}

impl<'u> Lowering<'u> {
    /// The table says what kind of thing a built-in does. Only its arithmetic is known here by name.
    pub(super) fn builtin(&mut self, name: &str, call: &'u Call, ty: TypeId) -> Outcome<Value> {
        let mut args = Vec::new();
        for arg in call.object.iter().chain(&call.args) {
            args.push(self.expr(arg)?);
        }
        match args.first().map(|first| self.kind(first.ty)) {
            Some(Kind::Group(_)) => return self.group_call(name, args[0], &args[1..], call, ty),
            _ if call.object.is_some() => return self.library_method(name, &args, ty),
            _ => {}
        }
        if let Some(value) = self.arithmetic(name, &args, ty)? {
            return Ok(value);
        }
        let not_run = || refuse(format!("a call of `{name}`"));
        let Some(row) = self.unit.builtin(call) else { return not_run() };
        let name = row.alias.as_deref().unwrap_or(name);
        if let Some(intrinsic) = Intrinsic::named(name) {
            return self.intrinsic(name, intrinsic, &args);
        }
        if let Some(group) = self.named_group(row) {
            return Ok(group);
        }
        if let Some(meaning) = row.meaning
            && let Some(value) = self.by_meaning(meaning, &args, ty)?
        {
            return Ok(value);
        }
        let takes_address = args.iter().any(|arg| self.pointee(arg.ty).is_some());
        match (row.effect, name.strip_prefix("atomic")) {
            (Effect::Atomic, Some(kind)) => self.atomic(kind.split('_').next().unwrap_or(kind), &args),
            (Effect::Fence, _) => Ok(Value::VOID),
            (Effect::Atomic | Effect::Waits | Effect::Unknown, _) => not_run(),
            _ if row.changes_arguments || takes_address && row.effect != Effect::External => not_run(),
            (effect, _) => {
                let ty = self.ty(ty)?;
                self.fixed_function(name, &args, ty, !matches!(effect, Effect::None | Effect::Reads))
            }
        }
    }

    fn arithmetic(&mut self, name: &str, args: &[Value], written: TypeId) -> Outcome<Option<Value>> {
        if let Some((parameters, result, function)) = formula(name).filter(|(it, ..)| it.len() == args.len()) {
            let mut operands = Vec::new();
            for (arg, parameter) in args.iter().zip(parameters) {
                operands.push(self.number(*arg, *parameter)?);
            }
            return Ok(Some(Value::of(Ty::of(result), self.compute(function, &operands))));
        }
        if let Some(function) = real_function(name) {
            return self.real_call(function, args, written).map(Some);
        }
        Ok(Some(match (name, args) {
            ("memset" | "__builtin_memset", &[target, byte, bytes]) => {
                let (to, byte, bytes) = (self.read(target)?, Some(self.read(byte)?), self.number(bytes, Scalar::U64)?);
                self.emit(Op::Fill { to, byte, bytes });
                target
            }
            ("sincos" | "sincosf" | "__sincosf", &[angle, sine, cosine]) => {
                for (pointer, function) in [(sine, lanewise!(|a: f64| a.sin())), (cosine, lanewise!(|a: f64| a.cos()))]
                {
                    let (cell, value) = (self.dereference(pointer)?, self.real_call(function, &[angle], written)?);
                    self.assign(cell, value)?;
                }
                Value::VOID
            }
            ("LaneId" | "WarpId" | "LaneMaskLt" | "LaneMaskLe" | "LaneMaskGt" | "LaneMaskGe", []) => {
                let register = format!("%{}", name.to_lowercase().replace("mask", "mask_"));
                Value::of(Ty::UNSIGNED, self.special_register(&register).ok_or("a register of PTX")?)
            }
            _ => return Ok(None),
        }))
    }

    fn intrinsic(&mut self, name: &str, intrinsic: Intrinsic, args: &[Value]) -> Outcome<Value> {
        let (mask, args) = match (intrinsic.members, args) {
            (Members::Block, []) => return Ok(Value::of(Ty::VOID, self.barrier(ZERO, Tally::Count))),
            (Members::Block, [vote]) => {
                let tally = match name {
                    "__syncthreads_and" => Tally::All,
                    "__syncthreads_or" => Tally::Any,
                    _ => Tally::Count,
                };
                let vote = self.number(*vote, Scalar::I32)?;
                return Ok(Value::of(Ty::INT, self.barrier(vote, tally)));
            }
            (Members::Implicit, _) => (self.converged(), args),
            (_, []) => (self.constant(ALL_LANES.into()), args),
            (_, [mask, rest @ ..]) => (self.number(*mask, Scalar::U32)?, rest),
        };
        if let (Operation::Collective, [value]) = (intrinsic.operation, args) {
            let scalar = self.scalar(value.ty)?.promoted();
            let combine = name.split('_').find_map(|word| combination(word, scalar)).ok_or("a reduction")?;
            let value = self.number(*value, scalar)?;
            return Ok(Value::of(Ty::of(scalar), self.reduce_lanes(mask, value, combine)));
        }
        self.warp_intrinsic(intrinsic.operation, mask, args)
    }

    fn atomic(&mut self, kind: &str, args: &[Value]) -> Outcome<Value> {
        let (pointer, values) = args.split_first().ok_or("an atomic with no address")?;
        let cell = self.dereference(*pointer)?;
        let (scalar, address) = (self.scalar(cell.ty)?, self.address(cell)?);
        let update = combination(kind, scalar).ok_or("an atomic that is not understood")?;
        let (mut operands, to) = ([ZERO; 2], self.register());
        for (operand, value) in operands.iter_mut().zip(values) {
            *operand = self.number(*value, scalar)?;
        }
        self.emit(Op::Atomic { to, address, scalar, update, operands });
        Ok(Value::of(cell.ty, to))
    }

    /// The type that C++ gives to arithmetic on all these values and one of type `least`.
    fn common_scalar(&self, values: &[Value], least: Scalar) -> Outcome<Scalar> {
        values.iter().try_fold(least, |common, value| Ok(common.common(self.scalar(value.ty)?)))
    }

    fn real_call(&mut self, function: Lanewise, args: &[Value], written: TypeId) -> Outcome<Value> {
        let scalar = match self.unit[written] {
            Type::Float { .. } => self.ty(written).and_then(|ty| self.scalar(ty))?,
            _ => self.common_scalar(args, Scalar::F32)?,
        };
        let mut operands = Vec::new();
        for arg in args {
            let rounded = self.number(*arg, scalar)?;
            operands.push(self.cast(rounded, scalar, Scalar::F64));
        }
        let exact = Value::of(Ty::of(Scalar::F64), self.compute(function, &operands));
        self.convert(exact, Ty::of(scalar))
    }

    fn extreme(&mut self, pair: [Value; 2], is_greatest: bool) -> Outcome<Value> {
        let scalar = self.common_scalar(&pair, Scalar::I32)?;
        let operands = [self.number(pair[0], scalar)?, self.number(pair[1], scalar)?];
        Ok(Value::of(Ty::of(scalar), self.compute(extreme(scalar, is_greatest), &operands)))
    }

    fn by_meaning(&mut self, meaning: Meaning, args: &[Value], written: TypeId) -> Outcome<Option<Value>> {
        let result = match (meaning, args) {
            (Meaning::Min | Meaning::Max, &[a, b]) => self.extreme([a, b], meaning == Meaning::Max)?,
            (Meaning::Abs, &[value]) => {
                let negated = self.binary(BinaryOp::Sub, Value::of(Ty::INT, ZERO), value)?;
                self.extreme([value, negated], true)?
            }
            (Meaning::Load, &[pointer]) => self.dereference(pointer).and_then(|cell| self.copy_of(cell, None))?,
            (Meaning::Store, &[pointer, value]) => {
                let cell = self.dereference(pointer)?;
                self.assign(cell, value).map(|()| Value::VOID)?
            }
            (Meaning::Swap, &[a, b]) => {
                let kept = self.copy_of(a, None)?;
                self.assign(a, b)?;
                self.assign(b, kept).map(|()| Value::VOID)?
            }
            (Meaning::Copy, &[target, source, bytes]) => {
                let (to, from, bytes) = (self.read(target)?, self.read(source)?, self.number(bytes, Scalar::U64)?);
                self.emit(Op::Copy { to, from, bytes });
                target
            }
            (Meaning::FirstArgument | Meaning::SameObject, &[first, ..]) => first,
            (Meaning::Random, _) => {
                let (thread, ty) = (self.coordinate(Coordinate::Rank), self.ty(written)?);
                self.fixed_function("a draw", &[Value::of(Ty::UNSIGNED, thread)], ty, true)?
            }
            (Meaning::Stop, _) => {
                self.emit(Op::Trap);
                return Ok(Some(Value::VOID));
            }
            (Meaning::Vector, _) => {
                let made = self.ty(written).and_then(|ty| self.allocate(ty, None))?;
                let fields = self.parts(made, 0)?;
                if fields.len() != args.len() {
                    return Ok(None);
                }
                for (field, value) in fields.into_iter().zip(args) {
                    self.assign(field, *value)?;
                }
                made
            }
            _ => return Ok(None),
        };
        let ty = if self.is_open(written) { result.ty } else { self.ty(written)? };
        self.convert(result, ty).map(Some)
    }

    /// `args` start with the object.
    fn library_method(&mut self, name: &str, args: &[Value], written: TypeId) -> Outcome<Value> {
        match (name, args, self.kind(args[0].ty)) {
            ("operator()", &[functor, a, b], _) => {
                self.library_functor(functor, a, b, matches!(self.unit[written], Type::Bool))
            }
            ("data" | "begin", &[array], Kind::Array { .. }) => {
                Ok(Value::of(self.decayed(array.ty), self.read(array)?))
            }
            ("size", _, Kind::Array { length, .. }) => Ok(Value::of(Ty::SIZE, self.constant(length))),
            _ => refuse(format!("a call of `{name}`")),
        }
    }

    /// `less` and `greater` are a test in the standard library, and a choice among cooperative groups.
    pub(super) fn library_functor(&mut self, functor: Value, a: Value, b: Value, is_test: bool) -> Outcome<Value> {
        let Kind::Record(record) = self.kind(functor.ty) else {
            return self.fixed_function("operator()", &[functor, a, b], a.ty, false);
        };
        let op = match &*self.unit[record].name {
            "plus" | "Sum" => BinaryOp::Add,
            "minus" => BinaryOp::Sub,
            "multiplies" => BinaryOp::Mul,
            "bit_and" => BinaryOp::BitAnd,
            "bit_or" => BinaryOp::BitOr,
            "bit_xor" => BinaryOp::BitXor,
            "equal_to" => BinaryOp::Eq,
            "less" if is_test => BinaryOp::Lt,
            "greater" if is_test => BinaryOp::Gt,
            "less" | "minimum" | "Min" => return self.extreme([a, b], false),
            "greater" | "maximum" | "Max" => return self.extreme([a, b], true),
            other => return refuse(format!("the functor `{other}`")),
        };
        self.binary(op, a, b)
    }
}
