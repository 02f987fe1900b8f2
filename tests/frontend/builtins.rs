//! The table of built-ins, and the headers that are made from it.

use warpmend::builtins::{self, Effect};
use warpmend::frontend::parse_text;

use crate::assert_lowers;

fn effect_of(name: &str) -> Option<Effect> {
    builtins::function(name).map(|row| row.effect)
}

#[test]
fn a_row_declares_its_function() {
    let calls = [
        "__hfma2(h, h, h)",
        "__bfloat162float(__float2bfloat16(1.f))",
        "__vimax3_s32(1, n, 3)",
        "atomicAdd_block(p, n)",
        "__shfl_xor_sync(~0u, h, 1)",
        "__reduce_or_sync(~0u, n)",
        "__ldcg(p)",
        "normcdff(1.f)",
        "make_longlong2(1, n).y",
    ];
    let source = format!("__global__ void k(int* p, int n, __half2 h) {{ {}; }}", calls.join("; "));
    let unit = parse_text(&source).unwrap().1;
    assert!(unit.errors.is_empty() && !unit.functions[0].damaged, "{:?}", unit.errors);
    let printed = unit.to_string();
    for name in calls.map(|call| call.split('(').next().unwrap()) {
        assert!(printed.contains(&format!("@{name}(")), "`{name}` is no built-in in:\n{printed}");
    }
}

#[test]
fn a_project_may_define_a_function_that_has_a_row() {
    let source = "__device__ double atomicAdd(double* p, double v) { return *p += v; }\n\
                  __global__ void k(double* p) { atomicAdd(p, 1.0); }";
    assert!(parse_text(source).unwrap().1.errors.is_empty());
    assert_lowers("__global__ void k(int* p) { *p = any(true); }", &["Deref(p) = @__any(1);"]);
}

#[test]
fn no_meaning_comes_from_part_of_a_name() {
    assert_eq!(effect_of("atomicAdd"), Some(Effect::Atomic));
    for name in ["atomicMaxFloat", "make_matrix3", "decode_async", "texel_of", "__my_helper"] {
        assert_eq!(effect_of(name), None, "{name}");
    }
}
