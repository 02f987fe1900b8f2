// Addresses that differ in their symbols, and barriers that a block may skip.
__global__ void reversed_by_an_argument(int* a, int n) {
  extern __shared__ int s[];
  if (threadIdx.x >= n) return;
  s[threadIdx.x] = a[threadIdx.x];
  a[threadIdx.x] = s[n - 1 - threadIdx.x];  //~ thread-order
}

__global__ void two_arrays_in_one_pool(int* a, int n) {
  extern __shared__ int s[];
  s[threadIdx.x] = a[threadIdx.x];
  s[n + threadIdx.x] = -a[threadIdx.x];
  a[threadIdx.x] = s[threadIdx.x] * s[n + threadIdx.x];
}

__global__ void rows_no_longer_than_a_warp(int* a, int n) {
  extern __shared__ int s[];
  int* row = s + threadIdx.x / 32 * 32;
  if (threadIdx.x % 32 < n) row[threadIdx.x % 32] = threadIdx.x;
  __syncwarp();
  if (threadIdx.x % 32 < n) a[threadIdx.x] = row[n - 1 - threadIdx.x % 32];
}

template <int Width> __global__ void leaders_of_unknown_groups(int* a) {
  extern __shared__ int s[];
  if (threadIdx.x % Width == 0) s[threadIdx.x / Width] = a[threadIdx.x];
  if (threadIdx.x < 2) a[threadIdx.x] = s[1 - threadIdx.x];  //~ thread-order
}

__global__ void table_read_by_key(int* a, const int* keys) {
  extern __shared__ int s[];
  s[threadIdx.x] = 0;
  __syncthreads();
  s[threadIdx.x] = a[threadIdx.x];
  a[threadIdx.x] = s[keys[threadIdx.x]];  //~ thread-order
}

__global__ void own_stack(int* a, const int* depths) {
  extern __shared__ int s[];
  s[threadIdx.x * 4] = a[threadIdx.x];
  a[threadIdx.x] = s[threadIdx.x * 4 + depths[threadIdx.x]];
}

__global__ void next_scatter_overtakes_the_gather(int* a, const int* ranks, int passes) {
  __shared__ int s[128];
  int key = a[threadIdx.x];
  for (int pass = 0; pass < passes; pass++) {
    s[ranks[key]] = key;  //~ thread-order
    __syncthreads();
    key = s[threadIdx.x];
  }
  a[threadIdx.x] = key;
}

__global__ void skipped_trip(int* a, const int* live, int trips) {
  __shared__ int s[128];
  for (int trip = 0; trip < trips; trip++) {
    s[threadIdx.x] = a[trip * 128 + threadIdx.x];  //~ thread-order
    __syncthreads();
    a[trip * 128 + threadIdx.x] = s[127 - threadIdx.x];
    if (!live[trip]) continue;
    __syncthreads();
  }
}

__global__ void no_barrier_after_the_last_trip(int* a, int trips) {
  __shared__ int s[128];
  for (int trip = 0; trip < trips; trip++) {
    s[threadIdx.x] = a[trip * 128 + threadIdx.x];
    __syncthreads();
    a[trip * 128 + threadIdx.x] = s[127 - threadIdx.x];
    if (trip != trips - 1) __syncthreads();
  }
}

__global__ void two_races_in_one_kernel(int* a) {
  __shared__ int s[128], r[128];
  s[threadIdx.x] = a[threadIdx.x];
  int x = s[127 - threadIdx.x];  //~ thread-order
  __syncthreads();
  r[threadIdx.x] = x;
  a[threadIdx.x] = r[127 - threadIdx.x];  //~ thread-order
}

__global__ void pivot_is_never_stored(int* a) {
  __shared__ int s[128];
  s[threadIdx.x] = a[threadIdx.x];
  __syncthreads();
  if (s[threadIdx.x] == 0 && s[7] != 0) s[threadIdx.x] = 1;
  __syncthreads();
  a[threadIdx.x] = s[127 - threadIdx.x];
}

__global__ void lock_taken_in_the_body(int* a) {
  __shared__ int lock, total;
  for (;;)
    if (atomicExch(&lock, 1) == 0) break;
  total += a[threadIdx.x];
  atomicExch(&lock, 0);
}

