// What the spare threads pass must keep the argument's type, and the specialisation must keep up with its template.
// expect: fixed divergent-barrier
#include "harness.h"

template <class T, int FLIP> __device__ int swapped(T value) {
  __shared__ T row[64];
  row[threadIdx.x] = value;
  __syncthreads();
  return row[threadIdx.x ^ FLIP] * 10 + sizeof(T);
}

template <> __device__ int swapped<char, 0>(char value) { return value; }

template <class T> __device__ int width_of(T) {
  __syncthreads();
  return sizeof(T);
}

__global__ void swap(int* out, const char* in, int n) {
  const int t = threadIdx.x;
  if (t < n) out[t] = swapped<char, 1>(in[t]) + 10000 * width_of(in[t]) + swapped<char, 0>(0);
}

int main() {
  int* out = device_zeros<int>(40);
  swap<<<1, 64>>>(out, device_array<char>(40, sample), 40);
  expect(out, 40, [](int t) { return sample(t ^ 1) * 10 + 1 + 10000; });
}
