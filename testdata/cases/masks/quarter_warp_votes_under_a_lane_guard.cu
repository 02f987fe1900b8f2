// Only some lanes of each tile of eight get to its votes, and each tile must still vote by itself.
// expect: fixed mask-mismatch
#include <cooperative_groups.h>

#include "harness.h"

namespace cg = cooperative_groups;

__global__ void survey(int* out, const int* in) {
  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  const int t = threadIdx.x;
  if (in[t] > 30) out[t] = tile.any(in[t] > 90) + 2 * tile.all(in[t] > 40);
  __syncthreads();
}

int main() {
  int* out = device_zeros<int>(64);
  survey<<<1, 64>>>(out, device_array<int>(64, sample));
  expect(out, 64, [](int t) {
    bool any = false, all = true;
    for (int i = t & ~7; i <= (t | 7); i++)
      if (sample(i) > 30) any |= sample(i) > 90, all &= sample(i) > 40;
    return sample(t) > 30 ? any + 2 * all : 0;
  });
}
