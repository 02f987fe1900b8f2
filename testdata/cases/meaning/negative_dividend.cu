// A quotient rounds towards 0, so with a negative offset the lanes of a warp do not agree on it.
// expect: fixed legacy-intrinsic
#include "harness.h"

__global__ void rows(int* out, const int* offsets) {
  const int t = threadIdx.x;
  const int row = (t + 32 * offsets[0]) / 32;
  if (row == 0) out[t] = __popc(__ballot(1));
  __syncthreads();
}

int main() {
  int* out = device_zeros<int>(64);
  rows<<<1, 64>>>(out, device_array<int>(1, [](int) { return -1; }));
  expect(out, 64, [](int t) { return t == 0 ? 0 : t < 32 ? 31 : 32; });
}
