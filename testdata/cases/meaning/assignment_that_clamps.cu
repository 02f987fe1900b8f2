// The object lives across the barrier, and assigning to it is not the same as making it.
// expect: reported divergent-barrier
#include "harness.h"

struct Level {
  int raw;
  __device__ Level(int value = 0) : raw(value) {}
  __device__ Level& operator=(const Level& other) {
    raw = other.raw > 1000000 ? 1000000 : other.raw;
    return *this;
  }
};

__global__ void copy(int* out, const int* in) {
  if (threadIdx.x < 40) {
    Level level(in[threadIdx.x] % 4099 == 4098 ? 2000000 : 1);
    __syncthreads();
    out[threadIdx.x] = level.raw;
  }
  __syncthreads();
}

int main() {
  int* out = device_zeros<int>(64);
  copy<<<1, 64>>>(out, device_array<int>(64, [](int) { return 4098; }));
  expect(out, 40, [](int) { return 2000000; });
}
