//! Operations on one 128-bit register.

use fearless_simd::Simd;

use crate::simd::{Pair, scalar};

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
type Token = fearless_simd::Sse2;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
type Token = fearless_simd::Neon;
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
type Token = fearless_simd::WasmSimd128;
#[cfg(not(any(
    all(target_arch = "x86_64", target_feature = "sse2"),
    all(target_arch = "aarch64", target_feature = "neon"),
    all(target_arch = "wasm32", target_feature = "simd128")
)))]
type Token = fearless_simd::Fallback;

// SAFETY: a token has no data. It stands for instructions that the whole target has, as checked above.
const TOKEN: Token = unsafe { std::mem::zeroed() };

#[cfg(target_arch = "aarch64")]
portable!(baseline 4 2 inline);
#[cfg(not(target_arch = "aarch64"))]
portable!(baseline 4 2 inline(never));
derived!(baseline[2]);
access_by_lane!(baseline load_masked: u32 u32 U32, u64 u64 Pair<U64>);
access_by_lane!(baseline store_masked: u32 u32 U32, u64 u64 Pair<U64>);
access_by_lane!(baseline gather: u32 u32 U32, u64 u64 Pair<U64>);

macro_rules! narrow_loads {
    ($($name:ident $s:ident),*) => { inlined! { baseline $(
        pub(super) unsafe fn $name(from: *const [$s; LANES]) -> U32 {
            // SAFETY: the caller vouches for every lane.
            let [a, b, c, d] = unsafe { from.read() };
            bitcast!([a as u32, b as u32, c as u32, d as u32], [u32; LANES] => U32)
        }
    )*}};
}
narrow_loads!(load_i8 i8, load_i16 i16, load_u8 u8, load_u16 u16);

macro_rules! narrow_stores {
    ($($name:ident $s:ident),*) => { inlined! { baseline $(
        pub(super) unsafe fn $name(to: *mut [$s; LANES], value: U32) {
            let [a, b, c, d] = bitcast!(value, U32 => [u32; LANES]);
            // SAFETY: the caller vouches for every lane.
            unsafe { to.write([a as $s, b as $s, c as $s, d as $s]) }
        }
    )*}};
}
narrow_stores!(store_u8 u8, store_u16 u16);

macro_rules! lookups {
    ($($name:ident $t:ident $type:ty),*) => { inlined! { baseline $(
        pub(super) fn $name<const N: usize>(table: &[$t; N], index: U32) -> $type {
            let [a, b, c, d] = bitcast!(index, U32 => [u32; LANES]);
            let at = scalar::$name;
            bitcast!([at(table, a), at(table, b), at(table, c), at(table, d)], [$t; LANES] => $type)
        }
    )*}};
}
lookups!(lookup_u32 u32 U32, lookup_u64 u64 Pair<U64>);

inlined! { baseline
    pub(super) fn select_lt_f32(a: F32, b: F32) -> F32 { select_f32(lt_f32(a, b), a, b) }
    pub(super) fn select_gt_f32(a: F32, b: F32) -> F32 { select_f32(lt_f32(b, a), a, b) }
    pub(super) fn select_lt_f64(a: F64, b: F64) -> F64 { select_f64(lt_f64(a, b), a, b) }
    pub(super) fn select_gt_f64(a: F64, b: F64) -> F64 { select_f64(lt_f64(b, a), a, b) }

    pub(super) fn permute_u32(a: U32, index: U32) -> U32 {
        lookup_u32(&bitcast!(a, U32 => [u32; LANES]), and_u32(index, splat_u32(3)))
    }

    pub(super) fn cast_i32_f64(a: I32) -> Pair<F64> {
        let wide = cast_i32_i64(a);
        Pair(cast_i64_f64(wide.0), cast_i64_f64(wide.1))
    }

    pub(super) fn mul_hi_u32(a: U32, b: U32) -> U32 {
        let (low, high) = TOKEN.widening_mul_u32x4(a, b);
        cast_u64_u32(Pair(shr_by_u64(low, 32), shr_by_u64(high, 32)))
    }

    // NEON's own f16 conversions need a newer Rust than this crate does.
    pub(super) fn f16_to_f32(a: U32) -> F32 {
        let magnitude = shl_by_u32(and_u32(a, splat_u32(0x7fff)), 13);
        let rebias = from_bits_f32(splat_u32((127 + 112) << 23));
        let finite = to_bits_f32(mul_f32(from_bits_f32(magnitude), rebias));
        let special = or_u32(magnitude, splat_u32(0xff << 23));
        let unsigned = select_u32(lt_u32(magnitude, splat_u32(0x1f << 23)), finite, special);
        from_bits_f32(or_u32(unsigned, shl_by_u32(and_u32(a, splat_u32(0x8000)), 16)))
    }

    pub(super) fn f32_to_f16(a: F32) -> U32 {
        let magnitude = abs_f32(a);
        let bits = to_bits_f32(magnitude);
        let odd = and_u32(shr_by_u32(bits, 13), splat_u32(1));
        let normal = shr_by_u32(sub_u32(add_u32(bits, odd), splat_u32((112 << 23) - 0xfff)), 13);
        // One ULP of 0.5 in `f32` is the spacing of `f16`'s denormals, so adding 0.5 rounds to that spacing.
        let denormal = sub_u32(to_bits_f32(add_f32(magnitude, splat_f32(0.5))), splat_u32(0.5f32.to_bits()));
        let finite = select_u32(lt_f32(magnitude, splat_f32(1.0 / 16384.0)), denormal, normal);
        let special = select_u32(eq_f32(a, a), splat_u32(0x7c00), splat_u32(0x7e00));
        let unsigned = select_u32(lt_f32(magnitude, splat_f32(65536.0)), finite, special);
        or_u32(unsigned, and_u32(shr_by_u32(to_bits_f32(a), 16), splat_u32(0x8000)))
    }
}
