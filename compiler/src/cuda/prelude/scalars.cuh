// Rust's operations on scalars. They are PTX where C differs, or would need a large header.

#include <device_launch_parameters.h>

#define FK_INLINE __device__ __forceinline__

namespace fk {

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
template <class T> constexpr bool is_float = same<T, f32> || same<T, f64>;

// Defines `name` as one instruction. `out` and `in` are the constraints of result and operands.
#define FK_UNARY(Result, out, name, T, in, instruction) \
  FK_INLINE Result name(T a) { Result r; asm(instruction " %0, %1;" : "=" out(r) : in(a)); return r; }
#define FK_BINARY(T, in, name, instruction) \
  FK_INLINE T name(T a, T b) { T r; asm(instruction " %0, %1, %2;" : "=" in(r) : in(a), in(b)); return r; }

#define FK_FLOAT(T, in, ptx, Bits, bits_in, bits_ptx) \
  FK_UNARY(Bits, bits_in, to_bits, T, in, "mov." bits_ptx) \
  FK_UNARY(T, in, from_bits, Bits, bits_in, "mov." bits_ptx) \
  FK_UNARY(T, in, abs, T, in, "abs." ptx) \
  FK_UNARY(T, in, sqrt, T, in, "sqrt.rn." ptx) \
  FK_UNARY(T, in, floor, T, in, "cvt.rmi." ptx "." ptx) \
  FK_UNARY(T, in, ceil, T, in, "cvt.rpi." ptx "." ptx) \
  FK_UNARY(T, in, trunc, T, in, "cvt.rzi." ptx "." ptx) \
  FK_UNARY(T, in, round_ties_even, T, in, "cvt.rni." ptx "." ptx) \
  FK_UNARY(i32, "r", saturate_i32, T, in, "cvt.rzi.s32." ptx) \
  FK_UNARY(u32, "r", saturate_u32, T, in, "cvt.rzi.u32." ptx) \
  FK_UNARY(i64, "l", saturate_i64, T, in, "cvt.rzi.s64." ptx) \
  FK_UNARY(u64, "l", saturate_u64, T, in, "cvt.rzi.u64." ptx) \
  FK_BINARY(T, in, min, "min." ptx) \
  FK_BINARY(T, in, max, "max." ptx) \
  FK_INLINE T mul_add(T a, T b, T c) { \
    T r; \
    asm("fma.rn." ptx " %0, %1, %2, %3;" : "=" in(r) : in(a), in(b), in(c)); \
    return r; \
  } \
  FK_INLINE T copysign(T size, T sign) { \
    const Bits low = ~Bits(0) >> 1; \
    return from_bits((to_bits(size) & low) | (to_bits(sign) & ~low)); \
  }
FK_FLOAT(f32, "f", "f32", u32, "r", "b32")
FK_FLOAT(f64, "d", "f64", u64, "l", "b64")

FK_BINARY(u32, "r", mul_hi, "mul.hi.u32")
FK_BINARY(u64, "l", mul_hi, "mul.hi.u64")
FK_UNARY(u32, "r", count_ones, u32, "r", "popc.b32")
FK_UNARY(u32, "r", count_ones, u64, "l", "popc.b64")
FK_UNARY(u32, "r", leading_zeros, u32, "r", "clz.b32")
FK_UNARY(u32, "r", leading_zeros, u64, "l", "clz.b64")
FK_UNARY(f32, "f", widen_f16, u16, "h", "cvt.f32.f16")
FK_UNARY(u16, "h", narrow_f16, f32, "f", "cvt.rn.f16.f32")

// Signed overflow is undefined in C, so these go through the unsigned type.
template <class T> FK_INLINE T add(T a, T b) { if constexpr (is_float<T>) return a + b; else return T(u64(a) + u64(b)); }
template <class T> FK_INLINE T mul(T a, T b) { if constexpr (is_float<T>) return a * b; else return T(u64(a) * u64(b)); }
template <class T> FK_INLINE T sub(T a, T b) { return T(u64(a) - u64(b)); }
template <class T> FK_INLINE T neg(T a) { return T(0 - u64(a)); }
template <class T> FK_INLINE T shl(T a, T count) { return T(u64(a) << count); }
template <class T> FK_INLINE T abs(T a) { return a < 0 ? neg(a) : a; }
template <class T> FK_INLINE T min(T a, T b) { return b < a ? b : a; }
template <class T> FK_INLINE T max(T a, T b) { return a < b ? b : a; }
template <class T> FK_INLINE bool is_minus_one(T a) { return (same<T, i32> || same<T, i64>) && a == T(-1); }
template <class T> FK_INLINE T div(T a, T b) { return b == 0 ? T(0) : is_minus_one(b) ? neg(a) : a / b; }
template <class T> FK_INLINE T rem(T a, T b) { return b == 0 || is_minus_one(b) ? T(0) : a % b; }

// Rust's `as`, from a float to an integer. PTX gives zero for a NaN only from 32 bits to 32 bits.
template <class To, class From> FK_INLINE To saturate(From a) {
  if ((sizeof(To) == 8 || sizeof(From) == 8) && a != a) return 0;
  if constexpr (same<To, i32>) return saturate_i32(a);
  else if constexpr (same<To, u32>) return saturate_u32(a);
  else if constexpr (same<To, i64>) return saturate_i64(a);
  else return saturate_u64(a);
}

// `x * 2^k` in two steps, of which only the second rounds. `biased` is `k + 1.5 * 2^23` (`f64`: 2^52), whose low bits are `k`.
// `half` is `k / 2` as an exponent field, with its remainder in the bit below. In C, nvcc would compute its double anew.
FK_INLINE f32 scale_biased(f32 x, f32 biased) {
  u32 half;
  asm("mad.lo.u32 %0, %1, 0x400000, 0x3f800000;" : "=r"(half) : "r"(to_bits(biased)));
  const u32 first = half & 0xff800000u;
  return x * from_bits(first) * from_bits(half + half - first);
}
FK_INLINE f64 scale_biased(f64 x, f64 biased) {
  const u32 half = (u32(to_bits(biased)) << 19) + (1023u << 20);
  return x * from_bits(u64(half & 0xfff00000u) << 32) * from_bits(u64(half + (half & 0x80000u)) << 32);
}
FK_INLINE f32 scale(f32 x, f32 k) { return scale_biased(x, k + 0x1.8p23f); }
FK_INLINE f64 scale(f64 x, f64 k) { return scale_biased(x, k + 0x1.8p52); }

template <class T> FK_INLINE T largest() { if constexpr (same<T, f32>) return 0x1.fffffep127f; else return 0x1.fffffffffffffp1023; }

// A mask of `count` bits, or of all 32.
FK_INLINE u32 low_bits(u32 count) { return u32((1ull << count) - 1); }

// Registers cannot be indexed. So a loop that is not unrolled works on the first values, and then rotates them.
template <int By, class T, int Count> FK_INLINE void rotate_left(T (&values)[Count]) {
  T old[Count];
#pragma unroll
  for (int n = 0; n < Count; ++n) old[n] = values[n];
#pragma unroll
  for (int n = 0; n < Count; ++n) values[n] = old[(n + By) % Count];
}

// These are the steps of nvcc's own division, without its branch for operands of extreme size.
FK_UNARY(f32, "f", approx_reciprocal, f32, "f", "rcp.approx.ftz.f32")
FK_INLINE f32 reciprocal(f32 b) { const f32 r = approx_reciprocal(b); return mul_add(r, mul_add(-b, r, 1.0f), r); }
FK_INLINE f32 corrected_quotient(f32 a, f32 b, f32 r) { const f32 q = a * r; return mul_add(r, mul_add(-b, q, a), q); }
FK_INLINE f32 moderate_div(f32 a, f32 b) { return corrected_quotient(a, b, reciprocal(b)); }
FK_INLINE f64 moderate_div(f64 a, f64 b) { return a / b; }

// Divides many numbers by one, with the bits of `/`.
struct Divisor {
  f32 b, r;
  // Below this quotient, it or its remainder could underflow. It is NaN for an extreme divisor.
  f32 least;

