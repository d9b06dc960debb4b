//! Operations on one register, from fearless_simd, for the baseline and AVX2, whose masks are vectors.

/// Writes functions that call the method of `TOKEN` named beside each, with the suffix `$vector`.
macro_rules! forward {
    ($level:ident $inline:meta, $vector:ident $parameters:tt -> $result:ident: $($name:ident = $method:ident),*) => {
        $(forward!(@one $level $inline, $vector $parameters $result $name $method);)*
    };
    (@one $level:ident $inline:meta, $vector:ident ($($argument:ident: $type:ty),*) $result:ident $name:ident $method:ident) => {
        crate::__fused_kernel_target! { $level
            #[$inline]
            pub(super) fn $name($($argument: $type),*) -> $result {
                pastey::paste!(TOKEN.[<$method _ $vector>]($($argument),*))
            }
        }
    };
}

macro_rules! portable_number {
    ($level:ident $t:ident $type:ident $mask:ident $vector:ident) => { pastey::paste! {
        pub(super) type $type = fearless_simd::$vector<Token>;
        forward!($level inline, $vector (a: $t) -> $type: [<splat_ $t>] = splat);
        forward!($level inline, $vector (a: $type, b: $type) -> $type: [<add_ $t>] = add, [<sub_ $t>] = sub, [<mul_ $t>] = mul);
        forward!($level inline, $vector (a: $type, b: $type) -> $mask:
            [<eq_ $t>] = simd_eq, [<ne_ $t>] = simd_ne, [<lt_ $t>] = simd_lt, [<le_ $t>] = simd_le);
        forward!($level inline, $vector (mask: $mask, a: $type, b: $type) -> $type: [<select_ $t>] = select);
    }};
}

macro_rules! portable_float {
    ($level:ident $heavy:meta, $t:ident $type:ident $u:ident $bits:ident $mask:ident $vector:ident $masks:ident) => {
        portable_number!($level $t $type $mask $vector);
        float_parts!($level $t $type $u);
        pastey::paste! {
            forward!($level inline, $vector (a: $type) -> $type: [<neg_ $t>] = neg, [<abs_ $t>] = abs, [<sqrt_ $t>] = sqrt);
            forward!($level $heavy, $vector (a: $type) -> $type:
                [<floor_ $t>] = floor, [<ceil_ $t>] = ceil, [<trunc_ $t>] = trunc, [<round_ties_even_ $t>] = round_ties_even);
            forward!($level inline, $vector (a: $type, b: $type) -> $type: [<div_ $t>] = div, [<copysign_ $t>] = copysign);
            forward!($level $heavy, $vector (a: $type, b: $type, c: $type) -> $type: [<mul_add_ $t>] = mul_add_precise);

            pub(super) use {[<max_ $t>] as [<running_max_ $t>], [<min_ $t>] as [<running_min_ $t>]};

            // A blend with zero would be compiled to a second comparison, and then this.
            inlined! { $level
                pub(super) fn [<keep_ $t>](mask: $mask, a: $type) -> $type {
                    let mask = bitcast!(TOKEN.[<to_vector_ $masks>](mask), _ => $bits);
                    [<from_bits_ $t>]([<and_ $u>]([<to_bits_ $t>](a), mask))
                }
            }

            // Equal numbers differ at most in the sign of a zero, which `|` sets and `&` clears.
            inlined! { $level
                pub(super) fn [<min_ $t>](a: $type, b: $type) -> $type {
                    let equal = bitcast!(TOKEN.[<to_vector_ $masks>]([<eq_ $t>](a, b)), _ => $bits);
                    let least = [<select_ $t>]([<eq_ $t>](b, b), [<select_lt_ $t>](a, b), a);
                    [<from_bits_ $t>]([<or_ $u>]([<to_bits_ $t>](least), [<and_ $u>]([<to_bits_ $t>](a), equal)))
                }

                pub(super) fn [<max_ $t>](a: $type, b: $type) -> $type {
                    let unequal = bitcast!(TOKEN.[<to_vector_ $masks>]([<ne_ $t>](a, b)), _ => $bits);
                    let most = [<select_ $t>]([<eq_ $t>](b, b), [<select_gt_ $t>](a, b), a);
                    [<from_bits_ $t>]([<and_ $u>]([<to_bits_ $t>](most), [<or_ $u>]([<to_bits_ $t>](a), unequal)))
                }
            }
        }
    };
}

