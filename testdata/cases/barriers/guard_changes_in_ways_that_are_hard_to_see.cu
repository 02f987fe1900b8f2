// Each arm changes its guard, or what a name in the guard means, before its barrier. Testing the guard again
// would let other threads through.
// expect: fixed divergent-barrier
#include "harness.h"

struct Cursor { int& at; };

__global__ void tally(int* out, int n) {
  const int t = threadIdx.x;
  int low = t, high = t, i = t, a = t, b = 0, sum = 0;
  if (low + high < n) {
    (t & 1 ? low : high) = n;
    __syncthreads();
    sum += 1;
  }
  if (i < n) {
    Cursor cursor = {i};
    cursor.at += n;
    __syncthreads();
    sum += 2;
  }
  int& larger = a > b ? a : b;
  if (a + b < n) {
    larger = n;
    __syncthreads();
    sum += 4;
  }
  if (t < n) {
    for (int n = 0; n < 2; n++) {
      __syncthreads();
      sum += 8;
    }
  }
  out[t] = sum;
}

int main() {
  int* out = device_zeros<int>(64);
  tally<<<1, 64>>>(out, 40);
  expect(out, 64, [](int t) { return (2 * t < 40) + (t < 40) * (2 + 4 + 16); });
}
