// What device code needs of the headers that an upgrade adds. Their guards are defined, so their own text is skipped.
#define LEGACY_TEXTURES_H
#define LEGACY_CALLS_H
template <class T, int D = 1, cudaTextureReadMode M = cudaReadModeElementType> using LegacyTexture = texture<T, D, M>;
template <class T, int D = 1> using LegacySurface = surface<T, D>;
template <class A, class B> auto legacyMulhi(A a, B b) -> decltype(a * b);
template <class A, class B> auto legacyMul64hi(A a, B b) -> decltype(a * b);