macro_rules! portable_integer {
    ($level:ident $t:ident $type:ident $mask:ident $vector:ident) => {
        portable_number!($level $t $type $mask $vector);
        pastey::paste! {
            forward!($level inline, $vector (a: $type, b: $type) -> $type:
                [<min_ $t>] = min, [<max_ $t>] = max, [<and_ $t>] = and, [<or_ $t>] = or, [<xor_ $t>] = xor,
                [<shl_ $t>] = shlv, [<shr_ $t>] = shrv);
            forward!($level inline, $vector (a: $type, count: u32) -> $type: [<shl_by_ $t>] = shl, [<shr_by_ $t>] = shr);
        }
    };
}

macro_rules! portable_mask {
    ($level:ident $m:ident $type:ident $vector:ident) => { pastey::paste! {
        pub(super) type $type = fearless_simd::$vector<Token>;
        forward!($level inline, $vector (a: bool) -> $type: [<splat_ $m>] = splat);
        forward!($level inline, $vector (a: $type) -> $type: [<not_ $m>] = not);
        forward!($level inline, $vector (a: $type) -> bool: [<any_ $m>] = any_true);
        forward!($level inline, $vector (a: $type, b: $type) -> $type: [<and_ $m>] = and, [<or_ $m>] = or, [<xor_ $m>] = xor);
    }};
}

/// Writes most of a level whose registers hold `$n` 32-bit lanes or `$h` 64-bit ones. `$heavy` is the
/// `inline` attribute of the operations that SSE2 has to emulate.
macro_rules! portable {
    ($level:ident $n:literal $h:literal $heavy:meta) => { pastey::paste! {
        pub(super) const LANES: usize = $n;

        portable_float!($level $heavy, f32 F32 u32 U32 M32 [<f32x $n>] [<mask32x $n>]);
        portable_float!($level $heavy, f64 F64 u64 U64 M64 [<f64x $h>] [<mask64x $h>]);
        portable_integer!($level i32 I32 M32 [<i32x $n>]);
        portable_integer!($level u32 U32 M32 [<u32x $n>]);
        portable_integer!($level i64 I64 M64 [<i64x $h>]);
        portable_integer!($level u64 U64 M64 [<u64x $h>]);
        portable_mask!($level m32 M32 [<mask32x $n>]);
        portable_mask!($level m64 M64 [<mask64x $h>]);

        forward!($level inline, [<mask32x $n>] (a: M32) -> u64: bits_m32 = to_bitmask);
        forward!($level inline, [<mask32x $n>] (bits: u64) -> M32: from_bits_m32 = from_bitmask);
        forward!($level inline, [<i32x $n>] (a: I32) -> I32: abs_i32 = abs);
        forward!($level inline, [<i64x $h>] (a: I64) -> I64: abs_i64 = abs);
        forward!($level $heavy, [<u32x $n>] (a: U32) -> U32: count_ones_u32 = count_ones);
        forward!($level $heavy, [<u64x $h>] (a: U64) -> U64: count_ones_u64 = count_ones);
        forward!($level inline, [<f32x $n>] (a: F32) -> I32: cast_f32_i32 = cvt_i32_precise, truncate_f32 = cvt_i32);
        forward!($level $heavy, [<f32x $n>] (a: F32) -> U32: cast_f32_u32 = cvt_u32_precise);
        forward!($level inline, [<i32x $n>] (a: I32) -> F32: cast_i32_f32 = cvt_f32);
        forward!($level inline, [<u32x $n>] (a: U32) -> F32: cast_u32_f32 = cvt_f32);
        forward!($level $heavy, [<f64x $h>] (a: F64) -> I64: cast_f64_i64 = cvt_i64_precise);
        forward!($level $heavy, [<f64x $h>] (a: F64) -> U64: cast_f64_u64 = cvt_u64_precise);
        forward!($level $heavy, [<i64x $h>] (a: I64) -> F64: cast_i64_f64 = cvt_f64);
        forward!($level $heavy, [<u64x $h>] (a: U64) -> F64: cast_u64_f64 = cvt_f64);
        by_lane!($level leading_zeros_u32 = leading_zeros_u32(a): u32 U32);
        by_lane!($level leading_zeros_u64 = leading_zeros_u64(a): u64 U64);
        access_by_lane!($level load_masked: i8 u32 U32, i16 u32 U32, u8 u32 U32, u16 u32 U32);
        access_by_lane!($level store_masked: u8 u32 U32, u16 u32 U32);
        access_by_lane!($level scatter: u32 u32 U32, u64 u64 Pair<U64>);

        #[inline(always)]
        fn pair<T>((low, high): (T, T)) -> Pair<T> {
            Pair(low, high)
        }

        inlined! { $level
            fn rotate_down<const STEP: usize>(a: U32) -> U32 { TOKEN.[<slide_u32x $n>]::<STEP>(a, a) }
            pub(super) fn cast_m32_m64(a: M32) -> Pair<M64> { pair(TOKEN.[<widen_mask32x $n>](a)) }
            pub(super) fn cast_f32_f64(a: F32) -> Pair<F64> { pair(TOKEN.[<widen_f32x $n>](a)) }
            pub(super) fn cast_i32_i64(a: I32) -> Pair<I64> { pair(TOKEN.[<widen_i32x $n>](a)) }
            pub(super) fn cast_u32_u64(a: U32) -> Pair<U64> { pair(TOKEN.[<widen_u32x $n>](a)) }
            pub(super) fn cast_m64_m32(a: Pair<M64>) -> M32 { TOKEN.[<narrow_mask64x $h>](a.0, a.1) }
            pub(super) fn cast_f64_f32(a: Pair<F64>) -> F32 { TOKEN.[<narrow_f64x $h>](a.0, a.1) }
            pub(super) fn cast_u64_u32(a: Pair<U64>) -> U32 { TOKEN.[<narrow_u64x $h>](a.0, a.1) }
        }
        portable_casts!($level);
    }};
}

