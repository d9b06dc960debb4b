//! Operations on one 512-bit register.
//!
//! These are raw intrinsics: fearless_simd's AVX-512 starts at Ice Lake, which would leave Skylake and
//! Cascade Lake servers on AVX2, and a renamed intrinsic leaves users' builds no layer to inline.

use std::arch::x86_64::*;
#[rustfmt::skip]
pub(super) use std::arch::x86_64::{
    __m512 as F32, __m512i as I32, __m512i as U32, __mmask16 as M32,
    __m512d as F64, __m512i as I64, __m512i as U64, __mmask8 as M64,

    _mm512_set1_ps as splat_f32, _mm512_set1_pd as splat_f64,
    _mm512_add_ps as add_f32, _mm512_add_pd as add_f64,
    _mm512_sub_ps as sub_f32, _mm512_sub_pd as sub_f64,
    _mm512_mul_ps as mul_f32, _mm512_mul_pd as mul_f64,
    _mm512_div_ps as div_f32, _mm512_div_pd as div_f64,
    _mm512_abs_ps as abs_f32, _mm512_abs_pd as abs_f64,
    _mm512_sqrt_ps as sqrt_f32, _mm512_sqrt_pd as sqrt_f64,
    _mm512_fmadd_ps as mul_add_f32, _mm512_fmadd_pd as mul_add_f64,
    _mm512_min_ps as select_lt_f32, _mm512_min_pd as select_lt_f64,
    _mm512_max_ps as select_gt_f32, _mm512_max_pd as select_gt_f64,
    _mm512_scalef_ps as scale_f32, _mm512_scalef_pd as scale_f64,
    _mm512_getexp_ps as exponent_f32, _mm512_getexp_pd as exponent_f64,
    _mm512_cmpeq_ps_mask as eq_f32, _mm512_cmpeq_pd_mask as eq_f64,
    _mm512_cmpneq_ps_mask as ne_f32, _mm512_cmpneq_pd_mask as ne_f64,
    _mm512_cmplt_ps_mask as lt_f32, _mm512_cmplt_pd_mask as lt_f64,
    _mm512_cmple_ps_mask as le_f32, _mm512_cmple_pd_mask as le_f64,

    _mm512_set1_epi32 as splat_i32, _mm512_set1_epi64 as splat_i64,
    _mm512_abs_epi32 as abs_i32, _mm512_abs_epi64 as abs_i64,
    _mm512_lzcnt_epi32 as leading_zeros_u32, _mm512_lzcnt_epi64 as leading_zeros_u64,
    _mm512_add_epi32 as add_i32, _mm512_add_epi32 as add_u32, _mm512_add_epi64 as add_i64, _mm512_add_epi64 as add_u64,
    _mm512_sub_epi32 as sub_i32, _mm512_sub_epi32 as sub_u32, _mm512_sub_epi64 as sub_i64, _mm512_sub_epi64 as sub_u64,
    _mm512_mullo_epi32 as mul_i32, _mm512_mullo_epi32 as mul_u32, _mm512_mullo_epi64 as mul_i64, _mm512_mullo_epi64 as mul_u64,
    _mm512_min_epi32 as min_i32, _mm512_min_epu32 as min_u32, _mm512_min_epi64 as min_i64, _mm512_min_epu64 as min_u64,
    _mm512_max_epi32 as max_i32, _mm512_max_epu32 as max_u32, _mm512_max_epi64 as max_i64, _mm512_max_epu64 as max_u64,
    _mm512_and_epi32 as and_i32, _mm512_and_epi32 as and_u32, _mm512_and_epi64 as and_i64, _mm512_and_epi64 as and_u64,
    _mm512_or_epi32 as or_i32, _mm512_or_epi32 as or_u32, _mm512_or_epi64 as or_i64, _mm512_or_epi64 as or_u64,
    _mm512_xor_epi32 as xor_i32, _mm512_xor_epi32 as xor_u32, _mm512_xor_epi64 as xor_i64, _mm512_xor_epi64 as xor_u64,
    _mm512_sllv_epi32 as shl_i32, _mm512_sllv_epi32 as shl_u32, _mm512_sllv_epi64 as shl_i64, _mm512_sllv_epi64 as shl_u64,
    _mm512_srav_epi32 as shr_i32, _mm512_srlv_epi32 as shr_u32, _mm512_srav_epi64 as shr_i64, _mm512_srlv_epi64 as shr_u64,
    _mm512_cmpeq_epi32_mask as eq_i32, _mm512_cmpeq_epi32_mask as eq_u32, _mm512_cmpeq_epi64_mask as eq_i64, _mm512_cmpeq_epi64_mask as eq_u64,
    _mm512_cmpneq_epi32_mask as ne_i32, _mm512_cmpneq_epi32_mask as ne_u32, _mm512_cmpneq_epi64_mask as ne_i64, _mm512_cmpneq_epi64_mask as ne_u64,
    _mm512_cmplt_epi32_mask as lt_i32, _mm512_cmplt_epu32_mask as lt_u32, _mm512_cmplt_epi64_mask as lt_i64, _mm512_cmplt_epu64_mask as lt_u64,
    _mm512_cmple_epi32_mask as le_i32, _mm512_cmple_epu32_mask as le_u32, _mm512_cmple_epi64_mask as le_i64, _mm512_cmple_epu64_mask as le_u64,

    _mm512_cvttps_epi32 as truncate_f32,
    _mm512_cvtepi32_ps as cast_i32_f32, _mm512_cvtepu32_ps as cast_u32_f32,
    _mm512_cvtepi64_pd as cast_i64_f64, _mm512_cvtepu64_pd as cast_u64_f64,

    _kand_mask16 as and_m32, _kor_mask16 as or_m32, _kxor_mask16 as xor_m32, _knot_mask16 as not_m32,
    _kand_mask8 as and_m64, _kor_mask8 as or_m64, _kxor_mask8 as xor_m64, _knot_mask8 as not_m64,
};

