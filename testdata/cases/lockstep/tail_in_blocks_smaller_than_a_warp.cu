// One instance runs in a block of 16, where a shuffle by 8 would read lanes that do not exist.
// expect: fixed implicit-warp-sync
#include "harness.h"

template <int THREADS> __global__ void total(int* out, const int* in) {
  __shared__ volatile int partial[96];
  const int t = threadIdx.x;
  partial[t] = in[t];
  __syncthreads();
  if (t < 32) {
    if (THREADS >= 64) partial[t] += partial[t + 32];
    if (THREADS >= 32) partial[t] += partial[t + 16];
    if (THREADS >= 16) partial[t] += partial[t + 8];
    if (THREADS >= 8) partial[t] += partial[t + 4];
    if (THREADS >= 4) partial[t] += partial[t + 2];
    if (THREADS >= 2) partial[t] += partial[t + 1];
  }
  if (t == 0) *out = partial[0];
}

int main() {
  int *in = device_array<int>(64, sample), *out = device_zeros<int>(2);
  total<64><<<1, 64>>>(out, in);
  total<16><<<1, 16>>>(out + 1, in);
  expect(out, 2, [](int which) {
    int sum = 0;
    for (int i = 0; i < (which ? 16 : 64); i++) sum += sample(i);
    return sum;
  });
}
