//! Instructions on floats. The special function unit's results are exact here.

use super::integer::{compare, set_comparison};
use super::registers::{Lanes, Registers, each, has, mask};
use crate::sass::{Instruction, Operand};

/// Whether it knows the instruction.
pub(super) fn execute(r: &mut Registers, inst: &Instruction) -> bool {
    let set =
        |r: &mut Registers, to, values: Lanes<f32>| r.set_word(to, 0, values.map(f32::to_bits));
    match (inst.opcode.as_str(), &inst.operands[..]) {
        ("FADD", [to, a, b]) => set(r, to, mul_add(inst, [r.float(a), [1.0; 32], r.float(b)])),
        ("FMUL", [to, a, b]) => {
            let factors = [
                ("M2", 2.0),
                ("M4", 4.0),
                ("M8", 8.0),
                ("D2", 0.5),
                ("D4", 0.25),
                ("D8", 0.125),
            ];
            let factor = factors
                .iter()
                .find(|it| inst.has(it.0))
                .map_or(1.0, |it| it.1);
            set(
                r,
                to,
                mul_add(
                    inst,
                    [r.float(a).map(|a| a * factor), r.float(b), [-0.0; 32]],
                ),
            );
        }
        ("FFMA", [to, a, b, c]) => set(
            r,
            to,
            mul_add(inst, [a, b, c].map(|operand| r.float(operand))),
        ),
        ("FSEL", [to, a, b, test]) => {
            let (a, b, test) = (r.float(a), r.float(b), r.predicate(test));
            set(
                r,
                to,
                each(|lane| if has(test, lane) { a[lane] } else { b[lane] }),
            );
        }
        ("FMNMX", [to, a, b, least]) => {
            let (a, b, least, keeps_nan) =
                (r.float(a), r.float(b), r.predicate(least), inst.has("NAN"));
            let extreme = |lane: usize| match (a[lane], b[lane]) {
                (a, b) if keeps_nan && (a.is_nan() || b.is_nan()) => f32::NAN,
                (a, b) if has(least, lane) => a.min(b),
                (a, b) => a.max(b),
            };
            set(r, to, each(extreme));
        }
        ("FSETP", [_, _, a, b, _]) => {
            let (a, b) = (r.float(a), r.float(b));
            set_comparison(
                r,
                inst,
                compare(inst, each(|lane| a[lane].partial_cmp(&b[lane]))),
            );
        }
        // Whether a division needs the slow path. The range is a guess.
        ("FCHK", [to, a, b]) => {
            let (a, b, is_moderate) = (r.float(a), r.float(b), |value: f32| {
                (1e-30..1e30).contains(&value.abs())
            });
            r.set_predicate(
                to,
                mask(|lane| !is_moderate(a[lane]) || !is_moderate(b[lane])),
            );
        }
        ("MUFU", [to, from]) => {
            let function: fn(f64) -> f64 = match inst.modifiers[0].as_str() {
                "RCP" => f64::recip,
                "EX2" => f64::exp2,
                "LG2" => f64::log2,
                "SQRT" => f64::sqrt,
                "RSQ" => |value| value.sqrt().recip(),
                "TANH" => f64::tanh,
                _ => return false,
            };
            set(
                r,
                to,
                r.float(from).map(|value| function(value.into()) as f32),
            );
        }
        ("DADD" | "DMUL" | "DFMA", [to, a, b, c @ ..]) => {
            let (a, b, adds) = (r.double(a), r.double(b), inst.opcode == "DADD");
            let c = c.first().map_or([-0.0; 32], |c| r.double(c));
            let value = |lane: usize| {
                if adds {
                    a[lane] + b[lane]
                } else {
                    a[lane].mul_add(b[lane], c[lane])
                }
            };
            r.set_wide(to, each(value).map(f64::to_bits));
        }
        ("I2F" | "I2FP" | "F2I" | "F2F" | "FRND", [to, from]) => convert(r, inst, to, from),
        ("F2FP", [to, high, low]) if inst.has("BF16") => {
            let (high, low) = (r.float(high), r.float(low));
            r.set(to, |lane| to_bf16(high[lane]) << 16 | to_bf16(low[lane]));
        }
        ("HFMA2", [to, a, Operand::Float(1.0), Operand::Float(1.0), b]) | ("HADD2", [to, a, b])
            if inst.has("BF16_V2") =>
        {
            let (a, b, half) = (r.int(a), r.int(b), |pair: u32, shift: u32| {
                f32::from_bits(pair >> shift << 16)
            });
            let sum =
                |lane: usize, shift| to_bf16(half(a[lane], shift) + half(b[lane], shift)) << shift;
            r.set(to, |lane| sum(lane, 0) | sum(lane, 16));
        }
        // ptxas loads a constant as the sum of zero and two `f16`s.
        ("HFMA2", [to, _, _, Operand::Float(high), Operand::Float(low)]) => {
            r.set(to, |_| to_f16(*high) << 16 | to_f16(*low))
        }
        _ => return false,
    }
    true
}