use crate::simd::{Pair, scalar};

pub(super) const LANES: usize = 16;

derived!(avx512 [8 4 2]);

macro_rules! floats {
    ($t:ident $type:ident $mask:ident $x:ident, $i:ident $signed:ident, $u:ident $unsigned:ident) => { pastey::paste! { inlined! { avx512
        pub(super) fn [<neg_ $t>](a: $type) -> $type { [<_mm512_xor_ $x>](a, [<splat_ $t>](-0.0)) }
        pub(super) fn [<select_ $t>](mask: $mask, a: $type, b: $type) -> $type { [<_mm512_mask_blend_ $x>](mask, b, a) }
        pub(super) fn [<keep_ $t>](mask: $mask, a: $type) -> $type { [<_mm512_maskz_mov_ $x>](mask, a) }
        pub(super) fn [<round_ties_even_ $t>](a: $type) -> $type { [<_mm512_roundscale_ $x>]::<{ _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC }>(a) }
        pub(super) fn [<floor_ $t>](a: $type) -> $type { [<_mm512_roundscale_ $x>]::<{ _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC }>(a) }
        pub(super) fn [<ceil_ $t>](a: $type) -> $type { [<_mm512_roundscale_ $x>]::<{ _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC }>(a) }
        pub(super) fn [<trunc_ $t>](a: $type) -> $type { [<_mm512_roundscale_ $x>]::<{ _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC }>(a) }
        pub(super) fn [<mantissa_ $t>](a: $type) -> $type { [<_mm512_getmant_ $x>]::<_MM_MANT_NORM_1_2, _MM_MANT_SIGN_ZERO>(a) }

        pub(super) fn [<copysign_ $t>](a: $type, b: $type) -> $type {
            let sign = [<splat_ $t>](-0.0);
            [<_mm512_or_ $x>]([<_mm512_andnot_ $x>](sign, a), [<_mm512_and_ $x>](sign, b))
        }

        // `vrange` orders zeros as wanted, but lets a signalling NaN win.
        pub(super) fn [<min_ $t>](a: $type, b: $type) -> $type {
            [<select_ $t>]([<eq_ $t>](b, b), [<_mm512_mask_range_ $x>]::<0b0100>(b, [<eq_ $t>](a, a), a, b), a)
        }

        pub(super) fn [<max_ $t>](a: $type, b: $type) -> $type {
            [<select_ $t>]([<eq_ $t>](b, b), [<_mm512_mask_range_ $x>]::<0b0101>(b, [<eq_ $t>](a, a), a, b), a)
        }

        pub(super) fn [<running_min_ $t>](total: $type, b: $type) -> $type { [<_mm512_mask_range_ $x>]::<0b0100>(total, [<eq_ $t>](b, b), total, b) }
        pub(super) fn [<running_max_ $t>](total: $type, b: $type) -> $type { [<_mm512_mask_range_ $x>]::<0b0101>(total, [<eq_ $t>](b, b), total, b) }

        // Out of range, the signed conversion gives MIN and the unsigned one MAX.
        pub(super) fn [<cast_ $t _ $i>](a: $type) -> __m512i {
            let above = [<le_ $t>]([<splat_ $t>](-($i::MIN as $t)), a);
            [<select_ $i>](above, [<splat_ $i>]($i::MAX), [<_mm512_maskz_cvtt $x _ $signed>]([<eq_ $t>](a, a), a))
        }

        pub(super) fn [<cast_ $t _ $u>](a: $type) -> __m512i {
            [<_mm512_maskz_cvtt $x _ $unsigned>]([<lt_ $t>]([<splat_ $t>](0.0), a), a)
        }
    }}};
}
floats!(f32 F32 M32 ps, i32 epi32, u32 epu32);
floats!(f64 F64 M64 pd, i64 epi64, u64 epu64);

