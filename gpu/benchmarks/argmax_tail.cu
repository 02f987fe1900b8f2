// A tail over two arrays. Each warp finds the place of the greatest value in 128 rows.
#include "timing.h"

__global__ void row_peaks(float* out, const float* in) {
  __shared__ volatile float value[256];
  __shared__ volatile int place[256];
  const int t = threadIdx.x, lane = t & 31, i = blockIdx.x * 256 + t;
  const float x = in[i];
  int total = 0;
  for (int row = 0; row < 128; row++) {
    value[t] = fabsf(x * 128 - row);
    place[t] = lane;
    if (lane < 16) {
      for (int d = 16; d > 0; d /= 2) {
        if (value[t + d] > value[t]) {
          value[t] = value[t + d];
          place[t] = place[t + d];
        }
      }
    }
    if (lane == 0) total += place[t];
  }
  if (lane == 0) out[i / 32] = total;
}

int main() { return measure([](float* out, const float* in) { row_peaks<<<4096, 256>>>(out, in); }); }
