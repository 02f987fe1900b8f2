// The arm gives the guard's macro another value before its barrier. Testing the guard again would drop threads.
// expect: proposed divergent-barrier
#include "harness.h"

__global__ void tally(int* out, int n) {
  const int t = threadIdx.x;
  int sum = 0;
#define LIMIT n
  if (t < LIMIT) {
#undef LIMIT
#define LIMIT 16
    __syncthreads();
    sum += 2 * LIMIT;
  }
  out[t] = sum;
  __syncthreads();
}

int main() {
  int* out = device_zeros<int>(64);
  tally<<<1, 64>>>(out, 40);
  expect(out, 64, [](int t) { return t < 40 ? 32 : 0; });
}
