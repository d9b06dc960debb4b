//! Lowers what the back ends lack: narrow types, casts of `bool`, `Pick`, and division by a literal.

use super::bounds::Interval;
use super::builder::Builder;
use super::simplify::inline;
use crate::ir::{Function, Inst, Kind, Location, Op, Scalar, Value};
use crate::library;

/// A `Pick` among more literals than this reads a table.
const FEW: usize = 4;

/// The result of `inst` on these copied arguments, where a plain copy would not do.
pub(super) fn lower(
    b: &mut Builder<'_>,
    function: &Function,
    inst: &Inst,
    args: &[Value],
) -> Option<Value> {
    let [result] = inst.results[..] else {
        return None;
    };
    let ty = function.ty(result);
    let from = inst.args.first().map_or(ty, |arg| function.ty(*arg));
    Some(match inst.kind {
        Kind::Literal(bits) => b.integer(ty.integer(bits), ty.register()),
        Kind::Op(Op::Cast) => cast(b, args[0], from, ty),
        Kind::Op(Op::ToBits | Op::FromBits) if ty.bits() == 16 => args[0],
        Kind::Op(op @ (Op::Div | Op::Rem)) if ty.is_int() => {
            let result = divide(b, op, args[0], args[1]);
            wrapped(b, result, ty)
        }
        Kind::Op(op @ (Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::Abs | Op::Not | Op::Shl))
            if ty.is_int() =>
        {
            let result = b.op(op, args);
            wrapped(b, result, ty)
        }
        Kind::Load(_) | Kind::Table(_) | Kind::Constant(_) if ty.is_int() => {
            let value = b.read(&inst.kind, args, ty.register());
            b.bound(value, Interval::of(ty));
            value
        }
        Kind::Pick => pick(b, args[0], &args[1..]),
        _ => return None,
    })
}

/// Brings a register back into the range of a narrow integer type.
fn wrapped(b: &mut Builder<'_>, value: Value, ty: Scalar) -> Value {
    if ty.bits() >= 32 || b.interval(value).fits(ty) {
        return value;
    }
    if !ty.is_signed() {
        return b.op_with(Op::And, value, ty.range().1);
    }
    let spare = (32 - ty.bits()).into();
    let raised = b.op_with(Op::Shl, value, spare);
    b.op_with(Op::Shr, raised, spare)
}

fn call(b: &mut Builder<'_>, name: &str, value: Value) -> Value {
    inline(
        b,
        &library::lowered(name, b.ty(value)),
        &[value],
        &Location::default(),
    )[0]
}

fn cast(b: &mut Builder<'_>, value: Value, from: Scalar, to: Scalar) -> Value {
    match (from, to) {
        _ if from == to => value,
        (Scalar::F16 | Scalar::Bf16, _) => {
            let wide = if from == Scalar::F16 {
                b.op_to(Op::F16ToF32, &[value], Scalar::F32)
            } else {
                call(b, "widen_bf16", value)
            };
            cast(b, wide, Scalar::F32, to)
        }
        (Scalar::F32, Scalar::F16) => b.op_to(Op::F32ToF16, &[value], Scalar::U32),
        (Scalar::F32, Scalar::Bf16) => call(b, "narrow_bf16", value),
        (_, Scalar::F16 | Scalar::Bf16) => {
            let double = cast(b, value, from, Scalar::F64);
            let single = call(b, "round_to_odd", double);
            cast(b, single, Scalar::F32, to)
        }
        (Scalar::Bool, _) => {
            let one = if to.is_float() { to.float_bits(1.0) } else { 1 };
            let [one, zero] = [one, 0].map(|bits| b.literal(bits, to.register()));
            b.select(value, one, zero)
        }
        _ if from.is_float() && to.bits() < 32 => {
            let whole = b.cast(value, Scalar::I32);
            let raised = b.op_with(Op::Max, whole, to.range().0);
            let clamped = b.op_with(Op::Min, raised, to.range().1);
            b.cast(clamped, to.register())
        }
        // Every level converts `i32` in one instruction.
        _ if from.is_int() && to.is_float() && b.interval(value).fits(Scalar::I32) => {
            let small = b.cast(value, Scalar::I32);
            b.cast(small, to)
        }
        _ => {
            let converted = b.cast(value, to.register());
            wrapped(b, converted, to)
        }
    }
}

fn pick(b: &mut Builder<'_>, index: Value, choices: &[Value]) -> Value {
    let (ty, index) = (b.ty(choices[0]), b.cast(index, Scalar::U32));
    let table: Option<_> = choices.iter().map(|choice| b.bits(*choice)).collect();
    if let Some(table) = table.filter(|_| choices.len() > FEW && ty != Scalar::Bool) {
        return b.read(&Kind::Lookup(table), &[index], ty);
    }
    let (mut choices, mut bit) = (choices.to_vec(), 1);
    while choices.len() > 1 {
        let masked = b.op_with(Op::And, index, bit);
        let even = b.op_with(Op::Eq, masked, 0);
        choices = choices
            .chunks(2)
            .map(|pair| b.select(even, pair[0], pair[pair.len() - 1]))
            .collect();
        bit *= 2;
    }
    choices[0]
}

/// No SIMD level and no GPU divides integers, so a literal divisor becomes a multiplication.
fn divide(b: &mut Builder<'_>, op: Op, dividend: Value, divisor: Value) -> Value {
    let ty = b.ty(dividend);
    let Some(by) = b
        .bits(divisor)
        .map(|bits| ty.integer(bits))
        .filter(|by| *by != 0)
    else {
        return b.op(op, &[dividend, divisor]);
    };
    let magnitude = b.op(Op::Abs, &[dividend]);
    let magnitude = b.cast(magnitude, ty.unsigned());
    let quotient = unsigned_quotient(b, magnitude, by.unsigned_abs());
    let quotient = b.cast(quotient, ty);
    let negated = b.op(Op::Neg, &[quotient]);
    let negative = b.op_with(Op::Lt, dividend, 0);
    let quotient = if by > 0 {
        b.select(negative, negated, quotient)
    } else {
        b.select(negative, quotient, negated)
    };
    if op == Op::Div {
        return quotient;
    }
    let multiple = b.op(Op::Mul, &[quotient, divisor]);
    b.op(Op::Sub, &[dividend, multiple])
}

/// Granlund and Montgomery's method.
fn unsigned_quotient(b: &mut Builder<'_>, dividend: Value, by: u128) -> Value {
    let width = b.ty(dividend).bits();
    let log = by.next_power_of_two().trailing_zeros();
    if by.is_power_of_two() {
        return b.op_with(Op::Shr, dividend, log.into());
    }
    // A small dividend leaves room for the whole product.
    let digits = 128 - b.interval(dividend).high.leading_zeros();
    if 2 * digits < width && digits + log < width {
        let product = b.op_with(
            Op::Mul,
            dividend,
            (1_u128 << (digits + log)).div_ceil(by) as i128,
        );
        return b.op_with(Op::Shr, product, (digits + log).into());
    }
    let multiplier = (((1 << log) - by) << width) / by + 1;
    let high = b.op_with(Op::MulHi, dividend, multiplier as i128);
    let rest = b.op(Op::Sub, &[dividend, high]);
    let half = b.op_with(Op::Shr, rest, 1);
    let sum = b.op(Op::Add, &[high, half]);
    b.op_with(Op::Shr, sum, (log - 1).into())
}
