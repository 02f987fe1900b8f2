// A tail in which half of the lanes drop out at each step. Each warp sums 128 rows of 32 values.
#include "timing.h"

__global__ void row_sums(float* out, const float* in) {
  __shared__ volatile float v[256];
  const int t = threadIdx.x, lane = t & 31, i = blockIdx.x * 256 + t;
  const float x = in[i];
  float total = 0;
  for (int row = 0; row < 128; row++) {
    v[t] = x + row;
    for (int d = 16; d > 0; d /= 2)
      if (lane < d) v[t] += v[t + d];
    if (lane == 0) total += v[t];
  }
  if (lane == 0) out[i / 32] = total;
}

int main() { return measure([](float* out, const float* in) { row_sums<<<4096, 256>>>(out, in); }); }
