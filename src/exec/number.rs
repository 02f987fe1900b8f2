//! Arithmetic, for the 32 lanes of a warp at once.
//!
//! A value is 64 bits: an integer extended by its sign, or the bits of a float.

use half::f16;

use crate::ir::BinaryOp;

pub const LANES: usize = crate::warp::WARP_SIZE;
pub type Lanes = [u64; LANES];
/// A function of up to three operands, applied to each lane.
pub type Lanewise = fn(&Lanes, &Lanes, &Lanes) -> Lanes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
}

pub trait Bits: Copy {
    fn of(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! integer_bits {
    ($($ty:ty),*) => {$(
        impl Bits for $ty {
            #[inline(always)]
            fn of(bits: u64) -> Self {
                bits as $ty
            }
            #[inline(always)]
            fn bits(self) -> u64 {
                self as u64
            }
        }
    )*};
}
integer_bits!(i8, u8, i16, u16, i32, u32, i64, u64, usize);

macro_rules! float_bits {
    ($($ty:ty),*) => {$(
        impl Bits for $ty {
            #[inline(always)]
            fn of(bits: u64) -> Self {
                <$ty>::from_bits(bits as _)
            }
            /// There is one NaN, so that the order of two operands cannot show in its payload.
            #[inline(always)]
            fn bits(self) -> u64 {
                (if self.is_nan() { <$ty>::NAN } else { self }).to_bits().into()
            }
        }
    )*};
}
float_bits!(f16, f32, f64);

impl Bits for bool {
    #[inline(always)]
    fn of(bits: u64) -> Self {
        bits != 0
    }
    #[inline(always)]
    fn bits(self) -> u64 {
        self.into()
    }
}

/// Makes a `Lanewise` of a closure over typed numbers.
macro_rules! lanewise {
    (|$a:ident: $ta:ty| $body:expr) => {
        lanewise!(|$a: $ta, _b: u64, _c: u64| $body)
    };
    (|$a:ident: $ta:ty, $b:ident: $tb:ty| $body:expr) => {
        lanewise!(|$a: $ta, $b: $tb, _c: u64| $body)
    };
    (|$a:ident: $ta:ty, $b:ident: $tb:ty, $c:ident: $tc:ty| $body:expr) => {{
        use $crate::exec::number::{Bits, LANES, Lanes, Lanewise};
        fn each(first: &Lanes, second: &Lanes, third: &Lanes) -> Lanes {
            let mut result = [0; LANES];
            for lane in 0..LANES {
                let ($a, $b, $c) = (<$ta>::of(first[lane]), <$tb>::of(second[lane]), <$tc>::of(third[lane]));
                result[lane] = Bits::bits($body);
            }
            result
        }
        each as Lanewise
    }};
}
pub(crate) use lanewise;

impl Scalar {
    pub fn integer(bytes: u8, signed: bool) -> Option<Scalar> {
        let (with_sign, without) = match bytes {
            1 => (Scalar::I8, Scalar::U8),
            2 => (Scalar::I16, Scalar::U16),
            4 => (Scalar::I32, Scalar::U32),
            8 => (Scalar::I64, Scalar::U64),
            _ => return None,
        };
        Some(if signed { with_sign } else { without })
    }

    pub fn bytes(self) -> u64 {
        match self {
            Scalar::Bool | Scalar::I8 | Scalar::U8 => 1,
            Scalar::I16 | Scalar::U16 | Scalar::F16 => 2,
            Scalar::I32 | Scalar::U32 | Scalar::F32 => 4,
            Scalar::I64 | Scalar::U64 | Scalar::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Scalar::F16 | Scalar::F32 | Scalar::F64)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64)
    }

    /// The type in which C++ computes with it.
    pub fn promoted(self) -> Scalar {
        match self {
            Scalar::F16 => Scalar::F32,
            _ if self.bytes() < 4 => Scalar::I32,
            _ => self,
        }
    }

    /// The usual arithmetic conversions.
    pub fn common(self, other: Scalar) -> Scalar {
        let rank = |scalar: Scalar| (scalar.is_float(), scalar.bytes(), !scalar.is_signed());
        std::cmp::max_by_key(self.promoted(), other.promoted(), |scalar| rank(*scalar))
    }

    /// The value whose low bytes these are.
    #[inline]
    pub fn extend(self, bits: u64) -> u64 {
        let unused = 64 - 8 * self.bytes();
        if self.is_signed() { ((bits << unused) as i64 >> unused) as u64 } else { bits << unused >> unused }
    }

    pub fn from_f64(self, value: f64) -> u64 {
        apply(conversion(Scalar::F64, self), [value.to_bits(), 0, 0])
    }

    pub fn from_i64(self, value: i64) -> u64 {
        apply(conversion(Scalar::I64, self), [value as u64, 0, 0])
    }

    pub fn to_f64(self, bits: u64) -> f64 {
        f64::from_bits(apply(conversion(self, Scalar::F64), [bits, 0, 0]))
    }

    pub fn show(self, bits: u64) -> String {
        match self {
            Scalar::F64 => format!("{:?}", f64::of(bits)),
            Scalar::F16 | Scalar::F32 => format!("{:?}", self.to_f64(bits) as f32),
            _ if self.is_signed() => (bits as i64).to_string(),
            _ => bits.to_string(),
        }
    }
}

/// The function's value for one lane.
pub fn apply(function: Lanewise, [a, b, c]: [u64; 3]) -> u64 {
    function(&[a; LANES], &[b; LANES], &[c; LANES])[0]
}

/// Mixes the bits of two numbers.
#[inline]
pub fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x9e37_79b9_7f4a_7c15) * u128::from(b ^ 0xd1b5_4a32_d192_ed03);
    let folded = ((product >> 64) as u64 ^ product as u64).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    folded ^ folded >> 31
}

