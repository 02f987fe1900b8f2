// The lambda's result is deduced, and is nothing.
// expect: fixed divergent-barrier
#include "harness.h"

__global__ void halve(int* out, const int* in, int n) {
  __shared__ int row[64];
  const int t = threadIdx.x;
  auto phase = [&](int add) {
    if (t >= n) return;
    row[t] = in[t] + add;
    __syncthreads();
    out[t] += row[t / 2];
  };
  phase(0);
  __syncthreads();
  phase(1);
}

int main() {
  int* out = device_zeros<int>(40);
  halve<<<1, 64>>>(out, device_array<int>(40, sample), 40);
  expect(out, 40, [](int t) { return 2 * sample(t / 2) + 1; });
}
