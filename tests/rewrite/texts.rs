//! The text that a reviewer sees.

use insta::assert_snapshot;

use crate::common::judge::lay_out;
use crate::common::repository;
use crate::{kernel, migrated};

#[test]
fn cases_read_as_a_person_would_write_them() {
    let cases = [
        "barriers/barrier_in_else_if_chain",
        "barriers/const_and_reference_live_across_barrier",
        "barriers/early_return_with_value",
        "barriers/grid_stride_loop_with_barriers",
        "barriers/guard_round_scan_loop",
        "basics/volatile_reduction_tail",
        "intrinsics/ballot_in_a_loop_of_uneven_length",
        "lockstep/argmin_over_two_arrays",
        "lockstep/histogram_with_tag_and_retry",
        "lockstep/scan_with_zero_padding",
        "lockstep/tail_in_nested_halving_guards",
        "lockstep/tails_of_many_spellings",
        "masks/half_warp_mask_not_shifted",
    ];
    for case in cases {
        let project = lay_out(&repository(&format!("testdata/cases/{case}.cu")));
        assert_snapshot!(case.replace('/', "-"), project.output(&["diff"]).unwrap());
    }
}

#[test]
fn comments_and_layout_survive_a_split() {
    let body = "
\t__shared__ int s[64];
\tint t = threadIdx.x;

\t// Only those with work.
\tif(t < n)
\t{\t// opening
\t\t/* stage */
\t\tint mine = in[t];  // loaded once
\t\ts[t] = mine;

\t\t// wait
\t\t__syncthreads(); // for all

#ifdef TWICE
\t\tmine *= 2;
#endif
\t\tout[t] = s[n - 1 - t] +
\t\t         mine;
\t\t// closing
\t}
";
    let source = kernel(body, "64").replace(") {\n", ")\n{\n");
    let text = migrated(&source, &[]);
    assert_snapshot!(text);
    assert_eq!(migrated(&source.replace('\n', "\r\n"), &[]), text.replace('\n', "\r\n"));
}

#[test]
fn new_lines_are_indented_as_they_nest() {
    let body = "
  __shared__ int s[64];
  int t = threadIdx.x, v = in[t];
  for (int i = 0; i < n; i++) {
    switch (v++ % 3) {
      case 0: continue;
      default: v += 2;
    }
    s[t] = v;
    __syncthreads();
  }
  out[t] = s[t] + odd(v);
";
    let helper = "__device__ int odd(int v) { if (v > 3) v += __ballot(v & 1); return v; }\n";
    assert_snapshot!(migrated(&format!("{helper}{}", kernel(body, "64")), &[]));
}

#[test]
fn an_intrinsic_that_no_tile_can_replace_does_not_hold_back_the_others() {
    let body = "__syncwarp(); if (threadIdx.x >= n) return; out[threadIdx.x] = __all_sync(~0u, in[threadIdx.x]);";
    let project = crate::common::Project::of(&[("main.cu", kernel(body, "64"))]);
    project.run(&["apply", "--select", "raw-sync-intrinsic"]);
    let text = project.text("main.cu");
    assert!(text.contains("warp.sync();") && text.contains("__all_sync(~0u, "), "{text}");
}

#[test]
fn a_mask_goes_between_the_colons_of_an_empty_list_of_inputs() {
    let body = r#"int v = in[threadIdx.x];
        if (v > 3) asm volatile("vote.ballot.b32 %0, 1;" : "=r"(v) :: "memory");
        __syncthreads();
        out[threadIdx.x] = v;"#;
    let text = migrated(&kernel(body, "32"), &[]);
    assert!(text.contains(r#""vote.sync.ballot.b32 %0, 1, %1;" : "=r"(v) : "r"(mask) : "memory")"#), "{text}");
}

#[test]
fn inline_ptx_keeps_its_predicate_and_gains_a_mask() {
    let body = r#"
  int x = in[threadIdx.x], y;
  asm("{ .reg .pred p; shfl.up.b32 %0|p, %1, 1, 0; @p add.s32 %0, %0, %1; }" : "=r"(y) : "r"(x));
  if (x > n) asm volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0;"
                          "vote.ballot.b32 %0, p; }" : "=r"(y) : "r"(y) : "memory");
  __syncthreads();
  out[threadIdx.x] = y;
"#;
    assert_snapshot!(migrated(&kernel(body, "64"), &[]));
}

#[test]
fn narrow_groups_get_shifted_masks_in_the_intrinsics_style() {
    let body = "
  int x = in[threadIdx.x];
  if (threadIdx.x / 8 < n) x += __shfl_xor(x, 1, 8);
  __syncthreads();
  out[threadIdx.x] = x;
";
    assert_snapshot!(migrated(&kernel(body, "64"), &["--style", "intrinsics"]));
}

#[test]
fn correct_intrinsics_are_modernised_on_request() {
    let body = "
  const unsigned all = 0xffffffff;
  __shared__ int s[64];
  s[threadIdx.x] = __shfl_down_sync(all, in[threadIdx.x], 1);
  __syncwarp();
  out[threadIdx.x] = __any_sync(all, s[threadIdx.x ^ 1] > n);
  __syncthreads();
";
    assert_snapshot!(migrated(&kernel(body, "64"), &["--select", "raw-sync-intrinsic"]));
}

#[test]
fn a_group_that_the_function_has_is_used() {
    let body = "
  auto lanes = coop::tiled_partition<32>(coop::this_thread_block());
  out[threadIdx.x] = __ballot(in[threadIdx.x]) >> lanes.thread_rank();
";
    let source =
        format!("#include <cooperative_groups.h>\nnamespace coop = cooperative_groups;\n{}", kernel(body, "64"));
    assert_eq!(migrated(&source, &[]), source.replace("__ballot(", "lanes.ballot("));
}

#[test]
fn a_function_that_follows_a_namespace_keeps_its_result_type() {
    let helper = "namespace other { struct Tag {}; }
__device__ unsigned step(unsigned x, const int* in) {
  if (x % 3 == 1) return in[x];
  return x + __syncthreads_count(x > 7);
}
";
    let source = format!("{helper}{}", kernel(" out[threadIdx.x] = step(in[threadIdx.x], in); ", "64"));
    assert!(migrated(&source, &[]).contains("\n  unsigned result = 0;\n"));
}

#[test]
fn a_guard_on_a_structured_binding_is_tested_once_if_its_object_changes() {
    let body = "
  struct Range { int at, end; } range{int(threadIdx.x), n};
  auto& [at, end] = range;
  if (at < end) {
    if (in[0] == 777778) range.at += 100;
    __syncthreads();
    out[threadIdx.x] = 1;
  }
";
    assert_eq!(migrated(&kernel(body, "64"), &[]).matches("at < end").count(), 1);
}