macro_rules! integers {
    ($($t:ident $mask:ident $x:ident $shr:ident),*) => { pastey::paste! { inlined! { avx512 $(
        pub(super) fn [<select_ $t>](mask: $mask, a: __m512i, b: __m512i) -> __m512i { [<_mm512_mask_blend_ $x>](mask, b, a) }
        pub(super) fn [<shl_by_ $t>](a: __m512i, count: u32) -> __m512i { [<_mm512_sll_ $x>](a, _mm_cvtsi32_si128(count as i32)) }
        pub(super) fn [<shr_by_ $t>](a: __m512i, count: u32) -> __m512i { [<_mm512_ $shr _ $x>](a, _mm_cvtsi32_si128(count as i32)) }
    )*}}};
}
integers!(i32 M32 epi32 sra, u32 M32 epi32 srl, i64 M64 epi64 sra, u64 M64 epi64 srl);

inlined! { avx512
    pub(super) fn splat_u32(a: u32) -> U32 { splat_i32(a as i32) }
    pub(super) fn splat_u64(a: u64) -> U64 { splat_i64(a as i64) }
    pub(super) fn splat_m32(a: bool) -> M32 { if a { !0 } else { 0 } }
    pub(super) fn splat_m64(a: bool) -> M64 { if a { !0 } else { 0 } }
    pub(super) fn any_m32(a: M32) -> bool { a != 0 }
    pub(super) fn any_m64(a: M64) -> bool { a != 0 }
    pub(super) fn bits_m32(a: M32) -> u64 { a.into() }
    pub(super) fn from_bits_m32(bits: u64) -> M32 { bits as M32 }
    pub(super) fn cast_m32_m64(a: M32) -> Pair<M64> { Pair(a as M64, (a >> 8) as M64) }
    pub(super) fn cast_m64_m32(a: Pair<M64>) -> M32 { _mm512_kunpackb(a.1.into(), a.0.into()) }

    fn rotate_down<const STEP: i32>(a: U32) -> U32 { _mm512_alignr_epi32::<STEP>(a, a) }
    fn low(a: __m512i) -> __m256i { _mm512_castsi512_si256(a) }
    fn high(a: __m512i) -> __m256i { _mm512_extracti64x4_epi64::<1>(a) }
    fn join(low: __m256i, high: __m256i) -> __m512i { _mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), high) }
    fn join_f32(low: __m256, high: __m256) -> F32 { _mm512_insertf32x8::<1>(_mm512_castps256_ps512(low), high) }

    pub(super) fn cast_i32_i64(a: I32) -> Pair<I64> { Pair(_mm512_cvtepi32_epi64(low(a)), _mm512_cvtepi32_epi64(high(a))) }
    pub(super) fn cast_u32_u64(a: U32) -> Pair<U64> { Pair(_mm512_cvtepu32_epi64(low(a)), _mm512_cvtepu32_epi64(high(a))) }
    pub(super) fn cast_i32_f64(a: I32) -> Pair<F64> { Pair(_mm512_cvtepi32_pd(low(a)), _mm512_cvtepi32_pd(high(a))) }
    pub(super) fn cast_u32_f64(a: U32) -> Pair<F64> { Pair(_mm512_cvtepu32_pd(low(a)), _mm512_cvtepu32_pd(high(a))) }
    pub(super) fn cast_u64_u32(a: Pair<U64>) -> U32 { join(_mm512_cvtepi64_epi32(a.0), _mm512_cvtepi64_epi32(a.1)) }
    pub(super) fn cast_f64_f32(a: Pair<F64>) -> F32 { join_f32(_mm512_cvtpd_ps(a.0), _mm512_cvtpd_ps(a.1)) }
    pub(super) fn cast_i64_f32(a: Pair<I64>) -> F32 { join_f32(_mm512_cvtepi64_ps(a.0), _mm512_cvtepi64_ps(a.1)) }
    pub(super) fn cast_u64_f32(a: Pair<U64>) -> F32 { join_f32(_mm512_cvtepu64_ps(a.0), _mm512_cvtepu64_ps(a.1)) }

    pub(super) fn cast_f32_f64(a: F32) -> Pair<F64> {
        Pair(_mm512_cvtps_pd(_mm512_castps512_ps256(a)), _mm512_cvtps_pd(_mm512_extractf32x8_ps::<1>(a)))
    }

    fn half_f64_i32(a: F64) -> __m256i { _mm512_maskz_cvttpd_epi32(eq_f64(a, a), select_lt_f64(a, splat_f64(i32::MAX.into()))) }
    fn half_f64_u32(a: F64) -> __m256i { _mm512_maskz_cvttpd_epu32(lt_f64(splat_f64(0.0), a), a) }
    pub(super) fn cast_f64_i32(a: Pair<F64>) -> I32 { join(half_f64_i32(a.0), half_f64_i32(a.1)) }
    pub(super) fn cast_f64_u32(a: Pair<F64>) -> U32 { join(half_f64_u32(a.0), half_f64_u32(a.1)) }

    pub(super) fn f16_to_f32(a: U32) -> F32 { _mm512_cvtph_ps(_mm512_cvtepi32_epi16(a)) }
    pub(super) fn f32_to_f16(a: F32) -> U32 { _mm512_cvtepu16_epi32(_mm512_cvtps_ph::<{ _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC }>(a)) }

    pub(super) fn mul_hi_u32(a: U32, b: U32) -> U32 {
        let even = _mm512_mul_epu32(a, b);
        let odd = _mm512_mul_epu32(_mm512_srli_epi64::<32>(a), _mm512_srli_epi64::<32>(b));
        _mm512_permutex2var_epi32(even, _mm512_setr_epi32(1, 17, 3, 19, 5, 21, 7, 23, 9, 25, 11, 27, 13, 29, 15, 31), odd)
    }

    fn count_ones_u8(a: __m512i) -> __m512i {
        let counts = _mm512_broadcast_i32x4(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
        let nibble = _mm512_set1_epi8(15);
        let low = _mm512_shuffle_epi8(counts, and_u32(a, nibble));
        _mm512_add_epi8(low, _mm512_shuffle_epi8(counts, and_u32(shr_by_u32(a, 4), nibble)))
    }

    pub(super) fn count_ones_u32(a: U32) -> U32 { shr_by_u32(mul_u32(count_ones_u8(a), splat_u32(0x0101_0101)), 24) }
    pub(super) fn count_ones_u64(a: U64) -> U64 { _mm512_sad_epu8(count_ones_u8(a), splat_u64(0)) }

    /// The bytes of `table` from `64 * register` on, padded with zeros.
    fn table_part<T, const N: usize>(table: &[T; N], register: usize) -> __m512i {
        let words = (size_of::<[T; N]>() / 4).saturating_sub(first_lane(register)).min(LANES);
        let from = table.as_ptr().cast::<u32>().wrapping_add(first_lane(register));
        // SAFETY: the mask selects only words of the table, which holds integers.
        unsafe { load_masked_u32(from, from_bits_m32((1 << words) - 1)) }
    }

    /// Keeps an index inside a table that is not empty, and within the signed range of a gather.
    fn clamp_index(index: U32, length: usize) -> U32 { min_u32(index, splat_u32((length - 1).min(i32::MAX as usize) as u32)) }

    pub(super) fn lookup_u32<const N: usize>(table: &[u32; N], index: U32) -> U32 {
        if N <= 16 {
            _mm512_permutexvar_epi32(index, table_part(table, 0))
        } else if N <= 32 {
            _mm512_permutex2var_epi32(table_part(table, 0), index, table_part(table, 1))
        } else if N <= 64 {
            let first = _mm512_permutex2var_epi32(table_part(table, 0), index, table_part(table, 1));
            let second = _mm512_permutex2var_epi32(table_part(table, 2), index, table_part(table, 3));
            select_u32(lt_u32(index, splat_u32(32)), first, second)
        } else {
            // SAFETY: the clamped index is inside the table.
            unsafe { _mm512_i32gather_epi32::<4>(clamp_index(index, N), table.as_ptr().cast()) }
        }
    }

    pub(super) fn permute_u32(a: U32, index: U32) -> U32 { _mm512_permutexvar_epi32(index, a) }

    fn permute_u64<const N: usize>(table: &[u64; N], index: U64) -> U64 {
        if N <= 8 {
            return _mm512_permutexvar_epi64(index, table_part(table, 0));
        }
        let first = _mm512_permutex2var_epi64(table_part(table, 0), index, table_part(table, 1));
        if N <= 16 {
            return first;
        }
        let second = _mm512_permutex2var_epi64(table_part(table, 2), index, table_part(table, 3));
        select_u64(lt_u64(index, splat_u64(16)), first, second)
    }

    pub(super) fn lookup_u64<const N: usize>(table: &[u64; N], index: U32) -> Pair<U64> {
        if N <= 32 {
            let index = cast_u32_u64(index);
            return Pair(permute_u64(table, index.0), permute_u64(table, index.1));
        }
        let (index, from) = (clamp_index(index, N), table.as_ptr().cast());
        // SAFETY: the clamped index is inside the table.
        unsafe { Pair(_mm512_i32gather_epi64::<8>(low(index), from), _mm512_i32gather_epi64::<8>(high(index), from)) }
    }
}

