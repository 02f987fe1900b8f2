// Without its flag the helper is handed no second array, and must not touch one.
// expect: fixed implicit-warp-sync
#include "harness.h"

template <bool BOTH> __device__ void fold(volatile int* first, volatile int* second, int t) {
  for (int d = 16; d > 0; d /= 2) {
    first[t] += first[t + d];
    if (BOTH) second[t] += second[t + d];
  }
}

template <bool BOTH> __global__ void sums(int* out, const int* in) {
  __shared__ int plain[48], doubled[48];
  const int t = threadIdx.x;
  plain[t] = in[t], doubled[t] = 2 * in[t];
  __syncthreads();
  fold<BOTH>(plain, BOTH ? doubled : nullptr, t);
  if (t == 0) *out = BOTH ? doubled[0] - plain[0] : plain[0];
}

int main() {
  int *in = device_array<int>(32, sample), *out = device_zeros<int>(2);
  sums<true><<<1, 32>>>(out, in);
  sums<false><<<1, 32>>>(out + 1, in);
  expect(out, 2, [](int) {
    int sum = 0;
    for (int i = 0; i < 32; i++) sum += sample(i);
    return sum;
  });
}
