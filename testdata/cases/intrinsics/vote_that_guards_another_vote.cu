// The second vote's lanes depend on the first one's result, and on a load that only some lanes may make.
// expect: fixed legacy-intrinsic
#include "harness.h"

__global__ void count(int* out, const int* in, int n) {
  const int t = threadIdx.x;
  out[t] = t < n && in[t] > 20 && __any(t == 40) ? __popc(__ballot(1)) : -1;
}

int main() {
  int* in = device_array<int>(50, [](int i) { return i % 4 ? 30 : 10; });
  int* out = device_zeros<int>(64);
  count<<<1, 64>>>(out, in, 50);
  expect(out, 64, [](int t) { return -1; });
  count<<<1, 64>>>(out, device_array<int>(50, [](int i) { return i % 2 ? 10 : 30; }), 50);
  expect(out, 64, [](int t) { return t >= 32 && t < 50 && t % 2 == 0 ? 9 : -1; });
}
