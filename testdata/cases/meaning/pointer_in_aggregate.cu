// The guard's variable is changed through a pointer that an aggregate keeps.
// expect: fixed legacy-intrinsic
#include "harness.h"

struct Cursor {
  int* at;
};

__device__ void advance(Cursor cursors[], int which, int by) { *cursors[which].at += by; }

__global__ void count(int* out, int which) {
  int first = 0, second = 0;
  Cursor cursors[2] = {{&first}, {&second}};
  advance(cursors, which, threadIdx.x);
  if (first < 500 && first % 7 != 6) out[threadIdx.x] = __popc(__ballot(1));
  __syncthreads();
}

int main() {
  int* out = device_zeros<int>(32);
  count<<<1, 32>>>(out, sample(1) / 200);
  expect(out, 32, [](int t) { return t % 7 == 6 ? 0 : 28; });
}
