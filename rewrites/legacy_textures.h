// Written by warpmend. Texture and surface objects that act as the references did which CUDA 12 removed.
//
// A LegacyTexture is a __constant__ variable that holds an object, one for each GPU. A kernel reads it by name, so no
// signature changes. A bind waits for the GPU, since a kernel that is still queued needs the object that it replaces.
// Where that wait costs too much, pass a cudaTextureObject_t to the kernel instead.
#ifndef LEGACY_TEXTURES_H
#define LEGACY_TEXTURES_H
extern "C++" {

#include <atomic>
#include <cuda_runtime.h>
#include <limits.h>
#include <string.h>

#define LEGACY_TRY(call)                          \
  do {                                            \
    const cudaError_t failure = (call);           \
    if (failure != cudaSuccess) return failure;   \
  } while (0)

// Without relocatable device code, nvcc would give each unit a variable of its own, and bind only one of them.
#if defined(__NVCC__) && !defined(__CUDACC_RDC__)
#define LEGACY_EXTERN static_assert(false, "units that share a texture or surface need -rdc=true");
#else
#define LEGACY_EXTERN extern
#endif

struct LegacyTextureReference {
  cudaTextureObject_t object;
  cudaTextureReadMode readMode;
};

template <class Element, int Shape = cudaTextureType1D, cudaTextureReadMode Mode = cudaReadModeElementType>
struct LegacyTexture : LegacyTextureReference {
  __host__ __device__ constexpr LegacyTexture() : LegacyTextureReference{0, Mode} {}
};

struct LegacySurfaceReference {
  cudaSurfaceObject_t object;
  __device__ operator cudaSurfaceObject_t() const { return object; }
};

template <class Element, int Shape = cudaSurfaceType1D>
struct LegacySurface : LegacySurfaceReference {};

// ---- Fetches. A reference gave them their result's type, and an object does not.

#ifdef __CUDACC__
namespace legacy_texels {
// Only their types are used.
float asFloats(int);
float1 asFloats(char1), asFloats(uchar1), asFloats(short1), asFloats(ushort1);
float2 asFloats(char2), asFloats(uchar2), asFloats(short2), asFloats(ushort2);
float4 asFloats(char4), asFloats(uchar4), asFloats(short4), asFloats(ushort4);
char4 asFour(char), asFour(signed char);
uchar4 asFour(unsigned char);
short4 asFour(short);
ushort4 asFour(unsigned short);
int4 asFour(int);
uint4 asFour(unsigned);
float4 asFour(float);
template <class Vector> auto asFour(Vector texel) -> decltype(asFour(texel.x));

template <class Element, cudaTextureReadMode> struct Read { typedef Element One; };
template <class Element> struct Read<Element, cudaReadModeNormalizedFloat> { typedef decltype(asFloats(Element())) One; };
template <class Element, cudaTextureReadMode Mode> struct Gather {
  typedef decltype(asFour(typename Read<Element, Mode>::One())) One;
};
}  // namespace legacy_texels

#define LEGACY_FETCH(fetch, Result)                                                                \
  template <class Element, int Shape, cudaTextureReadMode Mode, class... Coordinates>              \
  static __device__ __forceinline__ typename legacy_texels::Result<Element, Mode>::One fetch(      \
      const LegacyTexture<Element, Shape, Mode>& from, Coordinates... coordinates) {               \
    return fetch<typename legacy_texels::Result<Element, Mode>::One>(from.object, coordinates...); \
  }
#define LEGACY_FETCHES(fetch) LEGACY_FETCH(fetch, Read) LEGACY_FETCH(fetch##Lod, Read) LEGACY_FETCH(fetch##Grad, Read)
LEGACY_FETCH(tex1Dfetch, Read)
LEGACY_FETCH(tex2Dgather, Gather)
LEGACY_FETCHES(tex1D)
LEGACY_FETCHES(tex2D)
LEGACY_FETCHES(tex3D)
LEGACY_FETCHES(tex1DLayered)
LEGACY_FETCHES(tex2DLayered)
LEGACY_FETCHES(texCubemap)
LEGACY_FETCHES(texCubemapLayered)
#undef LEGACY_FETCHES
#undef LEGACY_FETCH
#endif

// ---- Settings: the fields that a reference had on the host.

struct LegacyTextureSettings : cudaTextureDesc {
  int normalized;
  cudaChannelFormatDesc channelDesc;
};

struct LegacyTextureState {
  enum { kMostDevices = 64 };
  LegacyTextureSettings settings;
  bool isBoundOn[kMostDevices];
  const LegacyTextureReference* owner;
  LegacyTextureState* earlier;
};

// Found by the variable's address. Host threads may add to the list at the same time.
inline LegacyTextureState& legacyStateOf(const LegacyTextureReference& reference) {
  static std::atomic<LegacyTextureState*> newest(nullptr);
  for (LegacyTextureState* head = newest;;) {
    for (LegacyTextureState* known = head; known; known = known->earlier)
      if (known->owner == &reference) return *known;
    LegacyTextureState* added = new LegacyTextureState();
    for (cudaTextureAddressMode& addressing : added->settings.addressMode) addressing = cudaAddressModeClamp;
    added->owner = &reference;
    added->earlier = head;
    if (newest.compare_exchange_strong(head, added)) return *added;
    delete added;
  }
}

// What is set here counts from the next bind.
static inline LegacyTextureSettings& legacySettings(const LegacyTextureReference& reference) {
  return legacyStateOf(reference).settings;
}

template <class Element, int Shape, cudaTextureReadMode Mode>
static inline LegacyTextureSettings& legacySettings(const LegacyTexture<Element, Shape, Mode>& reference) {
  LegacyTextureSettings& settings = legacyStateOf(reference).settings;
  if (settings.channelDesc.x == 0) settings.channelDesc = cudaCreateChannelDesc<Element>();
  return settings;
}

// A surface's only field was `channelDesc`, and its array knows that.
static inline LegacyTextureSettings& legacySettings(const LegacySurfaceReference&) {
  static thread_local LegacyTextureSettings unused;
  return unused;
}

// Takes the arguments of a reference's constructor.
template <class Texture>
static inline bool legacyConstruct(const Texture& reference, int normalized = 0,
                                   cudaTextureFilterMode filtering = cudaFilterModePoint,
                                   cudaTextureAddressMode addressing = cudaAddressModeClamp,
                                   cudaChannelFormatDesc channels = cudaChannelFormatDesc()) {
  LegacyTextureSettings& settings = legacySettings(reference);
  settings.normalized = normalized;
  settings.filterMode = filtering;
  settings.addressMode[0] = settings.addressMode[1] = settings.addressMode[2] = addressing;
  if (channels.x != 0) settings.channelDesc = channels;
  return true;
}

// ---- Binds.

// Puts an object into its variable when no kernel can be reading that, and before any later one can.
static inline cudaError_t legacyStoreObject(const void* variable, unsigned long long object) {
  LEGACY_TRY(cudaDeviceSynchronize());
  LEGACY_TRY(cudaMemcpyToSymbol(variable, &object, sizeof object));
  return cudaDeviceSynchronize();
}

static inline cudaError_t legacyNoteBound(const LegacyTextureReference& reference, bool isBound) {
  int ordinal = 0;
  LEGACY_TRY(cudaGetDevice(&ordinal));
  if (ordinal >= LegacyTextureState::kMostDevices) return cudaErrorInvalidDevice;
  legacyStateOf(reference).isBoundOn[ordinal] = isBound;
  return cudaSuccess;
}

// Only the GPU remembers the old object, so each GPU has its own, and cudaDeviceReset forgets it.
static inline cudaError_t legacyBindResource(const LegacyTextureReference& reference, const cudaResourceDesc& resource) {
  const void* variable = &reference;
  LegacyTextureReference before;
  LEGACY_TRY(cudaMemcpyFromSymbol(&before, variable, sizeof before));
  cudaTextureDesc sampling = legacySettings(reference);
  sampling.readMode = before.readMode;
  sampling.normalizedCoords = legacySettings(reference).normalized;
  if (resource.resType == cudaResourceTypeLinear) {
    sampling.filterMode = cudaFilterModePoint;
    sampling.normalizedCoords = 0;
  }
  cudaTextureObject_t object = 0;
  cudaError_t outcome = cudaCreateTextureObject(&object, &resource, &sampling, nullptr);
  if (outcome == cudaErrorInvalidFilterSetting) {
    // A reference's filter had to fit only at a launch, so the program may still be about to change it.
    cudaGetLastError();
    sampling.filterMode = cudaFilterModePoint;
    outcome = cudaCreateTextureObject(&object, &resource, &sampling, nullptr);
  }
  LEGACY_TRY(outcome);
  LEGACY_TRY(legacyStoreObject(variable, object));
  if (before.object) LEGACY_TRY(cudaDestroyTextureObject(before.object));
  return legacyNoteBound(reference, true);
}

static inline cudaResourceDesc legacyResource(cudaResourceType resType) {
  cudaResourceDesc resource;
  memset(&resource, 0, sizeof resource);
  resource.resType = resType;
  return resource;
}

static inline size_t legacyTexelBytes(const cudaChannelFormatDesc& channels) {
  return (channels.x + channels.y + channels.z + channels.w) / 8;
}

static inline cudaError_t legacyDeviceLimit(size_t* limit, cudaDeviceAttr attribute) {
  int ordinal = 0, answer = 0;
  LEGACY_TRY(cudaGetDevice(&ordinal));
  LEGACY_TRY(cudaDeviceGetAttribute(&answer, attribute, ordinal));
  *limit = answer;
  return cudaSuccess;
}

// A texture starts at an aligned address. The caller adds the bytes that this skips to each fetch.
static inline cudaError_t legacyAlign(size_t* skipped, size_t* byteOffset, const void* memory) {
  size_t alignment = 0;
  LEGACY_TRY(legacyDeviceLimit(&alignment, cudaDevAttrTextureAlignment));
  *skipped = reinterpret_cast<size_t>(memory) % alignment;
  if (byteOffset) *byteOffset = *skipped;
  return *skipped == 0 || byteOffset ? cudaSuccess : cudaErrorInvalidValue;
}

static inline cudaError_t legacyBindTexture(size_t* byteOffset, const LegacyTextureReference* reference,
                                            const void* memory, const cudaChannelFormatDesc* channels,
                                            size_t byteCount = UINT_MAX) {
  size_t skipped = 0, mostTexels = 0;
  LEGACY_TRY(legacyAlign(&skipped, byteOffset, memory));
  LEGACY_TRY(legacyDeviceLimit(&mostTexels, cudaDevAttrMaxTexture1DLinearWidth));
  const size_t mostBytes = mostTexels * legacyTexelBytes(*channels);
  cudaResourceDesc resource = legacyResource(cudaResourceTypeLinear);
  resource.res.linear.devPtr = const_cast<char*>(static_cast<const char*>(memory)) - skipped;
  resource.res.linear.desc = *channels;
  resource.res.linear.sizeInBytes = byteCount == UINT_MAX || byteCount > mostBytes - skipped ? mostBytes : byteCount + skipped;
  return legacyBindResource(*reference, resource);
}

static inline cudaError_t legacyBindTexture2D(size_t* byteOffset, const LegacyTextureReference* reference,
                                              const void* memory, const cudaChannelFormatDesc* channels,
                                              size_t columnCount, size_t rowCount, size_t pitchInBytes) {
  size_t skipped = 0;
  LEGACY_TRY(legacyAlign(&skipped, byteOffset, memory));
  if (rowCount == 1) {
    // A reference took any pitch for a single row.
    size_t alignment = 0;
    LEGACY_TRY(legacyDeviceLimit(&alignment, cudaDevAttrTexturePitchAlignment));
    pitchInBytes = (pitchInBytes + alignment - 1) / alignment * alignment;
  }
  cudaResourceDesc resource = legacyResource(cudaResourceTypePitch2D);
  resource.res.pitch2D.devPtr = const_cast<char*>(static_cast<const char*>(memory)) - skipped;
  resource.res.pitch2D.desc = *channels;
  resource.res.pitch2D.width = columnCount;  // As for a reference, it counts from the aligned address.
  resource.res.pitch2D.height = rowCount;
  resource.res.pitch2D.pitchInBytes = pitchInBytes;
  return legacyBindResource(*reference, resource);
}

// An array knows its own channels.
static inline cudaError_t legacyBindTextureToArray(const LegacyTextureReference* reference, cudaArray_const_t texels,
                                                   const cudaChannelFormatDesc*) {
  cudaResourceDesc resource = legacyResource(cudaResourceTypeArray);
  resource.res.array.array = const_cast<cudaArray_t>(texels);
  return legacyBindResource(*reference, resource);
}

static inline cudaError_t legacyBindTextureToMipmappedArray(const LegacyTextureReference* reference,
                                                            cudaMipmappedArray_const_t texels,
                                                            const cudaChannelFormatDesc*) {
  cudaResourceDesc resource = legacyResource(cudaResourceTypeMipmappedArray);
  resource.res.mipmap.mipmap = const_cast<cudaMipmappedArray_t>(texels);
  return legacyBindResource(*reference, resource);
}

// A kernel may still be reading the object, so it stays until the next bind.
static inline cudaError_t legacyUnbindTexture(const LegacyTextureReference* reference) {
  return legacyNoteBound(*reference, false);
}

static inline cudaError_t legacyBindSurfaceToArray(const LegacySurfaceReference* reference, cudaArray_const_t texels,
                                                   const cudaChannelFormatDesc*) {
  const void* variable = reference;
  cudaSurfaceObject_t before = 0, object = 0;
  LEGACY_TRY(cudaMemcpyFromSymbol(&before, variable, sizeof before));
  cudaResourceDesc resource = legacyResource(cudaResourceTypeArray);
  resource.res.array.array = const_cast<cudaArray_t>(texels);
  LEGACY_TRY(cudaCreateSurfaceObject(&object, &resource));
  LEGACY_TRY(legacyStoreObject(variable, object));
  return before ? cudaDestroySurfaceObject(before) : cudaSuccess;
}

static inline cudaError_t legacyGetTextureReference(const LegacyTextureReference** found, const void* variable) {
  *found = static_cast<const LegacyTextureReference*>(variable);
  return cudaSuccess;
}

static inline cudaError_t legacyGetSurfaceReference(const LegacySurfaceReference** found, const void* variable) {
  *found = static_cast<const LegacySurfaceReference*>(variable);
  return cudaSuccess;
}

// ---- The same calls with the variable itself.

static inline cudaError_t legacyBindTexture(size_t* byteOffset, const LegacyTextureReference& reference,
                                            const void* memory, const cudaChannelFormatDesc& channels,
                                            size_t byteCount = UINT_MAX) {
  return legacyBindTexture(byteOffset, &reference, memory, &channels, byteCount);
}

template <class Texture>
static inline cudaError_t legacyBindTexture(size_t* byteOffset, const Texture& reference, const void* memory,
                                            size_t byteCount = UINT_MAX) {
  return legacyBindTexture(byteOffset, &reference, memory, &legacySettings(reference).channelDesc, byteCount);
}

static inline cudaError_t legacyBindTexture2D(size_t* byteOffset, const LegacyTextureReference& reference,
                                              const void* memory, const cudaChannelFormatDesc& channels,
                                              size_t columnCount, size_t rowCount, size_t pitchInBytes) {
  return legacyBindTexture2D(byteOffset, &reference, memory, &channels, columnCount, rowCount, pitchInBytes);
}

template <class Texture>
static inline cudaError_t legacyBindTexture2D(size_t* byteOffset, const Texture& reference, const void* memory,
                                              size_t columnCount, size_t rowCount, size_t pitchInBytes) {
  const cudaChannelFormatDesc* channels = &legacySettings(reference).channelDesc;
  return legacyBindTexture2D(byteOffset, &reference, memory, channels, columnCount, rowCount, pitchInBytes);
}

static inline cudaError_t legacyBindTextureToArray(const LegacyTextureReference& reference, cudaArray_const_t texels,
                                                   const cudaChannelFormatDesc& = cudaChannelFormatDesc()) {
  return legacyBindTextureToArray(&reference, texels, nullptr);
}

static inline cudaError_t legacyBindTextureToMipmappedArray(const LegacyTextureReference& reference,
                                                            cudaMipmappedArray_const_t texels,
                                                            const cudaChannelFormatDesc& = cudaChannelFormatDesc()) {
  return legacyBindTextureToMipmappedArray(&reference, texels, nullptr);
}

static inline cudaError_t legacyUnbindTexture(const LegacyTextureReference& reference) {
  return legacyUnbindTexture(&reference);
}

static inline cudaError_t legacyBindSurfaceToArray(const LegacySurfaceReference& reference, cudaArray_const_t texels,
                                                   const cudaChannelFormatDesc& = cudaChannelFormatDesc()) {
  return legacyBindSurfaceToArray(&reference, texels, nullptr);
}

// ---- Settings that change while the texture is bound.

namespace {
// A launch used to read a reference's fields anew, and an object's are fixed when it is made. So
// `LegacyLiveSettings(image)->filterMode = mode;` makes the object again at the end of the statement.
class LegacyLiveSettings {
 public:
  template <class Texture>
  explicit LegacyLiveSettings(const Texture& reference) : state_(legacyStateOf(reference)) {
    memcpy(&before_, &legacySettings(reference), sizeof before_);
  }

  LegacyTextureSettings* operator->() { return &state_.settings; }

  ~LegacyLiveSettings() {
    if (memcmp(&before_, &state_.settings, sizeof before_) == 0) return;
    for (int ordinal = 0; ordinal < LegacyTextureState::kMostDevices; ++ordinal) {
      // Settings may be invalid between two assignments. The old object then stays, and the error is dropped.
      if (state_.isBoundOn[ordinal] && rebindOn(ordinal) != cudaSuccess) cudaGetLastError();
    }
  }

 private:
  cudaError_t rebindOn(int ordinal) {
    int chosen = 0;
    LEGACY_TRY(cudaGetDevice(&chosen));
    LEGACY_TRY(cudaSetDevice(ordinal));
    const cudaError_t outcome = rebind();
    LEGACY_TRY(cudaSetDevice(chosen));
    return outcome;
  }

  cudaError_t rebind() {
    cudaTextureObject_t object = 0;
    LEGACY_TRY(cudaMemcpyFromSymbol(&object, static_cast<const void*>(state_.owner), sizeof object));
    if (!object) return cudaSuccess;
    cudaResourceDesc resource;
    LEGACY_TRY(cudaGetTextureObjectResourceDesc(&resource, object));
    return legacyBindResource(*state_.owner, resource);
  }

  LegacyTextureState& state_;
  LegacyTextureSettings before_;
};
}  // namespace

#undef LEGACY_TRY
}  // extern "C++"
#endif
