// Kernels in which each thread looks at its neighbour.

__global__ void smooth(float* out, const float* in, int n) {
  __shared__ float row[256];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    row[threadIdx.x] = in[i];
    __syncthreads();
    if (threadIdx.x > 0) out[i] = (row[threadIdx.x - 1] + row[threadIdx.x]) / 2;
  }
}

__global__ void pair_gaps(int* out, const int* in) {
  int value = in[threadIdx.x];
  int previous = __shfl_up_sync(0xaaaaaaaa, value, 1);
  if (threadIdx.x % 2 == 1) out[threadIdx.x] = value - previous;
}

__global__ void running_total(int* totals, const int* in) {
  int i = threadIdx.x;
  totals[i + 1] = totals[i] + in[i];
}

void run(float* smoothed, const float* samples, int* results, const int* counts) {
  smooth<<<4, 256>>>(smoothed, samples, 1000);
  pair_gaps<<<1, 64>>>(results, counts);
  running_total<<<1, 128>>>(results, counts);
}
