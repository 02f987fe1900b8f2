// The model of the toolkit's libraries. Each lies in a namespace of its own until one of its headers is included, so
// a tree's own copy of CUB or Thrust does not clash with it.

namespace __groups {
class thread_group {
 public:
  // builtins: thread_group
};
struct __token {};
class cluster_group : public thread_group {
 public:
  using arrival_token = __token;
  // builtins: cluster_group
};
class grid_group : public thread_group {
 public:
  using arrival_token = __token;
  // builtins: grid_group
};
class thread_block : public thread_group {
  thread_block();
 public:
  using arrival_token = __token;
  // builtins: thread_block
};
class coalesced_group : public thread_group {
  coalesced_group();
 public:
  // builtins: warp_group
  // builtins: coalesced_group
};
template <unsigned Size, class Parent = void> class thread_block_tile : public thread_group {
  thread_block_tile();
 public:
  template <class Other> thread_block_tile(const thread_block_tile<Size, Other>&);
  // builtins: warp_group
  // builtins: thread_block_tile
  static constexpr unsigned size() { return Size; }
  static constexpr unsigned num_threads() { return Size; }
};
template <unsigned = 1024> struct block_tile_memory {};

// builtins: groups
WARPMEND_FUNCTOR(plus, U) WARPMEND_FUNCTOR(less, U) WARPMEND_FUNCTOR(greater, U)
WARPMEND_FUNCTOR(bit_and, U) WARPMEND_FUNCTOR(bit_or, U) WARPMEND_FUNCTOR(bit_xor, U)
}  // namespace __groups

namespace __cub {
enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };
enum BlockLoadAlgorithm {
  BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED
};
enum BlockStoreAlgorithm {
  BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED
};
enum BlockHistogramAlgorithm { BLOCK_HISTO_SORT, BLOCK_HISTO_ATOMIC };
enum WarpLoadAlgorithm { WARP_LOAD_DIRECT, WARP_LOAD_STRIPED, WARP_LOAD_VECTORIZE, WARP_LOAD_TRANSPOSE };
enum WarpStoreAlgorithm { WARP_STORE_DIRECT, WARP_STORE_STRIPED, WARP_STORE_VECTORIZE, WARP_STORE_TRANSPOSE };
struct NullType {};
template <class K, class V> struct KeyValuePair { K key; V value; };
template <int N> struct Int2Type { enum { VALUE = N }; };
#define WARPMEND_OPERATOR(name) struct name { template <class T> T operator()(const T&, const T&) const; };
WARPMEND_OPERATOR(Sum) WARPMEND_OPERATOR(Max) WARPMEND_OPERATOR(Min) WARPMEND_OPERATOR(ArgMax) WARPMEND_OPERATOR(ArgMin)

#define WARPMEND_STORAGE(name) struct TempStorage { char bytes[16]; }; name(); name(TempStorage&);
template <class T, int X, auto...> struct BlockReduce {
  WARPMEND_STORAGE(BlockReduce)
  // builtins: BlockReduce
};
template <class T, int X, auto...> struct BlockScan {
  WARPMEND_STORAGE(BlockScan)
  // builtins: BlockScan
};
template <class T, int X, auto...> struct BlockLoad {
  WARPMEND_STORAGE(BlockLoad)
  // builtins: BlockLoad
};
template <class T, int X, auto...> struct BlockStore {
  WARPMEND_STORAGE(BlockStore)
  // builtins: BlockStore
};
template <class T, int X, auto...> struct BlockExchange {
  WARPMEND_STORAGE(BlockExchange)
  // builtins: BlockExchange
};
template <class T, int X, auto...> struct BlockDiscontinuity {
  WARPMEND_STORAGE(BlockDiscontinuity)
  // builtins: BlockDiscontinuity
};
template <class T, int X, int Items, class V = NullType, auto...> struct BlockRadixSort {
  WARPMEND_STORAGE(BlockRadixSort)
  // builtins: BlockRadixSort
};
template <class T, int X, int Items, class V = NullType, auto...> struct BlockMergeSort {
  WARPMEND_STORAGE(BlockMergeSort)
  // builtins: BlockMergeSort
};
template <class T, int X, auto...> struct BlockAdjacentDifference {
  WARPMEND_STORAGE(BlockAdjacentDifference)
  // builtins: BlockAdjacentDifference
};
template <class T, int X, auto...> struct BlockShuffle {
  WARPMEND_STORAGE(BlockShuffle)
  // builtins: BlockShuffle
};
template <class T, int X, auto...> struct BlockHistogram {
  WARPMEND_STORAGE(BlockHistogram)
  // builtins: BlockHistogram
};
template <int X, auto...> struct BlockRadixRank {
  WARPMEND_STORAGE(BlockRadixRank)
  // builtins: BlockRadixRank
};
template <class T, int Items, int Lanes = 32, class V = NullType, auto...> struct WarpMergeSort {
  WARPMEND_STORAGE(WarpMergeSort)
  // builtins: WarpMergeSort
};
template <class T, auto...> struct WarpLoad {
  WARPMEND_STORAGE(WarpLoad)
  // builtins: WarpLoad
};
template <class T, auto...> struct WarpStore {
  WARPMEND_STORAGE(WarpStore)
  // builtins: WarpStore
};
template <class T, int Lanes = 32, auto...> struct WarpReduce {
  WARPMEND_STORAGE(WarpReduce)
  // builtins: WarpReduce
};
template <class T, int Lanes = 32, auto...> struct WarpScan {
  WARPMEND_STORAGE(WarpScan)
  // builtins: WarpScan
};
// builtins: cub
}  // namespace __cub

