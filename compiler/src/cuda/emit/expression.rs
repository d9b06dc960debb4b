//! Literals and operations as C++ expressions.

use super::text::commas;
use crate::ir::{Op, Scalar};

/// The prelude's name for a type. It is Rust's, except that sizes are explicit.
pub(super) fn type_name(ty: Scalar) -> &'static str {
    match ty {
        Scalar::Isize => "i64",
        Scalar::Usize => "u64",
        other => other.name(),
    }
}

/// The type in which memory holds a value, where `f16` and `bf16` are only bits.
pub(super) fn bits_name(ty: Scalar) -> &'static str {
    if ty.is_half() { "u16" } else { type_name(ty) }
}

/// An expression of exactly this type and these bits.
pub(super) fn literal(ty: Scalar, bits: u64) -> String {
    let text = match ty {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::F32 => {
            let value = f32::from_bits(bits as u32);
            let digits = format!("{value:?}");
            // A C++ compiler may read the digits as a `double` first.
            let exact = digits.parse::<f64>().is_ok_and(|wide| wide as f32 == value);
            if exact && (value.is_normal() || value == 0.0) {
                digits + "f"
            } else {
                format!("from_bits({bits:#x}u)")
            }
        }
        Scalar::F64 => match f64::from_bits(bits) {
            value if value.is_normal() || value == 0.0 => format!("{value:?}"),
            _ => format!("from_bits({bits:#x}ull)"),
        },
        _ => {
            let long = if ty.bits() == 64 { "ll" } else { "" };
            match ty.integer(bits) {
                value if !ty.is_signed() && value > 0xffff => format!("{value:#x}u{long}"),
                value if !ty.is_signed() => format!("{value}u{long}"),
                // Its magnitude is not of this type.
                value if value == ty.range().0 => format!("{}{long} - 1", value + 1),
                value => format!("{value}{long}"),
            }
        }
    };
    if text.starts_with('-') {
        format!("({text})")
    } else {
        text
    }
}

/// The literal whose sum with a small whole float has that number in its low bits. The library calls it `ROUNDER`.
pub(super) fn rounder(ty: Scalar) -> String {
    let fraction_bits = if ty == Scalar::F32 { 23 } else { 52 };
    literal(ty, ty.float_bits(1.5 * 2f64.powi(fraction_bits)))
}

/// `op` on `args`, the first of which has type `from`, for a result of type `to`.
pub(super) fn operation(op: Op, args: &[String], from: Scalar, to: Scalar) -> String {
    let infix = |symbol: &str| format!("{} {symbol} {}", args[0], args[1]);
    let wraps = from.is_float() || !from.is_signed();
    match op {
        Op::Add if wraps => infix("+"),
        Op::Sub if wraps => infix("-"),
        Op::Mul if wraps => infix("*"),
        Op::Shl if wraps => infix("<<"),
        Op::Div if from.is_float() => infix("/"),
        Op::ModerateDiv => format!("moderate_div({})", commas(args)),
        Op::Neg if from.is_float() => format!("-{}", args[0]),
        Op::And => infix("&"),
        Op::Or => infix("|"),
        Op::Xor => infix("^"),
        Op::Not if from == Scalar::Bool => format!("!{}", args[0]),
        Op::Not => format!("~{}", args[0]),
        Op::Shr => infix(">>"),
        Op::Eq => infix("=="),
        Op::Ne => infix("!="),
        Op::Lt => infix("<"),
        Op::Le => infix("<="),
        Op::Select => format!("{} ? {} : {}", args[0], args[1], args[2]),
        Op::Cast if from.is_float() && to.is_int() => {
            format!("saturate<{}>({})", type_name(to), args[0])
        }
        Op::Cast => format!("{}({})", type_name(to), args[0]),
        _ => format!("{}({})", op.name(), commas(args)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_are_exact() {
        let single = |value: f32| literal(Scalar::F32, value.to_bits().into());
        assert_eq!(single(1e-8), "1e-8f");
        assert_eq!(single(-0.0), "(-0.0f)");
        assert_eq!(single(f32::MIN), "(-3.4028235e38f)");
        assert_eq!(single(f32::INFINITY), "from_bits(0x7f800000u)");
        assert_eq!(single(f32::from_bits(1)), "from_bits(0x1u)");
        // Its shortest digits give another `f32` when they are rounded twice.
        assert_eq!(single(7.038531e-26), "from_bits(0x15ae43fdu)");
        assert_eq!(
            literal(Scalar::I64, 1 << 63),
            "(-9223372036854775807ll - 1)"
        );
        assert_eq!(literal(Scalar::I32, 0xffff_ffff), "(-1)");
        assert_eq!(literal(Scalar::U64, u64::MAX), "0xffffffffffffffffull");
    }
}
