// Only for some `n` does a lane store to the slot that the others then read.
// expect: fixed implicit-warp-sync
#include "harness.h"

__global__ void rotate(int* out, int n) {
  const int t = threadIdx.x;
  if (t < 21) {
    out[(t + n % 7) & 31] = t + 1;
    out[t] += out[0];
    out[32 + t] = out[0];
  }
  __syncthreads();
}

int main() {
  int* out = device_zeros<int>(64);
  rotate<<<1, 32>>>(out, 7 * sample(1));
  expect(out, 21, [](int t) { return t + 2; });
}
