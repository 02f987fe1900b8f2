// Masks, tiles and the active mask.
#include <cooperative_groups.h>
namespace cg = cooperative_groups;

__global__ void same_mask_in_both_arms(int* a) {
  int v = a[threadIdx.x];
  if (threadIdx.x & 1) v = __shfl_xor_sync(~0u, v, 1); else v = __shfl_xor_sync(~0u, 2 * v, 1);
  a[threadIdx.x] = v;
}

__global__ void mask_narrowed_each_trip(unsigned* bits, const int* a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned mask = __ballot_sync(~0u, i < n);
  while (i < n) {
    unsigned word = __ballot_sync(mask, a[i] > 0);
    if (i % 32 == 0) bits[i / 32] = word;
    i += blockDim.x * gridDim.x;
    mask = __ballot_sync(mask, i < n);
  }
}

__global__ void mask_taken_once(unsigned* bits, const int* a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned mask = __ballot_sync(~0u, i < n);
  for (; i < n; i += blockDim.x * gridDim.x) {
    unsigned word = __ballot_sync(mask, a[i] > 0);  //~ mask-mismatch
    if (i % 32 == 0) bits[i / 32] = word;
  }
}

__global__ void everyone_calls_with_a_ballot(int* a, int n) {
  unsigned mask = __ballot_sync(~0u, threadIdx.x < n);
  a[threadIdx.x] = __any_sync(mask, a[threadIdx.x]);  //~ mask-mismatch
}

__global__ void guard_tests_the_mask(int* a) {
  unsigned mask = __ballot_sync(~0u, a[threadIdx.x] > 0);
  if (mask >> (threadIdx.x % 32) & 1) a[threadIdx.x] = __all_sync(mask, a[threadIdx.x] > 9);
}

__global__ void garbage_that_nobody_uses(int* a, int* total) {
  if (threadIdx.x < 8) {
    int v = a[threadIdx.x];
    for (int d = 4; d > 0; d /= 2) v += __shfl_down_sync(0xff, v, d);
    if (threadIdx.x == 0) atomicAdd(total, v);
  }
}

__global__ void garbage_in_the_total(int* a, int* total) {
  if (threadIdx.x < 8) {
    int v = a[threadIdx.x];
    for (int d = 16; d > 0; d /= 2) v += __shfl_down_sync(0xff, v, d);  //~ mask-mismatch
    if (threadIdx.x == 0) atomicAdd(total, v);
  }
}

__global__ void guards_that_a_warp_agrees_on(int* a) {
  int v = a[threadIdx.x];
  if (__shfl_sync(~0u, v, 0) > 4) v += __shfl_up_sync(~0u, v, 1);
  if (__any_sync(~0u, v < 0)) v += __shfl_up_sync(~0u, v, 2);
  for (int m = 16; m > 0; m /= 2) v += __shfl_xor_sync(~0u, v, m);
  if (v > 7) v = __shfl_sync(~0u, v, 3);
  a[threadIdx.x] = v;
}

__global__ void tile_wider_than_its_guard(int* a, int n) {
  auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  if (threadIdx.x / 8 < n) a[threadIdx.x] = tile.shfl(a[threadIdx.x], 0);  //~ mask-mismatch
}

__device__ int ptx_without_mask(int v) {
  asm("shfl.down.b32 %0, %1, 1, 31;" : "=r"(v) : "r"(v));  //~ legacy-intrinsic
  return v;
}

__global__ void ptx_with_mask(int* a) {
  int v = a[threadIdx.x];
  if (v > 0) asm("shfl.sync.idx.b32 %0, %1, 0, 31, 0xffffffff;" : "=r"(v) : "r"(v));  //~ mask-mismatch
  a[threadIdx.x] = v;
}

__global__ void active_mask_orders_memory(int* a) {
  __shared__ int s[256];
  s[threadIdx.x] = a[threadIdx.x];
  __syncwarp(__activemask());  //~ activemask-misuse
  a[threadIdx.x] = s[threadIdx.x ^ 1];
}

__global__ void peers_share_an_atomic(int* counts, const int* keys) {
  int key = keys[threadIdx.x];
  unsigned peers = __match_any_sync(__activemask(), key);
  if (threadIdx.x % 32 == __ffs(peers) - 1) atomicAdd(&counts[key], __popc(peers));
}

__device__ int active_mask_picks_the_terms(int v) {
  unsigned here = __activemask();  //~ activemask-misuse
  for (int d = 16; d > 0; d /= 2) {
    int other = __shfl_down_sync(~0u, v, d);
    if (here >> (threadIdx.x % 32 + d) & 1) v += other;
  }
  return v;
}

__device__ int row_mask_shifted_too_far(int v) {
  unsigned row = blockDim.x == 32 ? ~0u : ((1u << blockDim.x) - 1) << threadIdx.y * blockDim.x;
  return __shfl_sync(row, v, 0, blockDim.x);  //~ mask-mismatch
}

__device__ int group_mask_from_a_remainder(int v, int width) {
  unsigned group = width == 32 ? ~0u : ((1u << width) - 1) << threadIdx.x % (32 / width) * width;
  return __shfl_sync(group, v, 0, width);  //~ mask-mismatch
}

__device__ int group_mask_from_a_quotient(int v, int width) {
  unsigned group = width == 32 ? ~0u : ((1u << width) - 1) << threadIdx.x % 32 / width * width;
  return __shfl_sync(group, v, 0, width);
}

