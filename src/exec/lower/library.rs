//! The values of the built-in functions that only compute.
//!
//! The exact last bit of `sin` or `exp` does not matter, since both versions of a kernel get the same one.

use half::f16;

use crate::exec::number::{Lanewise, Scalar, lanewise};

/// The types of the parameters, that of the result, and the function.
pub type Formula = (&'static [Scalar], Scalar, Lanewise);

macro_rules! scalar {
    (bool) => {
        Scalar::Bool
    };
    (i16) => {
        Scalar::I16
    };
    (u16) => {
        Scalar::U16
    };
    (i32) => {
        Scalar::I32
    };
    (u32) => {
        Scalar::U32
    };
    (i64) => {
        Scalar::I64
    };
    (u64) => {
        Scalar::U64
    };
    (f16) => {
        Scalar::F16
    };
    (f32) => {
        Scalar::F32
    };
    (f64) => {
        Scalar::F64
    };
}

macro_rules! formula {
    (|$($name:ident: $ty:ident),+| -> $result:ident $body:block) => {
        (&[$(scalar!($ty)),+][..], scalar!($result), lanewise!(|$($name: $ty),+| { let result: $result = $body; result }))
    };
}

pub fn permute_bytes(low: u32, high: u32, selectors: u32) -> u32 {
    let bytes = (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
    u32::from_le_bytes([0, 4, 8, 12].map(|shift| bytes[(selectors >> shift & 7) as usize]))
}

/// The functions whose types are fixed.
pub fn formula(name: &str) -> Option<Formula> {
    Some(match name {
        "__popc" | "__builtin_popcount" => formula!(|a: u32| -> i32 { a.count_ones() as i32 }),
        "__popcll" | "__builtin_popcountll" => formula!(|a: u64| -> i32 { a.count_ones() as i32 }),
        "__clz" | "__builtin_clz" => formula!(|a: i32| -> i32 { a.leading_zeros() as i32 }),
        "__clzll" | "__builtin_clzll" => formula!(|a: i64| -> i32 { a.leading_zeros() as i32 }),
        "__builtin_ctz" => formula!(|a: u32| -> i32 { a.trailing_zeros() as i32 }),
        "__ffs" | "__builtin_ffs" => formula!(|a: i32| -> i32 { (a.trailing_zeros() as i32 + 1) % 33 }),
        "__ffsll" => formula!(|a: i64| -> i32 { (a.trailing_zeros() as i32 + 1) % 65 }),
        "__brev" => formula!(|a: u32| -> u32 { a.reverse_bits() }),
        "__brevll" => formula!(|a: u64| -> u64 { a.reverse_bits() }),
        "__builtin_expect" => formula!(|a: i64, _expected: i64| -> i64 { a }),
        "__mul24" => formula!(|a: i32, b: i32| -> i32 { (a << 8 >> 8).wrapping_mul(b << 8 >> 8) }),
        "__umul24" => formula!(|a: u32, b: u32| -> u32 { (a << 8 >> 8).wrapping_mul(b << 8 >> 8) }),
        "__mulhi" => formula!(|a: i32, b: i32| -> i32 { ((i64::from(a) * i64::from(b)) >> 32) as i32 }),
        "__umulhi" => formula!(|a: u32, b: u32| -> u32 { ((u64::from(a) * u64::from(b)) >> 32) as u32 }),
        "__mul64hi" => formula!(|a: i64, b: i64| -> i64 { ((i128::from(a) * i128::from(b)) >> 64) as i64 }),
        "__umul64hi" => formula!(|a: u64, b: u64| -> u64 { ((u128::from(a) * u128::from(b)) >> 64) as u64 }),
        "__sad" => formula!(|a: i32, b: i32, c: u32| -> u32 { a.abs_diff(b).wrapping_add(c) }),
        "__usad" => formula!(|a: u32, b: u32, c: u32| -> u32 { a.abs_diff(b).wrapping_add(c) }),
        "__byte_perm" => formula!(|a: u32, b: u32, c: u32| -> u32 { permute_bytes(a, b, c) }),
        "__funnelshift_l" => formula!(|a: u32, b: u32, c: u32| -> u32 { b << (c % 32) | a.unbounded_shr(32 - c % 32) }),
        "__funnelshift_r" => formula!(|a: u32, b: u32, c: u32| -> u32 { a >> (c % 32) | b.unbounded_shl(32 - c % 32) }),
        "labs" | "llabs" => formula!(|a: i64| -> i64 { a.wrapping_abs() }),
        "__float_as_int" => formula!(|a: f32| -> i32 { a.to_bits() as i32 }),
        "__float_as_uint" => formula!(|a: f32| -> u32 { a.to_bits() }),
        "__double_as_longlong" => formula!(|a: f64| -> i64 { a.to_bits() as i64 }),
        "__double2loint" => formula!(|a: f64| -> i32 { a.to_bits() as i32 }),
        "__double2hiint" => formula!(|a: f64| -> i32 { (a.to_bits() >> 32) as i32 }),
        "__half_as_ushort" => formula!(|a: f16| -> u16 { a.to_bits() }),
        // These keep a NaN's payload, so they never see a float.
        "__int_as_float" | "__uint_as_float" => (&[Scalar::U32], Scalar::F32, lanewise!(|a: u32| a)),
        "__longlong_as_double" => (&[Scalar::U64], Scalar::F64, lanewise!(|a: u64| a)),
        "__ushort_as_half" => (&[Scalar::U16], Scalar::F16, lanewise!(|a: u16| a)),
        "__hiloint2double" => (&[Scalar::U32, Scalar::U32], Scalar::F64, lanewise!(|a: u64, b: u64| a << 32 | b)),
        "__float2half" | "__float2half_rn" => formula!(|a: f32| -> f16 { f16::from_f32(a) }),
        "__half2float" => formula!(|a: f16| -> f32 { a.to_f32() }),
        "__float2int_rn" => formula!(|a: f32| -> i32 { a.round_ties_even() as i32 }),
        "__float2int_rz" => formula!(|a: f32| -> i32 { a as i32 }),
        "__float2int_rd" => formula!(|a: f32| -> i32 { a.floor() as i32 }),
        "__float2int_ru" => formula!(|a: f32| -> i32 { a.ceil() as i32 }),
        "__float2uint_rn" => formula!(|a: f32| -> u32 { a.round_ties_even() as u32 }),
        "__float2uint_rz" | "__float2uint_rd" => formula!(|a: f32| -> u32 { a as u32 }),
        "__int2float_rn" => formula!(|a: i32| -> f32 { a as f32 }),
        "__uint2float_rn" => formula!(|a: u32| -> f32 { a as f32 }),
        "__fadd_rn" => formula!(|a: f32, b: f32| -> f32 { a + b }),
        "__fsub_rn" => formula!(|a: f32, b: f32| -> f32 { a - b }),
        "__fmul_rn" => formula!(|a: f32, b: f32| -> f32 { a * b }),
        "__fdiv_rn" | "__fdividef" | "fdividef" => formula!(|a: f32, b: f32| -> f32 { a / b }),
        "__dadd_rn" => formula!(|a: f64, b: f64| -> f64 { a + b }),
        "__dmul_rn" => formula!(|a: f64, b: f64| -> f64 { a * b }),
        "__saturatef" | "saturate" => formula!(|a: f32| -> f32 { if a > 0.0 { a.min(1.0) } else { 0.0 } }),
        "isnan" => formula!(|a: f64| -> bool { a.is_nan() }),
        "isinf" => formula!(|a: f64| -> bool { a.is_infinite() }),
        "isfinite" => formula!(|a: f64| -> bool { a.is_finite() }),
        "signbit" => formula!(|a: f64| -> bool { a.is_sign_negative() }),
        _ => return None,
    })
}

/// The functions of real numbers, on doubles. A call rounds the result to its own type.
pub fn real_function(name: &str) -> Option<Lanewise> {
    Some(match name {
        "sqrt" | "sqrtf" | "__fsqrt_rn" => lanewise!(|a: f64| a.sqrt()),
        "rsqrt" | "rsqrtf" | "__frsqrt_rn" => lanewise!(|a: f64| a.sqrt().recip()),
        "cbrt" | "cbrtf" => lanewise!(|a: f64| a.cbrt()),
        "fabs" | "fabsf" => lanewise!(|a: f64| a.abs()),
        "exp" | "expf" | "__expf" => lanewise!(|a: f64| a.exp()),
        "exp2" | "exp2f" => lanewise!(|a: f64| a.exp2()),
        "log" | "logf" | "__logf" => lanewise!(|a: f64| a.ln()),
        "log2" | "log2f" | "__log2f" => lanewise!(|a: f64| a.log2()),
        "log10" | "log10f" | "__log10f" => lanewise!(|a: f64| a.log10()),
        "sin" | "sinf" | "__sinf" => lanewise!(|a: f64| a.sin()),
        "cos" | "cosf" | "__cosf" => lanewise!(|a: f64| a.cos()),
        "tan" | "tanf" | "__tanf" => lanewise!(|a: f64| a.tan()),
        "tanh" | "tanhf" => lanewise!(|a: f64| a.tanh()),
        "floor" | "floorf" => lanewise!(|a: f64| a.floor()),
        "ceil" | "ceilf" => lanewise!(|a: f64| a.ceil()),
        "trunc" | "truncf" => lanewise!(|a: f64| a.trunc()),
        "round" | "roundf" => lanewise!(|a: f64| a.round()),
        "rint" | "rintf" | "nearbyint" | "nearbyintf" => lanewise!(|a: f64| a.round_ties_even()),
        "pow" | "powf" | "__powf" => lanewise!(|a: f64, b: f64| a.powf(b)),
        "atan2" | "atan2f" => lanewise!(|a: f64, b: f64| a.atan2(b)),
        "hypot" | "hypotf" => lanewise!(|a: f64, b: f64| a.hypot(b)),
        "fmod" | "fmodf" => lanewise!(|a: f64, b: f64| a % b),
        "fmin" | "fminf" => lanewise!(|a: f64, b: f64| a.min(b)),
        "fmax" | "fmaxf" => lanewise!(|a: f64, b: f64| a.max(b)),
        "copysign" | "copysignf" => lanewise!(|a: f64, b: f64| a.copysign(b)),
        "fma" | "fmaf" | "__fmaf_rn" | "__fma_rn" => lanewise!(|a: f64, b: f64, c: f64| a.mul_add(b, c)),
        _ => return None,
    })
}
