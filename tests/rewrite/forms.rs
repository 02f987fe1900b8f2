//! A fix takes the first form that assumes nothing: cooperative groups, then intrinsics, then masks from ballots.

use crate::common::Project;
use crate::common::judge::assert_case;
use crate::{kernel, migrated};

const VOTE: &str = " out[threadIdx.x] = __ballot(in[threadIdx.x]); ";
const TAIL: &str = "
  __shared__ volatile int s[64];
  const int t = threadIdx.x;
  s[t] = in[t];
  __syncthreads();
  if (t < 32) { s[t] += s[t + 32]; s[t] += s[t + 16]; s[t] += s[t + 8]; s[t] += s[t + 4]; s[t] += s[t + 2]; s[t] += s[t + 1]; }
  if (t == 0) *out = s[0];
";

#[test]
fn a_block_of_unknown_size_gets_intrinsics_unless_whole_warps_are_vouched_for() {
    let source = kernel(VOTE, "n");
    assert_eq!(migrated(&source, &[]), source.replace("__ballot(", "__ballot_sync(0xffffffffu, "));
    assert!(migrated(&source, &["--assume", "whole-warps"]).contains("warp.ballot("));
}

#[test]
fn a_guard_that_only_some_shapes_keep_whole_gets_a_ballot() {
    let body = " if (threadIdx.x < blockDim.x / 2) out[threadIdx.x] = __ballot(in[threadIdx.x]); ";
    assert!(migrated(&kernel(body, "256"), &[]).contains("warp.ballot(in["));
    for flags in [&[][..], &["--accept-assumptions"]] {
        assert!(migrated(&kernel(body, "n"), flags).contains("__ballot_sync(mask, in["));
    }
}

#[test]
fn a_helper_that_part_of_the_block_calls_makes_no_tile() {
    let helper = "__device__ int across(int x) { return __shfl_xor(x, 1); }\n";
    let with = |call: &str| migrated(&format!("{helper}{}", kernel(call, "64")), &[]);
    assert!(with(" out[threadIdx.x] = across(in[threadIdx.x]); ").contains("tiled_partition"));
    assert!(!with(" if (threadIdx.x < 32) out[threadIdx.x] = across(in[threadIdx.x]); ").contains("tiled_partition"));
}

#[test]
fn a_tree_with_a_name_or_a_setting_of_the_header_gets_intrinsics() {
    let clashes = [
        "typedef unsigned short half;",
        "namespace nv { int x; }",
        "namespace cv { namespace cuda {} }",
        "#define __CUDA_NO_HALF_OPERATORS__",
        "__device__ unsigned short bits(float x) { return __float2half_rn(x); }",
    ];
    for clash in clashes {
        let project =
            Project::of(&[("own.h", clash), ("main.cu", &format!("#include \"own.h\"\n{}", kernel(VOTE, "64")))]);
        assert_eq!(project.run(&["apply"]).status, Some(0), "{clash}");
        assert!(project.text("main.cu").contains("__ballot_sync("), "{clash}");
    }
    assert!(migrated(&kernel(&format!(" int half = n / 2; out += half;{VOTE}"), "64"), &[]).contains("warp.ballot("));
}

#[test]
fn the_include_goes_below_a_licence_and_above_a_comment_on_the_next_line() {
    let with = |opening: &str| migrated(&format!("{opening}{}", kernel(VOTE, "64")), &[]);
    assert!(with("// Copyright us.\n#define SIZE 4\n").starts_with("// Copyright us.\n#include <coop"));
    assert!(with("// Sums.\n\n// System\n#include <stdio.h>\n").contains("groups.h>\n// System\n#include <stdio.h>\n"));
}