/// As on a GPU, a float that does not fit an integer gives the nearest one that does.
pub fn conversion(from: Scalar, to: Scalar) -> Lanewise {
    macro_rules! from {
        ($ty:ty, $widen:expr) => {
            match to {
                Scalar::Bool => lanewise!(|a: $ty| $widen(a) as f64 != 0.0),
                Scalar::I8 => lanewise!(|a: $ty| $widen(a) as i32 as i8),
                Scalar::U8 => lanewise!(|a: $ty| $widen(a) as u32 as u8),
                Scalar::I16 => lanewise!(|a: $ty| $widen(a) as i32 as i16),
                Scalar::U16 => lanewise!(|a: $ty| $widen(a) as u32 as u16),
                Scalar::I32 => lanewise!(|a: $ty| $widen(a) as i32),
                Scalar::U32 => lanewise!(|a: $ty| $widen(a) as u32),
                Scalar::I64 => lanewise!(|a: $ty| $widen(a) as i64),
                Scalar::U64 => lanewise!(|a: $ty| $widen(a) as u64),
                Scalar::F16 => lanewise!(|a: $ty| f16::from_f64($widen(a) as f64)),
                Scalar::F32 => lanewise!(|a: $ty| $widen(a) as f32),
                Scalar::F64 => lanewise!(|a: $ty| $widen(a) as f64),
            }
        };
    }
    match from {
        Scalar::F16 => from!(f16, f16::to_f64),
        Scalar::F32 => from!(f32, f64::from),
        Scalar::F64 => from!(f64, f64::from),
        Scalar::U64 => from!(u64, u64::from),
        _ => from!(i64, i64::from),
    }
}

/// Whether every value of one type has the same 64 bits in the other.
pub fn keeps_bits(from: Scalar, to: Scalar) -> bool {
    let fits = to.bytes() == 8 || from.bytes() < to.bytes() && (to.is_signed() || !from.is_signed());
    from == to || !from.is_float() && !to.is_float() && fits
}

/// An operator on two values of a promoted type. A shift by the width or more gives what PTX does.
pub fn operator(op: BinaryOp, scalar: Scalar) -> Option<Lanewise> {
    macro_rules! compare {
        ($ty:ty) => {
            match op {
                BinaryOp::Lt => lanewise!(|a: $ty, b: $ty| a < b),
                BinaryOp::Le => lanewise!(|a: $ty, b: $ty| a <= b),
                BinaryOp::Gt => lanewise!(|a: $ty, b: $ty| a > b),
                BinaryOp::Ge => lanewise!(|a: $ty, b: $ty| a >= b),
                BinaryOp::Eq => lanewise!(|a: $ty, b: $ty| a == b),
                BinaryOp::Ne => lanewise!(|a: $ty, b: $ty| a != b),
                _ => return None,
            }
        };
    }
    macro_rules! integer {
        ($ty:ty) => {
            match op {
                BinaryOp::Add => lanewise!(|a: $ty, b: $ty| a.wrapping_add(b)),
                BinaryOp::Sub => lanewise!(|a: $ty, b: $ty| a.wrapping_sub(b)),
                BinaryOp::Mul => lanewise!(|a: $ty, b: $ty| a.wrapping_mul(b)),
                BinaryOp::Div => lanewise!(|a: $ty, b: $ty| a.checked_div(b).unwrap_or(!0)),
                BinaryOp::Rem => lanewise!(|a: $ty, b: $ty| a.checked_rem(b).unwrap_or(0)),
                BinaryOp::Shl => lanewise!(|a: $ty, b: u32| a.unbounded_shl(b)),
                BinaryOp::Shr => lanewise!(|a: $ty, b: u32| a.unbounded_shr(b)),
                BinaryOp::BitAnd => lanewise!(|a: $ty, b: $ty| a & b),
                BinaryOp::BitOr => lanewise!(|a: $ty, b: $ty| a | b),
                BinaryOp::BitXor => lanewise!(|a: $ty, b: $ty| a ^ b),
                _ => compare!($ty),
            }
        };
    }
    macro_rules! float {
        ($ty:ty) => {
            match op {
                BinaryOp::Add => lanewise!(|a: $ty, b: $ty| a + b),
                BinaryOp::Sub => lanewise!(|a: $ty, b: $ty| a - b),
                BinaryOp::Mul => lanewise!(|a: $ty, b: $ty| a * b),
                BinaryOp::Div => lanewise!(|a: $ty, b: $ty| a / b),
                _ => compare!($ty),
            }
        };
    }
    Some(match scalar {
        Scalar::I32 => integer!(i32),
        Scalar::U32 => integer!(u32),
        Scalar::I64 => integer!(i64),
        Scalar::U64 => integer!(u64),
        Scalar::F32 => float!(f32),
        Scalar::F64 => float!(f64),
        _ => return None,
    })
}

/// The lesser or the greater of two values of a promoted type.
pub fn extreme(scalar: Scalar, is_greatest: bool) -> Lanewise {
    macro_rules! of {
        ($ty:ty) => {
            if is_greatest { lanewise!(|a: $ty, b: $ty| a.max(b)) } else { lanewise!(|a: $ty, b: $ty| a.min(b)) }
        };
    }
    match scalar {
        Scalar::F32 => of!(f32),
        Scalar::F64 => of!(f64),
        Scalar::U64 => of!(u64),
        _ => of!(i64),
    }
}

/// The lanes of a mask, lowest first.
pub fn lanes_of(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