__global__ void at_a_distance(int* a, int by) { a[threadIdx.x] += a[threadIdx.x + by]; }  //~ thread-order

__global__ void halves_kept_apart(int* a, int half) {
  if (threadIdx.x < half) a[threadIdx.x] += a[threadIdx.x + half];
}

__global__ void blocks_wrap(int* sums, const int* a) {
  if (threadIdx.x == 0) sums[blockIdx.x % 3] += a[blockIdx.x];  //~ thread-order
}

__global__ void one_block_of_each_pair(int* sums, const int* a) {
  if (threadIdx.x == 0 && blockIdx.x % 2 == 0) sums[blockIdx.x / 2] = a[blockIdx.x];
}

__global__ void index_without_the_block(int* out, const int* a) {
  out[threadIdx.x] = a[blockIdx.x * 128 + threadIdx.x];  //~ thread-order
}

__global__ void first_layer_clears(float* out, const float* a) {
  if (blockIdx.y == 0) out[blockIdx.x * 128 + threadIdx.x] = 0;
  atomicAdd(&out[blockIdx.x * 128 + threadIdx.x], a[blockIdx.y]);  //~ thread-order
}

__global__ void scan_in_global_memory(int* a) {
  for (int d = 1; d < 32; d *= 2)
    if (threadIdx.x % 32 >= d) a[threadIdx.x] += a[threadIdx.x - d];  //~ implicit-warp-sync
}

__global__ void lanes_leave_with_the_loop(int* a, int n) {
  for (int i = threadIdx.x; i < n; i += 128) {
    a[i]++;
    __syncwarp();
  }
}

void launch(int* a, float* f, int n) {
  reversed_by_an_argument<<<1, 128, 512>>>(a, n);
  two_arrays_in_one_pool<<<1, 128, 1024>>>(a, n);
  rows_no_longer_than_a_warp<<<1, 128, 512>>>(a, n);
  table_read_by_key<<<1, 128, 512>>>(a, a);
  own_stack<<<1, 128, 2048>>>(a, a);
  next_scatter_overtakes_the_gather<<<1, 128>>>(a, a, n);
  skipped_trip<<<1, 128>>>(a, a, n);
  no_barrier_after_the_last_trip<<<1, 128>>>(a, n);
  two_races_in_one_kernel<<<1, 128>>>(a);
  pivot_is_never_stored<<<1, 128>>>(a);
  lock_taken_in_the_body<<<1, 32>>>(a);
  at_a_distance<<<1, 128>>>(a, n);
  halves_kept_apart<<<1, 128>>>(a, n);
  blocks_wrap<<<n, 128>>>(a, a);
  one_block_of_each_pair<<<n, 128>>>(a, a);
  index_without_the_block<<<n, 128>>>(a, a);
  first_layer_clears<<<dim3(n, n), 128>>>(f, f);
  scan_in_global_memory<<<1, 128>>>(a);
  lanes_leave_with_the_loop<<<1, 128>>>(a, n);
}

// No launch is in sight for the rest.
__global__ void posted_to_any_block(int* a) {
  __shared__ int first;
  if (threadIdx.x == 0) first = a[0];
  a[threadIdx.x + 1] = first;  //~ thread-order
}

__global__ void own_columns_in_a_block_of_64(int* a) {
  extern __shared__ int s[];
  s[threadIdx.x] = a[threadIdx.x];
  s[threadIdx.x + 64] = a[threadIdx.x + 64];
  a[threadIdx.x] = s[threadIdx.x] * s[threadIdx.x + 64];
}

__global__ void written_for_one_warp(int* a) {
  __shared__ int first;
  if (threadIdx.x == 0) first = a[0];
  __syncwarp();
  a[threadIdx.x + 1] = first;
}

__global__ void trips_differ_by_warp(int* a, int rows) {
  for (int row = threadIdx.x / 32; row < rows; row += blockDim.x / 32) __syncthreads();  //~ divergent-barrier
}

template <int Step> __device__ void fold(volatile int* s, int t) {
  if (t < Step) s[t] += s[t + Step];
  if constexpr (Step > 32) fold<Step / 2>(s, t);  //~ thread-order
}

