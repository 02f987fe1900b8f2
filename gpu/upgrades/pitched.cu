// Pitched memory, with the default address mode, a border, a byte offset, and one row of an odd pitch.
#include "expect.h"

texture<float, 2> image;

__global__ void read(float shift) {
  results[0] = tex2D(image, shift + 2, 1);
  results[1] = tex2D(image, shift + 40, 0);
  results[2] = tex2D(image, shift + 1.0f, 1.0f);
}

int main() {
  const size_t pitch = 128 * sizeof(float);
  float* memory = upload(ramp<float>(128 * 5));
  OK(cudaBindTexture2D(0, image, memory, 8, 4, pitch));
  read<<<1, 1>>>(0);
  EXPECT_RESULTS(131, 8, 130);

  size_t offset = 0;
  OK(cudaBindTexture2D(&offset, image, memory + 16, cudaCreateChannelDesc<float>(), 32, 4, pitch));
  EXPECT(offset == 16 * sizeof(float));
  read<<<1, 1>>>(16);
  EXPECT_RESULTS(147, 32, 146);

  OK(cudaBindTexture2D(0, image, memory, 7, 1, 7 * sizeof(float)));
  read<<<1, 1>>>(0);
  EXPECT_RESULTS(3, 7, 2);

  image.addressMode[0] = image.addressMode[1] = cudaAddressModeBorder;
  image.filterMode = cudaFilterModeLinear;
  OK(cudaBindTexture2D(0, &image, memory, &image.channelDesc, 8, 4, pitch));
  read<<<1, 1>>>(0);
  EXPECT_RESULTS(66.5, 0, 65.5);
}
