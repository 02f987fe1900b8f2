// With the size unknown, lanes may share a slot as far as the analysis can tell, so the update is split whole.
// expect: fixed implicit-warp-sync
#include "harness.h"

__device__ unsigned scan(unsigned value, volatile unsigned* cell, unsigned size) {
  unsigned at = 2 * threadIdx.x - (threadIdx.x & (size - 1));
  cell[at] = 0;
  at += size;
  cell[at] = value;
  for (unsigned d = 1; d < size; d <<= 1) cell[at] += cell[at - d];
  return cell[at];
}

__global__ void scans(unsigned* out, const unsigned* in, unsigned size) {
  __shared__ unsigned cell[64];
  out[threadIdx.x] = size > 16 ? scan(in[threadIdx.x], cell, 32) : scan(in[threadIdx.x], cell, size);
}

int main() {
  unsigned* out = device_zeros<unsigned>(32);
  scans<<<1, 32>>>(out, device_array<unsigned>(32, sample), atoi("8"));
  expect(out, 32, [](int t) {
    unsigned sum = 0;
    for (int i = t & ~7; i <= t; i++) sum += sample(i);
    return sum;
  });
}
