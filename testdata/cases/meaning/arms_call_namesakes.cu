// Each arm calls a member of its own object, and both objects have one name.
// expect: reported divergent-barrier
#include "harness.h"

struct Adder {
  int by;
  __device__ void step(int* to) {
    *to += by;
    __syncthreads();
  }
};

__global__ void add(int* out) {
  const int t = threadIdx.x;
  Adder adder = {1};
  if (t < 32) {
    adder.step(out + t);
  } else {
    Adder adder = {2};
    adder.step(out + t);
  }
}

int main() {
  int* out = device_zeros<int>(64);
  add<<<1, 64>>>(out);
  expect(out, 64, [](int t) { return t < 32 ? 1 : 2; });
}
