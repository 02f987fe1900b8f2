// The types and macros of CUDA C++. The functions of rewrites/builtins.toml are declared at each `// builtins:` line.

#undef __clang__
#undef __clang_major__
#undef __clang_minor__
#undef __llvm__
#undef __NVPTX__
#undef __PTX__
#undef __CUDA_ARCH__
#undef __cplusplus
#undef __cpp_concepts
#undef __cpp_consteval
#undef __cpp_impl_three_way_comparison
#define __CUDACC__ 1
#define __NVCC__ 1
#define __CUDACC_EXTENDED_LAMBDA__ 1
#define __CUDACC_RELAXED_CONSTEXPR__ 1
#define __CUDA_RUNTIME_H__
#define __DRIVER_TYPES_H__
#define __linux__ 1
#define __unix__ 1
#define __x86_64__ 1

#define __host__
#define __device__ __attribute__((annotate("device")))
#define __global__ __attribute__((annotate("global")))
#define __shared__ __attribute__((annotate("shared")))
#define __constant__ __attribute__((annotate("constant")))
#define __device_builtin__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline
#define __forceinline inline
#define __inline_hint__
#define __noinline__
#define __launch_bounds__(...)
#define __cluster_dims__(...)
#define __maxnreg__(...)
#define __align__(...) __attribute__((aligned(__VA_ARGS__)))
#define __builtin_align__(...) __attribute__((aligned(__VA_ARGS__)))
#define __declspec(...)
#define __pragma(...)
#define __int64 long long
#define thread_local
#define CUDARTAPI
#define CUDART_CB

#define WARPMEND_VECTORS(name, T, align2, align4) \
  struct name##1 { T x; }; \
  struct alignas(align2) name##2 { T x, y; }; \
  struct name##3 { T x, y, z; }; \
  struct alignas(align4) name##4 { T x, y, z, w; };
WARPMEND_VECTORS(char, signed char, 2, 4)
WARPMEND_VECTORS(uchar, unsigned char, 2, 4)
WARPMEND_VECTORS(short, short, 4, 8)
WARPMEND_VECTORS(ushort, unsigned short, 4, 8)
WARPMEND_VECTORS(int, int, 8, 16)
WARPMEND_VECTORS(uint, unsigned, 8, 16)
WARPMEND_VECTORS(long, long, 16, 16)
WARPMEND_VECTORS(ulong, unsigned long, 16, 16)
WARPMEND_VECTORS(longlong, long long, 16, 16)
WARPMEND_VECTORS(ulonglong, unsigned long long, 16, 16)
WARPMEND_VECTORS(float, float, 8, 16)
WARPMEND_VECTORS(double, double, 16, 16)
#define WARPMEND_WIDE(name, T) struct alignas(16) name##4_16a { T x, y, z, w; }; struct alignas(32) name##4_32a { T x, y, z, w; };
WARPMEND_WIDE(long, long) WARPMEND_WIDE(ulong, unsigned long) WARPMEND_WIDE(double, double)
WARPMEND_WIDE(longlong, long long) WARPMEND_WIDE(ulonglong, unsigned long long)

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  dim3(uint3);
  operator uint3() const;
};
extern const uint3 threadIdx, blockIdx;
extern const dim3 blockDim, gridDim;
extern const int warpSize;

#define WARPMEND_HALF(H, H2) \
  struct H##_raw { unsigned short x; }; \
  struct alignas(4) H2##_raw { unsigned short x, y; }; \
  struct H { \
    unsigned short __x; \
    H() = default; H(float); H(double); H(int); H(unsigned); H(const H##_raw&); \
    operator float() const volatile; \
    void operator=(const H&) volatile; H& operator=(const H&) = default; H(const H&) = default; \
    H& operator+=(H); H& operator-=(H); H& operator*=(H); H& operator/=(H); \
  }; \
  struct alignas(4) H2 { H x, y; H2() = default; H2(H, H); H2& operator+=(H2); H2& operator*=(H2); }; \
  template <class = void> H2 operator+(H2, H2); template <class = void> H2 operator-(H2, H2); \
  template <class = void> H2 operator*(H2, H2); template <class = void> H2 operator/(H2, H2);
WARPMEND_HALF(__half, __half2)
WARPMEND_HALF(__nv_bfloat16, __nv_bfloat162)
typedef __half half;
typedef __half2 half2;
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
typedef unsigned char __nv_fp8_storage_t, __nv_fp6_storage_t, __nv_fp4_storage_t, __nv_fp4x2_storage_t;
typedef unsigned short __nv_fp8x2_storage_t, __nv_fp6x2_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };
enum __nv_fp6_interpretation_t { __NV_E2M3, __NV_E3M2 };
enum __nv_fp4_interpretation_t { __NV_E2M1 };
enum cudaRoundMode { cudaRoundNearest, cudaRoundZero, cudaRoundPosInf, cudaRoundMinInf };

typedef float2 cuFloatComplex, cuComplex;
typedef double2 cuDoubleComplex;
typedef uint64_t __mbarrier_t, __mbarrier_token_t;

#define CUDART_INF_F __builtin_inff()
#define CUDART_NAN_F __builtin_nanf("")
#define CUDART_INF __builtin_inf()
#define CUDART_NAN __builtin_nan("")
#define CUDART_PI_F 3.141592654f
#define CUDART_PI 3.141592653589793

typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;
enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };
enum {
  cudaTextureType1D = 1, cudaTextureType2D, cudaTextureType3D, cudaTextureTypeCubemap = 12,
  cudaTextureType1DLayered = 241, cudaTextureType2DLayered,
  cudaSurfaceType1D = 1, cudaSurfaceType2D, cudaSurfaceType3D
};
template <class T, int = 1, cudaTextureReadMode = cudaReadModeElementType>
struct texture { int normalized, filterMode, addressMode[3]; };
template <class T, int = 1> struct surface {};
template <class T, int Mode, size_t = Mode ? sizeof(T) : 0> struct __texel { typedef T type; };
template <class T, size_t Size> struct __texel<T, 1, Size> { typedef float type; };
template <> struct __texel<uchar2, 1> { typedef float2 type; };
template <> struct __texel<uchar4, 1> { typedef float4 type; };
template <> struct __texel<ushort4, 1> { typedef float4 type; };

// The host's runtime, as far as the code round a launch needs it.
enum cudaError { cudaSuccess };
typedef cudaError cudaError_t;
enum cudaMemcpyKind {
  cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault
};
typedef struct CUstream_st *cudaStream_t, *CUstream;
enum { cudaStreamDefault, cudaStreamNonBlocking };
typedef struct CUevent_st* cudaEvent_t;
enum { cudaEventDefault, cudaEventBlockingSync, cudaEventDisableTiming };
typedef struct cudaArray* cudaArray_t;
struct cudaExtent { size_t width, height, depth; };
struct cudaPitchedPtr { void* ptr; size_t pitch, xsize, ysize; };
struct cudaDeviceProp {
  char name[256];
  size_t totalGlobalMem, sharedMemPerBlock;
  int warpSize, maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], major, minor, multiProcessorCount;
  int maxThreadsPerMultiProcessor, clockRate;
};
void $L(dim3, dim3, ...);

// builtins: global
