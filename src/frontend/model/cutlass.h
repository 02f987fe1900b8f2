// What any header of CUTLASS or CuTe gives, where the tree lacks them.
#pragma once
namespace cute { using namespace ::__cute; }
namespace cutlass { using namespace ::__cutlass; namespace arch { using namespace ::__cutlass_arch; } }
#define CUTLASS_HOST_DEVICE inline __host__ __device__
#define CUTLASS_DEVICE inline __device__
#define CUTLASS_GLOBAL __global__ static
#define CUTLASS_PRAGMA_UNROLL
#define CUTLASS_PRAGMA_NO_UNROLL
#define CUTE_HOST_DEVICE inline __host__ __device__
#define CUTE_DEVICE inline __device__
#define CUTE_UNROLL
#define CUTE_NO_UNROLL
