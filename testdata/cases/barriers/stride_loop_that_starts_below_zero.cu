// The halo makes the first two indices negative, and the unsigned test keeps just those two threads out.
// expect: fixed divergent-barrier
#include "harness.h"

__global__ void mark(int* out, unsigned n, int first) {
  for (int i = blockIdx.x * 64 - 2 + threadIdx.x; i < n; i += 64) {
    __syncthreads();
    out[i] = 1;
  }
  for (unsigned i = first + threadIdx.x; i < n; i += 64) {
    __syncthreads();
    out[i] += 2;
  }
}

int main() {
  int* out = device_zeros<int>(100);
  mark<<<1, 64>>>(out, 100, -2);
  expect(out, 100, [](int i) { return 3 * (i % 64 < 62); });
}
