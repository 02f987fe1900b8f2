// Layered arrays, and the levels of a mipmap.
#include "expect.h"

texture<float, cudaTextureType1DLayered> rows;
texture<float, cudaTextureType2DLayered> sheets;
texture<float, cudaTextureType2D> pyramid;

__global__ void read() {
  results[0] = tex1DLayered(rows, 1.5f, 2);
  results[1] = tex2DLayered(sheets, 1.5f, 2.5f, 1);
  results[2] = tex2DLod(pyramid, 0.9f, 0.9f, 0.0f);
  results[3] = tex2DLod(pyramid, 0.9f, 0.9f, 1.0f);
}

int main() {
  OK(cudaBindTextureToArray(rows, array_of(ramp<float>(12), 4, 0, 3, cudaArrayLayered)));
  OK(cudaBindTextureToArray(sheets, array_of(ramp<float>(32), 4, 4, 2, cudaArrayLayered)));

  cudaMipmappedArray_t levels = nullptr;
  OK(cudaMallocMipmappedArray(&levels, &pyramid.channelDesc, make_cudaExtent(4, 4, 0), 2));
  for (int index = 0; index < 2; ++index) {
    cudaArray_t level = nullptr;
    OK(cudaGetMipmappedArrayLevel(&level, levels, index));
    fill(level, ramp<float>(16, index ? 100 : 1), 4 >> index, 4 >> index, 0);
  }
  pyramid.normalized = 1;
  pyramid.maxMipmapLevelClamp = 1;
  OK(cudaBindTextureToMipmappedArray(pyramid, levels));
  read<<<1, 1>>>();
  EXPECT_RESULTS(10, 26, 16, 400);
}
