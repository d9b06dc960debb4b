//! Constant evaluation: an operation whose operands are all literals.

use crate::ir::{Op, Scalar};

/// The result's bits, where the operands have type `from`. `None` leaves it for run time.
pub(crate) fn evaluate(op: Op, args: &[u64], from: Scalar, to: Scalar) -> Option<u64> {
    match (op, from) {
        _ if from.is_half() || to.is_half() => None,
        (Op::ToBits | Op::FromBits, _) => Some(args[0]),
        (_, Scalar::F32) => on_f32(op, args, to),
        (_, Scalar::F64) => on_f64(op, args, to),
        _ => on_integers(op, args, from, to),
    }
}

macro_rules! on_floats {
    ($name:ident, $float:ty) => {
        fn $name(op: Op, args: &[u64], to: Scalar) -> Option<u64> {
            let arg = |at: usize| <$float>::from_bits(args[at.min(args.len() - 1)] as _);
            let (a, b) = (arg(0), arg(1));
            let result = match op {
                Op::Add => a + b,
                Op::Sub => a - b,
                Op::Mul => a * b,
                Op::Div | Op::ModerateDiv => a / b,
                Op::Neg => -a,
                Op::Abs => a.abs(),
                Op::Min if a != b => a.min(b),
                Op::Max if a != b => a.max(b),
                Op::Sqrt => a.sqrt(),
                Op::MulAdd => a.mul_add(b, arg(2)),
                Op::Floor => a.floor(),
                Op::Ceil => a.ceil(),
                Op::Trunc => a.trunc(),
                Op::RoundTiesEven => a.round_ties_even(),
                Op::Copysign => a.copysign(b),
                Op::Eq => return Some((a == b).into()),
                Op::Ne => return Some((a != b).into()),
                Op::Lt => return Some((a < b).into()),
                Op::Le => return Some((a <= b).into()),
                Op::Cast if to.is_float() => return Some(to.float_bits(a.into())),
                Op::Cast => return Some(to.wrap((a as i128).clamp(to.range().0, to.range().1))),
                _ => return None,
            };
            // The NaN that arithmetic makes depends on the machine that runs the compiler.
            let exact = !result.is_nan() || matches!(op, Op::Neg | Op::Abs | Op::Copysign);
            Some(if exact { result } else { <$float>::NAN }.to_bits().into())
        }
    };
}

on_floats!(on_f32, f32);
on_floats!(on_f64, f64);

fn on_integers(op: Op, args: &[u64], from: Scalar, to: Scalar) -> Option<u64> {
    let (a, b) = (from.integer(args[0]), from.integer(args[args.len() - 1]));
    let count = b as u32 % from.bits();
    Some(to.wrap(match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a.wrapping_mul(b),
        Op::Div => a.checked_div(b).unwrap_or(0),
        Op::Rem => a.checked_rem(b).unwrap_or(0),
        Op::Neg => -a,
        Op::Abs => a.abs(),
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not if from == Scalar::Bool => a ^ 1,
        Op::Not => !a,
        Op::Shl => a << count,
        Op::Shr => a >> count,
        Op::MulHi => ((a as u128 * b as u128) >> from.bits()) as i128,
        Op::CountOnes => args[0].count_ones().into(),
        Op::LeadingZeros => (args[0].leading_zeros() - (64 - from.bits())).into(),
        Op::Eq => (a == b).into(),
        Op::Ne => (a != b).into(),
        Op::Lt => (a < b).into(),
        Op::Le => (a <= b).into(),
        Op::Cast if to == Scalar::F32 => return Some((a as f32).to_bits().into()),
        Op::Cast if to == Scalar::F64 => return Some((a as f64).to_bits()),
        Op::Cast => a,
        _ => return None,
    }))
}
