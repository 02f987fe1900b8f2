// Prints each launch of a program on the strict runtime: its kernel and arguments, and all arrays before and after.
#include <utility>
#include <vector>

namespace strict {
inline std::vector<std::pair<const void*, size_t>> arrays;
inline bool has_named_kernel;

inline void print_bytes(const char* label, const volatile void* start, size_t bytes) {
  printf("%s %zu ", label, (size_t)start);
  for (size_t at = 0; at < bytes; at++) printf("%02x", ((const volatile unsigned char*)start)[at]);
  puts("");
}

template <class... T> void enter_kernel(int offset, const char* instance, const T&... arguments) {
  if (std::exchange(has_named_kernel, true)) return;
  printf("kernel %d %s\n", offset, instance);
  (print_bytes("argument", &arguments, sizeof arguments), ...);
}

template <class F> void recorded_launch(F body, dim3 grid, dim3 block, size_t shared_bytes = 0, int = 0) {
  printf("launch %u %u %u %u %u %u\n", grid.x, grid.y, grid.z, block.x, block.y, block.z);
  for (auto [start, bytes] : arrays) print_bytes("before", start, bytes);
  has_named_kernel = false;
  launch(body, grid, block, shared_bytes);
  for (auto [start, bytes] : arrays) print_bytes("after", start, bytes);
}
}  // namespace strict

template <class T> cudaError_t recorded_malloc(T** pointer, size_t bytes) {
  cudaMalloc(pointer, bytes);
  strict::arrays.push_back({*pointer, bytes});
  return cudaSuccess;
}

#define launch recorded_launch
#define cudaMalloc recorded_malloc
