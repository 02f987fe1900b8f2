// Block barriers: each defect stands beside a twin that is right.
#include <cooperative_groups.h>
#include <cub/cub.cuh>
namespace cg = cooperative_groups;

__global__ void ragged_end(int* a, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    a[i]++;
    __syncthreads();  //~ divergent-barrier
  }
}

__global__ void end_rounded_by_division(int* a, int n) {
  int end = (n / blockDim.x + 1) * blockDim.x;
  for (int i = threadIdx.x; i < end; i += blockDim.x) __syncthreads();
}

__global__ void end_rounded_by_mask(int* a, int n) {
  int end = (n + blockDim.x - 1) & ~(blockDim.x - 1);
  for (int i = threadIdx.x; i < end; i += blockDim.x) __syncthreads();
}

__global__ void end_rounded_by_remainder(int* a, int n) {
  int end = n % blockDim.x == 0 ? n - n % blockDim.x : n + blockDim.x - n % blockDim.x;
  for (int i = threadIdx.x; i < end; i += blockDim.x) __syncthreads();
}

__global__ void flag_set_under_a_thread_test(int* a) {
  int flag = 0;
  if (a[threadIdx.x] > 3) flag = 1;
  if (flag) __syncthreads();  //~ divergent-barrier
}

__global__ void flag_set_alike_in_both_arms(int* a, int n) {
  int limit;
  if (threadIdx.x < 5) limit = n; else limit = n;
  if (limit > 3) __syncthreads();
}

__global__ void every_thread_returns(int* a, int n) {
  if (blockIdx.x >= n) {
    if (a[threadIdx.x]) return;
    a[threadIdx.x] = 1;
    return;
  }
  __syncthreads();
}

__global__ void rows_return(int* a, int rows) {
  if (blockIdx.x * blockDim.y + threadIdx.y >= rows) return;
  __syncthreads();  //~ barrier-after-exit
}

__device__ void maybe_wait(bool wait = false) {
  if (wait) __syncthreads();
}

__global__ void flag_left_at_its_default(int* a) {
  if (threadIdx.x < 7) maybe_wait();
  maybe_wait(true);
}

__global__ void flag_given_under_a_guard(int* a) {
  if (threadIdx.x < 7) maybe_wait(true);  //~ divergent-barrier
}

__global__ void ptx_barriers(int* a) {
  if (threadIdx.x < 64) asm volatile("bar.sync 1, 64;");
  if (threadIdx.x < 7) asm volatile("bar.sync 0;");  //~ divergent-barrier
}

__global__ void block_reduce_after_return(int* a, int n) {
  using Reduce = cub::BlockReduce<int, 128>;
  __shared__ typename Reduce::TempStorage storage;
  if (threadIdx.x >= n) return;
  int sum = Reduce(storage).Sum(a[threadIdx.x]);  //~ barrier-after-exit
  if (threadIdx.x == 0) a[n] = sum;
}

__global__ void grid_sync_in_some_blocks(int* a, int n) {
  cg::grid_group grid = cg::this_grid();
  if (blockIdx.x < n) grid.sync();  //~ divergent-barrier
}

template <class T, int Threads> __global__ void never_instantiated(T* a) {
  __shared__ T s[Threads];
  s[threadIdx.x] = a[threadIdx.x];
  __syncthreads();
  for (int half = Threads / 2; half > 0; half /= 2)
    if (threadIdx.x < half) {
      s[threadIdx.x] += s[threadIdx.x + half];
      __syncthreads();  //~ divergent-barrier
    }
}

__global__ void defensive_guard(int* a) {
  if (threadIdx.x >= 128) return;
  a[threadIdx.x] = 0;
  __syncthreads();
}

__global__ void count_is_a_multiple(int* a, int n) {
  if (blockIdx.x * blockDim.x + threadIdx.x < n) __syncthreads();
}

void launch(int* a) { count_is_a_multiple<<<8, 64>>>(a, 512); }

__global__ void rows_of_a_run_time_width(int* a, int rows, int width) {
  if ((blockIdx.x * blockDim.x + threadIdx.x) / width >= rows) return;
  __syncthreads();  //~ barrier-after-exit
}

struct Image {
  int* pixels;
  int extents[2];
};

__global__ void bound_in_a_member_array(Image image) {
  if (blockIdx.x * blockDim.x + threadIdx.x < image.extents[0]) __syncthreads();  //~ divergent-barrier
}

template <int Group> __global__ void value_that_the_template_singles_out(int* a, int n) {
  if ((blockIdx.x * blockDim.x + threadIdx.x) / Group < n) {
    if (Group == 1) __syncthreads();  //~ divergent-barrier
  }
}

__global__ void every_warp_reduces_the_same_values(const int* a) {
  int v = a[threadIdx.x % 32];
  if (__any_sync(~0u, v > 2)) __syncthreads();
  for (int m = 16; m > 0; m /= 2) v += __shfl_xor_sync(~0u, v, m);
  if (v > 9) __syncthreads();
}

__global__ void each_warp_reduces_its_own_values(const int* a) {
  int v = a[threadIdx.x];
  for (int m = 16; m > 0; m /= 2) v += __shfl_xor_sync(~0u, v, m);
  if (v > 9) __syncthreads();  //~ divergent-barrier
}

