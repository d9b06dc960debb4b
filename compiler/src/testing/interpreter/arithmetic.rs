//! The primitive operations, on zero-extended bits.

use crate::ir::{Op, Scalar};

/// The result where an operation may give anything. It is not zero, which could pass for right.
const JUNK: i128 = 0x5A5A_5A5A_5A5A_5A5A;

/// `from` is the type of the first argument, and `to` that of the result.
pub(super) fn apply(op: Op, args: &[u64], from: Scalar, to: Scalar) -> u64 {
    match op {
        Op::Select => args[if args[0] == 1 { 1 } else { 2 }],
        Op::ToBits | Op::FromBits => args[0],
        Op::F16ToF32 => encode(decode(args[0], Scalar::F16), to),
        Op::F32ToF16 => encode(decode(args[0], from), Scalar::F16),
        _ if from.is_float() => on_floats(op, args, from, to),
        _ => on_integers(op, args, from, to),
    }
}

/// The same number in a narrower or wider type, as a load or a store converts it.
pub(super) fn resize(bits: u64, from: Scalar, to: Scalar) -> u64 {
    match from.is_float() {
        true => bits,
        false => to.wrap(from.integer(bits)),
    }
}

/// The number of stored fraction bits and the exponent bias of `f16` or `bf16`.
fn half_format(ty: Scalar) -> (i32, i32) {
    match ty {
        Scalar::F16 => (10, 15),
        _ => (7, 127),
    }
}

/// `2^exponent`, for an exponent of a normal `f64`.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// `floor(log2 |x|)`, for finite nonzero `x`.
fn exponent_of(x: f64) -> i32 {
    match x.is_subnormal() {
        true => exponent_of(x * power_of_two(64)) - 64,
        false => (x.abs().to_bits() >> 52) as i32 - 1023,
    }
}

/// `x * 2^k`, in two steps because `2^k` alone may be out of range.
fn scale(x: f64, k: i32) -> f64 {
    x * power_of_two(k / 2) * power_of_two(k - k / 2)
}

/// The value of a float of any type.
pub(super) fn decode(bits: u64, ty: Scalar) -> f64 {
    if !ty.is_half() {
        return ty.float(bits);
    }
    let (digits, bias) = half_format(ty);
    let (exponent, fraction) = ((bits as i32 & 0x7FFF) >> digits, bits % (1 << digits));
    let magnitude = match exponent {
        0 => scale(fraction as f64, 1 - bias - digits),
        _ if exponent <= 2 * bias => {
            scale((fraction + (1 << digits)) as f64, exponent - bias - digits)
        }
        _ if fraction == 0 => f64::INFINITY,
        _ => f64::NAN,
    };
    if bits & 0x8000 == 0 {
        magnitude
    } else {
        -magnitude
    }
}

/// The nearest float of a type. Every NaN becomes the same one, on every machine.
pub(super) fn encode(x: f64, ty: Scalar) -> u64 {
    if !ty.is_half() {
        return ty.float_bits(if x.is_nan() { f64::NAN } else { x });
    }
    let (digits, bias) = half_format(ty);
    let infinity = (2 * bias as u64 + 1) << digits;
    if x.is_nan() {
        return infinity | 1 << (digits - 1);
    }
    let exponent = exponent_of(x).clamp(1 - bias, bias + 1);
    // The significand's leading one, and any carry from rounding, add to the exponent field.
    let significand = scale(x.abs(), digits - exponent).round_ties_even() as u64;
    let magnitude = (((exponent + bias - 1) as u64) << digits).saturating_add(significand);
    magnitude.min(infinity) | u64::from(x.is_sign_negative()) << 15
}

/// Computes in `f64`, which has enough digits that rounding again to a narrower type is exact.
fn on_floats(op: Op, args: &[u64], from: Scalar, to: Scalar) -> u64 {
    let sign = 1 << (from.bits() - 1);
    let a = decode(args[0], from);
    let b = args.get(1).map_or(a, |bits| decode(*bits, from));
    let result = match op {
        Op::Neg => return args[0] ^ sign,
        Op::Abs => return args[0] & !sign,
        Op::Copysign => return args[0] & !sign | args[1] & sign,
        Op::Eq => return (a == b).into(),
        Op::Ne => return (a != b).into(),
        Op::Lt => return (a < b).into(),
        Op::Le => return (a <= b).into(),
        Op::Min if a == b => return args[0] | args[1],
        Op::Max if a == b => return args[0] & args[1],
        Op::Cast if !to.is_float() => {
            return to.wrap((a as i128).clamp(to.range().0, to.range().1));
        }
        Op::Cast => a,
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::Div | Op::ModerateDiv | Op::ApproxDiv => a / b,
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::Sqrt | Op::ApproxSqrt => a.sqrt(),
        // The one operation that a second rounding would change.
        Op::MulAdd if from == Scalar::F32 => {
            let c = decode(args[2], from);
            (a as f32).mul_add(b as f32, c as f32).into()
        }
        Op::MulAdd => a.mul_add(b, decode(args[2], from)),
        Op::Floor => a.floor(),
        Op::Ceil => a.ceil(),
        Op::Trunc => a.trunc(),
        Op::RoundTiesEven => a.round_ties_even(),
        Op::Scale => scale(a, (b as i32).clamp(-2000, 2000)),
        Op::Exponent => exponent_of(a).into(),
        Op::Mantissa => scale(a.abs(), -exponent_of(a)),
        Op::ApproxExp2 => a.exp2(),
        Op::ApproxLog2 => a.log2(),
        Op::ApproxRsqrt => a.sqrt().recip(),
        _ => panic!("`{}` does not take `{from}`", op.name()),
    };
    encode(result, to)
}

fn on_integers(op: Op, args: &[u64], from: Scalar, to: Scalar) -> u64 {
    let a = from.integer(args[0]);
    let b = args.get(1).map_or(a, |bits| from.integer(*bits));
    to.wrap(match op {
        Op::Cast if to == Scalar::F32 => return (a as f32).to_bits().into(),
        Op::Cast if to.is_float() => return encode(a as f64, to),
        Op::Cast => a,
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a.wrapping_mul(b),
        Op::Div => a.checked_div(b).unwrap_or(JUNK),
        Op::Rem => a.checked_rem(b).unwrap_or(JUNK),
        Op::Neg => -a,
        Op::Abs => a.abs(),
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not if from == Scalar::Bool => 1 - a,
        Op::Not => !a,
        Op::Shl | Op::Shr if !(0..from.bits().into()).contains(&b) => JUNK,
        Op::Shl => a << b,
        Op::Shr => a >> b,
        Op::MulHi => ((a as u128 * b as u128) >> from.bits()) as i128,
        Op::CountOnes => args[0].count_ones().into(),
        Op::LeadingZeros => (args[0].leading_zeros() + from.bits() - 64).into(),
        Op::Eq => (a == b).into(),
        Op::Ne => (a != b).into(),
        Op::Lt => (a < b).into(),
        Op::Le => (a <= b).into(),
        _ => panic!("`{}` does not take `{from}`", op.name()),
    })
}
