//! The table of operations on numbers: each one's name, types, lowering and derivative.

use crate::ir::{Op, Scalar};

/// The types that an operation takes as its first argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Domain {
    Float,
    Int,
    Number,
}

/// The type of a further argument or a result, given that of the first argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    Same,
    Unsigned,
    Signed,
    Is(Scalar),
}

/// How the source names an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spelling {
    /// `x.name(..)`, or `f32::name(x, ..)`.
    Method,
    /// `name(x, ..)`, from the prelude.
    Prelude,
    /// By an operator, or by name in the library alone.
    Internal,
}

#[derive(Debug)]
pub(crate) struct Operation {
    pub(crate) name: &'static str,
    pub(crate) spelling: Spelling,
    pub(crate) domain: Domain,
    pub(crate) params: &'static [Slot],
    pub(crate) results: &'static [Slot],
    /// The primitive that it lowers to, for floats and for integers. Without one, it is a call of the
    /// library's function for that type, such as `NAME_f32`, or else of `NAME_float` or `NAME_int`.
    pub(crate) primitive: [Option<Op>; 2],
    /// For each argument, its gradient, as an expression in the kernel language: `a`, `b` and `c` are the
    /// arguments, `y` is the result and `g` is its cotangent. An empty rule is zero. A rule that ends in
    /// `if CONDITION` is exactly zero where that is false, even if the expression is infinite or NaN.
    ///
    /// An operation with no rules is differentiated through its definition in the library, whose special
    /// cases must then have the right slope as well as the right value.
    pub(crate) derivative: &'static [&'static str],
}

use Slot::{Same, Signed, Unsigned};
const BOOL: Slot = Slot::Is(Scalar::Bool);
const U32: Slot = Slot::Is(Scalar::U32);

const fn method(name: &'static str, domain: Domain, params: &'static [Slot]) -> Operation {
    Operation {
        name,
        spelling: Spelling::Method,
        domain,
        params,
        results: &[Same],
        primitive: [None; 2],
        derivative: &[],
    }
}

const fn float(name: &'static str, params: &'static [Slot]) -> Operation {
    method(name, Domain::Float, params)
}

const fn int(name: &'static str, params: &'static [Slot]) -> Operation {
    method(name, Domain::Int, params)
}

const fn number(name: &'static str, params: &'static [Slot]) -> Operation {
    method(name, Domain::Number, params)
}

impl Operation {
    /// The operation is called as a function of the prelude.
    const fn prelude(mut self) -> Self {
        self.spelling = Spelling::Prelude;
        self
    }

    const fn internal(mut self) -> Self {
        self.spelling = Spelling::Internal;
        self
    }

    const fn gives(self, results: &'static [Slot]) -> Self {
        Self { results, ..self }
    }

    /// Both floats and integers lower to this primitive.
    const fn is(mut self, op: Op) -> Self {
        self.primitive = [Some(op); 2];
        self
    }

    const fn float_is(mut self, op: Op) -> Self {
        self.primitive = [Some(op), None];
        self
    }

    const fn int_is(mut self, op: Op) -> Self {
        self.primitive = [None, Some(op)];
        self
    }

    /// Sets the derivative rules.
    const fn d(self, derivative: &'static [&'static str]) -> Self {
        Self { derivative, ..self }
    }

    pub(crate) fn primitive_for(&self, ty: Scalar) -> Option<Op> {
        self.primitive[usize::from(!ty.is_float())]
    }
}

// An argument gets a gradient unless it lost: by being beaten, or by being a NaN that was passed over.
const GREATER: &[&str] = &[
    "g * tie(a, b) if !(a < b) & !(a.is_nan() & !y.is_nan())",
    "g * tie(a, b) if !(b < a) & !(b.is_nan() & !y.is_nan())",
];
const LESSER: &[&str] = &[
    "g * tie(a, b) if !(b < a) & !(a.is_nan() & !y.is_nan())",
    "g * tie(a, b) if !(a < b) & !(b.is_nan() & !y.is_nan())",
];

