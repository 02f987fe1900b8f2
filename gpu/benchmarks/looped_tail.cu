// A tail written as a loop. Each warp sums 128 rows of 64 values.
#include "timing.h"

__global__ void row_sums(float* out, const float* in) {
  __shared__ volatile float v[8][64];
  const int lane = threadIdx.x & 31, row = threadIdx.x >> 5, i = blockIdx.x * 256 + threadIdx.x;
  const float x = in[i];
  float total = 0;
  v[row][lane + 32] = x + 1;
  for (int round = 0; round < 128; round++) {
    v[row][lane] = x + round;
    for (int d = 32; d > 0; d /= 2) v[row][lane] += v[row][lane + d];
    if (lane == 0) total += v[row][lane];
  }
  if (lane == 0) out[i / 32] = total;
}

int main() { return measure([](float* out, const float* in) { row_sums<<<4096, 256>>>(out, in); }); }
