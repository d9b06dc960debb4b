//! The primitive operations, which every back end implements.

use super::Scalar;

macro_rules! ops {
    ($($(#[$doc:meta])* $variant:ident $name:literal $cost:literal,)*) => {
        /// An operation that cannot fail and has no effect. Operands and result have one type,
        /// except where a variant says otherwise. Integer arithmetic wraps.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Op {
            $($(#[$doc])* $variant,)*
        }

        impl Op {
            /// The name in dumps and in the runtime's SIMD modules.
            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The rough time on 32-bit floats, in units of one addition.
            pub(crate) fn cost(self) -> u32 {
                match self {
                    $(Self::$variant => $cost,)*
                }
            }
        }
    };
}

ops! {
    Add "add" 1,
    Sub "sub" 1,
    Mul "mul" 1,
    /// For integers, a zero divisor gives any value without trapping, and `MIN / -1` wraps.
    Div "div" 6,
    /// `Div` of floats that are NaN or within `2^-40..=2^40` in size (`f64`: any), which saves a GPU a branch. It has the same name.
    ModerateDiv "div" 6,
    /// Integers only, with the same leniency as `Div`.
    Rem "rem" 8,
    Neg "neg" 1,
    /// Floats and signed integers.
    Abs "abs" 1,
    /// For floats, a NaN loses and -0 is below +0.
    Min "min" 2,
    /// For floats, a NaN loses and -0 is below +0.
    Max "max" 2,
    Sqrt "sqrt" 9,
    MulAdd "mul_add" 1,
    Floor "floor" 1,
    Ceil "ceil" 1,
    Trunc "trunc" 1,
    RoundTiesEven "round_ties_even" 1,
    Copysign "copysign" 1,
    /// `x * 2^k`, rounded once, for a whole float `k` with `|k| <= 200` (`f64`: 1600) and `x` zero
    /// or within `2^-24..=2^24`; NaN if `x` is. Anything, otherwise.
    Scale "scale" 1,
    /// `floor(log2 |x|)` as a float, for finite nonzero `x`, denormals included.
    Exponent "exponent" 1,
    /// `|x|` scaled into `[1, 2)`, for finite nonzero `x`, denormals included.
    Mantissa "mantissa" 1,
    /// Integers and `bool`.
    And "and" 1,
    /// Integers and `bool`.
    Or "or" 1,
    /// Integers and `bool`.
    Xor "xor" 1,
    /// Integers and `bool`.
    Not "not" 1,
    /// The count has the operand's type, and is below its width.
    Shl "shl" 1,
    /// As `Shl`; arithmetic for signed types.
    Shr "shr" 1,
    /// The high half of the product, for `u32` and `u64`.
    MulHi "mul_hi" 4,
    /// For `u32` and `u64`.
    CountOnes "count_ones" 1,
    /// For `u32` and `u64`.
    LeadingZeros "leading_zeros" 1,
    /// Gives `bool`. Back ends never see a comparison of two `bool`s.
    Eq "eq" 1,
    /// Gives `bool`.
    Ne "ne" 1,
    /// Gives `bool`.
    Lt "lt" 1,
    /// Gives `bool`.
    Le "le" 1,
    /// `if args[0] { args[1] } else { args[2] }`.
    Select "select" 1,
    /// Rust's `as`, to the result's type. Back ends never see `bool` on either side.
    Cast "cast" 2,
    /// A float's bits, as the unsigned type of its size.
    ToBits "to_bits" 0,
    /// The inverse of `ToBits`.
    FromBits "from_bits" 0,
    /// From the bits of an `f16`, in a `u32`, to `f32`.
    F16ToF32 "f16_to_f32" 2,
    /// From `f32` to the bits of the nearest `f16`, in a `u32`.
    F32ToF16 "f32_to_f16" 2,
    /// A GPU's approximation on `f32`, which only `fast_math` and the CUDA back end see.
    ApproxExp2 "approx_exp2" 4,
    /// As `ApproxExp2`.
    ApproxLog2 "approx_log2" 4,
    /// As `ApproxExp2`.
    ApproxDiv "approx_div" 4,
    /// As `ApproxExp2`.
    ApproxSqrt "approx_sqrt" 4,
    /// As `ApproxExp2`.
    ApproxRsqrt "approx_rsqrt" 4,
}

impl Op {
    pub(crate) fn is_commutative(self) -> bool {
        use Op::*;
        matches!(
            self,
            Add | Mul | Min | Max | And | Or | Xor | Eq | Ne | MulHi
        )
    }
}

/// How the terms of a reduction are combined, in whatever order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reducer {
    Add,
    Mul,
    Min,
    Max,
}

impl Reducer {
    pub(crate) fn op(self) -> Op {
        match self {
            Self::Add => Op::Add,
            Self::Mul => Op::Mul,
            Self::Min => Op::Min,
            Self::Max => Op::Max,
        }
    }

    /// The literal that leaves every other operand as it is.
    pub(crate) fn identity(self, ty: Scalar) -> u64 {
        match (self, ty.is_float()) {
            (Self::Add, true) => ty.float_bits(-0.0),
            (Self::Mul, true) => ty.float_bits(1.0),
            (Self::Min | Self::Max, true) => ty.float_bits(f64::NAN),
            (Self::Add, false) => 0,
            (Self::Mul, false) => 1,
            (Self::Min, false) => ty.wrap(ty.range().1),
            (Self::Max, false) => ty.wrap(ty.range().0),
        }
    }
}
