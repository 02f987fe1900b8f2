// These programs are written for CUDA 11.8 and earlier. Each checks itself, before and after the upgrade.
#pragma once
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define EXPECT(condition)                                      \
  do {                                                         \
    if (!(condition)) {                                        \
      std::printf("line %d: %s fails\n", __LINE__, #condition); \
      std::exit(1);                                            \
    }                                                          \
  } while (0)

#define OK(call) EXPECT((call) == cudaSuccess)

// 1, 2, 3 and so on, times a step.
template <class T>
std::vector<T> ramp(int count, int step = 1) {
  std::vector<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = T((i + 1) * step);
  return values;
}

template <class T>
T* upload(const std::vector<T>& values) {
  T* memory = nullptr;
  OK(cudaMalloc(&memory, values.size() * sizeof(T)));
  OK(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return memory;
}

template <class T>
void fill(cudaArray_t array, std::vector<T> values, int width, int height, int depth) {
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = make_cudaPitchedPtr(values.data(), width * sizeof(T), width, height ? height : 1);
  copy.dstArray = array;
  copy.extent = make_cudaExtent(width, height ? height : 1, depth ? depth : 1);
  copy.kind = cudaMemcpyHostToDevice;
  OK(cudaMemcpy3D(&copy));
}

template <class T>
cudaArray_t array_of(const std::vector<T>& values, int width, int height, int depth = 0, unsigned flags = 0) {
  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc channels = cudaCreateChannelDesc<T>();
  OK(cudaMalloc3DArray(&array, &channels, make_cudaExtent(width, height, depth), flags));
  fill(array, values, width, height, depth);
  return array;
}

__device__ float results[16];

// Waits for the kernels, and compares what they left in `results`.
#define EXPECT_RESULTS(...) expect_results(__LINE__, {__VA_ARGS__})

static void expect_results(int line, const std::vector<double>& expected) {
  float got[16];
  OK(cudaGetLastError());
  OK(cudaDeviceSynchronize());
  OK(cudaMemcpyFromSymbol(got, results, sizeof got));
  for (size_t i = 0; i < expected.size(); ++i) {
    if (std::fabs(got[i] - expected[i]) < 1e-3) continue;
    std::printf("line %d: result %zu is %g, and not %g\n", line, i, got[i], expected[i]);
    std::exit(1);
  }
}