  FK_INLINE explicit Divisor(f32 b) : b(b), r(reciprocal(b)) {
    least = abs(b) >= 0x1p-60f && abs(b) <= 0x1p60f ? 0x1p-100f * max(abs(r), 1.0f) : from_bits(0x7fc00000u);
  }

  template <int Count> FK_INLINE void divide(const f32 (&a)[Count], f32 (&q)[Count]) const {
    bool are_exact = true;
    // An overflow gives a NaN, which fails the test too.
#pragma unroll
    for (int n = 0; n < Count; ++n) q[n] = corrected_quotient(a[n], b, r), are_exact &= abs(q[n]) >= least;
    if (are_exact) return;
    // Zeros are common, and would take the slow path of `/`.
    are_exact = least == least;
    f32 rest[Count];
#pragma unroll
    for (int n = 0; n < Count; ++n) are_exact &= a[n] == 0 || abs(q[n]) >= least, q[n] = a[n] == 0 ? a[n] * r : q[n], rest[n] = a[n];
    if (are_exact) return;
#pragma unroll 1
    for (int n = 0; n < Count; ++n) rest[0] /= b, rotate_left<1>(rest);
#pragma unroll
    for (int n = 0; n < Count; ++n) q[n] = rest[n];
  }
};

FK_INLINE u32 normal_bits(f32 x) { return to_bits(abs(x) < 0x1p-126f ? x * 0x1p32f : x); }
FK_INLINE u64 normal_bits(f64 x) { return to_bits(abs(x) < 0x1p-1022 ? x * 0x1p64 : x); }
FK_INLINE f32 exponent(f32 x) { return f32(i32(normal_bits(x) >> 23 & 0xff) - (abs(x) < 0x1p-126f ? 159 : 127)); }
FK_INLINE f64 exponent(f64 x) { return f64(i32(normal_bits(x) >> 52 & 0x7ff) - (abs(x) < 0x1p-1022 ? 1087 : 1023)); }
FK_INLINE f32 mantissa(f32 x) { return from_bits((normal_bits(x) & 0x7fffffu) | 0x3f800000u); }
FK_INLINE f64 mantissa(f64 x) { return from_bits((normal_bits(x) & 0xfffffffffffffull) | 0x3ff0000000000000ull); }

FK_UNARY(f32, "f", approx_exp2, f32, "f", "ex2.approx.f32")
FK_UNARY(f32, "f", approx_log2, f32, "f", "lg2.approx.f32")
FK_UNARY(f32, "f", approx_sqrt, f32, "f", "sqrt.approx.f32")
FK_UNARY(f32, "f", approx_rsqrt, f32, "f", "rsqrt.approx.f32")
FK_BINARY(f32, "f", approx_div, "div.full.f32")

FK_INLINE f32 f16_to_f32(u32 bits) { return widen_f16(u16(bits)); }
FK_INLINE u32 f32_to_f16(f32 x) { return narrow_f16(x); }
FK_INLINE f32 bf16_to_f32(u32 bits) { return from_bits(bits << 16); }
#if __CUDA_ARCH__ >= 800
FK_UNARY(u16, "h", narrow_bf16, f32, "f", "cvt.rn.bf16.f32")
FK_INLINE u32 f32_to_bf16(f32 x) { return narrow_bf16(x); }
#else
FK_INLINE u32 f32_to_bf16(f32 x) { return x != x ? 0x7fffu : (to_bits(x) + 0x7fff + (to_bits(x) >> 16 & 1)) >> 16; }
#endif

}  // namespace fk
