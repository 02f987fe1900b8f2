// A NaN is neither below a number nor at or above it.
// expect: fixed legacy-intrinsic
#include "harness.h"

__global__ void count(int* out, const float* in) {
  const float v = in[threadIdx.x];
  if (v < 0.5f || v >= 0.5f) out[threadIdx.x] = __popc(__ballot(1));
  __syncthreads();
}

int main() {
  int* out = device_zeros<int>(32);
  count<<<1, 32>>>(out, device_array<float>(32, [](int t) { return t == 5 ? __builtin_nanf("") : 1.0f * t; }));
  expect(out, 32, [](int t) { return t == 5 ? 0 : 31; });
}