#[test]
fn an_integer_tail_is_one_reduce_where_the_toolkit_has_it() {
    let program = format!(
        "// expect: fixed implicit-warp-sync\n#include \"harness.h\"\n\
         __global__ void k(int* out, const int* in) {{{TAIL}}}\n\
         int main() {{\n  int* out = device_zeros<int>(1);\n  \
         k<<<1, 64>>>(out, device_array<int>(64, [](int i) {{ return i; }}));\n  \
         expect(out, 1, [](int) {{ return 2016; }});\n}}\n"
    );
    assert!(assert_case(&program, &[]).contains("partial = cg::reduce(warp, partial, cg::plus<int>());"));
    assert!(!migrated(&kernel(TAIL, "64"), &["--toolkit", "10.2", "--arch", "sm_70"]).contains("reduce"));
    assert!(!migrated(&kernel(&TAIL.replace("volatile int", "volatile float"), "64"), &[]).contains("reduce"));
    assert!(!migrated(&kernel(&TAIL.replace(" s[t] += s[t + 4];", ""), "64"), &[]).contains("reduce"));
}

#[test]
fn a_step_in_braces_on_one_line_stays_there() {
    let tail =
        TAIL.replace("int s", "float s").replace("s[t] += s[t + 8];", "\n    if (n > 0) { s[t] += s[t + 8]; }\n");
    let text = migrated(&kernel(&tail, "64"), &[]);
    assert!(text.contains("if (n > 0) { partial += warp.shfl_down(partial, 8); }\n"), "{text}");
}

#[test]
fn a_site_two_macros_deep_is_written_out_where_its_uses_differ() {
    let macros = "#define VOTES(p) __ballot(p)\n#define COUNT(p) __popc(VOTES(p))\n";
    let body = "\n  out[threadIdx.x] = COUNT(in[0]);\n  if (threadIdx.x < 5) out[64 + threadIdx.x] = COUNT(in[1]);\n";
    let text = migrated(&format!("{macros}{}", kernel(body, "64")), &["--style", "intrinsics"]);
    assert!(text.starts_with(macros) && text.contains("= __popc(__ballot_sync(mask, in[1]));"), "{text}");
}

#[test]
fn a_ballot_under_the_active_mask_is_mended_with_its_neighbour() {
    let body = "
  int v = in[threadIdx.x];
  const int rank = __popc(__ballot_sync(__activemask(), v > 0) & ((1u << threadIdx.x % 32) - 1));
  for (int d = 16; d > 0; d /= 2) v += __shfl_down_sync(__activemask(), v, d);
  out[threadIdx.x] = v + rank;
";
    assert!(!migrated(&kernel(body, "64"), &[]).contains("__activemask"));
}

#[test]
fn a_constant_of_the_host_is_copied_for_a_tile() {
    let body = " out[threadIdx.x] = __shfl(in[threadIdx.x] ? yes : no, 0); ";
    let text = migrated(&format!("constexpr int yes = 1, no = -1;\n{}", kernel(body, "64")), &[]);
    assert!(text.contains("warp.shfl(+(in[threadIdx.x] ? yes : no), 0)"), "{text}");
}

#[test]
fn an_array_that_only_a_tail_shared_becomes_a_local() {
    let with = |last: &str| {
        let body = format!(
            "
  __shared__ volatile int s[64];
  const int t = threadIdx.x, lane = t & 31;
  for (int row = 0; row < n; row++) {{
    s[t] = in[64 * row + t];
    if (lane < 16) {{ s[t] += s[t + 16]; s[t] += s[t + 8]; s[t] += s[t + 4]; s[t] += s[t + 2]; s[t] += s[t + 1]; }}
    {last}
  }}
"
        );
        migrated(&kernel(&body, "64"), &[])
    };
    let store = |value: &str| format!("if (lane == 0) out[8 * row + 2 * blockIdx.x + t / 32] = {value};");
    assert!(!with(&store("s[t]")).contains("__shared__"));
    assert!(with(&store("s[t] + sizeof(s)")).contains("__shared__ int s[64];"));
    assert!(
        with(&format!("__syncthreads(); {} __syncthreads();", store("s[32 - t]"))).contains("__shared__ int s[64];")
    );
}
