// Linear memory: each form of the bind, a byte offset, a read past the end, and a normalised read.
#include "expect.h"

texture<float> numbers;
static texture<unsigned char, 1, cudaReadModeNormalizedFloat> bytes;
texture<int2, cudaTextureType1D, cudaReadModeElementType> doubles;

__global__ void read(int first, int second) {
  results[0] = tex1Dfetch(numbers, first);
  results[1] = tex1Dfetch(numbers, second);
}

__global__ void read_others() {
  const int2 halves = tex1Dfetch(doubles, 2);
  results[0] = __hiloint2double(halves.y, halves.x);
  results[1] = tex1Dfetch(bytes, 0) * 255;
}

int main() {
  float* memory = upload(ramp<float>(1024));
  OK(cudaBindTexture(0, numbers, memory, 100 * sizeof(float)));
  read<<<1, 1>>>(99, 100);
  EXPECT_RESULTS(100, 0);

  OK(cudaBindTexture(NULL, numbers, memory));
  read<<<1, 1>>>(0, 1023);
  EXPECT_RESULTS(1, 1024);

  OK(cudaBindTexture(0, numbers, memory + 128, size_t(1) << 36));
  read<<<1, 1>>>(0, 1);
  EXPECT_RESULTS(129, 130);

  size_t offset = 0;
  const cudaChannelFormatDesc channels = cudaCreateChannelDesc<float>();
  OK(cudaBindTexture(&offset, numbers, memory + 133, channels, 10 * sizeof(float)));
  EXPECT(offset == 5 * sizeof(float));
  read<<<1, 1>>>(5, 14);
  EXPECT_RESULTS(134, 143);

  // A fetch by index takes no notice of these.
  numbers.filterMode = cudaFilterModeLinear;
  numbers.normalized = true;
  const textureReference* reference = nullptr;
  OK(cudaGetTextureReference(&reference, &numbers));
  OK(cudaBindTexture(0, reference, memory + 128, &reference->channelDesc, 8 * sizeof(float)));
  read<<<1, 1>>>(0, 7);
  EXPECT_RESULTS(129, 136);

  OK(cudaBindTexture(0, bytes, upload(ramp<unsigned char>(4, 51)), 4));
  OK(cudaBindTexture(0, doubles, upload(ramp<double>(4)), 4 * sizeof(double)));
  read_others<<<1, 1>>>();
  EXPECT_RESULTS(3, 51);
  EXPECT(cudaBindTexture(0, numbers, memory + 1, sizeof(float)) == cudaErrorInvalidValue);
}
