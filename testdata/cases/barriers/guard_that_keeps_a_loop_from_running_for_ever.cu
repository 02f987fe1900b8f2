// With no thread past the guard, one head has a step of zero and the other a bound that wraps round.
// expect: fixed divergent-barrier
#include "harness.h"

__global__ void passes(int* out, int n, int width, unsigned count) {
  const int t = threadIdx.x;
  int trips = 0;
  if (t < width) {
    for (int base = 0; base < n; base += width) {
      __syncthreads();
      trips++;
    }
  }
  if (t < count) {
    for (unsigned round = 0; round <= count - 1; round++) {
      __syncthreads();
      trips += 100;
    }
  }
  out[t] += trips;
}

int main() {
  int* out = device_zeros<int>(64);
  for (int width = 0; width < 20; width += 10) passes<<<1, 64>>>(out, 30, width, width / 2);
  expect(out, 64, [](int t) { return (t < 10) * 3 + (t < 5) * 500; });
}
