// Arrays of one to three dimensions: filters, address modes, normalised reads, a gather, and references in helpers.
#include "expect.h"

typedef texture<unsigned char, 2, cudaReadModeNormalizedFloat> Grey;
Grey grey;
texture<float, 1> line(1, cudaFilterModePoint, cudaAddressModeWrap);
texture<short, 2> heights;
texture<float, 3> volume;

template <class T, cudaTextureReadMode mode>
__device__ float between(const texture<T, 2, mode> from, float x) { return tex2D(from, x, 0.5f); }

template <class Texture>
void smooth(Texture& any, cudaArray_t array) {
  any.filterMode = cudaFilterModeLinear;
  OK(cudaBindTextureToArray(any, array));
}

#define MIRROR(name) name.normalized = 1, name.addressMode[2] = cudaAddressModeMirror

__global__ void read() {
  const short4 corners = tex2Dgather(heights, 1.0f, 1.0f, 0);
  results[0] = tex1D(line, 1.3f);
  results[1] = between(grey, 1.0f) * 255;
  results[2] = corners.x + corners.y + corners.z + corners.w;
  results[3] = tex3D(volume, -3.0f, 0.3f, 1.3f);
}

int main() {
  OK(cudaBindTextureToArray(line, array_of(ramp<float>(4), 4, 0)));
  smooth(grey, array_of(ramp<unsigned char>(16, 10), 4, 4));
  // Integers cannot be filtered, which matters only at a launch.
  heights.filterMode = cudaFilterModeLinear;
  OK(cudaBindTextureToArray(heights, array_of(ramp<short>(16), 4, 4, 0, cudaArrayTextureGather)));
  heights.filterMode = cudaFilterModePoint;
  MIRROR(volume);
  OK(cudaBindTextureToArray(volume, array_of(ramp<float>(64), 4, 4, 4), cudaCreateChannelDesc<float>()));
  read<<<1, 1>>>();
  EXPECT_RESULTS(2, 15, 14, 37);
}
