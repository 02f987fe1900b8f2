//! What host code is known to hold in an integer or a `dim3`.

use crate::ir::{BinaryOp, Expr, ExprKind, Storage, Type, TypeId, UnaryOp, Unit};

const MOST_VALUES: usize = 12;

/// Values that an integer can take. If `exact`, it can take no other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ints {
    pub values: Vec<i64>,
    pub exact: bool,
}

impl Ints {
    pub fn one(value: i64) -> Ints {
        Ints { values: vec![value], exact: true }
    }

    pub fn of(values: impl IntoIterator<Item = Option<i64>>, mut exact: bool) -> Ints {
        let mut values: Vec<i64> = values.into_iter().inspect(|value| exact &= value.is_some()).flatten().collect();
        values.sort_unstable();
        values.dedup();
        exact &= (1..=MOST_VALUES).contains(&values.len());
        values.truncate(MOST_VALUES);
        Ints { values, exact }
    }

    pub fn known(&self) -> Option<i64> {
        if let ([value], true) = (&self.values[..], self.exact) { Some(*value) } else { None }
    }

    pub fn map(&self, change: impl Fn(i64) -> Option<i64>) -> Ints {
        Ints::of(self.values.iter().map(|value| change(*value)), self.exact)
    }

    /// Two sets may depend on each other, so their pairs prove nothing.
    pub fn combine(&self, other: &Ints, combine: impl Fn(i64, i64) -> Option<i64>) -> Ints {
        match (self.known(), other.known()) {
            (Some(left), _) => other.map(|right| combine(left, right)),
            (_, Some(right)) => self.map(|left| combine(left, right)),
            _ => {
                Ints::of(self.values.last().zip(other.values.last()).map(|(left, right)| combine(*left, *right)), false)
            }
        }
    }

    fn join(&self, other: &Ints) -> Ints {
        Ints::of(self.values.iter().chain(&other.values).map(|value| Some(*value)), self.exact && other.exact)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Int(Ints),
    /// One of several `dim3`s.
    Dims(Vec<[Ints; 3]>),
}

impl Default for Value {
    fn default() -> Self {
        Value::Int(Ints::default())
    }
}

impl Value {
    pub fn ints(&self) -> Ints {
        if let Value::Int(ints) = self { ints.clone() } else { Ints::default() }
    }

    pub fn dims(&self) -> Vec<[Ints; 3]> {
        if let Value::Dims(dims) = self { dims.clone() } else { vec![Default::default()] }
    }

    pub fn extent(&self, axis: usize) -> Ints {
        self.dims().into_iter().map(|dim| dim[axis].clone()).reduce(|a, b| a.join(&b)).unwrap_or_default()
    }

    /// The same values as hints only.
    pub fn loosened(&self) -> Value {
        let loosen = |ints: &Ints| Ints { exact: false, ..ints.clone() };
        match self {
            Value::Int(ints) => Value::Int(loosen(ints)),
            Value::Dims(dims) => Value::Dims(dims.iter().map(|dim| dim.each_ref().map(loosen)).collect()),
        }
    }

    pub fn join(&self, other: &Value) -> Value {
        if let (Value::Int(a), Value::Int(b)) = (self, other) {
            return Value::Int(a.join(b));
        }
        let mut dims = self.dims();
        dims.extend(other.dims().into_iter().filter(|dim| !self.dims().contains(dim)));
        if dims.len() > MOST_VALUES { self.loosened() } else { Value::Dims(dims) }
    }
}

pub fn is_dim3(unit: &Unit, ty: TypeId) -> bool {
    matches!(unit[ty], Type::Record(record) if &*unit[record].name == "dim3")
}

/// The value as a variable of this type holds it.
pub fn fit(unit: &Unit, ty: TypeId, value: i64) -> Option<i64> {
    match unit[ty] {
        Type::Bool => Some((value != 0).into()),
        Type::Int { bytes: bytes @ ..8, signed } => {
            let spare = 64 - u32::from(bytes) * 8;
            Some(if signed { value << spare >> spare } else { ((value as u64) << spare >> spare) as i64 })
        }
        Type::Int { .. } | Type::Unknown => Some(value),
        _ => None,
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

pub fn binary(op: BinaryOp, left: i64, right: i64) -> Option<i64> {
    Some(match op {
        BinaryOp::Add => left.checked_add(right)?,
        BinaryOp::Sub => left.checked_sub(right)?,
        BinaryOp::Mul => left.checked_mul(right)?,
        BinaryOp::Div => left.checked_div(right)?,
        BinaryOp::Rem => left.checked_rem(right)?,
        BinaryOp::Shl => left.checked_shl(right.try_into().ok()?)?,
        BinaryOp::Shr => left.checked_shr(right.try_into().ok()?)?,
        BinaryOp::BitAnd => left & right,
        BinaryOp::BitOr => left | right,
        BinaryOp::BitXor => left ^ right,
        BinaryOp::Lt => (left < right).into(),
        BinaryOp::Le => (left <= right).into(),
        BinaryOp::Gt => (left > right).into(),
        BinaryOp::Ge => (left >= right).into(),
        BinaryOp::Eq => (left == right).into(),
        BinaryOp::Ne => (left != right).into(),
        BinaryOp::And => (left != 0 && right != 0).into(),
        BinaryOp::Or => (left != 0 || right != 0).into(),
        BinaryOp::Comma => right,
    })
}

/// The value of an expression that is made of integer constants alone.
pub fn fold(unit: &Unit, expr: &Expr) -> Option<i64> {
    let value = match &expr.kind {
        ExprKind::Int(value) => *value,
        ExprKind::Cast { value, .. } => fold(unit, value)?,
        ExprKind::Unary(op, value) => unary(*op, fold(unit, value)?)?,
        ExprKind::Binary(op, left, right) => binary(*op, fold(unit, left)?, fold(unit, right)?)?,
        ExprKind::Conditional { cond, then, otherwise } => {
            fold(unit, if fold(unit, cond)? != 0 { then } else { otherwise })?
        }
        ExprKind::Var(variable) if unit[*variable].storage == Storage::Constant => {
            match unit.fixed_value(*variable)?.bare().kind {
                ExprKind::Int(value) => value,
                _ => return None,
            }
        }
        _ => return None,
    };
    fit(unit, expr.ty, value)
}
