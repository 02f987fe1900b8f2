// One macro gives only the name, and the others take any number of arguments.
// expect: fixed legacy-intrinsic
#include "harness.h"

#define FLIP(...) __shfl_xor(__VA_ARGS__)
#define PICK(value, ...) __shfl(value, __VA_ARGS__)
#define FROM __shfl

__global__ void gather(int* out, const int* in) {
  const int t = threadIdx.x, v = in[t];
  out[t] = FLIP(v, 1) + FLIP(v, 2, 8) + FROM(v, 3) + (__shfl)(v, 4) + PICK(v, 5);
  if (t % 3 == 0) out[t] += PICK(v, 0, 32) + FROM(v, 3);
}

int main() {
  int* out = device_zeros<int>(32);
  gather<<<1, 32>>>(out, device_array<int>(32, sample));
  expect(out, 32, [](int t) {
    return sample(t ^ 1) + sample(t ^ 2) + sample(3) + sample(4) + sample(5) + (t % 3 == 0) * (sample(0) + sample(3));
  });
}
