//! Operations on one register that are written once, in terms of other operations.

/// Writes `scale`, `exponent` and `mantissa` from bit operations, where the level has no instructions for them.
macro_rules! float_parts {
    ($level:ident $t:ident $type:ident $u:ident) => { pastey::paste! { inlined! { $level
        /// `x * 2^k`, rounded once. Specified for an integer k with |k| <= 200 (1600 for `f64`) and x
        /// zero or 2^-24 <= |x| <= 2^24; and NaN for a NaN x, unless k is infinite.
        pub fn [<scale_ $t>](x: $type, k: $type) -> $type {
            const FRACTION: u32 = $t::MANTISSA_DIGITS - 1;
            // Adding this leaves k plus twice the exponent's bias in the low bits.
            const SHIFTER: $t = ((3 << (FRACTION - 1)) + 2 * ($t::MAX_EXP as u64 - 1)) as $t;
            let both = [<to_bits_ $t>]([<add_ $t>](k, [<splat_ $t>](SHIFTER)));
            // Two factors, because 2^k alone overflows for results that are still finite.
            let half = [<shr_by_ $u>](both, 1);
            let first = [<from_bits_ $t>]([<shl_by_ $u>](half, FRACTION));
            let second = [<from_bits_ $t>]([<shl_by_ $u>]([<sub_ $u>](both, half), FRACTION));
            [<mul_ $t>]([<mul_ $t>](x, first), second)
        }

        /// `floor(log2 |x|)`. Specified for finite nonzero x.
        pub fn [<exponent_ $t>](x: $type) -> $type {
            const FRACTION: u32 = $t::MANTISSA_DIGITS - 1;
            const SHIFTER: $t = (1u64 << FRACTION) as $t;
            const BIAS: $t = SHIFTER + ($t::MAX_EXP - 1) as $t;
            let x = [<abs_ $t>](x);
            let tiny = [<lt_ $t>](x, [<splat_ $t>]($t::MIN_POSITIVE));
            let normal = [<select_ $t>](tiny, [<mul_ $t>](x, [<splat_ $t>](SHIFTER)), x);
            let field = [<or_ $u>]([<shr_by_ $u>]([<to_bits_ $t>](normal), FRACTION), [<splat_ $u>](SHIFTER.to_bits()));
            let bias = [<select_ $t>](tiny, [<splat_ $t>](BIAS + FRACTION as $t), [<splat_ $t>](BIAS));
            [<sub_ $t>]([<from_bits_ $t>](field), bias)
        }

        /// |x| scaled by a power of two into [1, 2). Specified for finite nonzero x.
        pub fn [<mantissa_ $t>](x: $type) -> $type {
            const FRACTION: u32 = $t::MANTISSA_DIGITS - 1;
            let x = [<abs_ $t>](x);
            let tiny = [<lt_ $t>](x, [<splat_ $t>]($t::MIN_POSITIVE));
            let normal = [<select_ $t>](tiny, [<mul_ $t>](x, [<splat_ $t>]((1u64 << FRACTION) as $t)), x);
            let fraction = [<and_ $u>]([<to_bits_ $t>](normal), [<splat_ $u>]((1 << FRACTION) - 1));
            [<from_bits_ $t>]([<or_ $u>](fraction, [<splat_ $u>]($t::to_bits(1.0))))
        }
    }}};
}

/// Writes `$name` as an out-of-line loop over `scalar::$scalar`.
macro_rules! by_lane {
    ($level:ident $name:ident = $scalar:ident($($vector:ident),*): $t:ident $type:ident) => {
        crate::__fused_kernel_target! { $level
            #[inline(never)]
            pub(super) fn $name($($vector: $type),*) -> $type {
                type Lanes = [$t; size_of::<$type>() / size_of::<$t>()];
                $(let $vector = bitcast!($vector, $type => Lanes);)*
                bitcast!(std::array::from_fn(|lane| scalar::$scalar($($vector[lane]),*)), Lanes => $type)
            }
        }
    };
}

/// Writes the horizontal reductions of 64 lanes. The registers are combined first; `$steps` are the
/// rotations, in 32-bit lanes, that then combine the lanes of the last one.
macro_rules! register_folds {
    ($level:ident $t:ident $type:ident $steps:tt) => { pastey::paste! {
        register_folds!($level $t $type $steps [<fold_add_ $t>] [<add_ $t>]);
        register_folds!($level $t $type $steps [<fold_mul_ $t>] [<mul_ $t>]);
        register_folds!($level $t $type $steps [<fold_min_ $t>] [<min_ $t>]);
        register_folds!($level $t $type $steps [<fold_max_ $t>] [<max_ $t>]);
    }};
    ($level:ident $t:ident $type:ident [$($step:literal)*] $name:ident $combine:ident) => { inlined! { $level
        pub(super) fn $name(mut parts: [$type; 64 * size_of::<$t>() / size_of::<$type>()]) -> $t {
            let mut half = parts.len() / 2;
            while half > 0 {
                let mut part = 0;
                while part < half {
                    parts[part] = $combine(parts[part], parts[part + half]);
                    part += 1;
                }
                half /= 2;
            }
            let all = parts[0];
            $(let all = $combine(all, bitcast!(rotate_down::<$step>(bitcast!(all, $type => U32)), U32 => $type));)*
            bitcast!(all, $type => [$t; size_of::<$type>() / size_of::<$t>()])[0]
        }
    }};
}

