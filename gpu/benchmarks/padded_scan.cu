// A warp scan with no guards, in which the first lanes add zeros from a pad.
#include "timing.h"

__global__ void row_scans(float* out, const float* in) {
  __shared__ volatile float v[512];
  const int lane = threadIdx.x & 31, at = 2 * threadIdx.x - lane + 32, i = blockIdx.x * 256 + threadIdx.x;
  const float x = in[i];
  float total = 0;
  v[at - 32] = 0;
  for (int row = 0; row < 64; row++) {
    v[at] = x + row;
    for (int d = 1; d < 32; d *= 2) v[at] += v[at - d];
    total += v[at];
  }
  out[i] = total;
}

int main() { return measure([](float* out, const float* in) { row_scans<<<4096, 256>>>(out, in); }); }
