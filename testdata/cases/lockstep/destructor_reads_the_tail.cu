// A destructor stores every slot that the tail leaves, so the tail must not become shuffles.
// expect: fixed implicit-warp-sync
#include "harness.h"

struct Flush {
  volatile int* slots;
  int* out;
  __device__ ~Flush() { out[threadIdx.x] = slots[threadIdx.x]; }
};

__global__ void suffix_sums(int* out, const int* in) {
  __shared__ volatile int sums[64];
  const int t = threadIdx.x;
  Flush flush = {sums, out};
  sums[t] = in[t];
  sums[t + 32] = 0;
  sums[t] += sums[t + 16];
  sums[t] += sums[t + 8];
  sums[t] += sums[t + 4];
  sums[t] += sums[t + 2];
  sums[t] += sums[t + 1];
}

int main() {
  int* in = device_array<int>(32, sample);
  int* out = device_zeros<int>(32);
  suffix_sums<<<1, 32>>>(out, in);
  expect(out, 32, [](int t) {
    int sum = 0;
    for (int i = t; i < 32; i++) sum += sample(i);
    return sum;
  });
}
