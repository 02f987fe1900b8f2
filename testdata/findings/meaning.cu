// What C++ does without saying so: copies, designators, bit-fields, casts and default initialisers.
struct Place { int base, lane; };
struct Own { int unused; int lane = threadIdx.x; };
struct Made { int lane; __device__ Made() : lane(threadIdx.x) {} };
struct Holder { int unused; Made made; };
struct Packed { unsigned low : 3; unsigned rest : 29; };
struct Nested { int2 pair; int last; };
struct Plain { __device__ virtual int limit() { return 1024; } };
struct Narrow : Plain { __device__ int limit() override { return 16; } };

__global__ void lambda_keeps_its_copy() {
  int x = threadIdx.x;
  auto low = [=] { return x < 16; };
  x = 0;
  if (low()) __syncthreads();  //~ divergent-barrier
}
__global__ void lambda_sees_a_later_value() {
  int x = threadIdx.x;
  auto low = [&] { return x < 16; };
  x = 0;
  if (low()) __syncthreads();
}
__global__ void lambda_changes_only_its_copy() {
  int x = 0;
  auto set = [x]() mutable { x = threadIdx.x; };
  set();
  if (x < 16) __syncthreads();
}
__global__ void lambda_declares_a_variable() {
  auto low = [lane = threadIdx.x] { return lane < 16; };
  if (low()) __syncthreads();  //~ divergent-barrier
}
__global__ void designated() {
  Place place = {.lane = (int)threadIdx.x};
  if (place.base < 16) __syncthreads();
  if (place.lane < 16) __syncthreads();  //~ divergent-barrier
}
__global__ void field_initialiser() {
  Own own;
  if (own.lane < 16) __syncthreads();  //~ divergent-barrier
}
__global__ void constructor_of_a_part() {
  Holder holder;
  if (holder.made.lane < 16) __syncthreads();  //~ divergent-barrier
}
__global__ void inner_braces_left_out() {
  Nested nested = {0, (int)threadIdx.x, 0};
  if (nested.last < 16) __syncthreads();
  if (nested.pair.y < 16) __syncthreads();  //~ divergent-barrier
}
__global__ void bit_field() {
  Packed packed;
  packed.low = threadIdx.x;
  if (packed.low < 8) __syncthreads();
  if (packed.low < 4) __syncthreads();  //~ divergent-barrier
}
__global__ void bits_of_a_float() {
  float one = 1.0f;
  if (threadIdx.x < __builtin_bit_cast(int, one)) __syncthreads();
  if (threadIdx.x < reinterpret_cast<int&>(one)) __syncthreads();
}
__global__ void qualified_call_is_not_overridden() {
  Narrow narrow;
  if (threadIdx.x < narrow.Plain::limit()) __syncthreads();
  if (threadIdx.x < narrow.limit()) __syncthreads();  //~ divergent-barrier
}
__device__ void quit() { asm volatile("exit;"); }
__global__ void exit_in_ptx() {
  if (threadIdx.x >= 16) quit();
  __syncthreads();  //~ barrier-after-exit
}

void run() {
  lambda_keeps_its_copy<<<1, 64>>>();
  lambda_sees_a_later_value<<<1, 64>>>();
  lambda_changes_only_its_copy<<<1, 64>>>();
  lambda_declares_a_variable<<<1, 64>>>();
  designated<<<1, 64>>>();
  field_initialiser<<<1, 64>>>();
  constructor_of_a_part<<<1, 64>>>();
  inner_braces_left_out<<<1, 64>>>();
  bit_field<<<1, 64>>>();
  bits_of_a_float<<<1, 64>>>();
  qualified_call_is_not_overridden<<<1, 64>>>();
  exit_in_ptx<<<1, 64>>>();
}
