// Reductions as they were written for Kepler.

__global__ void block_sum(float* out, const float* in) {
  __shared__ float partial[128];
  unsigned tid = threadIdx.x;
  partial[tid] = in[blockIdx.x * 128 + tid];
  __syncthreads();
  if (tid < 64) partial[tid] += partial[tid + 64];
  __syncthreads();
  if (tid < 32) {
    volatile float* v = partial;
    v[tid] += v[tid + 32];
    v[tid] += v[tid + 16];
    v[tid] += v[tid + 8];
    v[tid] += v[tid + 4];
    v[tid] += v[tid + 2];
    v[tid] += v[tid + 1];
  }
  if (tid == 0) out[blockIdx.x] = partial[0];
}

__device__ unsigned checksum(unsigned x) {
  for (int m = 16; m > 0; m >>= 1) x += __shfl_xor(x, m);
  return x;
}

void sum_blocks(float* out, const float* in, int blocks) { block_sum<<<blocks, 128>>>(out, in); }
