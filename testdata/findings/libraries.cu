// What libraries and inline PTX sync and touch.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cub/cub.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/semaphore>
#include <cuda_pipeline.h>
#include <curand_kernel.h>
#include <cute/tensor.hpp>
#include <mma.h>
namespace cg = cooperative_groups;
using namespace nvcuda;

template <class T> __global__ void storage_in_a_union(T* a) {
  using Load = cub::BlockLoad<T, 128, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<T, 128>;
  __shared__ union {
    typename Load::TempStorage load;
    typename Scan::TempStorage scan;
  } storage;
  T items[4];
  Load(storage.load).Load(a, items);
  Scan(storage.scan).InclusiveSum(items, items);  //~ thread-order
  __syncthreads();
  Load(storage.load).Load(a + 512, items);
}

__global__ void storage_of_its_own(int* a) {
  using Reduce = cub::BlockReduce<int, 128>;
  __shared__ Reduce::TempStorage first, second;
  int x = Reduce(first).Sum(a[threadIdx.x]), y = Reduce(second).Sum(a[threadIdx.x + 128]);
  if (threadIdx.x == 0) a[256] = x + y;
}

__global__ void only_transposes_need_the_block(int* a) {
  using Transposing = cub::BlockStore<int, 128, 4, cub::BLOCK_STORE_TRANSPOSE>;
  int items[4];
  if (threadIdx.x < 40) cub::BlockLoad<int, 128, 4>().Load(a, items);
  if (threadIdx.x < 40) Transposing().Store(a, items);  //~ divergent-barrier
}

__global__ void copy_awaited_after_the_barrier(int* a) {
  __shared__ int s[128];
  __pipeline_memcpy_async(&s[threadIdx.x], &a[threadIdx.x], 4);
  __pipeline_commit();
  __syncthreads();
  __pipeline_wait_prior(0);
  a[threadIdx.x] = s[127 - threadIdx.x];  //~ thread-order
}

__global__ void copy_awaited_in_time(int* a) {
  __shared__ int s[128];
  cg::memcpy_async(cg::this_thread_block(), s, a, sizeof(s));
  cg::wait(cg::this_thread_block());
  a[threadIdx.x] = s[127 - threadIdx.x];
}

__global__ void copy_never_awaited(int* a) {
  __shared__ int s[128];
  auto block = cg::this_thread_block();
  cg::memcpy_async(block, s, a, sizeof(s));
  block.sync();
  a[threadIdx.x + 128] = s[127 - threadIdx.x];  //~ thread-order
}

__global__ void pipeline_of_one_thread(int* a) {
  __shared__ int s[128];
  auto pipe = cuda::make_pipeline();
  pipe.producer_acquire();
  cuda::memcpy_async(&s[threadIdx.x], &a[threadIdx.x], sizeof(int), pipe);
  pipe.producer_commit();
  pipe.consumer_wait();
  a[threadIdx.x] = s[127 - threadIdx.x];  //~ thread-order
}

__global__ void copy_in_ptx(uint4* a) {
  __shared__ uint4 s[128];
  unsigned at;
  asm("{ .reg .u64 wide; cvta.to.shared.u64 wide, %1; cvt.u32.u64 %0, wide; }" : "=r"(at) : "l"(&s[threadIdx.x]));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(at), "l"(a + threadIdx.x));
  asm volatile("cp.async.wait_all;");
  a[threadIdx.x] = s[127 - threadIdx.x];  //~ thread-order
}

__global__ void barrier_object(int* a) {
  __shared__ cuda::barrier<cuda::thread_scope_block> ready;
  __shared__ int s[128];
  if (threadIdx.x == 0) init(&ready, 128);
  __syncthreads();
  s[threadIdx.x] = a[threadIdx.x];
  ready.arrive_and_wait();
  a[threadIdx.x] = s[127 - threadIdx.x];
}

__global__ void barrier_object_not_yet_made(int* a) {
  __shared__ cuda::barrier<cuda::thread_scope_block> ready;
  if (threadIdx.x == 0) init(&ready, 128);
  ready.arrive_and_wait();  //~ thread-order
}

__global__ void consumer_written_first(int* a) {
  __shared__ int s[64];
  if (threadIdx.x >= 64) {
    asm volatile("bar.sync 1, 128;");
    a[threadIdx.x] = s[threadIdx.x - 64];
  } else {
    s[threadIdx.x] = a[threadIdx.x];
    asm volatile("bar.arrive 1, 128;");
  }
}

__global__ void unaligned_barrier_with_no_partner(int* a) {
  if (threadIdx.x < 64) asm volatile("barrier.sync 1;");  //~ divergent-barrier
}

