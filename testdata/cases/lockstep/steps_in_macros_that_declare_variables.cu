// Each step's reads are the initialisers of variables that its macro declares.
// expect: fixed implicit-warp-sync
#include "harness.h"

#define FOLD(d) { int mine = sum[t], other = sum[t + d]; sum[t] = mine + other; }
#define SCAN(d) do { int earlier = t >= d ? run[t - d] : 0; run[t] += earlier; } while (0)

__global__ void sums(int* out, const int* in) {
  __shared__ volatile int sum[48];
  __shared__ volatile int run[32];
  const int t = threadIdx.x;
  sum[t] = in[t];
  FOLD(16) FOLD(8) FOLD(4) FOLD(2) FOLD(1)
  if (t == 0) out[32] = sum[0];
  run[t] = in[t];
  SCAN(1); SCAN(2); SCAN(4); SCAN(8); SCAN(16);
  out[t] = run[t];
}

int main() {
  int* out = device_zeros<int>(33);
  sums<<<1, 32>>>(out, device_array<int>(32, sample));
  expect(out, 33, [](int last) {
    int sum = 0;
    for (int i = 0; i <= last && i < 32; i++) sum += sample(i);
    return sum;
  });
}
