// From sm_70 the two syncs pair up, so each lane's store comes before its neighbour's load.
// expect: clean
#include "harness.h"

__global__ void trade(int* out, const int* in) {
  __shared__ int offers[32];
  const int lane = threadIdx.x;
  if (lane & 1) {
    offers[lane] = in[lane];
    __syncwarp();
    out[lane] = offers[lane - 1];
  } else {
    offers[lane] = -in[lane];
    __syncwarp();
    out[lane] = offers[lane + 1];
  }
}

int main() {
  int* in = device_array<int>(32, sample);
  int* out = device_zeros<int>(32);
  trade<<<1, 32>>>(out, in);
  expect(out, 32, [](int lane) { return lane & 1 ? -sample(lane - 1) : sample(lane + 1); });
}