fn mul_add(inst: &Instruction, [a, b, c]: [Lanes<f32>; 3]) -> Lanes<f32> {
    let nearest = each(|lane| a[lane].mul_add(b[lane], c[lane]));
    if inst.modifiers.is_empty() {
        return nearest;
    }
    let [down, up, to_zero, saturates] =
        ["RM", "RP", "RZ", "SAT"].map(|modifier| inst.has(modifier));
    each(|lane| {
        let value = nearest[lane];
        let error =
            f64::from(a[lane]) * f64::from(b[lane]) + (f64::from(c[lane]) - f64::from(value));
        match () {
            _ if saturates => {
                if value > 0.0 {
                    value.min(1.0)
                } else {
                    0.0
                }
            }
            _ if error < 0.0 && (down || to_zero && value > 0.0) => value.next_down(),
            _ if error > 0.0 && (up || to_zero && value < 0.0) => value.next_up(),
            _ => value,
        }
    })
}

/// The modifiers name the result's type and then the operand's, but leave out `F32` and `S32` where that is clear.
fn convert(r: &mut Registers, inst: &Instruction, to: &Operand, from: &Operand) {
    let (opcode, first) = (
        inst.opcode.as_str(),
        inst.modifiers.first().map_or("", String::as_str),
    );
    let (from_integer, is_long) = (opcode.starts_with('I'), inst.has("S64") || inst.has("U64"));
    let to_double = inst.has("F64") && (opcode != "F2F" || first == "F64");
    let values = match () {
        _ if from_integer && inst.has("U64") => r.wide(from).map(|bits| bits as f64),
        _ if from_integer && is_long => r.wide(from).map(|bits| bits as i64 as f64),
        _ if from_integer && (inst.has("U32") || inst.has("U16")) => r.int(from).map(f64::from),
        _ if from_integer => r.int(from).map(|bits| f64::from(bits as i32)),
        _ if inst.has("F64") && (opcode != "F2F" || first != "F64") => r.double(from),
        _ => r.float(from).map(f64::from),
    };
    let whole = values.map(match () {
        _ if inst.has("TRUNC") => f64::trunc,
        _ if inst.has("FLOOR") => f64::floor,
        _ if inst.has("CEIL") => f64::ceil,
        _ => f64::round_ties_even,
    });
    let values = if opcode == "FRND" { whole } else { values };
    match opcode {
        "F2I" if inst.has("U64") => r.set_wide(to, whole.map(|value| value as u64)),
        "F2I" if is_long => r.set_wide(to, whole.map(|value| value as i64 as u64)),
        "F2I" if inst.has("U32") => r.set(to, |lane| whole[lane] as u32),
        "F2I" => r.set(to, |lane| whole[lane] as i32 as u32),
        _ if first == "BF16" => r.set(to, |lane| to_bf16(values[lane] as f32)),
        _ if to_double => r.set_wide(to, values.map(f64::to_bits)),
        _ => r.set(to, |lane| (values[lane] as f32).to_bits()),
    }
}

fn to_bf16(value: f32) -> u32 {
    half::bf16::from_f32(value).to_bits().into()
}

fn to_f16(value: f64) -> u32 {
    half::f16::from_f64(value).to_bits().into()
}
