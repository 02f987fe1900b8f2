// Only the instance shows that the plain-looking copy loads. The small class may be made empty by any thread.
// expect: fixed barrier-after-exit
#include "harness.h"

template <class T> struct View {
  const T* at;
  __device__ operator T() const { return *at; }
};

struct Pair {
  int first, second;
  __device__ Pair() : first(0), second(0) {}
  __device__ Pair(int first, int second) : first(first), second(second) {}
};

template <class T> __global__ void mix(int* out, const T* in, int n) {
  __shared__ T row[64];
  const int t = threadIdx.x;
  const View<T> view = {in + t};
  if (t >= n) return;
  T value = view;
  Pair loaded(in[t], 1), counted(t, 2);
  row[t] = value;
  __syncthreads();
  out[t] = row[t / 2] + value + loaded.first + counted.first;
}

int main() {
  int* out = device_zeros<int>(40);
  mix<int><<<1, 64>>>(out, device_array<int>(40, sample), 40);
  expect(out, 40, [](int t) { return sample(t / 2) + 2 * sample(t) + t; });
}
