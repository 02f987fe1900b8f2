// The rows of the block are 32 elements apart, so a step of 32 or more reads another lane of the same warp.
// expect: fixed implicit-warp-sync
#include "harness.h"

__global__ void column_sums(int* out, const int* in) {
  __shared__ volatile int cell[16 * 32];
  const int i = threadIdx.y * 32 + threadIdx.x;
  cell[i] = in[i];
  __syncthreads();
  cell[i] += cell[i + 128];
  cell[i] += cell[i + 64];
  cell[i] += cell[i + 32];
  if (threadIdx.y == 0) out[threadIdx.x] = cell[i];
}

int main() {
  int* out = device_zeros<int>(4);
  column_sums<<<1, dim3(4, 8)>>>(out, device_array<int>(256, sample));
  expect(out, 4, [](int column) {
    int sum = 0;
    for (int row = 0; row < 8; row++) sum += sample(row * 32 + column);
    return sum;
  });
}
