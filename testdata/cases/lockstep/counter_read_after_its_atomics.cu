// Lane 0 clears its warp's counter, all lanes add to it, and lane 0 reads it. Both hand-overs need a sync.
// expect: fixed implicit-warp-sync
#include "harness.h"

__global__ void count_large(int* counts, const int* rows, int width) {
  __shared__ int large[2];
  const int lane = threadIdx.x % 32, row = threadIdx.x / 32;
  if (lane == 0) large[row] = 0;
  for (int i = lane; i < width; i += 32)
    if (rows[row * width + i] > 50) atomicAdd(&large[row], 1);
  if (lane == 0) counts[row] = large[row];
}

int main() {
  const int width = atoi("100");
  int* rows = device_array<int>(2 * width, sample);
  int* counts = device_zeros<int>(2);
  count_large<<<1, 64>>>(counts, rows, width);
  int wanted[2] = {};
  for (int i = 0; i < 2 * width; i++) wanted[i / width] += sample(i) > 50;
  expect(counts, 2, [&](int row) { return wanted[row]; });
}
