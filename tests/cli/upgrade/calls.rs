//! Fields, changed calls, built-ins and headers.

use super::{assert_refused, upgraded};
use crate::fixtures::assert_says;

#[test]
fn a_field_is_asked_of_the_device_that_filled_the_properties() {
    let source = "int speed(int device) {
  cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, device);
  device = 0;
  return properties.clockRate;
}
int memory(const cudaDeviceProp* all) { return all[1].memoryClockRate; }
struct Card { int clockRate; };
int own(Card card) { return card.clockRate; }
";
    insta::assert_snapshot!(upgraded("host.cpp", source));
}

#[test]
fn a_field_that_is_written_or_pointed_to_stays() {
    assert_refused("a.cpp", "int f(cudaDeviceProp p) { p.clockRate = 1; return p.clockRate; }\n", "also writes");
    assert_refused("a.cpp", "int* f(cudaDeviceProp& p) { return &p.clockRate; }\n", "its address is taken");
}

#[test]
fn only_the_old_signature_is_changed() {
    let source = "void f(void* p, int device, cudaMemLocation place, cudaStream_t s) {
  cudaMemPrefetchAsync(p, 8, device, s);
  cudaMemPrefetchAsync(p, 8, place, 0);
}
";
    let expected = source.replace("cudaMemPrefetchAsync(p, 8, device", "legacyMemPrefetchAsync(p, 8, device");
    assert_eq!(upgraded("a.cpp", source), format!("#include \"legacy_calls.h\"\n{expected}"));
}

#[test]
fn a_halfs_bits_stay_bits_and_a_real_half_is_left_alone() {
    let bits = "__global__ void k(unsigned short* cells) { cells[0] = __float2half_rn(__half2float(cells[1])); }\n";
    let converted = "__half_as_ushort(__float2half_rn(__half2float(__ushort_as_half(cells[1]))))";
    assert_says(&upgraded("a.cu", bits), &["#include <cuda_fp16.h>", converted]);
    let real = format!("#include <cuda_fp16.h>\n{}", bits.replace("unsigned short", "__half"));
    assert_eq!(upgraded("a.cu", &real), real);
}

#[test]
fn a_removed_header_gives_way_to_the_runtimes() {
    assert_eq!(upgraded("a.cu", "#include <texture_fetch_functions.h>\n"), "#include <cuda_runtime.h>\n");
}

#[test]
fn the_projects_own_saturate_is_not_the_built_in() {
    let user = "__device__ float f(float x) { return saturate(x); }\n";
    assert_eq!(upgraded("a.cu", user), user.replace("saturate", "__saturatef"));
    let own = format!("__device__ float saturate(float x) {{ return x; }}\n{user}");
    assert_eq!(upgraded("a.cu", &own), own);
}

#[test]
fn a_context_is_made_with_the_old_arguments() {
    let source = "#include <cuda.h>\nvoid f(CUcontext* c) { cuCtxCreate(c, 0, 0); cuCtxCreate(c, NULL, 0, 0); }\n";
    assert_says(&upgraded("a.c", source), &["{ legacyCtxCreate(c, 0, 0); cuCtxCreate(c, NULL, 0, 0); }"]);
}

#[test]
fn a_removed_status_of_cufft_keeps_its_number() {
    let source =
        "#ifdef _CUFFT_H_\nint f(cufftResult r) { switch (r) { case CUFFT_PARSE_ERROR: return 1; } }\n#endif\n";
    assert_eq!(upgraded("a.cu", source), source.replace("CUFFT_PARSE_ERROR", "(cufftResult)0xC"));
}

#[test]
fn only_the_limit_that_is_gone_is_wrapped() {
    let calls = "cudaDeviceSetLimit(cudaLimitDevRuntimeSyncDepth, 4); cudaDeviceSetLimit(cudaLimitStackSize, 4);";
    assert_says(&upgraded("a.cu", &format!("void f() {{ {calls} }}\n")), &[&calls.replacen("cuda", "legacy", 1)]);
}
