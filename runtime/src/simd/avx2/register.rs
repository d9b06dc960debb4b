//! Operations on one 256-bit register.

use std::arch::x86_64::*;

use fearless_simd::{Avx2 as Token, Simd, SimdInto};

use crate::simd::{Pair, scalar};

// SAFETY: only functions that enable this level's instructions use the token.
const TOKEN: Token = unsafe { Token::assume_supported() };

portable!(avx2 8 4 inline);
derived!(avx2 [4 2]);

inlined! { avx2
    pub(super) fn select_lt_f32(a: F32, b: F32) -> F32 { _mm256_min_ps(a.into(), b.into()).simd_into(TOKEN) }
    pub(super) fn select_gt_f32(a: F32, b: F32) -> F32 { _mm256_max_ps(a.into(), b.into()).simd_into(TOKEN) }
    pub(super) fn select_lt_f64(a: F64, b: F64) -> F64 { _mm256_min_pd(a.into(), b.into()).simd_into(TOKEN) }
    pub(super) fn select_gt_f64(a: F64, b: F64) -> F64 { _mm256_max_pd(a.into(), b.into()).simd_into(TOKEN) }

    fn halves(a: __m256i) -> Pair<__m128i> { Pair(_mm256_castsi256_si128(a), _mm256_extracti128_si256::<1>(a)) }

    fn low_16_bits(a: U32) -> __m128i {
        let a = halves(and_u32(a, splat_u32(0xffff)).into());
        _mm_packus_epi32(a.0, a.1)
    }

    pub(super) fn cast_i32_f64(a: I32) -> Pair<F64> {
        let a = halves(a.into());
        Pair(_mm256_cvtepi32_pd(a.0).simd_into(TOKEN), _mm256_cvtepi32_pd(a.1).simd_into(TOKEN))
    }

    pub(super) fn f16_to_f32(a: U32) -> F32 { _mm256_cvtph_ps(low_16_bits(a)).simd_into(TOKEN) }

    pub(super) fn f32_to_f16(a: F32) -> U32 {
        _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(a.into())).simd_into(TOKEN)
    }

    pub(super) fn mul_hi_u32(a: U32, b: U32) -> U32 {
        let (a, b) = (a.into(), b.into());
        let even = _mm256_mul_epu32(a, b);
        let odd = _mm256_mul_epu32(_mm256_srli_epi64::<32>(a), _mm256_srli_epi64::<32>(b));
        _mm256_blend_epi32::<0xaa>(_mm256_srli_epi64::<32>(even), odd).simd_into(TOKEN)
    }

    /// Keeps an index inside a table that is not empty, and within the signed range of a gather.
    fn clamp_index(index: U32, length: usize) -> __m256i {
        min_u32(index, splat_u32((length - 1).min(i32::MAX as usize) as u32)).into()
    }

    pub(super) fn permute_u32(a: U32, index: U32) -> U32 { _mm256_permutevar8x32_epi32(a.into(), index.into()).simd_into(TOKEN) }

    /// Looks the low three bits of `index` up in the first eight of `entries`.
    fn permute(entries: &[u32], index: U32) -> U32 {
        let present = from_bits_m32((1 << entries.len().min(LANES)) - 1);
        // SAFETY: the mask selects only lanes of the slice.
        let entries = unsafe { load_masked_u32(entries.as_ptr(), present) };
        permute_u32(entries, index)
    }

    pub(super) fn lookup_u32<const N: usize>(table: &[u32; N], index: U32) -> U32 {
        if N <= 8 {
            permute(table, index)
        } else if N <= 16 {
            let high = lt_i32(splat_i32(7), cast_u32_i32(index));
            select_u32(high, permute(&table[8..], index), permute(table, index))
        } else {
            // SAFETY: the clamped index is inside the table.
            unsafe { _mm256_i32gather_epi32::<4>(table.as_ptr().cast(), clamp_index(index, N)) }.simd_into(TOKEN)
        }
    }

    pub(super) fn lookup_u64<const N: usize>(table: &[u64; N], index: U32) -> Pair<U64> {
        if N == 0 {
            return Pair(splat_u64(0), splat_u64(0));
        }
        // Plain loads: they beat the gather instruction on AMD, and on Intel since its microcode updates.
        let index = bitcast!(clamp_index(index, N), __m256i => [u32; LANES]);
        let at = |lane: usize| table[(index[lane] as usize).min(N - 1)];
        bitcast!([at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)], [u64; LANES] => Pair<U64>)
    }
}

accesses! { avx2
    fn load_i8(from: *const i8) -> U32 { _mm256_cvtepi8_epi32(_mm_loadu_si64(from.cast())).simd_into(TOKEN) }
    fn load_u8(from: *const u8) -> U32 { _mm256_cvtepu8_epi32(_mm_loadu_si64(from)).simd_into(TOKEN) }
    fn load_i16(from: *const i16) -> U32 { _mm256_cvtepi16_epi32(_mm_loadu_si128(from.cast())).simd_into(TOKEN) }
    fn load_u16(from: *const u16) -> U32 { _mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast())).simd_into(TOKEN) }
    fn store_u16(to: *mut u16, value: U32) { _mm_storeu_si128(to.cast(), low_16_bits(value)) }

    fn store_u8(to: *mut u8, value: U32) {
        let words = low_16_bits(and_u32(value, splat_u32(0xff)));
        _mm_storeu_si64(to, _mm_packus_epi16(words, words))
    }

    fn load_masked_u32(from: *const u32, mask: M32) -> U32 { _mm256_maskload_epi32(from.cast(), mask.into()).simd_into(TOKEN) }
    fn store_masked_u32(to: *mut u32, mask: M32, value: U32) { _mm256_maskstore_epi32(to.cast(), mask.into(), value.into()) }

    fn load_masked_u64(from: *const u64, mask: M32) -> Pair<U64> {
        let mask = cast_m32_m64(mask);
        let low = _mm256_maskload_epi64(from.cast(), mask.0.into());
        let high = _mm256_maskload_epi64(from.wrapping_add(4).cast(), mask.1.into());
        Pair(low.simd_into(TOKEN), high.simd_into(TOKEN))
    }

    fn store_masked_u64(to: *mut u64, mask: M32, value: Pair<U64>) {
        let mask = cast_m32_m64(mask);
        _mm256_maskstore_epi64(to.cast(), mask.0.into(), value.0.into());
        _mm256_maskstore_epi64(to.wrapping_add(4).cast(), mask.1.into(), value.1.into());
    }

    fn gather_u32(from: *const u32, offsets: Pair<U64>, mask: M32) -> U32 {
        let (zero, mask) = (_mm_setzero_si128(), halves(mask.into()));
        let low = _mm256_mask_i64gather_epi32::<4>(zero, from.cast(), offsets.0.into(), mask.0);
        let high = _mm256_mask_i64gather_epi32::<4>(zero, from.cast(), offsets.1.into(), mask.1);
        _mm256_set_m128i(high, low).simd_into(TOKEN)
    }

    fn gather_u64(from: *const u64, offsets: Pair<U64>, mask: M32) -> Pair<U64> {
        let (zero, mask) = (_mm256_setzero_si256(), cast_m32_m64(mask));
        let low = _mm256_mask_i64gather_epi64::<8>(zero, from.cast(), offsets.0.into(), mask.0.into());
        let high = _mm256_mask_i64gather_epi64::<8>(zero, from.cast(), offsets.1.into(), mask.1.into());
        Pair(low.simd_into(TOKEN), high.simd_into(TOKEN))
    }
}
