// Each warp packs its large values into a queue and reads the queue back at once. The slot that a lane
// stores to depends on the data.
// expect: fixed implicit-warp-sync
#include "harness.h"

__global__ void pack_large(int* out, const int* in) {
  __shared__ int queues[2][32];
  const int lane = threadIdx.x % 32, crew = threadIdx.x / 32, value = in[threadIdx.x];
  const unsigned large = __ballot_sync(0xffffffffu, value > 50);
  if (value > 50) queues[crew][__popc(large & ((1u << lane) - 1))] = value;
  if (lane < __popc(large)) out[threadIdx.x] = queues[crew][lane];
}

int main() {
  int* in = device_array<int>(64, sample);
  int* out = device_zeros<int>(64);
  pack_large<<<1, 64>>>(out, in);
  int wanted[64] = {}, next[2] = {0, 32};
  for (int i = 0; i < 64; i++)
    if (sample(i) > 50) wanted[next[i / 32]++] = sample(i);
  expect(out, 64, [&](int i) { return wanted[i]; });
}
