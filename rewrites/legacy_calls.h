/* Written by warpmend. Calls, fields and classes of CUDA in their old forms, for CUDA 11.8 and later, in C and C++. */
#ifndef LEGACY_CALLS_H
#define LEGACY_CALLS_H
/* A file that includes this may also be built without CUDA. */
#if __has_include(<cuda_runtime_api.h>)

#include <cuda_runtime_api.h>

#ifdef __cplusplus
#define LEGACY_OR(fallback) = fallback
#else
#define LEGACY_OR(fallback)
#endif

/* An attribute of the GPU that some properties describe, or 0 if they describe none. */
static __inline int legacyDeviceAttribute(const struct cudaDeviceProp* described, enum cudaDeviceAttr attribute) {
  int deviceCount = 0, ordinal, answer = 0;
  cudaGetDeviceCount(&deviceCount);
  for (ordinal = 0; ordinal < deviceCount && described->major > 0; ++ordinal) {
    int pciDomain = 0, pciBus = 0, pciDevice = 0;
    cudaDeviceGetAttribute(&pciDomain, cudaDevAttrPciDomainId, ordinal);
    cudaDeviceGetAttribute(&pciBus, cudaDevAttrPciBusId, ordinal);
    cudaDeviceGetAttribute(&pciDevice, cudaDevAttrPciDeviceId, ordinal);
    if (pciDomain == described->pciDomainID && pciBus == described->pciBusID && pciDevice == described->pciDeviceID) {
      cudaDeviceGetAttribute(&answer, attribute, ordinal);
      break;
    }
  }
  return answer;
}

#ifdef __cplusplus
extern "C++" {
static __inline int legacyDeviceAttribute(const cudaDeviceProp& described, cudaDeviceAttr attribute) {
  return legacyDeviceAttribute(&described, attribute);
}
}
#endif

/* Before CUDA 11, memory that CUDA did not know was an error. */
static __inline cudaError_t legacyPointerGetAttributes(struct cudaPointerAttributes* found, const void* memory) {
  const cudaError_t outcome = cudaPointerGetAttributes(found, memory);
  return outcome == cudaSuccess && found->type == cudaMemoryTypeUnregistered ? cudaErrorInvalidValue : outcome;
}

/* Where a kernel cannot wait for its children, there is no depth of such waits to limit. */
static __inline cudaError_t legacyDeviceSetLimit(enum cudaLimit which, size_t amount) {
  const cudaError_t outcome = cudaDeviceSetLimit(which, amount);
  if (which != cudaLimitDevRuntimeSyncDepth || outcome != cudaErrorUnsupportedLimit) return outcome;
  cudaGetLastError();
  return cudaSuccess;
}

#if CUDART_VERSION >= 13000
static __inline struct cudaMemLocation legacyLocation(int ordinal) {
  struct cudaMemLocation located;
  located.type = ordinal == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
  located.id = ordinal == cudaCpuDeviceId ? 0 : ordinal;
  return located;
}
#define LEGACY_LOCATION(ordinal) legacyLocation(ordinal)
#define LEGACY_NO_FLAGS 0,
#define LEGACY_NO_EDGE_DATA NULL,
#else
#define LEGACY_LOCATION(ordinal) ordinal
#define LEGACY_NO_FLAGS
#define LEGACY_NO_EDGE_DATA
#endif

static __inline cudaError_t legacyMemAdvise(const void* memory, size_t byteCount, enum cudaMemoryAdvise advice,
                                            int ordinal) {
  return cudaMemAdvise(memory, byteCount, advice, LEGACY_LOCATION(ordinal));
}

static __inline cudaError_t legacyMemPrefetchAsync(const void* memory, size_t byteCount, int ordinal,
                                                   cudaStream_t inStream LEGACY_OR(0)) {
  return cudaMemPrefetchAsync(memory, byteCount, LEGACY_LOCATION(ordinal), LEGACY_NO_FLAGS inStream);
}

static __inline cudaError_t legacyGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t* tails, cudaGraphNode_t* heads,
                                                size_t* edgeCount) {
  return cudaGraphGetEdges(graph, tails, heads, LEGACY_NO_EDGE_DATA edgeCount);
}

static __inline cudaError_t legacyGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* found,
                                                           size_t* nodeCount) {
  return cudaGraphNodeGetDependencies(node, found, LEGACY_NO_EDGE_DATA nodeCount);
}

static __inline cudaError_t legacyGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t* found,
                                                             size_t* nodeCount) {
  return cudaGraphNodeGetDependentNodes(node, found, LEGACY_NO_EDGE_DATA nodeCount);
}

static __inline cudaError_t legacyGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* tails,
                                                       const cudaGraphNode_t* heads, size_t edgeCount) {
  return cudaGraphAddDependencies(graph, tails, heads, LEGACY_NO_EDGE_DATA edgeCount);
}

