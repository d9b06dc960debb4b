//! Legalisation: rewrites what the back ends lack into what they have. Narrow types are held in 32-bit
//! registers, and casts of `bool`, dynamic extracts, stores that combine and division by a literal are expanded.
//!
//! ```text
//! c: u8 = add a, b        =>      t: u32 = add a, b
//!                                 c: u32 = and t, 255
//! ```

use super::inline::Inline;
use crate::analysis::ranges::Interval;
use crate::ir::{Inst, InstKind, Op, Scalar, Value};
use crate::lower::library;
use crate::rewrite::{Builder, Rewrite, Rewriter, inline};

/// A dynamic extract from more literals than this reads a table.
const FEW: usize = 4;

pub(super) struct Legalize;

impl Rewrite for Legalize {
    fn ty(&self, ty: Scalar) -> Scalar {
        ty.register()
    }

    fn inst(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        inst: &Inst,
        args: &[Value],
    ) -> Option<Vec<Value>> {
        match (&inst.kind, args) {
            (InstKind::Call(_), _) => Inline::All.inst(r, b, inst, args),
            (InstKind::Combine(access, _), [indices @ .., term])
                if b.signature.operands[access.operand].is_shared() =>
            {
                let stored = b.signature.operands[access.operand].scalar_of(access.component);
                let to = if stored.is_half() {
                    Scalar::F32
                } else {
                    stored
                };
                let term = cast(b, *term, r.function.ty(inst.args[indices.len()]), to);
                Some(b.inst(&inst.kind, &[indices, &[term]].concat(), &[]))
            }
            (InstKind::Combine(access, reducer), [indices @ .., term]) => {
                let old = b.value(&InstKind::Load(*access), indices, b.ty(*term));
                let total = b.op(reducer.op(), &[old, *term]);
                b.add(Inst::store(*access, indices, total));
                Some(Vec::new())
            }
            _ => {
                let ty = r.function.ty(*inst.results.first()?);
                let from = inst.args.first().map_or(ty, |arg| r.function.ty(*arg));
                Some(vec![legal_value(b, &inst.kind, args, from, ty)?])
            }
        }
    }
}

/// The result of an instruction that took a `from` first and gave a `ty`, where a plain copy would not do.
fn legal_value(
    b: &mut Builder,
    kind: &InstKind,
    args: &[Value],
    from: Scalar,
    ty: Scalar,
) -> Option<Value> {
    Some(match *kind {
        InstKind::Literal(bits) => b.integer(ty.integer(bits), ty.register()),
        InstKind::Op(Op::Cast) => cast(b, args[0], from, ty),
        InstKind::Op(Op::ToBits | Op::FromBits) if ty.bits() == 16 => args[0],
        InstKind::Op(op @ (Op::Min | Op::Max)) if ty.is_float() => extreme_of_literal(b, op, args)?,
        InstKind::Op(
            op @ (Op::Div
            | Op::Rem
            | Op::Mul
            | Op::Add
            | Op::Sub
            | Op::Neg
            | Op::Abs
            | Op::Not
            | Op::Shl),
        ) if ty.is_int() => {
            let result = match op {
                Op::Div | Op::Rem => divide(b, op, args[0], args[1]),
                Op::Mul => multiply(b, args[0], args[1]),
                _ => b.op(op, args),
            };
            wrapped(b, result, ty)
        }
        InstKind::Load(_) | InstKind::LoadConst(_) | InstKind::Constant(_) if ty.is_int() => {
            let value = b.value(kind, args, ty.register());
            b.ranges.bound(value, Interval::of(ty));
            value
        }
        InstKind::DynamicExtract => extract(b, args[0], &args[1..]),
        _ => return None,
    })
}

/// One comparison decides a float `min` or `max` against a literal, if the literal wins a tie of zeros.
fn extreme_of_literal(b: &mut Builder, op: Op, args: &[Value]) -> Option<Value> {
    let (value, bound) = if b.bits(args[0]).is_some() {
        (args[1], args[0])
    } else {
        (args[0], args[1])
    };
    let number = b.ty(bound).float(b.bits(bound)?);
    if b.bits(value).is_some()
        || number.is_nan()
        || (number == 0.0 && number.is_sign_negative() != (op == Op::Min))
    {
        return None;
    }
    let wins = b.op(
        Op::Lt,
        &if op == Op::Min {
            [value, bound]
        } else {
            [bound, value]
        },
    );
    Some(b.select(wins, value, bound))
}

/// A product with a power of two becomes a shift, since not every SIMD level multiplies 64-bit integers.
fn multiply(b: &mut Builder, left: Value, right: Value) -> Value {
    let (value, factor) = if b.bits(left).is_some() {
        (right, left)
    } else {
        (left, right)
    };
    match b
        .bits(factor)
        .filter(|bits| bits.is_power_of_two() && b.ty(factor).integer(*bits) > 0)
    {
        Some(bits) => b.op_with(Op::Shl, value, bits.trailing_zeros().into()),
        None => b.op(Op::Mul, &[value, factor]),
    }
}

/// Brings a register back into the range of a narrow integer type.
fn wrapped(b: &mut Builder, value: Value, ty: Scalar) -> Value {
    if ty.bits() >= 32 || b.ranges.interval(value).fits(ty) {
        return value;
    }
    if !ty.is_signed() {
        return b.op_with(Op::And, value, ty.range().1);
    }
    let spare = (32 - ty.bits()).into();
    let raised = b.op_with(Op::Shl, value, spare);
    b.op_with(Op::Shr, raised, spare)
}

fn call(b: &mut Builder, name: &str, value: Value) -> Value {
    inline(b, &library::lowered(name, b.ty(value)), &[value], &Legalize)[0]
}

fn cast(b: &mut Builder, value: Value, from: Scalar, to: Scalar) -> Value {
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
        _ if from.is_int() && to.is_float() && b.ranges.interval(value).fits(Scalar::I32) => {
            let small = b.cast(value, Scalar::I32);
            b.cast(small, to)
        }
        _ => {
            let converted = b.cast(value, to.register());
            wrapped(b, converted, to)
        }
    }
}

/// A table of literals, or else a tree of selections on the bits of the index.
fn extract(b: &mut Builder, index: Value, choices: &[Value]) -> Value {
    let (ty, index) = (b.ty(choices[0]), b.cast(index, Scalar::U32));
    let table: Option<_> = choices.iter().map(|choice| b.bits(*choice)).collect();
    if let Some(table) = table.filter(|_| choices.len() > FEW && ty != Scalar::Bool) {
        return b.value(&InstKind::LiteralTable(table), &[index], ty);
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
fn divide(b: &mut Builder, op: Op, dividend: Value, divisor: Value) -> Value {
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
    let multiple = multiply(b, quotient, divisor);
    b.op(Op::Sub, &[dividend, multiple])
}

/// Divides by multiplying with a scaled reciprocal, by Granlund and Montgomery's method.
fn unsigned_quotient(b: &mut Builder, dividend: Value, by: u128) -> Value {
    let width = b.ty(dividend).bits();
    let log = by.next_power_of_two().trailing_zeros();
    if by.is_power_of_two() {
        return b.op_with(Op::Shr, dividend, log.into());
    }
    // A small dividend leaves room for the whole product.
    let digits = 128 - b.ranges.interval(dividend).high.leading_zeros();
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
