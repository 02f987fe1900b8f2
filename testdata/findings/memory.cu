// Accesses that nothing orders, and those that only look so.
__device__ void library_tail(volatile float* v, int i) {
  v[i] += v[i + 2];  //~ implicit-warp-sync
  v[i] += v[i + 1];
}

__device__ void private_buffer(float* p, int i) {
  p[i] += p[i + 1];
  p[0] = p[1];
}

__global__ void slot_reused_on_the_next_row(float* out, const float* in, int rows) {
  __shared__ float s[64];
  for (int row = 0; row < rows; row++) {
    s[threadIdx.x] = in[row * 64 + threadIdx.x];  //~ implicit-warp-sync
    for (int d = 32; d > 0; d /= 2) {
      __syncthreads();
      if (threadIdx.x < d) s[threadIdx.x] += s[threadIdx.x + d];
    }
    if (threadIdx.x == 0) out[row] = s[0];
  }
}

__global__ void double_buffer(int* a, int steps) {
  __shared__ int s[2][64];
  int from = 0;
  s[0][threadIdx.x] = a[threadIdx.x];
  for (int step = 0; step < steps; step++) {
    __syncthreads();
    s[1 - from][threadIdx.x] = s[from][(threadIdx.x + 1) % 64];
    from = 1 - from;
  }
  a[threadIdx.x] = s[from][threadIdx.x];
}

__global__ void all_store_one_value(int* a, int n) {
  __shared__ int limit;
  limit = 2 * n;
  a[threadIdx.x] = limit;
}

__global__ void halving_from_an_argument(int* a, int width) {
  __shared__ volatile int s[64];
  s[threadIdx.x] = a[threadIdx.x];
  __syncthreads();
  for (int d = width / 2; d > 0; d /= 2) s[threadIdx.x] += s[threadIdx.x ^ d];  //~ implicit-warp-sync
}

__global__ void wide_load_of_narrow_stores(int2* out, const int* in) {
  __shared__ int s[64];
  s[threadIdx.x] = in[threadIdx.x];
  if (threadIdx.x % 2 == 0) out[threadIdx.x / 2] = reinterpret_cast<int2*>(s)[threadIdx.x / 2];  //~ implicit-warp-sync
}

__global__ void counter_not_yet_cleared(int* out) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  atomicAdd(&count, 1);  //~ thread-order
  __syncthreads();
  out[threadIdx.x] = count;
}

__global__ void one_thread_by_argument(int* out, int chosen) {
  if (threadIdx.x == chosen) *out += threadIdx.x;
}

__global__ void scatter(int* out, const int* to) { out[to[threadIdx.x]] = threadIdx.x; }

__global__ void every_block_adds(int* total, const int* in) {
  if (threadIdx.x == 0) *total += in[blockIdx.x];  //~ thread-order
}

__device__ void swap_through(int slots[64]) {
  slots[threadIdx.x] = slots[threadIdx.x ^ 1];  //~ implicit-warp-sync
}

__global__ void array_parameter(int* a) {
  __shared__ int s[64];
  s[threadIdx.x] = a[threadIdx.x];
  __syncthreads();
  swap_through(s);
}

__global__ void exchange_under_a_test_of_data(int* a) {
  __shared__ int s[64];
  if (a[threadIdx.x] % 2 == 0) {
    s[threadIdx.x] = 1;
    a[threadIdx.x] = s[threadIdx.x ^ 5];  //~ implicit-warp-sync
  }
}

template <class T> struct Scratch { __device__ T* pointer(); };
template <> struct Scratch<int> { __device__ int* pointer() { extern __shared__ int ints[]; return ints; } };

template <class T, class Op> __global__ void memory_from_a_helper(T* a, Op op) {
  Scratch<T> memory;
  volatile T* s = memory.pointer();
  if (threadIdx.x < 32) s[threadIdx.x] = op(s[threadIdx.x], s[threadIdx.x + 16]);  //~ implicit-warp-sync
}

__device__ int chosen;

__global__ void every_block_stores_the_same(int* a, int n) {
  chosen = n;
  a[blockIdx.x * blockDim.x + threadIdx.x] = chosen;
}

