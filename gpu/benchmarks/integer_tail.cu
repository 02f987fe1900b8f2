// Each warp sums 128 rows of 32 integers, so that the volatile tail is nearly all the work.
#include "timing.h"

__global__ void row_sums(float* out, const float* in) {
  __shared__ volatile int v[256];
  const int t = threadIdx.x, lane = t & 31, i = blockIdx.x * 256 + t;
  const int x = int(1000 * in[i]);
  int total = 0;
  for (int row = 0; row < 128; row++) {
    v[t] = x + row;
    if (lane < 16) {
      v[t] += v[t + 16];
      v[t] += v[t + 8];
      v[t] += v[t + 4];
      v[t] += v[t + 2];
      v[t] += v[t + 1];
    }
    if (lane == 0) total += v[t];
  }
  if (lane == 0) out[i / 32] = total;
}

int main() { return measure([](float* out, const float* in) { row_sums<<<4096, 256>>>(out, in); }); }
