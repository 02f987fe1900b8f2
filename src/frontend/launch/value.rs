//! What host code is known to hold in an integer or a `dim3`.

use crate::ir::{FunctionId, Type, TypeId, Unit};

const MOST_VALUES: usize = 12;
/// It stands for the widths below a warp's.
pub const HALF_WARP: i64 = crate::warp::WARP_SIZE as i64 / 2;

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
    /// The kernels that a name may mean, in a variable that never changes.
    Kernel(Vec<FunctionId>),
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
            Value::Kernel(_) => self.clone(),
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
