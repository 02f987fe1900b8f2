// The steps have no guard, so lanes 16 to 31 read the next warp's slots. Nothing comes of what they get.
// expect: fixed implicit-warp-sync
#include "harness.h"

__global__ void row_sums(int* out, const int* in, int rows) {
  __shared__ volatile int partial[128 + 16];
  const int t = threadIdx.x, lane = t & 31;
  for (int row = t / 32; row < rows; row += 4) {
    int sum = in[row * 32 + lane];
    partial[t] = sum;
    for (int d = 16; d > 0; d /= 2) partial[t] = sum = sum + partial[t + d];
    if (lane == 0) out[row] = partial[t];
  }
}

int main() {
  int* out = device_zeros<int>(10);
  row_sums<<<1, 128>>>(out, device_array<int>(320, sample), atoi("10"));
  expect(out, 10, [](int row) {
    int sum = 0;
    for (int lane = 0; lane < 32; lane++) sum += sample(row * 32 + lane);
    return sum;
  });
}