#[rustfmt::skip]
pub(crate) static OPERATIONS: &[Operation] = &[
    number("add", &[Same]).internal().is(Op::Add).d(&["g", "g"]),
    number("sub", &[Same]).internal().is(Op::Sub).d(&["g", "-g"]),
    number("mul", &[Same]).internal().is(Op::Mul).d(&["g * b", "g * a"]),
    number("div", &[Same]).internal().float_is(Op::Div).d(&["g / b", "-(g / b) * y"]),
    number("rem", &[Same]).internal().d(&["g", "-g * ((a - y) / b).round_ties_even()"]),
    number("neg", &[]).internal().is(Op::Neg).d(&["-g"]),
    number("abs", &[]).is(Op::Abs).d(&["g * a.signum() if a != 0.0"]),
    number("min", &[Same]).is(Op::Min).d(LESSER),
    number("max", &[Same]).is(Op::Max).d(GREATER),
    number("minimum", &[Same]).prelude().int_is(Op::Min).d(LESSER),
    number("maximum", &[Same]).prelude().int_is(Op::Max).d(GREATER),
    number("clamp", &[Same, Same]),
    number("signum", &[]).d(&[""]),
    number("sign", &[]).prelude().d(&[""]),
    number("relu", &[]).prelude(),
    number("midpoint", &[Same]).d(&["0.5 * g", "0.5 * g"]),
    number("rem_euclid", &[Same]).d(&["g", "-g * a.div_euclid(b)"]),
    number("div_euclid", &[Same]).d(&["", ""]),
    number("floor_mod", &[Same]).prelude().d(&["g", "-g * floor_div(a, b)"]),
    number("floor_div", &[Same]).prelude().d(&["", ""]),

    float("sqrt", &[]).is(Op::Sqrt).d(&["0.5 * g / y"]),
    float("mul_add", &[Same, Same]).is(Op::MulAdd).d(&["g * b", "g * a", "g"]),
    float("floor", &[]).is(Op::Floor).d(&[""]),
    float("ceil", &[]).is(Op::Ceil).d(&[""]),
    float("trunc", &[]).is(Op::Trunc).d(&[""]),
    float("round_ties_even", &[]).is(Op::RoundTiesEven).d(&[""]),
    float("round", &[]).d(&[""]),
    float("fract", &[]),
    float("recip", &[]),
    float("copysign", &[Same]).is(Op::Copysign).d(&["g * a.signum() * y.signum() if a != 0.0", ""]),
    float("to_radians", &[]),
    float("to_degrees", &[]),
    float("next_up", &[]).d(&["g"]),
    float("next_down", &[]).d(&["g"]),
    float("to_bits", &[]).is(Op::ToBits).gives(&[Unsigned]),
    float("is_nan", &[]).gives(&[BOOL]),
    float("is_infinite", &[]).gives(&[BOOL]),
    float("is_finite", &[]).gives(&[BOOL]),
    float("is_normal", &[]).gives(&[BOOL]),
    float("is_subnormal", &[]).gives(&[BOOL]),
    float("is_sign_negative", &[]).gives(&[BOOL]),
    float("is_sign_positive", &[]).gives(&[BOOL]),
    float("total_order", &[]).internal().gives(&[Signed]),
    float("scale", &[Same]).internal().is(Op::Scale),
    float("moderate_div", &[Same]).internal().is(Op::ModerateDiv),
    float("exponent", &[]).internal().is(Op::Exponent),
    float("mantissa", &[]).internal().is(Op::Mantissa),

    float("exp", &[]).d(&["g * y"]),
    float("exp2", &[]).d(&["g * (y * 0.693_147_180_559_945_3)"]),
    float("exp_m1", &[]).d(&["g * a.exp()"]),
    float("ln", &[]).d(&["g / a"]),
    float("log2", &[]).d(&["g / a * 1.442_695_040_888_963_4"]),
    float("log10", &[]).d(&["g / a * 0.434_294_481_903_251_8"]),
    float("log", &[Same]).d(&["g / a / b.ln()", "-g * y / b / b.ln()"]),
    float("ln_1p", &[]).d(&["g / (1.0 + a)"]),
    float("powf", &[Same]).d(&["g * (b * a.powf(b - 1.0)) if b != 0.0", "g * (y * a.ln()) if (a != 0.0) | (b < 0.0)"]),
    float("powi", &[Slot::Is(Scalar::I32)]).d(&["g * (b as T * (if b == i32::MIN { y / a } else { a.powi(b - 1) })) if b != 0", ""]),
    float("cbrt", &[]).d(&["g / (3.0 * y * y)"]),
    float("hypot", &[Same]).d(&["g * (a / y) if y != 0.0", "g * (b / y) if y != 0.0"]),
    float("rsqrt", &[]).prelude().d(&["-0.5 * g * y * y * y"]),
    float("sin", &[]).d(&["g * a.cos()"]),
    float("cos", &[]).d(&["-g * a.sin()"]),
    float("tan", &[]).d(&["g * (1.0 + y * y)"]),
    float("asin", &[]).d(&["g / ((1.0 - a) * (1.0 + a)).sqrt()"]),
    float("acos", &[]).d(&["-g / ((1.0 - a) * (1.0 + a)).sqrt()"]),
    float("atan", &[]).d(&["g / (1.0 + a * a)"]),
    float("atan2", &[Same]).d(&["g * (b / a.hypot(b)) / a.hypot(b) if a.hypot(b) != 0.0", "-g * (a / a.hypot(b)) / a.hypot(b) if a.hypot(b) != 0.0"]),
    float("sinh", &[]).d(&["g * a.cosh()"]),
    float("cosh", &[]).d(&["g * a.sinh()"]),
    float("tanh", &[]).d(&["g * (-y).mul_add(y, 1.0)"]),
    float("asinh", &[]).d(&["g / a.hypot(1.0)"]),
    float("acosh", &[]).d(&["g / ((a - 1.0).sqrt() * (a + 1.0).sqrt())"]),
    float("atanh", &[]).d(&["g / ((1.0 - a) * (1.0 + a))"]),
    float("sigmoid", &[]).prelude().d(&["g * (y * (1.0 - y))"]),
    float("erf", &[]).prelude().d(&["g * (1.128_379_167_095_512_6 * (-a * a).exp())"]),
    float("erfc", &[]).prelude().d(&["g * (-1.128_379_167_095_512_6 * (-a * a).exp())"]),
    float("lgamma", &[]).prelude().d(&["g * a.digamma()"]),
    float("digamma", &[]).internal(),

    int("shl", &[U32]).internal(),
    int("shr", &[U32]).internal(),
    int("unchecked_shl", &[Same]).internal().is(Op::Shl),
    int("unchecked_shr", &[Same]).internal().is(Op::Shr),
    int("unchecked_div", &[Same]).internal().is(Op::Div),
    int("unchecked_rem", &[Same]).internal().is(Op::Rem),
    int("divides", &[Same]).internal().gives(&[BOOL]),
    int("mul_hi", &[Same]).internal().is(Op::MulHi),
    int("word_count_ones", &[]).internal().is(Op::CountOnes),
    int("word_leading_zeros", &[]).internal().is(Op::LeadingZeros),
    int("wrapping_add", &[Same]).is(Op::Add),
    int("wrapping_sub", &[Same]).is(Op::Sub),
    int("wrapping_mul", &[Same]).is(Op::Mul),
    int("wrapping_neg", &[]).is(Op::Neg),
    int("wrapping_abs", &[]).is(Op::Abs),
    int("wrapping_div", &[Same]),
    int("wrapping_rem", &[Same]),
    int("wrapping_div_euclid", &[Same]),
    int("wrapping_rem_euclid", &[Same]),
    int("wrapping_add_signed", &[Signed]),
    int("wrapping_add_unsigned", &[Unsigned]),
    int("wrapping_shl", &[U32]),
    int("wrapping_shr", &[U32]),
    int("wrapping_pow", &[U32]),
    int("unbounded_shl", &[U32]),
    int("unbounded_shr", &[U32]),
    int("overflowing_add", &[Same]).gives(&[Same, BOOL]),
    int("overflowing_sub", &[Same]).gives(&[Same, BOOL]),
    int("overflowing_mul", &[Same]).gives(&[Same, BOOL]),
    int("saturating_add", &[Same]),
    int("saturating_add_signed", &[Signed]),
    int("saturating_sub", &[Same]),
    int("saturating_mul", &[Same]),
    int("saturating_div", &[Same]),
    int("saturating_neg", &[]),
    int("saturating_abs", &[]),
    int("saturating_pow", &[U32]),
    int("pow", &[U32]),
    int("isqrt", &[]),
    int("ilog2", &[]).gives(&[U32]),
    int("div_ceil", &[Same]),
    int("next_multiple_of", &[Same]),
    int("is_multiple_of", &[Same]).gives(&[BOOL]),
    int("is_negative", &[]).gives(&[BOOL]),
    int("is_positive", &[]).gives(&[BOOL]),
    int("is_power_of_two", &[]).gives(&[BOOL]),
    int("next_power_of_two", &[]),
    int("abs_diff", &[Same]).gives(&[Unsigned]),
    int("unsigned_abs", &[]).gives(&[Unsigned]),
    int("cast_unsigned", &[]).is(Op::Cast).gives(&[Unsigned]),
    int("cast_signed", &[]).is(Op::Cast).gives(&[Signed]),
    int("count_ones", &[]).gives(&[U32]),
    int("count_zeros", &[]).gives(&[U32]),
    int("leading_zeros", &[]).gives(&[U32]),
    int("leading_ones", &[]).gives(&[U32]),
    int("trailing_zeros", &[]).gives(&[U32]),
    int("trailing_ones", &[]).gives(&[U32]),
    int("rotate_left", &[U32]),
    int("rotate_right", &[U32]),
    int("swap_bytes", &[]),
    int("reverse_bits", &[]),
];

pub(crate) fn find(name: &str) -> Option<&'static Operation> {
    OPERATIONS.iter().find(|operation| operation.name == name)
}

/// The operation that a library function such as `exp_f32` implements.
pub(crate) fn implemented_by(function: &str) -> Option<&'static Operation> {
    find(function.rsplit_once('_')?.0)
}
