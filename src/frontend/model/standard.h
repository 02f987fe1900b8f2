// The model of the C++ library, as far as device code uses it.

namespace std {
using ::size_t, ::ptrdiff_t, ::uintptr_t, ::intptr_t, ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t,
    ::uint32_t, ::uint64_t, ::printf, ::memcpy, ::memset, ::malloc, ::free, ::exit, ::abort, ::abs, ::fabs, ::sqrt, ::exp,
    ::exp2, ::log, ::log2, ::log10, ::log1p, ::sin, ::cos, ::tan, ::asin, ::acos, ::atan, ::atan2, ::tanh, ::erf, ::pow,
    ::floor, ::ceil, ::trunc, ::round, ::fmod, ::fmin, ::fmax, ::fma, ::isnan, ::isinf, ::isfinite;
typedef decltype(nullptr) nullptr_t;
enum class byte : unsigned char {};
enum memory_order {
  memory_order_relaxed, memory_order_consume, memory_order_acquire, memory_order_release, memory_order_acq_rel,
  memory_order_seq_cst
};

template <class T, T V> struct integral_constant {
  static constexpr T value = V;
  typedef T value_type;
  typedef integral_constant type;
  constexpr operator T() const { return V; }
  constexpr T operator()() const { return V; }
};
template <bool B> using bool_constant = integral_constant<bool, B>;
typedef bool_constant<true> true_type;
typedef bool_constant<false> false_type;
template <class...> using void_t = void;
template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { typedef T type; };
template <bool B, class T = void> using enable_if_t = typename enable_if<B, T>::type;
template <bool, class T, class F> struct conditional { typedef T type; };
template <class T, class F> struct conditional<false, T, F> { typedef F type; };
template <bool B, class T, class F> using conditional_t = typename conditional<B, T, F>::type;

#define WARPMEND_TEST(name, ...) \
  template <class T> struct name : bool_constant<__VA_ARGS__> {}; \
  template <class T> constexpr bool name##_v = __VA_ARGS__;
#define WARPMEND_RELATION(name) \
  template <class T, class U> struct name : bool_constant<__##name(T, U)> {}; \
  template <class T, class U> constexpr bool name##_v = __##name(T, U);
#define WARPMEND_TRANSFORM(name, builtin) \
  template <class T> struct name { typedef builtin(T) type; }; \
  template <class T> using name##_t = typename name<T>::type;
WARPMEND_TEST(is_void, __is_void(T)) WARPMEND_TEST(is_integral, __is_integral(T))
WARPMEND_TEST(is_floating_point, __is_floating_point(T)) WARPMEND_TEST(is_arithmetic, __is_arithmetic(T))
WARPMEND_TEST(is_signed, __is_signed(T)) WARPMEND_TEST(is_unsigned, __is_unsigned(T))
WARPMEND_TEST(is_pointer, __is_pointer(T)) WARPMEND_TEST(is_reference, __is_reference(T))
WARPMEND_TEST(is_array, __is_array(T)) WARPMEND_TEST(is_const, __is_const(T)) WARPMEND_TEST(is_enum, __is_enum(T))
WARPMEND_TEST(is_class, __is_class(T)) WARPMEND_TEST(is_empty, __is_empty(T)) WARPMEND_TEST(is_pod, __is_pod(T))
WARPMEND_TEST(is_scalar, __is_scalar(T)) WARPMEND_TEST(is_fundamental, __is_fundamental(T))
WARPMEND_TEST(is_trivial, __is_trivial(T)) WARPMEND_TEST(is_trivially_copyable, __is_trivially_copyable(T))
WARPMEND_RELATION(is_same) WARPMEND_RELATION(is_base_of) WARPMEND_RELATION(is_convertible)
WARPMEND_TRANSFORM(decay, __decay) WARPMEND_TRANSFORM(remove_cv, __remove_cv)
WARPMEND_TRANSFORM(remove_const, __remove_const) WARPMEND_TRANSFORM(remove_volatile, __remove_volatile)
WARPMEND_TRANSFORM(remove_reference, __remove_reference_t) WARPMEND_TRANSFORM(remove_cvref, __remove_cvref)
WARPMEND_TRANSFORM(remove_pointer, __remove_pointer) WARPMEND_TRANSFORM(remove_extent, __remove_extent)
WARPMEND_TRANSFORM(make_signed, __make_signed) WARPMEND_TRANSFORM(make_unsigned, __make_unsigned)
WARPMEND_TRANSFORM(underlying_type, __underlying_type)

template <class T> struct add_const { typedef const T type; };
template <class... B> struct conjunction : bool_constant<(B::value && ...)> {};
template <class... B> struct disjunction : bool_constant<(B::value || ...)> {};
template <class T> T&& declval();
template <class T> constexpr remove_reference_t<T>&& move(T&& value) { return static_cast<remove_reference_t<T>&&>(value); }
template <class T> constexpr T&& forward(remove_reference_t<T>& value) { return static_cast<T&&>(value); }
template <class T, class... Unused> void swap(T&, T&, Unused...);
template <class T, class... Unused> constexpr T min(const T& a, const T& b, Unused...) { return b < a ? b : a; }
template <class T, class... Unused> constexpr T max(const T& a, const T& b, Unused...) { return a < b ? b : a; }
template <class T, class... More> struct common_type { typedef decay_t<decltype((declval<T>() + ... + declval<More>()))> type; };
template <class... T> using common_type_t = typename common_type<T...>::type;
template <class F, class... A> using invoke_result_t = decltype(declval<F>()(declval<A>()...));
template <class T, T...> struct integer_sequence {};
template <size_t... I> using index_sequence = integer_sequence<size_t, I...>;
template <size_t N> using make_index_sequence = __make_integer_seq<integer_sequence, size_t, N>;

template <class T> class initializer_list {
  const T* first;
  size_t length;
 public:
  const T *begin() const, *end() const;
  size_t size() const;
};
template <class T, size_t N> struct array {
  typedef T value_type;
  T elements[N ? N : 1];
  T &operator[](size_t), *data(), *begin(), *end();
  const T &operator[](size_t) const, *data() const, *begin() const, *end() const;
  static constexpr size_t size() { return N; }
};
template <class A, class B> struct pair { typedef A first_type; typedef B second_type; A first; B second; };
template <class A, class B> pair<A, B> make_pair(A, B);
template <class... T> struct tuple { tuple(); template <class... U> tuple(U...); };
template <class... T> tuple<T...> make_tuple(T...);
template <size_t I, class... T> __type_pack_element<I, T...> get(const tuple<T...>&);
template <class T> struct tuple_size;
template <size_t I, class T> struct tuple_element;
template <class T> struct iterator_traits {
  typedef typename T::value_type value_type;
  typedef ptrdiff_t difference_type;
};
template <class T> struct iterator_traits<T*> {
  typedef remove_cv_t<T> value_type;
  typedef T &reference, *pointer;
  typedef ptrdiff_t difference_type;
};

template <class T> struct numeric_limits {
  static constexpr bool is_signed = __is_signed(T), is_integer = __is_integral(T), has_infinity = !is_integer;
  static constexpr int digits = sizeof(T) * 8 - is_signed;
  static constexpr T max() { if constexpr (is_integer) return T(~0ull >> (64 - digits)); else return T(FLT_MAX); }
  static constexpr T lowest() { if constexpr (is_integer) return T(~max()); else return T(-FLT_MAX); }
  static constexpr T min() { if constexpr (is_integer) return lowest(); else return T(FLT_MIN); }
  static constexpr T epsilon() { return T(FLT_EPSILON); }
  static constexpr T infinity() { return T(INFINITY); }
  static constexpr T quiet_NaN() { return T(NAN); }
};

#define WARPMEND_FUNCTOR(name, R) template <class T = void> struct name { template <class U> R operator()(U, U) const; };
WARPMEND_FUNCTOR(plus, U) WARPMEND_FUNCTOR(minus, U) WARPMEND_FUNCTOR(multiplies, U) WARPMEND_FUNCTOR(less, bool)
WARPMEND_FUNCTOR(greater, bool) WARPMEND_FUNCTOR(equal_to, bool)

// Host types that stand in signatures and classes beside device code.
struct string {
  string(const char* = "");
  const char* c_str() const;
  template <class T> string operator+(const T&) const;
  template <class T> string& operator+=(const T&);
};
template <class T, class = void> struct vector {
  vector(size_t = 0, const T& = T());
  T &operator[](size_t) const, *data() const, *begin() const, *end() const;
  size_t size() const;
  void push_back(const T&), resize(size_t);
};
template <class T> struct complex {
  complex(T = T(), T = T());
  T real() const, imag() const;
};
template <class...> struct map {};
template <class...> struct unordered_map {};
template <class...> struct set {};
template <class...> struct list {};
template <class...> struct function {};
template <class T, class...> struct unique_ptr { T &operator*() const, *operator->() const, *get() const; };
template <class T> struct shared_ptr : unique_ptr<T> {};
template <class T> struct optional { T &operator*() const, *operator->() const, &value() const; bool has_value() const; };
template <class T> string to_string(T);
struct exception {};
struct runtime_error : exception { runtime_error(string); };
struct logic_error : exception { logic_error(string); };
struct ostream { template <class T> ostream& operator<<(const T&); };
extern ostream cout, cerr;
extern const char endl;
}  // namespace std
