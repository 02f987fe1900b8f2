// Only lane 0's result is used, but after enough trips it depends on the elements past the warp's edge.
// expect: fixed implicit-warp-sync
#include "harness.h"

__global__ void smooth(int* out, const int* in, int trips) {
  __shared__ volatile int cell[34];
  const int t = threadIdx.x;
  for (int i = t; i < 34; i += 32) cell[i] = in[i];
  __syncthreads();
  for (int trip = 0; trip < trips; trip++) {
    cell[t] = (cell[t] + cell[t + 1]) % 1000;
    cell[t] = (cell[t] + cell[t + 2]) % 1000;
  }
  if (t == 0) *out = cell[0];
}

int main() {
  int* out = device_zeros<int>(1);
  smooth<<<1, 32>>>(out, device_array<int>(34, sample), atoi("25"));
  int cell[34];
  for (int i = 0; i < 34; i++) cell[i] = sample(i);
  for (int step = 0; step < 50; step++)
    for (int i = 0; i < 32; i++) cell[i] = (cell[i] + cell[i + 1 + step % 2]) % 1000;
  expect(out, 1, [&](int) { return cell[0]; });
}