/// Writes the casts that change both kind and width.
macro_rules! portable_casts {
    ($level:ident) => { inlined! { $level
        pub(super) fn cast_u32_f64(a: U32) -> Pair<F64> {
            let wide = cast_u32_u64(a);
            Pair(small_u64_to_f64(wide.0), small_u64_to_f64(wide.1))
        }

        /// Clamps, and turns NaN into zero.
        fn saturate(a: F64, low: f64, high: f64) -> F64 {
            let clamped = select_lt_f64(select_gt_f64(a, splat_f64(low)), splat_f64(high));
            select_f64(eq_f64(a, a), clamped, splat_f64(0.0))
        }

        pub(super) fn cast_f64_i32(a: Pair<F64>) -> I32 {
            let (low, high) = (i32::MIN.into(), i32::MAX.into());
            cast_u32_i32(wrap_to_u32(Pair(saturate(a.0, low, high), saturate(a.1, low, high))))
        }

        pub(super) fn cast_f64_u32(a: Pair<F64>) -> U32 {
            let high = u32::MAX.into();
            wrap_to_u32(Pair(saturate(a.0, 0.0, high), saturate(a.1, 0.0, high)))
        }

        /// Where `magnitude` has more than 53 bits, replaces the low 11 bits of `a` by a sticky bit above them, so
        /// that a conversion to `f32` through `f64` rounds only once.
        fn round_to_odd(a: U64, magnitude: U64) -> U64 {
            let low = splat_u64(0x7ff);
            let odd = and_u64(or_u64(a, add_u64(and_u64(a, low), low)), not_u64(low));
            select_u64(eq_u64(shr_by_u64(magnitude, 53), splat_u64(0)), a, odd)
        }

        fn i64_to_odd_f64(a: I64) -> F64 {
            cast_i64_f64(cast_u64_i64(round_to_odd(cast_i64_u64(a), cast_i64_u64(abs_i64(a)))))
        }

        pub(super) fn cast_i64_f32(a: Pair<I64>) -> F32 {
            cast_f64_f32(Pair(i64_to_odd_f64(a.0), i64_to_odd_f64(a.1)))
        }

        pub(super) fn cast_u64_f32(a: Pair<U64>) -> F32 {
            // Coordinates and counts are small, and one instruction converts those.
            if !any_m64(ne_u64(shr_by_u64(or_u64(a.0, a.1), 31), splat_u64(0))) {
                return cast_i32_f32(cast_u64_i32(a));
            }
            cast_f64_f32(Pair(cast_u64_f64(round_to_odd(a.0, a.0)), cast_u64_f64(round_to_odd(a.1, a.1))))
        }
    }};
}
