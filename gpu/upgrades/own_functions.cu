// Overloads that the toolkit now has itself, and an operator with no execution space. No toolkit for today's GPUs
// builds this as it is.
#include "expect.h"

__device__ double atomicAdd(double* address, double value) {
  unsigned long long* bits = (unsigned long long*)address;
  unsigned long long seen = *bits, expected;
  do {
    expected = seen;
    seen = atomicCAS(bits, expected, __double_as_longlong(value + __longlong_as_double(expected)));
  } while (seen != expected);
  return __longlong_as_double(seen);
}

__device__ inline double __shfl_xor(double value, int lanes, int width = 32) {
  const int high = __shfl_xor(__double2hiint(value), lanes, width);
  return __hiloint2double(high, __shfl_xor(__double2loint(value), lanes, width));
}

inline float2 operator+(float2 a, float2 b) { return make_float2(a.x + b.x, a.y + b.y); }

__global__ void add(double* total) {
  const double other = __shfl_xor(threadIdx.x + 0.5, 1);
  atomicAdd(total, other);
  syncthreads();
  if (threadIdx.x == 0) results[0] = (make_float2(*total, 0) + make_float2(other, 0)).x;
}

int main() {
  add<<<1, 32>>>(upload(std::vector<double>{0}));
  EXPECT_RESULTS(513.5);
}
