// The callee's trips come from a local array that only the guarded threads fill.
// expect: fixed divergent-barrier
#include "harness.h"

__device__ void repeat(int* to, const int (&trips)[1]) {
  for (int i = 0; i < trips[0]; i++) {
    *to += 1;
    __syncthreads();
  }
}

__global__ void count(int* out, int n) {
  int trips[1] = {0};
  if (threadIdx.x < 40) {
    trips[0] = n;
    repeat(out + threadIdx.x, trips);
  }
  out[threadIdx.x] += 10;
}

int main() {
  int* out = device_zeros<int>(64);
  count<<<1, 64>>>(out, sample(1) % 3 + 2);
  expect(out, 64, [](int t) { return t < 40 ? sample(1) % 3 + 12 : 10; });
}