static __inline cudaError_t legacyGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* tails,
                                                          const cudaGraphNode_t* heads, size_t edgeCount) {
  return cudaGraphRemoveDependencies(graph, tails, heads, LEGACY_NO_EDGE_DATA edgeCount);
}

#if CUDART_VERSION >= 12020
static __inline cudaError_t legacyGraphAddNode(cudaGraphNode_t* added, cudaGraph_t graph, const cudaGraphNode_t* tails,
                                               size_t nodeCount, struct cudaGraphNodeParams* parameters) {
  return cudaGraphAddNode(added, graph, tails, LEGACY_NO_EDGE_DATA nodeCount, parameters);
}
#endif

static __inline cudaError_t legacyStreamUpdateCaptureDependencies(cudaStream_t inStream, cudaGraphNode_t* tails,
                                                                  size_t nodeCount, unsigned how LEGACY_OR(0)) {
  return cudaStreamUpdateCaptureDependencies(inStream, tails, LEGACY_NO_EDGE_DATA nodeCount, how);
}

static __inline cudaError_t legacyStreamGetCaptureInfo(cudaStream_t inStream, enum cudaStreamCaptureStatus* capturing,
                                                       unsigned long long* captureId LEGACY_OR(0),
                                                       cudaGraph_t* graph LEGACY_OR(0),
                                                       const cudaGraphNode_t** tails LEGACY_OR(0),
                                                       size_t* nodeCount LEGACY_OR(0)) {
#if CUDART_VERSION >= 12000
  return cudaStreamGetCaptureInfo(inStream, capturing, captureId, graph, tails, LEGACY_NO_EDGE_DATA nodeCount);
#else
  return cudaStreamGetCaptureInfo_v2(inStream, capturing, captureId, graph, tails, nodeCount);
#endif
}

/* A macro, since cuda.h may come later or not at all. */
#if CUDART_VERSION >= 13000
#define legacyCtxCreate(context, ...) cuCtxCreate(context, NULL, __VA_ARGS__)
#else
#define legacyCtxCreate cuCtxCreate
#endif

#if defined(_MSVC_LANG) || defined(__cplusplus) && __cplusplus >= 201402L
extern "C++" {
template <class Argument, class Result>
struct LegacyUnaryFunction {
  typedef Argument argument_type;
  typedef Result result_type;
};

template <class First, class Second, class Result>
struct LegacyBinaryFunction {
  typedef First first_argument_type;
  typedef Second second_argument_type;
  typedef Result result_type;
};

template <class Value = void>
struct LegacyIdentity : LegacyUnaryFunction<Value, Value> {
  __host__ __device__ constexpr Value operator()(const Value& same) const { return same; }
};

template <>
struct LegacyIdentity<void> {
  template <class Value>
  __host__ __device__ constexpr Value&& operator()(Value&& same) const { return static_cast<Value&&>(same); }
};

#define LEGACY_OPERATOR(Name, outcome)                                                                               \
  struct Name {                                                                                                      \
    template <class Left, class Right>                                                                               \
    __host__ __device__ constexpr auto operator()(const Left& left, const Right& right) const { return outcome; }    \
  };
LEGACY_OPERATOR(LegacySum, left + right)
LEGACY_OPERATOR(LegacyMax, right > left ? right : left)
LEGACY_OPERATOR(LegacyMin, right < left ? right : left)
LEGACY_OPERATOR(LegacyEquality, left == right)
#undef LEGACY_OPERATOR
}
#endif

#ifdef __CUDACC__
/* The upper half of a product, which is signed only if both factors are. */
#define LEGACY_HIGH_PRODUCT(name, Int, ofSigned, ofUnsigned)                                                       \
  static __device__ inline Int name(Int left, Int right) { return ofSigned(left, right); }                         \
  static __device__ inline unsigned Int name(unsigned Int left, Int right) { return ofUnsigned(left, right); }     \
  static __device__ inline unsigned Int name(Int left, unsigned Int right) { return ofUnsigned(left, right); }     \
  static __device__ inline unsigned Int name(unsigned Int left, unsigned Int right) { return ofUnsigned(left, right); }
extern "C++" {
LEGACY_HIGH_PRODUCT(legacyMulhi, int, __mulhi, __umulhi)
LEGACY_HIGH_PRODUCT(legacyMul64hi, long long, __mul64hi, __umul64hi)
}
#undef LEGACY_HIGH_PRODUCT
#endif

#undef LEGACY_LOCATION
#undef LEGACY_NO_EDGE_DATA
#undef LEGACY_NO_FLAGS
#undef LEGACY_OR
#endif
#endif
