// A surface that is written, bound to another array and written again, and read back through a texture.
#include "expect.h"

surface<void, 2> canvas;
texture<float, 2> picture;

__global__ void add(float amount) {
  float old;
  surf2Dread(&old, canvas, 4, 1);
  surf2Dwrite(old + amount + surf2Dread<float>(canvas, 400, 0, cudaBoundaryModeZero), canvas, 4, 1);
}

__global__ void read(int slot) { results[slot] = tex2D(picture, 1, 1); }

int main() {
  cudaArray_t arrays[2];
  for (int i = 0; i < 2; ++i) {
    arrays[i] = array_of(ramp<float>(16), 4, 4, 0, cudaArraySurfaceLoadStore);
    OK(cudaBindSurfaceToArray(canvas, arrays[i]));
    add<<<1, 1>>>(100 * (i + 1));
  }
  for (int i = 0; i < 2; ++i) {
    OK(cudaBindTextureToArray(picture, arrays[i]));
    read<<<1, 1>>>(i);
  }
  EXPECT_RESULTS(106, 206);
}
