// Steps through a macro that names its operands twice, a pointer to the lane's slot, two statements a step,
// a macro that expands to nothing, and two sums at once.
// expect: fixed implicit-warp-sync
#include "harness.h"

#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define EMULATOR_SYNC

__global__ void summarise(int* out, const int* in) {
  __shared__ volatile int peak[64], sum[64], odd[64], squares[64];
  const int t = threadIdx.x;
  int mine = in[t];
  peak[t] = mine, sum[t] = mine, odd[t] = mine & 1, squares[t] = mine * mine;
  __syncthreads();
  if (t < 32) {
    for (int d = 32; d > 0; d /= 2) peak[t] = LARGER(peak[t], peak[t + d]);
    for (int d = 32; d > 0; d /= 2) {
      mine += sum[t + d];
      sum[t] = mine;
      EMULATOR_SYNC;
    }
    volatile int *own = odd + t, *square = &squares[t];
    for (int d = 32; d > 0; d /= 2) {
      *own += own[d];
      square[0] += square[d];
    }
  }
  if (t == 0) out[0] = peak[0], out[1] = mine, out[2] = odd[0], out[3] = squares[0];
}

int main() {
  int* out = device_zeros<int>(4);
  summarise<<<1, 64>>>(out, device_array<int>(64, sample));
  expect(out, 4, [](int which) {
    int all[4] = {};
    for (int i = 0; i < 64; i++) {
      const int value = sample(i);
      all[0] = LARGER(all[0], value), all[1] += value, all[2] += value & 1, all[3] += value * value;
    }
    return all[which];
  });
}
