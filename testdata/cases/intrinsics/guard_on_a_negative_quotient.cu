// Division rounds towards 0, so of the places -32 to -1 only the first lies outside cell 0. The guard
// parts a warp, though it looks like a test of the warp's index.
// expect: fixed legacy-intrinsic
#include "harness.h"

__global__ void mark_cell_zero(unsigned* voters, int halo_cells) {
  const int place = (int)threadIdx.x - 32 * halo_cells;
  if (place / 32 == 0) voters[threadIdx.x] = __ballot(1);
  __syncthreads();
}

int main() {
  unsigned* voters = device_zeros<unsigned>(64);
  mark_cell_zero<<<1, 64>>>(voters, atoi("1"));
  expect(voters, 64, [](int t) { return t == 0 ? 0u : t < 32 ? 0xfffffffeu : 0xffffffffu; });
}
