// Templates whose arguments are unknown, and names from headers that are missing.
#include <type_traits>

template <typename T, int N> struct Pack {
  T first;
  T rest[N];
};

template <typename T, int N> __global__ void stored_whole_and_read_by_field(const Pack<T, N>* in, T* out) {
  __shared__ Pack<T, N> s[256];
  s[threadIdx.x] = in[threadIdx.x];
  out[threadIdx.x] = s[255 - threadIdx.x].first;  //~ thread-order
}

template <typename T, int N> __device__ void store(T* to, const Pack<T, N>& from) {
  if constexpr (sizeof(Pack<T, N>) == sizeof(uint2)) {
    *(uint2*)to = (const uint2&)from;
  } else {
    for (int i = 0; i < sizeof(Pack<T, N>) / sizeof(uint4); ++i) ((uint4*)to)[i] = ((const uint4*)&from)[i];
  }
}

template <typename T> __global__ void width_follows_the_type(const Pack<T, 1>* in, float* out) {
  __shared__ float s[256][2];
  store(&s[threadIdx.x][0], in[threadIdx.x]);
  __syncthreads();
  out[threadIdx.x] = s[255 - threadIdx.x][1];
}

struct Optional {
  __device__ int value() const { return 0; }
};

template <typename T> __global__ void one_type_lacks_its_barrier(float* a) {
  __shared__ float s[256];
  s[threadIdx.x] = a[threadIdx.x];
  if (std::is_same<T, float>::value) a[256 + threadIdx.x] = 0;
  if (std::is_same<T, int>::value) __syncthreads();
  a[threadIdx.x] = s[255 - threadIdx.x];  //~ thread-order
}

template <typename T> __global__ void each_type_has_its_barrier(float* a) {
  __shared__ float s[256];
  if (std::is_same<T, float>::value) s[threadIdx.x] = a[threadIdx.x];
  if (!std::is_same<T, float>::value) a[threadIdx.x] = s[255 - threadIdx.x];
  __syncthreads();
}

template <typename Tile> __global__ void read_into_an_unknown_class(float* a, Tile tile) {
  __shared__ float s[256];
  s[threadIdx.x] = a[threadIdx.x];
  tile(0) = s[255 - threadIdx.x];  //~ thread-order
}

struct Shift {
  static __device__ float apply(const float* by, float x) { return x + by[0]; }
};
struct Stretch {
  static __device__ float apply(const float* by, float x) { return x * by[0]; }
};

template <typename Transform> __global__ void table_handed_to_a_policy(float* a, const float* factors) {
  __shared__ float s[256];
  if (threadIdx.x < 4) s[threadIdx.x] = factors[threadIdx.x];
  a[threadIdx.x] = Transform::apply(s, a[threadIdx.x]);  //~ thread-order
}

template <typename T> __global__ void columns_counted_in_another_type(const T* in, float* out) {
  __shared__ float s[256];
  ((T*)s)[threadIdx.x * sizeof(float) / sizeof(T)] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = s[255 - threadIdx.x];
}

template <int Width> __global__ void tail_of_each_group(const float* in, float* out) {
  __shared__ float s[256 + 16];
  float sum = s[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  if (Width > 16) s[threadIdx.x] = sum = sum + s[threadIdx.x + 16];  //~ implicit-warp-sync
  if ((threadIdx.x & (Width - 1)) == 0) out[threadIdx.x / Width] = s[threadIdx.x];
}

template <typename Scan> __global__ void index_set_by_an_unknown_constructor(int* a) {
  __shared__ typename Scan::Storage storage;
  Scan scan(storage);
  a[scan.linear_tid] = threadIdx.x;
}

template <typename T> __global__ void shape_from_an_accessor(torch::PackedTensorAccessor32<T, 2> rows, float* out) {
  __shared__ float first[4];
  for (int row = blockIdx.x; row < rows.size(0); row += gridDim.x) {
    __syncthreads();
    if (threadIdx.x < 4) first[threadIdx.x] = rows[row][threadIdx.x];
    out[row * blockDim.x + threadIdx.x] = first[0] + first[3];  //~ thread-order
  }
}

template <bool Paged> __global__ void flags_that_exclude_each_other(int* a) {
  constexpr bool bulk = !Paged;
  if (!bulk || (threadIdx.x % 32 == 0 && a[0] > 0)) {
    if constexpr (Paged) a[1 + threadIdx.x] = __shfl_sync(~0u, a[1 + threadIdx.x], 0);
  }
}

// Only the specialisations of a vector have bodies, and each stores through the pointer.
template <class T, int N> struct Packet { __device__ void put(T* to) const; };
template <> struct Packet<float, 1> { float x; __device__ void put(float* to) const { *to = x; } };
template <> struct Packet<int, 1> { int x; __device__ void put(int* to) const { *to = x; } };

template <class T, int N> __global__ void through_specialisations(T* a) {
  __shared__ T slots[256];
  Packet<T, N> packet = ((Packet<T, N>*)a)[threadIdx.x];
  packet.put(slots + threadIdx.x);
  a[threadIdx.x] = slots[255 - threadIdx.x]; //~ thread-order
}

// An array in a local union is each thread's own.
typedef union { int2 whole; Missing halves[2]; } Packed;
template <int N> __global__ void packs_in_union(int2* out, const float* in) {
  Packed packed;
  packed.halves[0] = in[threadIdx.x];
  out[threadIdx.x] = packed.whole;
}

// Whichever overloads are meant, both are for the same width.
__device__ void put_row(float* s, int at, const float (&x)[1]) { s[at] = x[0]; }
__device__ void put_row(float* s, int at, const float (&x)[2]) { ((float2*)s)[at] = make_float2(x[0], x[1]); }
__device__ void get_row(float* s, int at, float (&x)[1]) { x[0] = s[at]; }
__device__ void get_row(float* s, int at, float (&x)[2]) { const float2 both = ((float2*)s)[at]; x[0] = both.x; x[1] = both.y; }

template <int N> __global__ void overloads_by_width(float* a) {
  __shared__ float rows[512];
  float* s = rows;
  float x[N] = {a[threadIdx.x]};
  put_row(s, threadIdx.x, x);
  get_row(s, threadIdx.x, x);
  __syncthreads();
  put_row(s, threadIdx.x, x);
  get_row(s, 255 - threadIdx.x, x); //~ thread-order
  a[threadIdx.x] = x[0];
}
