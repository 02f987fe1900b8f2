// A cubemap, and layers of them. Each face is one texel.
#include "expect.h"

texture<float, cudaTextureTypeCubemap> sky;
texture<float, cudaTextureTypeCubemapLayered> skies;

__global__ void read() {
  results[0] = texCubemap(sky, 1.0f, 0.0f, 0.0f);
  results[1] = texCubemap(sky, 0.0f, -1.0f, 0.0f);
  results[2] = texCubemapLayered(skies, 0.0f, 0.0f, 1.0f, 1);
}

int main() {
  OK(cudaBindTextureToArray(sky, array_of(ramp<float>(6), 1, 1, 6, cudaArrayCubemap)));
  OK(cudaBindTextureToArray(skies, array_of(ramp<float>(12), 1, 1, 12, cudaArrayCubemap | cudaArrayLayered)));
  read<<<1, 1>>>();
  EXPECT_RESULTS(1, 4, 11);
}