template <int Threads> __global__ void steps_by_recursion(int* a) {
  __shared__ int s[Threads];
  s[threadIdx.x] = a[threadIdx.x];
  __syncthreads();
  fold<Threads / 2>(s, threadIdx.x);
  __syncthreads();
  a[threadIdx.x] = s[threadIdx.x % 32];
}

__global__ void rows_as_long_as_a_quotient(int* a, int all, int rows) {
  __shared__ int s[1024];
  s[threadIdx.y * (all / rows) + threadIdx.x] = a[threadIdx.y * 64 + threadIdx.x];
  __syncthreads();
  a[threadIdx.y * 64 + threadIdx.x] = s[threadIdx.x];
}

__device__ int first_lanes_keep_the_sum(int* s, int mine, int lanes) {
  s[threadIdx.x] = mine;
  __syncthreads();
  if (threadIdx.x < 32) mine += s[threadIdx.x + 32];
  if (threadIdx.x < lanes) s[threadIdx.x] = mine;
  return mine;
}

template <class... Indices> __device__ int* element(int* first, Indices... indices) {
  int at[] = {indices...};
  return first + at[0] * 1024 + at[1];
}

__global__ void own_element_through_a_pack(int* a) { *element(a, (int)blockIdx.x, (int)threadIdx.x) = threadIdx.x; }

__global__ void one_bucket_holds_the_answer(int* counts, int* bits, int k) {
  if (counts[threadIdx.x] < k && counts[threadIdx.x + 1] >= k) *bits |= threadIdx.x;
}

void launch_later(int* a, int* b, int n) {
  own_element_through_a_pack<<<n, 128>>>(a);
  one_bucket_holds_the_answer<<<1, 128>>>(a, b, n);
}

template <int N> struct Parts {
  int part[N];
};

template <int N> __global__ void own_object_of_unknown_size(int* a) {
  __shared__ Parts<N> s[256];
  for (int i = 0; i < N; i++) s[threadIdx.x].part[i] = a[threadIdx.x * N + i];
  a[threadIdx.x * N] = s[threadIdx.x].part[0];
}

struct Meeting {
  __device__ void operator()(int, int, int) { __syncthreads(); }
};

template <class Visit> __device__ void first_lanes_visit(Visit visit) {
  if (threadIdx.x < 8) visit(1, 2, 3);
  __syncwarp();
}

__global__ void two_layers_with_unknown_strides(int* a, int row, int layer) {
  __shared__ int s[1024];
  for (int pass = 0; pass < 2; pass++) s[pass * layer * 2 + threadIdx.z * layer + threadIdx.y * row + threadIdx.x] = a[threadIdx.x + pass];
}

__global__ void exchange_at_a_wrapped_key(unsigned* a, const unsigned* keys) {
  const int lane = threadIdx.x % 32, first = blockIdx.x * blockDim.x + threadIdx.x - lane;
  a[first + lane] = keys[first + lane] * 3;
  const unsigned other = a[first + (keys[first + lane] & 31)];  //~ implicit-warp-sync
  __syncwarp();
  a[first + lane] = other;
}

__global__ void second_buffer_only_if_asked_for(int* a, int n, int buffers) {
  extern __shared__ int s[];
  int* next = buffers == 2 ? s + n : s;
  if (threadIdx.x < n) s[threadIdx.x] = a[n + threadIdx.x];
  __syncthreads();
  if (buffers > 1 && threadIdx.x < n) next[threadIdx.x] = a[threadIdx.x];
  if (threadIdx.x < n) a[threadIdx.x] = s[n - 1 - threadIdx.x];
}

struct Queue {
  int items[128];
  int length;
};

__global__ void index_stays_in_its_member(const int* a, int* out, int n) {
  __shared__ Queue queues[4];
  Queue* own = &queues[threadIdx.y];
  for (int i = threadIdx.x; i < n; i += 64) own->items[i] = a[i] + threadIdx.y;
  __syncthreads();
  out[threadIdx.y * 64 + threadIdx.x] = own->items[63 - threadIdx.x];
}
void run_queues(int* a, int n) { index_stays_in_its_member<<<1, dim3(64, 4)>>>(a, a + n, n); }