__global__ void flag_raised_two_ways(int* a) {
  __shared__ int flag;
  if (a[threadIdx.x] > 0) atomicExch(&flag, 1);
  if (a[threadIdx.x] < 0) flag = 1;
}

template <bool Backward> __device__ void layout_picked_by_a_flag(volatile int* s) {
  int i = Backward ? 2 * threadIdx.x - threadIdx.x % 32 : threadIdx.x + 32;
  s[i] += s[i + 1];  //~ implicit-warp-sync
}

template <class T> __global__ void wide_stores_into_an_unknown_type(const int4* in) {
  __shared__ T s[2048];
  *reinterpret_cast<int4*>(&s[threadIdx.x * 8]) = in[threadIdx.x];
}

template <int N> struct Vector {
  float parts[N];
  __device__ float& operator[](int i) { return parts[i]; }
};

template <int N> __global__ void local_vectors(float* out) {
  Vector<N> sums[2] = {};
  sums[0][1] += out[threadIdx.x];
  out[threadIdx.x] = sums[0][1];
}

__global__ void search_with_one_answer(int* at, const int* sorted, int key) {
  if (sorted[threadIdx.x] <= key && sorted[threadIdx.x + 1] > key) *at = threadIdx.x;
}

void launch(float* f, int* a, int n) {
  slot_reused_on_the_next_row<<<1, 64>>>(f, f, n);
  double_buffer<<<1, 64>>>(a, n);
  all_store_one_value<<<1, 64>>>(a, n);
  halving_from_an_argument<<<1, 32>>>(a, n);
  wide_load_of_narrow_stores<<<1, 64>>>((int2*)f, a);
  counter_not_yet_cleared<<<1, 64>>>(a);
  one_thread_by_argument<<<1, 64>>>(a, n);
  scatter<<<1, 64>>>(a, a);
  array_parameter<<<1, 64>>>(a);
  every_block_stores_the_same<<<4, 64>>>(a, n);
  flag_raised_two_ways<<<1, 64>>>(a);
  search_with_one_answer<<<1, 64>>>(a, a, n);
  every_block_adds<<<4, 64>>>(a, a);
}

template <int Side> __global__ void square_tile(int* a) {
  __shared__ int tile[Side][Side];
  tile[threadIdx.y][threadIdx.x] = a[threadIdx.y * Side + threadIdx.x];
}

void launch_square(int* a, bool large) {
  int side = large ? 32 : 16;
  dim3 threads(side, side);
  if (side == 16) square_tile<16><<<1, threads>>>(a); else square_tile<32><<<1, threads>>>(a);
}

__global__ void rotation_by_an_argument(int* a, int by) {
  __shared__ volatile int s[32];
  s[threadIdx.x] = a[threadIdx.x];
  a[threadIdx.x] = s[(threadIdx.x + by) % 32];  //~ implicit-warp-sync
}

__global__ void last_block_taken_to_run_last(int* parts, int* total) {
  parts[blockIdx.x] = 1;
  if (blockIdx.x == gridDim.x - 1)
    for (int block = 0; block < gridDim.x; block++) *total += parts[block];  //~ thread-order
}

void launch_more(int* a, int n) {
  rotation_by_an_argument<<<1, 32>>>(a, n);
  last_block_taken_to_run_last<<<4, 1>>>(a, a + 4);
}

template <class Storage> __device__ int posted_through_an_unknown_class(Storage storage, int value) {
  if (threadIdx.x >= Storage::LANES) return 0;
  if (threadIdx.x == 0) storage.slots[1] = value;
  return storage.slots[1];  //~ implicit-warp-sync
}

__global__ void every_thread_clamps(int* a, int n) {
  __shared__ int at;
  if (threadIdx.x == 0) at = a[0];
  __syncthreads();
  at = min(at, n);
}

void launch_clamp(int* a, int n) { every_thread_clamps<<<1, 64>>>(a, n); }

__global__ void only_the_writer_uses_the_old_value(int* a) {
  const int old = a[0];
  if (threadIdx.x == 0) a[0] = old + 2;
}

__global__ void every_thread_stores_twice(int* a, int n) {
  if (n > 3) a[0] = n;
  a[0] = 2 * n;
}

void launch_harmless(int* a, int n) {
  only_the_writer_uses_the_old_value<<<1, 64>>>(a);
  every_thread_stores_twice<<<1, 64>>>(a, n);
}