__global__ void count_is_the_block_size(int* a, int n) {
  if (threadIdx.x >= n) return;
  __syncthreads();
}

__global__ void count_is_whole_blocks(int* a, int n) {
  if (blockIdx.x * blockDim.x + threadIdx.x < n) __syncthreads();
}

__global__ void count_is_whole_warps(int* a, int n) {
  if (blockIdx.x * blockDim.x + threadIdx.x >= n) return;
  int v = __shfl_down_sync(~0u, a[threadIdx.x], 16);
  a[threadIdx.x] = v;
  __syncthreads();  //~ barrier-after-exit
}

void launch_multiples(int* a, int rows, int width) {
  dim3 threads(width);
  int cells = rows * width;
  count_is_the_block_size<<<1, threads>>>(a, width);
  count_is_whole_blocks<<<rows, width>>>(a, cells);
  count_is_whole_warps<<<rows, 128>>>(a, cells * 32);
}

__global__ void trips_decided_by_a_vote() {
  for (int i = 0; __any_sync(~0u, i < threadIdx.x / 24); i++) __syncthreads();  //~ divergent-barrier
}

__global__ void block_sized_by_a_factor(int* a, int n) {
  if (blockIdx.x * blockDim.x + threadIdx.x < n) __syncthreads();
}

__global__ void block_sized_by_the_count(int* a, int n) {
  if (blockIdx.x * blockDim.x + threadIdx.x < n) __syncthreads();  //~ divergent-barrier
}

void launch_capped(int* a, int rows, int width) {
  const int threads = width > 512 ? 512 : width;
  if (width <= 512) block_sized_by_a_factor<<<rows, threads>>>(a, rows * width);
  block_sized_by_the_count<<<(width + 511) / 512, threads>>>(a, width);
}

__global__ void product_of_data_wraps(const unsigned* a) {
  if (a[threadIdx.x] * 3 % 3 != 0) __syncthreads();  //~ divergent-barrier
}

__global__ void bound_rounded_by_a_test(int* a, int n) {
  if (n % 64) n += 64 - n % 64;
  for (int i = threadIdx.x; i < n; i += 64) { a[i]++; __syncthreads(); }
}

__global__ void bound_rounded_too_little(int* a, int n) {
  if (n % 32) n += 32 - n % 32;
  for (int i = threadIdx.x; i < n; i += 64) { a[i]++; __syncthreads(); } //~ divergent-barrier
}

__global__ void leaves_on_a_ragged_count(int* a, int n) {
  if (n % 64 != 0) return;
  for (int i = threadIdx.x; i < n; i += 64) { a[i]++; __syncthreads(); }
}

__global__ void only_the_ragged_count(int* a, int n) {
  if (n % 64 == 0) return;
  for (int i = threadIdx.x; i < n; i += 64) { a[i]++; __syncthreads(); } //~ divergent-barrier
}

__global__ void asserts_an_even_count(int* a, int n) {
  assert(n > 0 && (n & 63) == 0);
  if (blockIdx.x * 64 + threadIdx.x < n) __syncthreads();
}

__global__ void host_checks_the_count(int n) {
  if (blockIdx.x * 64 + threadIdx.x < n) __syncthreads();
}

__global__ void host_only_rounds_the_grid(int n) {
  if (blockIdx.x * 64 + threadIdx.x < n) __syncthreads(); //~ divergent-barrier
}

__global__ void clamped_index(int n) {
  const int i = min(int(blockIdx.x * 64 + threadIdx.x), n - 1), j = min(int(blockIdx.x * 64 + threadIdx.x), n);
  if (i < n) __syncthreads();
  if (j < n) __syncthreads(); //~ divergent-barrier
}

__global__ void guard_through_memcpy(const float* a) {
  int bits;
  memcpy(&bits, a + blockIdx.x, sizeof bits);
  if (bits > 40) __syncthreads();
  memcpy(&bits, a + threadIdx.x, sizeof bits);
  if (bits > 41) __syncthreads(); //~ divergent-barrier
}

void launch_counts(int* a, int n, int m) {
  bound_rounded_by_a_test<<<1, 64>>>(a, n);
  bound_rounded_too_little<<<1, 64>>>(a, n);
  leaves_on_a_ragged_count<<<1, 64>>>(a, n);
  only_the_ragged_count<<<1, 64>>>(a, n);
  asserts_an_even_count<<<9, 64>>>(a, n);
  clamped_index<<<9, 64>>>(n);
  int blocks = m / 64;
  if (m % 64) blocks++;
  host_only_rounds_the_grid<<<blocks, 64>>>(m);
  if (!(n % 128 == 0)) abort();
  host_checks_the_count<<<n / 64, 64>>>(n);
}

__global__ void changed_only_by_those_who_leave(int* a, int n) {
  const int end = (n + 255) / 256 * 256;
  for (int i = threadIdx.x; i < end; i += 256) {
    const int count = __syncthreads_count(a[i] > 0);
    if (count != 0 || i + 256 >= end) {
      if (threadIdx.x == count) a[n] = ++i;
      break;
    }
  }
}
void run_leavers(int* a, int n) { changed_only_by_those_who_leave<<<1, 256>>>(a, n); }