accesses! { avx512
    fn load_i8(from: *const i8) -> U32 { _mm512_cvtepi8_epi32(_mm_loadu_si128(from.cast())) }
    fn load_u8(from: *const u8) -> U32 { _mm512_cvtepu8_epi32(_mm_loadu_si128(from.cast())) }
    fn load_i16(from: *const i16) -> U32 { _mm512_cvtepi16_epi32(_mm256_loadu_si256(from.cast())) }
    fn load_u16(from: *const u16) -> U32 { _mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast())) }
    fn store_u8(to: *mut u8, value: U32) { _mm_storeu_si128(to.cast(), _mm512_cvtepi32_epi8(value)) }
    fn store_u16(to: *mut u16, value: U32) { _mm256_storeu_si256(to.cast(), _mm512_cvtepi32_epi16(value)) }

    fn load_masked_i8(from: *const i8, mask: M32) -> U32 { _mm512_cvtepi8_epi32(_mm_maskz_loadu_epi8(mask, from)) }
    fn load_masked_u8(from: *const u8, mask: M32) -> U32 { _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(mask, from.cast())) }
    fn load_masked_i16(from: *const i16, mask: M32) -> U32 { _mm512_cvtepi16_epi32(_mm256_maskz_loadu_epi16(mask, from)) }
    fn load_masked_u16(from: *const u16, mask: M32) -> U32 { _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(mask, from.cast())) }
    fn load_masked_u32(from: *const u32, mask: M32) -> U32 { _mm512_maskz_loadu_epi32(mask, from.cast()) }
    fn store_masked_u8(to: *mut u8, mask: M32, value: U32) { _mm512_mask_cvtepi32_storeu_epi8(to.cast(), mask, value) }
    fn store_masked_u16(to: *mut u16, mask: M32, value: U32) { _mm512_mask_cvtepi32_storeu_epi16(to.cast(), mask, value) }
    fn store_masked_u32(to: *mut u32, mask: M32, value: U32) { _mm512_mask_storeu_epi32(to.cast(), mask, value) }

    fn load_masked_u64(from: *const u64, mask: M32) -> Pair<U64> {
        let mask = cast_m32_m64(mask);
        Pair(_mm512_maskz_loadu_epi64(mask.0, from.cast()), _mm512_maskz_loadu_epi64(mask.1, from.wrapping_add(8).cast()))
    }

    fn store_masked_u64(to: *mut u64, mask: M32, value: Pair<U64>) {
        let mask = cast_m32_m64(mask);
        _mm512_mask_storeu_epi64(to.cast(), mask.0, value.0);
        _mm512_mask_storeu_epi64(to.wrapping_add(8).cast(), mask.1, value.1);
    }

    fn gather_u32(from: *const u32, offsets: Pair<U64>, mask: M32) -> U32 {
        let (zero, mask) = (_mm256_setzero_si256(), cast_m32_m64(mask));
        let first = _mm512_mask_i64gather_epi32::<4>(zero, mask.0, offsets.0, from.cast());
        join(first, _mm512_mask_i64gather_epi32::<4>(zero, mask.1, offsets.1, from.cast()))
    }

    fn gather_u64(from: *const u64, offsets: Pair<U64>, mask: M32) -> Pair<U64> {
        let (zero, mask) = (splat_u64(0), cast_m32_m64(mask));
        let first = _mm512_mask_i64gather_epi64::<8>(zero, mask.0, offsets.0, from.cast());
        Pair(first, _mm512_mask_i64gather_epi64::<8>(zero, mask.1, offsets.1, from.cast()))
    }

    fn scatter_u32(to: *mut u32, offsets: Pair<U64>, mask: M32, value: U32) {
        let mask = cast_m32_m64(mask);
        _mm512_mask_i64scatter_epi32::<4>(to.cast(), mask.0, offsets.0, low(value));
        _mm512_mask_i64scatter_epi32::<4>(to.cast(), mask.1, offsets.1, high(value));
    }

    fn scatter_u64(to: *mut u64, offsets: Pair<U64>, mask: M32, value: Pair<U64>) {
        let mask = cast_m32_m64(mask);
        _mm512_mask_i64scatter_epi64::<8>(to.cast(), mask.0, offsets.0, value.0);
        _mm512_mask_i64scatter_epi64::<8>(to.cast(), mask.1, offsets.1, value.1);
    }
}