__global__ void only_whole_warps_so_far(int* a) {
  a[threadIdx.x] = group_mask_from_a_remainder(a[threadIdx.x], 32) + group_mask_from_a_quotient(1, 32);
}

__global__ void guard_on_a_prefix_sum(int* a) {
  int v = a[threadIdx.x];
  v += __shfl_up_sync(~0u, v, 1);
  if (v > 9) __syncwarp();  //~ mask-mismatch
}

__global__ void sync_in_both_arms(int* a) {
  __shared__ int s[32];
  int t = threadIdx.x;
  if (t & 1) { s[t] = a[t]; __syncwarp(); a[t] = s[t - 1]; }
  else { s[t] = -a[t]; __syncwarp(); a[t] = s[t + 1]; }
}

__global__ void sync_in_each_arm_of_a_chain(int* a) {
  __shared__ int s[32];
  int t = threadIdx.x, v = a[t];
  s[t] = v;
  if (v > 9) { __syncwarp(); v = s[t ^ 1]; }
  else if (v > 3) { __syncwarp(); v = s[t ^ 2]; }
  else { __syncwarp(); v = s[t ^ 4]; }
  a[t] = v;
}

__global__ void chain_with_no_last_arm(int* a) {
  int t = threadIdx.x, v = a[t];
  if (v > 9) __syncwarp(); //~ mask-mismatch
  else if (v > 3) __syncwarp();
}

__global__ void both_arms_sync_too_early(int* a) {
  __shared__ int s[32];
  int t = threadIdx.x;
  if (t & 1) { __syncwarp(); s[t] = a[t]; }
  else { __syncwarp(); a[t] = s[t + 1]; } //~ implicit-warp-sync
}

void launch_arms(int* a) {
  sync_in_both_arms<<<1, 32>>>(a);
  sync_in_each_arm_of_a_chain<<<1, 32>>>(a);
  both_arms_sync_too_early<<<1, 32>>>(a);
}

__global__ void mask_of_the_other_arm(int* a) {
  const bool big = a[threadIdx.x] > 50;
  const unsigned mask = __ballot_sync(~0u, big);
  if (big) a[threadIdx.x] = __any_sync(mask, threadIdx.x & 1);
  if (!big) a[threadIdx.x] = __all_sync(~mask, threadIdx.x & 1);
  if (!big) a[threadIdx.x] = __any_sync(mask, threadIdx.x & 2); //~ mask-mismatch
}

__global__ void ballot_in_a_short(int* a) {
  const bool big = a[threadIdx.x] > 50;
  const unsigned short low = __ballot_sync(~0u, big);
  if (big && threadIdx.x % 32 < 16) a[threadIdx.x] = __any_sync(low, threadIdx.x & 1);
  if (big) a[threadIdx.x] = __any_sync(low, threadIdx.x & 2); //~ mask-mismatch
}

__global__ void counts_the_trips_of_a_loose_vote(int* a) {
  int v = a[threadIdx.x], steps = 10;
  while (__any_sync(__activemask(), v > 0)) { v -= 9; steps += 2; } //~ activemask-misuse
  a[threadIdx.x] = steps;
}

__global__ void each_lane_tests_for_itself(int* a) {
  int v = a[threadIdx.x], steps = 0;
  while (__any_sync(__activemask(), v > 0)) {
    if (v > 0) { v -= 9; steps++; }
  }
  a[threadIdx.x] = steps;
}

__global__ void stores_a_loose_vote(int* a) {
  a[threadIdx.x] = __popc(__ballot_sync(__activemask(), a[threadIdx.x] > 50)); //~ activemask-misuse
}

__global__ void loose_vote_picks_the_fast_way(int* a) {
  const int v = a[threadIdx.x];
  a[threadIdx.x] = __all_sync(__activemask(), v >= 0) ? v : abs(v);
}

__global__ void site_in_sizeof(int* a) {
  a[threadIdx.x] = sizeof(__shfl_xor(a[0], 1)); //~ legacy-intrinsic
}

__global__ void spare_trips_change_nothing(int* a) {
  int v = a[threadIdx.x];
  while (__any_sync(__activemask(), v > 0)) v = max(v - 9, 0);
  a[threadIdx.x] = v;
}

__global__ void own_bit_of_a_loose_vote(int* a) {
  const unsigned big = __ballot_sync(__activemask(), a[threadIdx.x] > 5), lane = threadIdx.x % 32;
  a[threadIdx.x] = (big >> lane & 1) + (big & 1u << lane);
}

__global__ void garbage_stays_in_its_own_slot(float* a) {
  __shared__ float s[8];
  if (threadIdx.x >= 8) return;
  s[threadIdx.x] = a[threadIdx.x];
  for (int d = 1; d < 8; d *= 2) s[threadIdx.x] += __shfl_down_sync(0xff, s[threadIdx.x], d);
  if (threadIdx.x == 0) a[0] = s[0];
}

__global__ void garbage_is_taken_from_its_slot(float* a) {
  __shared__ float s[8];
  if (threadIdx.x >= 8) return;
  s[threadIdx.x] = __shfl_down_sync(0xff, a[threadIdx.x], 1);  //~ mask-mismatch
  __syncwarp(0xff);
  if (threadIdx.x == 0) a[8] = s[7];
}
