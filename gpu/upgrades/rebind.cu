// A launch keeps the binding and the settings that it was made with, whatever the host does while it waits or runs.
#include "expect.h"

texture<float> numbers;
texture<float, 2> image;

__device__ void linger() {
  for (const long long start = clock64(); clock64() - start < 20000000;) {}
}

__global__ void slow_fetch(int slot) {
  linger();
  results[slot] = tex1Dfetch(numbers, 0);
}

__global__ void slow_sample(int slot) {
  linger();
  results[slot] = tex2D(image, 1.0f, 0.5f);
}

void set_filter(cudaTextureFilterMode mode) { image.filterMode = mode; }

void run() {
  cudaStream_t stream;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  float* memory[] = {upload(ramp<float>(4, 10)), upload(ramp<float>(4, 20)), upload(ramp<float>(4, 30))};
  cudaArray_t array = array_of(ramp<float>(16), 4, 4);
  OK(cudaDeviceSynchronize());
  for (int i = 0; i < 3; ++i) {
    OK(cudaBindTexture(0, numbers, memory[i], 4 * sizeof(float)));
    slow_fetch<<<1, 1, 0, stream>>>(i);
  }
  OK(cudaUnbindTexture(numbers));

  OK(cudaBindTextureToArray(image, array));
  slow_sample<<<1, 1, 0, stream>>>(3);
  set_filter(cudaFilterModeLinear);
  slow_sample<<<1, 1, 0, stream>>>(4);
  set_filter(cudaFilterModePoint);
  slow_sample<<<1, 1, 0, stream>>>(5);
  EXPECT_RESULTS(10, 20, 30, 2, 1.5, 2);

  // A setting that changes when the array is gone waits for the next bind.
  OK(cudaFreeArray(array));
  set_filter(cudaFilterModeLinear);
  OK(cudaBindTextureToArray(image, array_of(ramp<float>(16, 2), 4, 4)));
  slow_sample<<<1, 1>>>(0);
  EXPECT_RESULTS(3);
}

int main() {
  run();
  OK(cudaDeviceReset());
  set_filter(cudaFilterModePoint);
  run();
}
