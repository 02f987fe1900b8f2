// What device code needs of the headers that an upgrade adds. Their guards are defined, so their own text is skipped.
#define LEGACY_TEXTURES_H
#define LEGACY_CALLS_H
#define LEGACY_EXTERN extern
template <class T, int D = 1, cudaTextureReadMode M = cudaReadModeElementType> using LegacyTexture = texture<T, D, M>;
template <class T, int D = 1> using LegacySurface = surface<T, D>;
template <class A, class B> auto legacyMulhi(A a, B b) -> decltype(a * b);
template <class A, class B> auto legacyMul64hi(A a, B b) -> decltype(a * b);
template <class A, class R> struct LegacyUnaryFunction { typedef A argument_type; typedef R result_type; };
template <class A, class B, class R> struct LegacyBinaryFunction {
  typedef A first_argument_type; typedef B second_argument_type; typedef R result_type;
};
template <class = void> struct LegacyIdentity { template <class T> T operator()(T) const; };
struct LegacySum { template <class T, class U> T operator()(T, U) const; };
struct LegacyMax : LegacySum {};
struct LegacyMin : LegacySum {};
struct LegacyEquality { template <class T, class U> bool operator()(T, U) const; };
