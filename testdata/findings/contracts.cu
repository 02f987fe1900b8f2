// What a kernel's own text, or its launch, says of the values that it is used with.
#include <cooperative_groups.h>
#include <utility>

// A return from the kernel's last call leaves the kernel, and a mask may name lanes that have left.
__device__ void vote(int* a, int n) {
  if (threadIdx.x >= n) return;
  a[threadIdx.x] = __all_sync(~0u, a[threadIdx.x]);
}
__global__ void ends_with_call(int* a, int n) { vote(a, n); }

__device__ void vote_first(int* a, int n) {
  if (threadIdx.x >= n) return;
  a[threadIdx.x] = __all_sync(~0u, a[threadIdx.x]); //~ mask-mismatch
}
__global__ void goes_on_after_call(int* a, int n) {
  vote_first(a, n);
  a[threadIdx.x]++;
}

// No more than 64 threads pass a bound that is clamped to 64.
__global__ void clamped_rows(float* a, int n) {
  __shared__ float pool[512];
  const int rows = n < 64 ? n : 64, t = threadIdx.x;
  pool[t] = a[t];
  __syncthreads();
  if (t < rows) pool[64 + t] = pool[t];
  __syncthreads();
  if (t < rows) pool[63 + t] = pool[t]; //~ thread-order
  __syncthreads();
  a[t] = pool[t];
}

// The length of a row says how large `bins` gets.
__global__ void bounded_by_row(int* a, int bins) {
  __shared__ int counts[4][128];
  if (threadIdx.x < bins) {
    int* column = &counts[0][threadIdx.x];
    for (int row = 0; row < 2; row++) column[row * 128] = a[row * 256 + threadIdx.x];
  }
  __syncthreads();
  a[threadIdx.x] = counts[1][5];
}

void run(int* a, float* f, int n) {
  clamped_rows<<<1, 256>>>(f, n);
  bounded_by_row<<<1, 256>>>(a, n);
}

// The host can make rows of 16, in which half of a tile passes the guard.
__global__ void halved_rows(float* a) {
  const auto tile = cooperative_groups::tiled_partition<16>(cooperative_groups::this_thread_block());
  if (threadIdx.x < blockDim.x / 2) tile.sync(); //~ mask-mismatch
  a[threadIdx.y * blockDim.x + threadIdx.x] = 0;
}

__global__ void wide_rows(float* a) {
  const auto tile = cooperative_groups::tiled_partition<16>(cooperative_groups::this_thread_block());
  if (threadIdx.x < blockDim.x / 2) tile.sync();
  a[threadIdx.y * blockDim.x + threadIdx.x] = 0;
}

void run_rows(float* a, int n) {
  int any = 256, wide = 256;
  while (any > 1 && any > n) any /= 2;
  while (wide > 32 && wide > n) wide /= 2;
  halved_rows<<<1, dim3(any, 256 / any)>>>(a);
  wide_rows<<<1, dim3(wide, 256 / wide)>>>(a);
}

// Code that asks which lanes are there expects them to differ on its arguments.
__device__ int rank_among_large(int size) {
  if (size < 4096) return 0;
  return __popc(__ballot_sync(~0u, 1)); //~ mask-mismatch
}

__device__ int count_positive(int rounds, int x) {
  if (rounds < 1) return 0;
  return __popc(__ballot_sync(~0u, x > 0));
}

// A recursion over the steps of a tree starts at a distance of 1.
template <int> struct Step {};
template <int K> __device__ int fold(volatile int* slots, int lane, int x, Step<K>) {
  slots[lane] = x;
  x += slots[lane + (1 << K)]; //~ implicit-warp-sync
  return fold(slots, lane, x, Step<K + 1>());
}

// An iterator that each thread's key has placed points to that thread's data.
template <class Entry> struct Cursor {
  Entry* at;
  __device__ Cursor(Entry* at) : at(at) {}
  __device__ Entry* operator->() const { return at; }
  __device__ Cursor& operator++() { at++; return *this; }
};
template <class Entry> __global__ void probe(Entry* table, const int* keys) {
  auto range = std::make_pair(Cursor<Entry>(table + keys[threadIdx.x]), 0);
  auto found = range.first;
  if (found->key == 7) __syncthreads(); //~ divergent-barrier
  if (found->key == 8) ++found;
  if (found.at->key == 9) __syncthreads(); //~ divergent-barrier
}

// The trips that would pass the end of `items` are never made, so they do not reach `count`.
struct Slice { int items[128]; int count; };
__global__ void fills_one_member(int* a) {
  __shared__ Slice slice;
  if (threadIdx.x == 0) slice.count = a[0];
  __syncthreads();
  const int count = slice.count;
  for (int i = threadIdx.x; i < count; i += 64) slice.items[i] = a[i];
  __syncthreads();
  a[threadIdx.x + 256] = slice.items[63 - threadIdx.x];
}
void run_fill(int* a) { fills_one_member<<<1, 64>>>(a); }
