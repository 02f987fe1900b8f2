// Calls that the text does not spell, and lvalues that stand for others.
struct Phase { __device__ ~Phase() { __syncthreads(); } };
template <class T> struct Scope { T tag; __device__ ~Scope() { __syncthreads(); } };
struct Holder { Phase phase; };
struct Heir : Phase {};
__device__ Phase begin_phase() { return Phase(); }

__global__ void destructor_orders(int* a) {
  __shared__ int s[64];
  int t = threadIdx.x;
  { Phase phase; s[t] = a[t]; }
  { Scope<int> scope; a[t] = s[63 - t]; }
  { Holder holder; s[t] = 2 * a[t]; }
  { Heir heir; a[t] = s[63 - t]; }
  { const Phase& phase = begin_phase(); s[t] = 3 * a[t]; }
  a[t] = s[63 - t];
}

__global__ void destructor_comes_too_late(int* a) {
  __shared__ int s[64];
  int t = threadIdx.x;
  Phase phase = begin_phase();
  s[t] = a[t];
  a[t] = s[63 - t]; //~ thread-order
}

__global__ void destructor_under_a_guard(int* a, int n) {
  if (threadIdx.x < n) { Scope<float> scope; a[threadIdx.x]++; } //~ divergent-barrier
}

__global__ void temporary_under_a_guard(int n) {
  if (threadIdx.x < n) Phase(); //~ divergent-barrier
}

__global__ void destructor_on_a_jump(int* a, int n) {
  for (int i = 0; i < n; i++) {
    Phase phase; //~ divergent-barrier
    if (a[threadIdx.x] > i) continue;
    a[threadIdx.x]++;
  }
}

template <class T> struct Strided {
  T first, last;
  struct Iterator {
    T at;
    __device__ T operator*() const { return at; }
    __device__ Iterator& operator++() { at += blockDim.x; return *this; }
    __device__ bool operator!=(const Iterator& end) const { return at < end.at; }
  };
  __device__ Iterator begin() const { return {first}; }
  __device__ Iterator end() const { return {last}; }
};

__global__ void ragged_range(int* a, int n) {
  for (int i : Strided<int>{(int)threadIdx.x, n}) { a[i]++; __syncthreads(); } //~ divergent-barrier
}

__global__ void even_range(int* a, int n) {
  for (int i : Strided<int>{0, n}) { a[i + threadIdx.x]++; __syncthreads(); }
}

struct Row {
  int* data;
  int length;
  __device__ int* begin() const { return data; }
  __device__ int* end() const { return data + length; }
};

__global__ void rows_of_their_own_length(int* a, const int* lengths) {
  Row row = {a + 1024 * threadIdx.x, lengths[threadIdx.x]};
  for (int& x : row) { x++; __syncthreads(); } //~ divergent-barrier
}

__global__ void rows_of_one_length(int* a, int length) {
  Row row = {a + 1024 * threadIdx.x, length};
  for (int& x : row) { x++; __syncthreads(); }
}

struct Step { __device__ virtual void run() {} };
struct Waits : Step { __device__ void run() { __syncthreads(); } };
struct Idles : Step { __device__ void run() {} };

__global__ void known_override(int n) {
  Waits waits;
  Step* step = &waits;
  if (threadIdx.x < n) step->run(); //~ divergent-barrier
}

__global__ void known_harmless_override(int n) {
  Idles idles;
  Step& step = idles;
  if (threadIdx.x < n) step.run();
}

__global__ void unknown_override(Step* step, int n) {
  step->run();
  if (threadIdx.x < n) step->run(); //~ divergent-barrier
}

__device__ int share(int v, float) { __syncthreads(); return v; }
__device__ int keep(int v, float) { return v; }

template <int (*F)(int, float)> __global__ void given_share(int* a, int n) {
  if (threadIdx.x < n) a[threadIdx.x] = F(n, 1.f); //~ divergent-barrier
}

template <int (*F)(int, float)> __global__ void given_keep(int* a, int n) {
  if (threadIdx.x < n) a[threadIdx.x] = F(n, 1.f);
}

__global__ void known_pointers(int* a, int n) {
  int (*first)(int, float) = &keep, (*second)(int, float) = share;
  if (threadIdx.x < n) a[threadIdx.x] = (*first)(n, 1.f);
  if (threadIdx.x < n) a[threadIdx.x] = (*second)(n, 1.f); //~ divergent-barrier
}

__global__ void unknown_pointers(int* a, int (*fitting)(int, float), int (*other)(int), int n) {
  if (threadIdx.x < n) a[threadIdx.x] = other(n);
  if (threadIdx.x < n) a[threadIdx.x] = fitting(n, 1.f); //~ divergent-barrier
}

__global__ void write_to_a_choice(int* a) {
  int odd = 0, even = 0, other = 0;
  int& mine = threadIdx.x & 1 ? odd : even;
  odd = 0;
  mine = 1;
  if (odd + even + other == 1) __syncthreads();
  if (odd) __syncthreads(); //~ divergent-barrier
}

__global__ void anonymous_union(int* a) {
  union { int key; float weight; };
  key = a[0];
  if (key > 20) __syncthreads();
  key = a[threadIdx.x];
  if (key > 30) __syncthreads(); //~ divergent-barrier
}

void launch(int* a, int n) {
  destructor_orders<<<1, 64>>>(a);
  destructor_comes_too_late<<<1, 64>>>(a);
  given_share<share><<<1, 64>>>(a, n);
  given_keep<keep><<<1, 64>>>(a, n);
}
