// A histogram for each warp, in which a lane stores a tagged count and tries again if its tag did not survive.
#include "timing.h"

constexpr unsigned COUNT = 0x07ffffffu;

__global__ void histograms(float* out, const float* in) {
  __shared__ volatile unsigned bins[8][256];
  const int t = threadIdx.x, own = t / 32;
  for (int row = 0; row < 8; row++) bins[row][t] = 0;
  __syncthreads();
  unsigned bits = __float_as_uint(in[blockIdx.x * 256 + t]) + t;
  for (int round = 0; round < 32; round++) {
    bits = bits * 1664525u + 1013904223u;
    const unsigned bin = bits >> 24;
    unsigned claim;
    do {
      claim = t << 27 | ((bins[own][bin] & COUNT) + 1);
      bins[own][bin] = claim;
    } while (bins[own][bin] != claim);
  }
  __syncthreads();
  unsigned count = 0;
  for (int row = 0; row < 8; row++) count += bins[row][t] & COUNT;
  out[blockIdx.x * 256 + t] = count;
}

int main() { return measure([](float* out, const float* in) { histograms<<<4096, 256>>>(out, in); }); }
