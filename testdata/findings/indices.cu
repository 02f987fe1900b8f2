// Shared memory at indices that the source does not fix, atomics, and stores that pick one thread.
#include <cooperative_groups.h>

__global__ void reverses_with_no_barrier(int* a, int n) {
  __shared__ int s[256];
  for (int i = threadIdx.x; i < n; i += blockDim.x) s[i] = a[i];
  for (int i = threadIdx.x; i < n; i += blockDim.x) a[i] = s[n - 1 - i]; //~ thread-order
}

__global__ void reads_its_own_slots_back(int* a, int n, int k) {
  __shared__ int s[256];
  for (int i = threadIdx.x; i < n; i += blockDim.x) s[i] = a[i];
  a[threadIdx.x] = s[threadIdx.x + k * blockDim.x] + s[threadIdx.x + a[threadIdx.x] * blockDim.x];
}

__global__ void transposes_with_a_pitch(int* a, int pitch) {
  extern __shared__ int s[];
  const int t = threadIdx.x;
  for (int row = 0; row < 8; row++) s[row * pitch + t] = a[row * 32 + t];
  a[t] = s[t % 8 * pitch + t / 8]; //~ implicit-warp-sync
}

__global__ void own_row_with_a_pitch(int* a, int pitch, int k) {
  extern __shared__ int s[];
  const int t = threadIdx.x;
  for (int column = 0; column < 8; column++) s[t * pitch + column] = a[column * 32 + t];
  a[t] = s[t * pitch + k];
}

__global__ void own_slot_in_two_spellings(int* a, int width) {
  extern __shared__ int s[];
  const int t = threadIdx.x;
  s[t / 8 * width + t % 8] = a[t];
  a[t] = 2 * s[t];
}

__device__ void compact(int* a, int (*queues)[32]) {
  const int t = threadIdx.x, lane = t % 32, v = a[t];
  const unsigned kept = __ballot_sync(~0u, v > 50);
  if (v > 50) queues[t / 32][__popc(kept & ((1u << lane) - 1))] = v;
  if (lane < __popc(kept)) a[t] = queues[t / 32][lane]; //~ implicit-warp-sync
}

__global__ void compacts_in_lock_step(int* a) {
  __shared__ int queues[2][32];
  compact(a, queues);
}

__global__ void scatters_and_syncs(int* a, const int* rank) {
  __shared__ int s[64];
  s[rank[threadIdx.x]] = a[threadIdx.x];
  __syncthreads();
  a[threadIdx.x] = s[threadIdx.x];
}

__global__ void reads_a_total_too_soon(int* a) {
  __shared__ int total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  atomicAdd(&total, a[threadIdx.x]);
  a[threadIdx.x] = total; //~ implicit-warp-sync
}

__global__ void reads_bins_too_soon(int* counts, const int* a, int n) {
  extern __shared__ int bins[];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) atomicAdd(&bins[a[i]], 1);
  atomicAdd(&counts[threadIdx.x], bins[threadIdx.x]); //~ thread-order
}

__global__ void peeks_before_each_atomic(int* a, int n) {
  __shared__ int best, first;
  if (threadIdx.x == 0) best = first = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    if (a[i] > best) atomicMax(&best, a[i]);
  }
  atomicCAS(&first, 0, threadIdx.x + 1);
  const int winner = first;
  __syncthreads();
  a[threadIdx.x] = best + winner;
}

__global__ void last_live_thread_carries(int* a, int n) {
  __shared__ int carry, wrong;
  const int i = blockIdx.x * 64 + threadIdx.x;
  if (i < n && (threadIdx.x == 63 || i == n - 1)) carry = a[i];
  if (i < n && (threadIdx.x == 0 || i == n - 1)) wrong = a[i]; //~ thread-order
  __syncthreads();
  a[i] = carry + wrong;
}

__global__ void any_winner_will_do(int* a) {
  __shared__ int owner;
  const int t = threadIdx.x;
  if (a[t] > 80) owner = t;
  __syncthreads();
  if (owner == t) a[t] = 0;
}

__global__ void first_of_the_grid_uses_the_old_value(int* a, int at) {
  const int old = a[at];
  if (blockIdx.x * blockDim.x + threadIdx.x == 0 && old > 0) a[at] = 2 * old;
}

__global__ void first_block_clears_the_total(int* total, const int* a) {
  if (blockIdx.x == 0 && threadIdx.x == 0) *total = 5;
  __syncthreads();
  atomicAdd(total, a[threadIdx.x]); //~ thread-order
}

__global__ void barrier_in_two_halves(int* a) {
  __shared__ int s[64];
  auto block = cooperative_groups::this_thread_block();
  s[threadIdx.x] = a[threadIdx.x];
  block.barrier_wait(block.barrier_arrive());
  a[threadIdx.x] = s[63 - threadIdx.x];
}

void launch(int* a, int n) {
  reverses_with_no_barrier<<<1, 64>>>(a, n);
  reads_its_own_slots_back<<<1, 64>>>(a, n, n);
  transposes_with_a_pitch<<<1, 32, 4096>>>(a, n);
  own_row_with_a_pitch<<<1, 32, 4096>>>(a, n, n);
  own_slot_in_two_spellings<<<1, 32, 4096>>>(a, n);
  compacts_in_lock_step<<<1, 64>>>(a);
  scatters_and_syncs<<<1, 64>>>(a, a);
  reads_a_total_too_soon<<<1, 32>>>(a);
  reads_bins_too_soon<<<1, 64, 256>>>(a, a, n);
  peeks_before_each_atomic<<<1, 64>>>(a, n);
  last_live_thread_carries<<<4, 64>>>(a, n);
  any_winner_will_do<<<1, 64>>>(a);
  first_of_the_grid_uses_the_old_value<<<3, 5>>>(a, n);
  first_block_clears_the_total<<<4, 32>>>(a, a);
  barrier_in_two_halves<<<1, 64>>>(a);
}

__global__ void table_filled_in_a_loop(int* a) {
  __shared__ int table[256];
  for (int i = threadIdx.x; i < 256; i += blockDim.x) table[i] = a[i];
  a[threadIdx.x] = table[a[threadIdx.x + 300] & 255]; //~ thread-order
}

__global__ void groups_of_a_run_time_size(int* a, int size) {
  __shared__ volatile int s[128];
  const int t = threadIdx.x, rank = t & (size - 1);
  s[t] = a[t];
  for (int step = size / 2; step > 0; step >>= 1) {
    if (rank < step) s[t] += s[t + step]; //~ implicit-warp-sync
  }
  if (rank == 0) a[t] = s[t];
}

__global__ void weights_next_to_the_bins(int* a, int n, int weight) {
  extern __shared__ int bins[];
  int* weights = bins + n;
  bins[threadIdx.x] = 0;
  weights[threadIdx.x] = weight;
  __syncthreads();
  atomicAdd(&bins[a[threadIdx.x]], 1);
  a[threadIdx.x] = weights[63 - threadIdx.x];
}

void launch_more(int* a, int n) {
  weights_next_to_the_bins<<<1, 64, 512>>>(a, n, n);
  table_filled_in_a_loop<<<1, 64>>>(a);
  groups_of_a_run_time_size<<<1, 128>>>(a, n);
}
