// The argument's destructor counts the threads that make the call, so idle threads must not make one.
// expect: reported divergent-barrier
#include "harness.h"

struct Tally {
  int* count;
  __device__ ~Tally() { atomicAdd(count, 1); }
};

__device__ void meet(const Tally&) { __syncthreads(); }

__global__ void count(int* out) {
  if (threadIdx.x < 40) meet(Tally{out});
  __syncthreads();
}

int main() {
  int* out = device_zeros<int>(1);
  count<<<1, 64>>>(out);
  expect(out, 1, [](int) { return 40; });
}
