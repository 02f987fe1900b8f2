//! The operators of numbers and pointers.

use super::{Lowering, Outcome, Value, refuse};
use crate::exec::layout::{Kind, Ty};
use crate::exec::number::{Scalar, lanewise, operator};
use crate::exec::program::{Op, ZERO};
use crate::ir::{BinaryOp, Expr, UnaryOp};

fn compares(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge | BinaryOp::Eq | BinaryOp::Ne)
}

fn symbol(op: BinaryOp) -> &'static str {
    const SYMBOLS: [&str; 19] =
        ["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "<", "<=", ">", ">=", "==", "!=", "&&", "||", ","];
    SYMBOLS[op as usize]
}

impl<'u> Lowering<'u> {
    fn is_object(&self, value: Value) -> bool {
        matches!(self.kind(value.ty), Kind::Record(_))
    }

    pub(super) fn integer(&mut self, value: i64) -> Value {
        Value::of(Ty::INT, self.constant(value as u64))
    }

    pub(super) fn unary(&mut self, op: UnaryOp, operand: &'u Expr) -> Outcome<Value> {
        let value = if op == UnaryOp::Deref { self.pointer(operand)? } else { self.lvalue(operand)? };
        let one = self.integer(1);
        let step =
            if matches!(op, UnaryOp::PreIncrement | UnaryOp::PostIncrement) { BinaryOp::Add } else { BinaryOp::Sub };
        match op {
            UnaryOp::AddressOf if matches!(self.kind(value.ty), Kind::Function(_)) => Ok(value),
            UnaryOp::AddressOf => self.pointer_to(value),
            UnaryOp::Deref => self.dereference(value),
            _ if self.is_object(value) && op != UnaryOp::Not => refuse("an operator of a class, in a template"),
            UnaryOp::Not => {
                let holds = self.number(value, Scalar::Bool)?;
                Ok(Value::of(Ty::BOOL, self.compute(lanewise!(|a: bool| !a), &[holds])))
            }
            UnaryOp::Plus if self.pointee(value.ty).is_some() => Ok(value),
            UnaryOp::Plus => self.binary(BinaryOp::Mul, value, one),
            UnaryOp::Negate => {
                let minus_one = self.integer(-1);
                self.binary(BinaryOp::Mul, value, minus_one)
            }
            UnaryOp::Complement => {
                let all_ones = self.integer(-1);
                self.binary(BinaryOp::BitXor, value, all_ones)
            }
            UnaryOp::PreIncrement | UnaryOp::PreDecrement => {
                let next = self.binary(step, value, one)?;
                self.assign(value, next)?;
                Ok(value)
            }
            UnaryOp::PostIncrement | UnaryOp::PostDecrement => {
                let old = self.copy_of(value, None)?;
                let next = self.binary(step, old, one)?;
                self.assign(value, next)?;
                Ok(old)
            }
        }
    }

    pub(super) fn assignment(&mut self, op: Option<BinaryOp>, target: &'u Expr, value: &'u Expr) -> Outcome<Value> {
        let mut value = self.loaded(value)?;
        let object = self.lvalue(target)?;
        if let Some(op) = op {
            let name = format!("operator{}=", symbol(op));
            if self.is_object(object) && self.has_overload(&name, &[object, value]) {
                return self.overloaded(&name, &[object, value]);
            }
            value = self.binary(op, object, value)?;
        }
        if self.program.layouts.scalar(object.ty).is_none() || matches!(object.place, super::Place::Register(..)) {
            self.assign(object, value)?;
            return Ok(object);
        }
        // The value of `a = b = c` is the one that was stored: no compiler loads `b` again.
        let stored = self.convert(value, object.ty)?;
        self.copy(object, stored)?;
        Ok(if matches!(object.place, super::Place::Bits { .. }) { object } else { stored })
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Outcome<Value> {
        let (Kind::Number(first), Kind::Number(second)) = (self.kind(left.ty), self.kind(right.ty)) else {
            if self.is_object(left) || self.is_object(right) {
                let (name, class) =
                    (format!("operator{}", symbol(op)), if self.is_object(left) { left } else { right });
                if self.has_overload(&name, &[left, right]) {
                    return self.overloaded(&name, &[left, right]);
                }
                // As those of the model's classes, such as `__half2`.
                return self.fixed_function(
                    &name,
                    &[left, right],
                    if compares(op) { Ty::BOOL } else { class.ty },
                    false,
                );
            }
            return self.pointer_arithmetic(op, left, right);
        };
        let is_shift = matches!(op, BinaryOp::Shl | BinaryOp::Shr);
        let scalar = if is_shift { first.promoted() } else { first.common(second) };
        let function = operator(op, scalar).ok_or("an operator of integers on a type that was taken for a float")?;
        let operands = [self.number(left, scalar)?, self.number(right, scalar)?];
        if matches!(op, BinaryOp::Div | BinaryOp::Rem)
            && !scalar.is_float()
            && self.known(operands[1]).is_none_or(|divisor| divisor == 0)
        {
            self.emit(Op::Divisor(operands[1]));
        }
        if !compares(op) {
            return Ok(Value::of(Ty::of(scalar), self.compute(function, &operands)));
        }
        if let [Some(threshold), None] | [None, Some(threshold)] = operands.map(|operand| self.known(operand)) {
            self.program.thresholds.push(scalar.to_f64(threshold) as i64);
        }
        Ok(Value::of(Ty::BOOL, self.compute(function, &operands)))
    }

    fn pointer_arithmetic(&mut self, op: BinaryOp, left: Value, right: Value) -> Outcome<Value> {
        match (op, self.pointee(left.ty), self.pointee(right.ty)) {
            (BinaryOp::Add, ..) => {
                let element = self.element(left, right)?;
                self.pointer_to(element)
            }
            (BinaryOp::Sub, Some(_), None) => {
                let distance = self.convert(right, Ty::LONG)?;
                let back = self.binary(BinaryOp::Sub, Value::of(Ty::LONG, ZERO), distance)?;
                self.pointer_arithmetic(BinaryOp::Add, left, back)
            }
            (BinaryOp::Sub, Some(element), Some(_)) => {
                let operands =
                    [self.read(left)?, self.read(right)?, self.constant(self.program.layouts.bytes(element))];
                let distance = lanewise!(|a: i64, b: i64, stride: i64| a.wrapping_sub(b) / stride.max(1));
                Ok(Value::of(Ty::LONG, self.compute(distance, &operands)))
            }
            _ if compares(op) => {
                let (left, right) = (self.convert(left, Ty::SIZE)?, self.convert(right, Ty::SIZE)?);
                self.binary(op, left, right)
            }
            _ => refuse("an operator that is not understood"),
        }
    }
}
