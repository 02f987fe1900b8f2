//! Integer arithmetic, and the values of constant expressions.

use crate::ir::{BinaryOp, Expr, ExprKind, Special, Storage, Type, TypeId, UnaryOp, Unit};
use crate::warp::WARP_SIZE;

/// The value as a variable of this type holds it.
pub fn fit(unit: &Unit, ty: TypeId, value: i64) -> Option<i64> {
    match unit[ty] {
        Type::Bool => Some((value != 0).into()),
        Type::Int { bytes: bytes @ ..8, signed } => {
            let unused = 64 - u32::from(bytes) * 8;
            Some(if signed { value << unused >> unused } else { ((value as u64) << unused >> unused) as i64 })
        }
        Type::Int { .. } | Type::Unknown => Some(value),
        _ => None,
    }
}

/// In 64 signed bits, with a result for all operands: a division by 0 gives 0.
pub fn wrapping(op: BinaryOp, a: i64, b: i64) -> i64 {
    match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div => a.checked_div(b).unwrap_or(0),
        BinaryOp::Rem => a.checked_rem(b).unwrap_or(0),
        // A GPU clamps the count of a shift.
        BinaryOp::Shl => u32::try_from(b).ok().and_then(|count| a.checked_shl(count)).unwrap_or(0),
        BinaryOp::Shr => a >> (b as u64).min(63),
        BinaryOp::BitAnd => a & b,
        BinaryOp::BitOr => a | b,
        BinaryOp::BitXor => a ^ b,
        BinaryOp::Lt => (a < b).into(),
        BinaryOp::Le => (a <= b).into(),
        BinaryOp::Gt => (a > b).into(),
        BinaryOp::Ge => (a >= b).into(),
        BinaryOp::Eq => (a == b).into(),
        BinaryOp::Ne => (a != b).into(),
        BinaryOp::And => (a != 0 && b != 0).into(),
        BinaryOp::Or => (a != 0 || b != 0).into(),
        BinaryOp::Comma => b,
    }
}

pub fn unary(op: UnaryOp, value: i64) -> Option<i64> {
    match op {
        UnaryOp::Plus => Some(value),
        UnaryOp::Negate => value.checked_neg(),
        UnaryOp::Not => Some((value == 0).into()),
        UnaryOp::Complement => Some(!value),
        _ => None,
    }
}

/// `operands` is the type of the left one. `None` where C++ defines no result, or 64 signed bits give another.
pub fn binary(op: BinaryOp, operands: &Type, a: i64, b: i64) -> Option<i64> {
    let is_past_signed = matches!(operands, Type::Int { bytes: 8.., signed: false }) && (a < 0 || b < 0);
    let is_exact = match op {
        BinaryOp::Add => a.checked_add(b).is_some(),
        BinaryOp::Sub => a.checked_sub(b).is_some(),
        BinaryOp::Mul => a.checked_mul(b).is_some(),
        BinaryOp::Div | BinaryOp::Rem => a.checked_div(b).is_some() && !is_past_signed,
        BinaryOp::Shl => (0..64).contains(&b),
        BinaryOp::Shr => (0..64).contains(&b) && !is_past_signed,
        BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge => !is_past_signed,
        _ => true,
    };
    is_exact.then(|| wrapping(op, a, b))
}

/// The value of an expression that is made of integer constants alone, each step in its own type.
pub fn fold(unit: &Unit, expr: &Expr) -> Option<i64> {
    let value = match &expr.kind {
        ExprKind::Int(value) => *value,
        ExprKind::Special(Special::WarpSize) => WARP_SIZE as i64,
        ExprKind::Cast { value, .. } => fold(unit, value)?,
        ExprKind::Unary(op, value) => unary(*op, fold(unit, value)?)?,
        ExprKind::Binary(op, left, right) => binary(*op, &unit[left.ty], fold(unit, left)?, fold(unit, right)?)?,
        ExprKind::Conditional { cond, then, otherwise } => {
            fold(unit, if fold(unit, cond)? != 0 { then } else { otherwise })?
        }
        ExprKind::Var(variable) if unit[*variable].storage == Storage::Constant => {
            let ExprKind::Int(value) = unit.fixed_value(*variable)?.bare().kind else { return None };
            value
        }
        _ => return None,
    };
    fit(unit, expr.ty, value)
}

/// Whether the compiler knows the value, though it may differ between the instances of a template.
pub fn is_constant(unit: &Unit, expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Int(_) | ExprKind::Constant(_) => true,
        ExprKind::Var(var) => unit[*var].storage == Storage::TemplateParam,
        ExprKind::Binary(_, left, right) => is_constant(unit, left) && is_constant(unit, right),
        ExprKind::Unary(_, value) | ExprKind::Cast { value, .. } => is_constant(unit, value),
        _ => false,
    }
}