namespace __thrust {
using std::pair, std::make_pair, std::tuple, std::make_tuple, std::get, std::swap, std::min, std::max, std::plus,
    std::minus, std::multiplies, std::less, std::greater, std::equal_to, std::iterator_traits;
WARPMEND_FUNCTOR(maximum, U) WARPMEND_FUNCTOR(minimum, U)
template <class A, class R> struct unary_function {};
template <class A, class B, class R> struct binary_function {};
// builtins: thrust
template <class T> using device_vector = std::vector<T>;
template <class T> using host_vector = std::vector<T>;
}  // namespace __thrust

namespace __cuda {
enum thread_scope { thread_scope_system, thread_scope_device, thread_scope_block, thread_scope_thread };
using std::memory_order, std::memory_order_relaxed, std::memory_order_acquire, std::memory_order_release,
    std::memory_order_acq_rel, std::memory_order_seq_cst;
template <class T, thread_scope = thread_scope_system> struct atomic {
  T __atomic;
  atomic() = default;
  atomic(T);
  operator T() const;
  T operator=(T), operator++(), operator++(int), operator--(), operator--(int), operator+=(T), operator-=(T);
  // builtins: atomic
};
template <class T, thread_scope = thread_scope_system> struct atomic_ref {
  T& __referent;
  atomic_ref(T&);
  // builtins: atomic
};
template <thread_scope, class... Completion> struct barrier {
  unsigned long long __atomic;
  using arrival_token = unsigned long long;
  // builtins: barrier
};
template <thread_scope Scope> using latch = barrier<Scope>;
template <thread_scope, long = 1> struct counting_semaphore {
  int __atomic;
  counting_semaphore(long = 0);
  // builtins: semaphore
};
template <thread_scope Scope> using binary_semaphore = counting_semaphore<Scope>;
template <thread_scope, unsigned char> struct pipeline_shared_state {};
enum class pipeline_role { producer, consumer };
template <thread_scope> struct pipeline {
  // builtins: pipeline
};
template <> struct pipeline<thread_scope_thread> {
  char __of_thread;
  // builtins: pipeline
};
template <size_t> using aligned_size_t = size_t;
// builtins: cuda
}  // namespace __cuda

namespace __wmma {
struct matrix_a; struct matrix_b; struct accumulator; struct row_major; struct col_major;
namespace precision { struct tf32; }
enum layout_t { mem_row_major, mem_col_major };
template <class T> struct __element { typedef T type; };
template <> struct __element<precision::tf32> { typedef float type; };
template <class Use, int M, int N, int K, class T, class Layout = void> struct fragment {
  enum { num_elements = 8, num_storage_elements = 8 };
  typename __element<T>::type x[num_elements];
};
// builtins: wmma
}  // namespace __wmma

namespace __curand {
#define WARPMEND_GENERATOR(name, words) typedef struct name { unsigned __state[words]; } name##_t;
WARPMEND_GENERATOR(curandStateXORWOW, 12) WARPMEND_GENERATOR(curandStatePhilox4_32_10, 16)
WARPMEND_GENERATOR(curandStateMRG32k3a, 12)
typedef curandStateXORWOW curandState, curandState_t;
typedef struct curandStateMtgp32 { unsigned __words[1028]; } curandStateMtgp32_t;
// builtins: curand
}  // namespace __curand
using namespace __curand;

namespace __cute {
// builtins: cute
}
namespace __cutlass {
constexpr int NumThreadsPerWarp = 32, NumThreadsPerHalfWarp = 16, NumThreadsPerQuad = 4;
constexpr int NumWarpsPerWarpGroup = 4, NumThreadsPerWarpGroup = 128;
// builtins: cutlass
}
namespace __cutlass_arch {
using __cute::cp_async_wait, __cute::cp_async_fence;
// builtins: arch
}