__global__ void unaligned_barrier_in_both_arms(int* a) {
  if (threadIdx.x < 64) __barrier_sync(1);
  else __barrier_sync(1);
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> turn(1);

__global__ void under_a_semaphore(int* a) {
  turn.acquire();
  a[0] += threadIdx.x;
  turn.release();
}

__global__ void under_an_atomic_ref(int* a, int* word) {
  cuda::atomic_ref<int, cuda::thread_scope_device> lock(*word);
  int expected = 0;
  while (!lock.compare_exchange_strong(expected, 1)) expected = 0;
  a[0] += threadIdx.x;
  lock.store(0);
}

__global__ void operators_of_an_atomic(cuda::atomic<int, cuda::thread_scope_device>* count) { *count += threadIdx.x; }

__global__ void neighbour_in_the_cluster(int* a) {
  __shared__ int s[128];
  cg::cluster_group cluster = cg::this_cluster();
  s[threadIdx.x] = a[blockIdx.x * 128 + threadIdx.x];
  __syncthreads();
  int* other = cluster.map_shared_rank(s, cluster.block_rank() ^ 1);
  int x = other[threadIdx.x];  //~ thread-order
  cluster.sync();
  s[threadIdx.x] = x;
  cluster.sync();
  a[blockIdx.x * 128 + threadIdx.x] = other[threadIdx.x];
}

__global__ void tile_of_a_tile(int* a) {
  auto quarter = cg::tiled_partition<8>(cg::tiled_partition<32>(cg::this_thread_block()));
  for (int row = quarter.meta_group_rank(); row < 8; row += quarter.meta_group_size()) __syncthreads();
}

__global__ void tile_for_the_tensor_cores(const half* a, float* out) {
  __shared__ half s[128];
  s[threadIdx.x] = a[threadIdx.x];
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
  wmma::load_matrix_sync(left, s, 16);  //~ thread-order
  if (threadIdx.x % 32 < 16) wmma::load_matrix_sync(left, a, 16);  //~ mask-mismatch
}

__global__ void copies_that_overlap(int* to, const int* from) {
  memcpy(to + threadIdx.x, from + 2 * threadIdx.x, 8);  //~ thread-order
}

__global__ void generators(curandState* own, curandState* one, float* out) {
  out[threadIdx.x] = curand_uniform(&own[threadIdx.x]);
  out[threadIdx.x] += curand_normal(one);  //~ thread-order
}

CUTE_DEVICE int warp_group() { return cutlass::canonical_warp_group_idx(); }

__global__ void roles(int* a) {
  __shared__ int s[4];
  if (cute::elect_one_sync()) s[cutlass::canonical_warp_idx_sync()] = a[threadIdx.x];
  __syncthreads();
  if (warp_group() == 0) __syncthreads();
  if (cutlass::canonical_warp_idx() == 0) __syncthreads();  //~ divergent-barrier
}

void launch(int* a, int* b, float* f, half* h, uint4* v, curandState* states, cuda::atomic<int, cuda::thread_scope_device>* count) {
  storage_of_its_own<<<1, 128>>>(a);
  only_transposes_need_the_block<<<1, 128>>>(a);
  copy_awaited_after_the_barrier<<<1, 128>>>(a);
  copy_awaited_in_time<<<1, 128>>>(a);
  copy_never_awaited<<<1, 128>>>(a);
  pipeline_of_one_thread<<<1, 128>>>(a);
  copy_in_ptx<<<1, 128>>>(v);
  barrier_object<<<1, 128>>>(a);
  barrier_object_not_yet_made<<<1, 128>>>(a);
  consumer_written_first<<<1, 128>>>(a);
  unaligned_barrier_with_no_partner<<<1, 128>>>(a);
  unaligned_barrier_in_both_arms<<<1, 128>>>(a);
  under_a_semaphore<<<2, 128>>>(a);
  under_an_atomic_ref<<<2, 128>>>(a, b);
  operators_of_an_atomic<<<2, 128>>>(count);
  neighbour_in_the_cluster<<<2, 128>>>(a);
  tile_of_a_tile<<<1, 128>>>(a);
  tile_for_the_tensor_cores<<<1, 128>>>(h, f);
  copies_that_overlap<<<1, 128>>>(a, b);
  generators<<<1, 128>>>(states, states, f);
  roles<<<1, 128>>>(a);
}

template <int Stages> __global__ void each_stage(int* a) {
  __shared__ int s[256];
  cute::for_each(cute::make_int_sequence<Stages>{}, [&](auto stage) {  //~ thread-order
    s[threadIdx.x] = a[stage * 256 + threadIdx.x];
    __syncthreads();
    a[stage * 256 + threadIdx.x] = s[255 - threadIdx.x];
  });
}

template <class Layout> __global__ void trips_from_a_layout(Layout whole) {
  for (int tile = 0; tile < cute::shape(cute::zipped_divide(whole, 4)); tile++) __syncthreads();
}
