//! The table of operations whose arguments and result are all vectors.

/// Calls `$each!` once per signature. `halves` marks operations on 64-bit lanes only, which are applied to
/// each register of a `Pair` in turn. A `whole` operation takes any 64-bit argument as one `Pair`.
macro_rules! operations {
    ($each:ident $context:tt) => {
        $each!($context whole (a: F32) -> F32: neg_f32 abs_f32 sqrt_f32 floor_f32 ceil_f32 trunc_f32 round_ties_even_f32 exponent_f32 mantissa_f32);
        $each!($context halves (a: F64) -> F64: neg_f64 abs_f64 sqrt_f64 floor_f64 ceil_f64 trunc_f64 round_ties_even_f64 exponent_f64 mantissa_f64);
        $each!($context whole (a: F32, b: F32) -> F32: add_f32 sub_f32 mul_f32 div_f32 min_f32 max_f32 select_lt_f32 select_gt_f32 copysign_f32 scale_f32 running_min_f32 running_max_f32);
        $each!($context halves (a: F64, b: F64) -> F64: add_f64 sub_f64 mul_f64 div_f64 min_f64 max_f64 select_lt_f64 select_gt_f64 copysign_f64 scale_f64 running_min_f64 running_max_f64);
        $each!($context whole (a: F32, b: F32, c: F32) -> F32: mul_add_f32);
        $each!($context halves (a: F64, b: F64, c: F64) -> F64: mul_add_f64);

        $each!($context whole (a: I32) -> I32: neg_i32 not_i32 abs_i32);
        $each!($context halves (a: I64) -> I64: neg_i64 not_i64 abs_i64);
        $each!($context whole (a: U32) -> U32: neg_u32 not_u32 count_ones_u32 leading_zeros_u32);
        $each!($context halves (a: U64) -> U64: neg_u64 not_u64 count_ones_u64 leading_zeros_u64);
        $each!($context whole (a: I32, b: I32) -> I32: add_i32 sub_i32 mul_i32 div_i32 rem_i32 min_i32 max_i32 and_i32 or_i32 xor_i32 shl_i32 shr_i32);
        $each!($context halves (a: I64, b: I64) -> I64: add_i64 sub_i64 mul_i64 div_i64 rem_i64 min_i64 max_i64 and_i64 or_i64 xor_i64 shl_i64 shr_i64);
        $each!($context whole (a: U32, b: U32) -> U32: add_u32 sub_u32 mul_u32 div_u32 rem_u32 min_u32 max_u32 and_u32 or_u32 xor_u32 shl_u32 shr_u32 mul_hi_u32);
        $each!($context halves (a: U64, b: U64) -> U64: add_u64 sub_u64 mul_u64 div_u64 rem_u64 min_u64 max_u64 and_u64 or_u64 xor_u64 shl_u64 shr_u64 mul_hi_u64);

        $each!($context whole (a: F32, b: F32) -> M32: eq_f32 ne_f32 lt_f32 le_f32);
        $each!($context whole (a: I32, b: I32) -> M32: eq_i32 ne_i32 lt_i32 le_i32);
        $each!($context whole (a: U32, b: U32) -> M32: eq_u32 ne_u32 lt_u32 le_u32);
        $each!($context halves (a: F64, b: F64) -> M64: eq_f64 ne_f64 lt_f64 le_f64);
        $each!($context halves (a: I64, b: I64) -> M64: eq_i64 ne_i64 lt_i64 le_i64);
        $each!($context halves (a: U64, b: U64) -> M64: eq_u64 ne_u64 lt_u64 le_u64);

        $each!($context whole (mask: M32, a: F32, b: F32) -> F32: select_f32);
        $each!($context whole (mask: M32, a: I32, b: I32) -> I32: select_i32);
        $each!($context whole (mask: M32, a: U32, b: U32) -> U32: select_u32);
        $each!($context whole (mask: M32, a: M32, b: M32) -> M32: select_m32);
        $each!($context halves (mask: M64, a: F64, b: F64) -> F64: select_f64);
        $each!($context halves (mask: M64, a: I64, b: I64) -> I64: select_i64);
        $each!($context halves (mask: M64, a: U64, b: U64) -> U64: select_u64);
        $each!($context halves (mask: M64, a: M64, b: M64) -> M64: select_m64);
        $each!($context whole (mask: M32, a: F32) -> F32: keep_f32);
        $each!($context halves (mask: M64, a: F64) -> F64: keep_f64);

        $each!($context whole (a: M32) -> M32: not_m32);
        $each!($context halves (a: M64) -> M64: not_m64);
        $each!($context whole (a: M32, b: M32) -> M32: and_m32 or_m32 xor_m32 and_not_m32);
        $each!($context halves (a: M64, b: M64) -> M64: and_m64 or_m64 xor_m64 and_not_m64);
        $each!($context whole (a: M32) -> M64: cast_m32_m64);
        $each!($context whole (a: M64) -> M32: cast_m64_m32);

        $each!($context whole (a: F32) -> F64: cast_f32_f64);
        $each!($context whole (a: F32) -> I32: cast_f32_i32);
        $each!($context whole (a: F32) -> U32: cast_f32_u32 to_bits_f32 f32_to_f16);
        $each!($context whole (a: F32) -> I64: cast_f32_i64);
        $each!($context whole (a: F32) -> U64: cast_f32_u64);
        $each!($context whole (a: I32) -> F32: cast_i32_f32);
        $each!($context whole (a: I32) -> F64: cast_i32_f64);
        $each!($context whole (a: I32) -> U32: cast_i32_u32);
        $each!($context whole (a: I32) -> I64: cast_i32_i64);
        $each!($context whole (a: I32) -> U64: cast_i32_u64);
        $each!($context whole (a: U32) -> F32: cast_u32_f32 from_bits_f32 f16_to_f32);
        $each!($context whole (a: U32) -> F64: cast_u32_f64);
        $each!($context whole (a: U32) -> I32: cast_u32_i32);
        $each!($context whole (a: U32) -> I64: cast_u32_i64);
        $each!($context whole (a: U32) -> U64: cast_u32_u64);
        $each!($context whole (a: F64) -> F32: cast_f64_f32);
        $each!($context whole (a: F64) -> I32: cast_f64_i32);
        $each!($context whole (a: F64) -> U32: cast_f64_u32);
        $each!($context halves (a: F64) -> I64: cast_f64_i64);
        $each!($context halves (a: F64) -> U64: cast_f64_u64 to_bits_f64);
        $each!($context whole (a: I64) -> F32: cast_i64_f32);
        $each!($context whole (a: I64) -> I32: cast_i64_i32);
        $each!($context whole (a: I64) -> U32: cast_i64_u32);
        $each!($context halves (a: I64) -> F64: cast_i64_f64);
        $each!($context halves (a: I64) -> U64: cast_i64_u64);
        $each!($context whole (a: U64) -> F32: cast_u64_f32);
        $each!($context whole (a: U64) -> I32: cast_u64_i32);
        $each!($context whole (a: U64) -> U32: cast_u64_u32);
        $each!($context halves (a: U64) -> F64: cast_u64_f64 from_bits_f64);
        $each!($context halves (a: U64) -> I64: cast_u64_i64);
    };
}
