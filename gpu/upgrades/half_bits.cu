// CUDA 8 kept a half's bits in an `unsigned short`. No toolkit for today's GPUs builds this as it is.
#include "expect.h"

__global__ void halve(unsigned short* cells) {
  cells[0] = __float2half_rn(0.5f * __half2float(cells[0]));
  results[0] = cells[0];
  results[1] = __half2float(cells[0]);
}

int main() {
  halve<<<1, 1>>>(upload(std::vector<unsigned short>{0x3800}));
  EXPECT_RESULTS(0x3400, 0.25);
}
