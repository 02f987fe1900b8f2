// Removed fields, calls whose signature changed, and the old names of built-ins.
#include "expect.h"

__global__ void compute(const float* managed) {
  results[0] = saturate(managed[0]) + mul24(3, 4);
  results[1] = mulhi(-4, 1 << 30) + int(mulhi(1u << 31, 4)) * 10;
  results[2] = int_as_float(float_as_int(2.5f)) + float2int(1.9f);
}

int attribute(cudaDeviceAttr which) {
  int value = 0;
  OK(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

int bandwidth_clock(const cudaDeviceProp* properties) { return properties->memoryClockRate; }

void check_fields() {
  cudaDeviceProp local;
  OK(cudaGetDeviceProperties(&local, 0));
  EXPECT(local.clockRate == attribute(cudaDevAttrClockRate) && local.deviceOverlap);
  std::vector<cudaDeviceProp> all(1);
  OK(cudaGetDeviceProperties(&all[0], 0));
  EXPECT(bandwidth_clock(all.data()) == attribute(cudaDevAttrMemoryClockRate) && all[0].clockRate > 0);
}

void check_graph() {
  cudaGraph_t graph;
  cudaGraphNode_t nodes[2], from, to;
  OK(cudaGraphCreate(&graph, 0));
  for (cudaGraphNode_t& node : nodes) OK(cudaGraphAddEmptyNode(&node, graph, nullptr, 0));
  OK(cudaGraphAddDependencies(graph, &nodes[0], &nodes[1], 1));
  size_t count = 1;
  OK(cudaGraphGetEdges(graph, &from, &to, &count));
  EXPECT(from == nodes[0] && to == nodes[1]);
  OK(cudaGraphRemoveDependencies(graph, &from, &to, 1));
  OK(cudaGraphNodeGetDependencies(to, nullptr, &count));
  EXPECT(count == 0);
}

int main() {
  check_fields();
  check_graph();
  OK(cudaDeviceSetLimit(cudaLimitDevRuntimeSyncDepth, 4));
  float* managed = nullptr;
  OK(cudaMallocManaged(&managed, 4096));
  managed[0] = 7;
  for (int device : {int(cudaCpuDeviceId), 0}) {
    int location = 99;
    OK(cudaMemAdvise(managed, 4096, cudaMemAdviseSetPreferredLocation, device));
    OK(cudaMemRangeGetAttribute(&location, sizeof location, cudaMemRangeAttributePreferredLocation, managed, 4096));
    EXPECT(location == device);
    OK(cudaMemPrefetchAsync(managed, 4096, device));
    OK(cudaMemRangeGetAttribute(&location, sizeof location, cudaMemRangeAttributeLastPrefetchLocation, managed, 4096));
    EXPECT(location == device);
  }
  compute<<<1, 1>>>(managed);
  EXPECT_RESULTS(13, 19, 3.5);
}
