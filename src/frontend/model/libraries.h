// The model of the toolkit's libraries. Each lies in a namespace of its own until one of its headers is included, so
// a tree's own copy of CUB or Thrust does not clash with it.

namespace __groups {
class thread_group {
 public:
  // builtins: thread_group
};
class grid_group : public thread_group {
 public:
  // builtins: grid_group
};
class thread_block : public thread_group {
  thread_block();
 public:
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
  BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE
};
enum BlockStoreAlgorithm {
  BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE
};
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
  // builtins: atomic
};
template <class T, thread_scope = thread_scope_system> struct atomic_ref {
  atomic_ref(T&);
  // builtins: atomic
};
}  // namespace __cuda