void launch_square_by_switch(int* a, int n) {
  int side = 8;
  if (n > 100) side = 32;
  dim3 threads(side, side);
  switch (side) {
    case 8: square_tile<8><<<1, threads>>>(a); break;
    case 32: square_tile<32><<<1, threads>>>(a); break;
  }
}

__global__ void table_in_shared_memory_if_it_fits(float* a, const float* table, bool fits) {
  __shared__ float s[256];
  if (fits) s[threadIdx.x] = table[threadIdx.x];
  const float* weights = fits ? s : table;
  a[threadIdx.x] = weights[255 - threadIdx.x];  //~ thread-order
}

__global__ void axes_named_only_in_a_message(float* a) {
  __shared__ float s[256];
  if (a[0] < 0) printf("bad input in thread %d, %d, %d", threadIdx.x, threadIdx.y, threadIdx.z);
  s[threadIdx.x] = a[threadIdx.x + 1];
  __syncthreads();
  s[threadIdx.x] += 1;
  __syncthreads();
  a[threadIdx.x + 1] = s[blockDim.x - 1 - threadIdx.x];
}

__global__ void table_filled_through_pointers(float* a) {
  __shared__ float sines[256], cosines[256];
  sincosf(a[threadIdx.x], &sines[threadIdx.x], &cosines[threadIdx.x]);
  a[threadIdx.x] = cosines[255 - threadIdx.x];  //~ thread-order
}

__global__ void own_slot_that_others_add_to(float* a) {
  extern __shared__ float sums[];
  sums[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&sums[threadIdx.x % 32], a[threadIdx.x]);
  a[threadIdx.x] = sums[threadIdx.x];  //~ thread-order
}

__global__ void maximum_by_sign_of_a_butterfly(int* a) {
  __shared__ int most;
  int x = a[threadIdx.x];
  for (int d = 16; d > 0; d /= 2) x = max(x, __shfl_xor_sync(~0u, x, d));
  if (threadIdx.x % 32 == 0 && x != 0) atomicMax(&most, x);
  a[threadIdx.x] = most;  //~ thread-order
}

__global__ void one_bucket_holds_the_rank(const int* sums, int* out, int rank) {
  __shared__ int bits;
  for (int i = threadIdx.x + 1; i < 1024; i += blockDim.x) {
    if (sums[i - 1] < rank && sums[i] >= rank) bits |= i;
  }
  __syncthreads();
  out[threadIdx.x] = bits;
}
void run_buckets(int* a) { one_bucket_holds_the_rank<<<1, 256>>>(a, a + 1024, a[0]); }

__global__ void diagonal_of_each_row(const int* columns, const float* values, float* out) {
  __shared__ float diagonal[8];
  if (columns[threadIdx.x] == threadIdx.x / 32) diagonal[threadIdx.x / 32] = values[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = values[threadIdx.x] / diagonal[threadIdx.x / 32];
}

__global__ void highest_bit_names_an_earlier_slot(int* a) {
  __shared__ int s[48];
  if (threadIdx.x < 16) s[threadIdx.x] = a[threadIdx.x];
  __syncthreads();
  if (threadIdx.x < 16) s[16 + threadIdx.x] = s[31 - __clz(a[threadIdx.x] & 0xffff | 1)];
  __syncthreads();
  a[threadIdx.x] = s[16 + threadIdx.x % 16];
}

__global__ void step_is_the_true_size_of_the_block(const int* in, int* out) {
  __shared__ int s[256];
  for (int i = threadIdx.x; i < 256; i += 128) s[i] = in[blockIdx.x * 256 + i] + threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = s[255 - threadIdx.x];
}

__global__ void row_is_cut_to_its_length(const int* in, int* out, int n) {
  __shared__ int s[4][64];
  const int length = min(16, n) * 4;
  if (threadIdx.x < length) s[0][threadIdx.x] = in[threadIdx.x];
  if (threadIdx.x < length) s[1][threadIdx.x] = in[n + threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x / 64][threadIdx.x % 64];
}
void run_rows(int* a, int n) { row_is_cut_to_its_length<<<1, 128>>>(a, a + 1024, n); }