/// Writes a lookup of `$t` as one of its bit pattern `$u`.
macro_rules! lookup_as_bits {
    ($level:ident $($t:ident $type:ty: $u:ident $bits:ty),*) => { pastey::paste! { inlined! { $level $(
        pub(super) fn [<lookup_ $t>]<const N: usize>(table: &[$t; N], index: U32) -> $type {
            // SAFETY: the two types have one size and alignment, and every bit pattern is valid.
            let table = unsafe { &*(&raw const *table).cast::<[$u; N]>() };
            bitcast!([<lookup_ $u>](table, index), $bits => $type)
        }
    )*}}};
}

/// Writes the operations that every level implements in the same way. `$step` is as for `register_folds!`.
macro_rules! derived {
    ($level:ident [$($step:literal)*]) => {
        /// Adding 2^52 to a smaller non-negative integer leaves that integer in the low bits of the sum.
        const TWO_52: f64 = (1u64 << 52) as f64;

        #[inline(always)]
        pub(super) const fn first_lane(register: usize) -> usize {
            register * LANES
        }

        inlined! { $level
            pub(super) fn to_bits_f32(a: F32) -> U32 { bitcast!(a, F32 => U32) }
            pub(super) fn to_bits_f64(a: F64) -> U64 { bitcast!(a, F64 => U64) }
            pub(super) fn from_bits_f32(a: U32) -> F32 { bitcast!(a, U32 => F32) }
            pub(super) fn from_bits_f64(a: U64) -> F64 { bitcast!(a, U64 => F64) }
            pub(super) fn cast_i32_u32(a: I32) -> U32 { bitcast!(a, I32 => U32) }
            pub(super) fn cast_u32_i32(a: U32) -> I32 { bitcast!(a, U32 => I32) }
            pub(super) fn cast_i64_u64(a: I64) -> U64 { bitcast!(a, I64 => U64) }
            pub(super) fn cast_u64_i64(a: U64) -> I64 { bitcast!(a, U64 => I64) }
            pub(super) fn cast_i32_u64(a: I32) -> Pair<U64> { bitcast!(cast_i32_i64(a), Pair<I64> => Pair<U64>) }
            pub(super) fn cast_u32_i64(a: U32) -> Pair<I64> { bitcast!(cast_u32_u64(a), Pair<U64> => Pair<I64>) }
            pub(super) fn cast_u64_i32(a: Pair<U64>) -> I32 { cast_u32_i32(cast_u64_u32(a)) }
            pub(super) fn cast_i64_u32(a: Pair<I64>) -> U32 { cast_u64_u32(bitcast!(a, Pair<I64> => Pair<U64>)) }
            pub(super) fn cast_i64_i32(a: Pair<I64>) -> I32 { cast_u32_i32(cast_i64_u32(a)) }

            pub(super) fn cast_f32_i64(a: F32) -> Pair<I64> {
                let wide = cast_f32_f64(a);
                Pair(cast_f64_i64(wide.0), cast_f64_i64(wide.1))
            }

            pub(super) fn cast_f32_u64(a: F32) -> Pair<U64> {
                let wide = cast_f32_f64(a);
                Pair(cast_f64_u64(wide.0), cast_f64_u64(wide.1))
            }

            /// The low 32 bits of each lane's integer part, for magnitudes below 2^51.
            fn wrap_to_u32(a: Pair<F64>) -> U32 {
                let shifter = splat_f64(1.5 * TWO_52);
                let low = to_bits_f64(add_f64(trunc_f64(a.0), shifter));
                let high = to_bits_f64(add_f64(trunc_f64(a.1), shifter));
                cast_u64_u32(Pair(low, high))
            }

            // Rounding never carries the quotient of integers below 2^52 up to the next integer.
            pub(super) fn div_i32(a: I32, b: I32) -> I32 {
                let (a, b) = (cast_i32_f64(a), cast_i32_f64(b));
                cast_u32_i32(wrap_to_u32(Pair(div_f64(a.0, b.0), div_f64(a.1, b.1))))
            }

            pub(super) fn div_u32(a: U32, b: U32) -> U32 {
                let (a, b) = (cast_u32_f64(a), cast_u32_f64(b));
                wrap_to_u32(Pair(div_f64(a.0, b.0), div_f64(a.1, b.1)))
            }

            fn small_u64_to_f64(a: U64) -> F64 {
                sub_f64(from_bits_f64(or_u64(a, splat_u64(TWO_52.to_bits()))), splat_f64(TWO_52))
            }

            /// The quotient, if every lane is below 2^52, as indices and counts are.
            fn div_small(a: U64, b: U64) -> Option<U64> {
                if any_m64(ne_u64(shr_by_u64(or_u64(a, b), 52), splat_u64(0))) {
                    return None;
                }
                let quotient = trunc_f64(div_f64(small_u64_to_f64(a), small_u64_to_f64(b)));
                Some(xor_u64(to_bits_f64(add_f64(quotient, splat_f64(TWO_52))), splat_u64(TWO_52.to_bits())))
            }

            pub(super) fn div_u64(a: U64, b: U64) -> U64 {
                match div_small(a, b) {
                    Some(quotient) => quotient,
                    None => div_large_u64(a, b),
                }
            }

            pub(super) fn div_i64(a: I64, b: I64) -> I64 {
                let quotient = cast_u64_i64(div_u64(cast_i64_u64(abs_i64(a)), cast_i64_u64(abs_i64(b))));
                select_i64(lt_i64(xor_i64(a, b), splat_i64(0)), neg_i64(quotient), quotient)
            }

            pub(super) fn rem_i32(a: I32, b: I32) -> I32 { sub_i32(a, mul_i32(div_i32(a, b), b)) }
            pub(super) fn rem_u32(a: U32, b: U32) -> U32 { sub_u32(a, mul_u32(div_u32(a, b), b)) }
            pub(super) fn rem_i64(a: I64, b: I64) -> I64 { sub_i64(a, mul_i64(div_i64(a, b), b)) }
            pub(super) fn rem_u64(a: U64, b: U64) -> U64 { sub_u64(a, mul_u64(div_u64(a, b), b)) }
            pub(super) fn neg_i32(a: I32) -> I32 { sub_i32(splat_i32(0), a) }
            pub(super) fn neg_u32(a: U32) -> U32 { sub_u32(splat_u32(0), a) }
            pub(super) fn neg_i64(a: I64) -> I64 { sub_i64(splat_i64(0), a) }
            pub(super) fn neg_u64(a: U64) -> U64 { sub_u64(splat_u64(0), a) }
            pub(super) fn not_i32(a: I32) -> I32 { xor_i32(a, splat_i32(!0)) }
            pub(super) fn not_u32(a: U32) -> U32 { xor_u32(a, splat_u32(!0)) }
            pub(super) fn not_i64(a: I64) -> I64 { xor_i64(a, splat_i64(!0)) }
            pub(super) fn not_u64(a: U64) -> U64 { xor_u64(a, splat_u64(!0)) }
            pub(super) fn and_not_m32(a: M32, b: M32) -> M32 { and_m32(a, not_m32(b)) }
            pub(super) fn and_not_m64(a: M64, b: M64) -> M64 { and_m64(a, not_m64(b)) }
            pub(super) fn select_m32(mask: M32, a: M32, b: M32) -> M32 { or_m32(and_m32(a, mask), and_not_m32(b, mask)) }
            pub(super) fn select_m64(mask: M64, a: M64, b: M64) -> M64 { or_m64(and_m64(a, mask), and_not_m64(b, mask)) }

            pub(super) unsafe fn load_u32(from: *const U32) -> U32 {
                // SAFETY: the caller vouches for every lane.
                unsafe { from.read_unaligned() }
            }

            pub(super) unsafe fn load_u64(from: *const U64) -> Pair<U64> {
                // SAFETY: the caller vouches for every lane.
                unsafe { Pair(from.read_unaligned(), from.add(1).read_unaligned()) }
            }

            pub(super) unsafe fn store_u32(to: *mut U32, value: U32) {
                // SAFETY: the caller vouches for every lane.
                unsafe { to.write_unaligned(value) }
            }

            pub(super) unsafe fn store_u64(to: *mut U64, value: Pair<U64>) {
                // SAFETY: the caller vouches for every lane.
                unsafe {
                    to.write_unaligned(value.0);
                    to.add(1).write_unaligned(value.1);
                }
            }
        }

        quads!($level);
        by_lane!($level div_large_u64 = div_u64(a, b): u64 U64);
        by_lane!($level mul_hi_u64 = mul_hi_u64(a, b): u64 U64);
        access_by_lane!($level gather: i8 u32 U32, i16 u32 U32, u8 u32 U32, u16 u32 U32);
        access_by_lane!($level scatter: u8 u32 U32, u16 u32 U32);
        lookup_as_bits!($level f32 F32: u32 U32, i32 I32: u32 U32, f64 Pair<F64>: u64 Pair<U64>, i64 Pair<I64>: u64 Pair<U64>);
        register_folds!($level f32 F32 [$($step)* 1]);
        register_folds!($level i32 I32 [$($step)* 1]);
        register_folds!($level u32 U32 [$($step)* 1]);
        register_folds!($level f64 F64 [$($step)*]);
        register_folds!($level i64 I64 [$($step)*]);
        register_folds!($level u64 U64 [$($step)*]);
    };
}
