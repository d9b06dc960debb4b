// Each kernel maps three words to one. arithmetic.rs gives its meaning under the same name.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

typedef unsigned long long u64;
typedef long long i64;
typedef unsigned u32;

template <class T> __device__ T from(u64 word) { T value; memcpy(&value, &word, sizeof value); return value; }
template <class T> __device__ u64 to(T value) { u64 word = 0; memcpy(&word, &value, sizeof value); return word; }

#define CASE(name, T, ...)                                                   \
    extern "C" __global__ void name(const u64* __restrict__ in, u64* out) {  \
        u32 i = blockIdx.x * blockDim.x + threadIdx.x;                       \
        T a = from<T>(in[3 * i]), b = from<T>(in[3 * i + 1]), c = from<T>(in[3 * i + 2]); \
        (void)a, (void)b, (void)c;                                           \
        out[i] = to(__VA_ARGS__);                                            \
    }
#define ASM(name, text) \
    __device__ u32 name##_(u32 a, u32 b, u32 c) { u32 d; asm(text : "=r"(d) : "r"(a), "r"(b), "r"(c)); return d; } \
    CASE(name, u32, name##_(a, b, c))

CASE(mad_u32, u32, a * b + c)
CASE(mad_u64, u64, a * b - c)
CASE(wide_i32, int, (i64)a * b + c)
CASE(wide_u32, u32, (u64)a * b)
CASE(wide_i16, short, a * b)
CASE(high_i32, int, __mulhi(a, b))
CASE(high_i64, i64, __mul64hi(a, b))
CASE(high_u64, u64, __umul64hi(a, b))
CASE(carry_u64, u64, (u64)(((unsigned __int128)a * b + c) >> 64))
CASE(div_i32, int, b == 0 || b == -1 ? 0 : a / b)
CASE(rem_i64, i64, b == 0 || b == -1 ? 0 : a % b)
CASE(div_u64, u64, b == 0 ? 0 : a / b)
CASE(div_i8, signed char, (signed char)(b == 0 ? 0 : a / b))
CASE(clamp_i16, short, (short)min(max(a, b), c))
CASE(clamp_u64, u64, min(max(a, b), c))
CASE(abs_i32, int, abs(a | 1))
CASE(shr_i64, i64, a >> (b & 63))
CASE(shr_u16, unsigned short, (unsigned short)(a >> (b & 15)))
CASE(rotate_u32, u32, a << (b & 31) | a >> (-b & 31))
CASE(rotate_u64, u64, a << (b & 63) | a >> (-b & 63))
CASE(funnel, u32, __funnelshift_rc(a, b, c & 63))
CASE(counts, u64, __popcll(a) + 100 * __clzll(b) + 10000 * __clz((int)c) + 1000000 * __ffsll(a))
CASE(reverse, u64, __brevll(a) ^ __brev((u32)b))
CASE(permute, u32, __byte_perm(a, b, c))
ASM(shl_clamped, "shl.b32 %0, %1, %2;")
ASM(shr_clamped, "shr.s32 %0, %1, %2;")
ASM(extract, "bfe.s32 %0, %1, %2, %3;")
ASM(insert, "bfi.b32 %0, %1, %2, %3, 5;")
ASM(majority, "lop3.b32 %0, %1, %2, %3, 0xe8;")
ASM(choose, "lop3.b32 %0, %1, %2, %3, 0xca;")
ASM(saturate_i8, "cvt.sat.s8.s32 %0, %1;")
ASM(normal, "{ .reg .pred p; testp.normal.f32 p, %1; selp.u32 %0, 1, 0, p; }")
ASM(both, "{ .reg .pred p, q; setp.eq.u32 q, %3, 0; setp.lt.or.s32 p|q, %1, %2, !q; selp.u32 %0, 1, 0, p; @q add.u32 %0, %0, 2; }")

CASE(unfused_f32, float, a * b - c)
CASE(fused_f32, float, fmaf(a, b, c))
CASE(fused_f64, double, fma(a, b, c))
CASE(root_f32, float, sqrtf(a) / b + 1 / c)
CASE(root_f64, double, sqrt(a) / b + 1 / c)
CASE(min_f32, float, fminf(a, b))
CASE(max_f64, double, fmax(a, b))
CASE(sign_f32, float, copysignf(a, b))
CASE(compare_f64, double, (a < b) + 2 * !(a >= c) + 4 * (b != c) + 8 * isnan(a) + 16 * isinf(b))
CASE(round_f32, float, floorf(a) + ceilf(b) * rintf(c))
CASE(trunc_f64, double, trunc(a))
CASE(down_f32, float, __fmul_rd(a, b))
CASE(unit_f32, float, __saturatef(a))
CASE(f32_to_i32, float, __float2int_rz(a))
CASE(f32_to_u32, float, __float2uint_ru(a))
CASE(f32_to_i64, float, __float2ll_rn(a))
CASE(f64_to_i32, double, __double2int_rd(a))
CASE(f64_to_u64, double, __double2ull_rz(a))
CASE(u64_to_f32, u64, (float)a)
CASE(i64_to_f64, i64, (double)a)
CASE(f64_to_f32, double, (float)a)
CASE(f64_down_to_f32, double, __double2float_rd(a))
CASE(to_f16, float, __floats2half2_rn(a, b))
CASE(to_bf16, float, __floats2bfloat162_rn(a, b))
CASE(from_f16, __half, __half2float(a))
CASE(from_bf16, __nv_bfloat16, __bfloat162float(a))
CASE(f64_to_f16, double, __double2half(a))
CASE(mul_f16, __half2, __hmul2(a, b))
