// The mechanical port of `while (__any(...))`. Lanes that run apart each stop at their own last trip.
// expect: fixed activemask-misuse
#include "harness.h"

__global__ void rounds_to_drain(int* rounds, const int* levels) {
  int level = levels[threadIdx.x], count = 0;
  while (__any_sync(__activemask(), level > 0)) {
    level -= 9;
    count++;
  }
  rounds[threadIdx.x] = count;
}

int main() {
  int* levels = device_array<int>(64, sample);
  int* rounds = device_zeros<int>(64);
  rounds_to_drain<<<1, 64>>>(rounds, levels);
  int highest[2] = {};
  for (int i = 0; i < 64; i++)
    if (sample(i) > highest[i / 32]) highest[i / 32] = sample(i);
  expect(rounds, 64, [&](int i) { return (highest[i / 32] + 8) / 9; });
}
