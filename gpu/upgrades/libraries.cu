// Classes that Thrust and CUB have removed, and a header that another no longer brings in.
#include <cub/block/block_reduce.cuh>
#include <thrust/device_vector.h>
#include <thrust/transform_reduce.h>

#include "expect.h"

struct Square : thrust::unary_function<float, float> {
  __host__ __device__ result_type operator()(argument_type x) const { return x * x; }
};

__global__ void largest(const float* values) {
  typedef cub::BlockReduce<float, 64> Reduce;
  __shared__ Reduce::TempStorage storage;
  const float most = Reduce(storage).Reduce(values[threadIdx.x], cub::Max());
  if (threadIdx.x == 0) results[0] = most;
}

int main() {
  const thrust::host_vector<float> host = ramp<float>(3);
  const thrust::device_vector<float> values = host;
  EXPECT(thrust::transform_reduce(values.begin(), values.end(), Square(), 0.0f, cub::Sum()) == 14);
  EXPECT(thrust::transform_reduce(values.begin(), values.end(), thrust::identity<float>(), 9.0f, cub::Min()) == 1);
  largest<<<1, 64>>>(upload(ramp<float>(64)));
  EXPECT_RESULTS(64);
}
