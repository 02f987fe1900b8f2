// Only for some `n` does a lane store to the slot that the others then read.
// expect: fixed implicit-warp-sync
#include "harness.h"

__global__ void rotate(int* out, int n) {
  const int t = blockIdx.x * 64 + threadIdx.x, lane = threadIdx.x % 32;
  int first = 0;
  if (threadIdx.x < 21) {
    out[t - lane + ((lane + n % 7) & 31)] = t + 1;
    out[t] += out[t - lane];
    first = out[t - lane];
  }
  out[t] += first;
}

int main() {
  int* out = device_zeros<int>(64);
  rotate<<<1, 64>>>(out, 7 * sample(1));
  expect(out, 21, [](int t) { return t + 4; });
}
