//! Integer, bit and predicate instructions.

use super::instruction::Decoder;
use super::types::Int;
use crate::error::Result;
use crate::machine::POISON;

pub(super) fn decode(d: &mut Decoder, t: Int) -> Result {
    let sets_carry = d.flag("cc");
    if sets_carry || matches!(d.name, "addc" | "subc" | "madc") {
        return with_carry(d, t, sets_carry);
    }
    let name = d.name;
    match name {
        "add" if d.flag("sat") => d.compute(move |[a, b]| t.saturate(t.value(a) + t.value(b))),
        "sub" if d.flag("sat") => d.compute(move |[a, b]| t.saturate(t.value(a) - t.value(b))),
        "add" => d.compute(|[a, b]| a.wrapping_add(b)),
        "sub" => d.compute(|[a, b]| a.wrapping_sub(b)),
        "neg" => d.compute(|[a]| a.wrapping_neg()),
        "abs" => d.compute(move |[a]| t.value(a).unsigned_abs() as u64),
        "mul" => match d.required(&["lo", "hi", "wide"])? {
            "lo" => d.compute(|[a, b]| a.wrapping_mul(b)),
            "hi" => d.compute(move |[a, b]| high(t, a, b)),
            _ => d.compute(move |[a, b]| wide(t, a, b)),
        },
        "mad" => match d.required(&["lo", "hi", "wide"])? {
            "lo" => d.compute(|[a, b, c]| a.wrapping_mul(b).wrapping_add(c)),
            "hi" => d.compute(move |[a, b, c]| high(t, a, b).wrapping_add(c)),
            _ => d.compute(move |[a, b, c]| wide(t, a, b).wrapping_add(c)),
        },
        // Division by zero gives an unspecified value.
        "div" => d.compute(move |[a, b]| {
            t.value(a)
                .checked_div(t.value(b))
                .map_or(POISON, |q| q as u64)
        }),
        "rem" => d.compute(move |[a, b]| {
            t.value(a)
                .checked_rem(t.value(b))
                .map_or(POISON, |r| r as u64)
        }),
        "dp4a" | "dp2a" => dot_product(d, t),
        "sad" => d.compute(move |[a, b, c]| t.key(a).abs_diff(t.key(b)).wrapping_add(c)),
        "min" | "max" => {
            let is_min = d.name == "min";
            let floor = if d.flag("relu") { t.key(0) } else { 0 };
            d.compute(move |[a, b]| {
                let chosen = if (t.key(a) < t.key(b)) == is_min {
                    a
                } else {
                    b
                };
                if t.key(chosen) < floor { 0 } else { chosen }
            })
        }
        _ => bits(d, t),
    }
}

/// The parts of one word times some bytes of another, plus a third. `t` says whether the parts have signs.
fn dot_product(d: &mut Decoder, t: Int) -> Result {
    let (count, first) = match d.name {
        "dp4a" => (4, 0),
        _ => (2, 2 * u32::from(d.required(&["lo", "hi"])? == "hi")),
    };
    let (bits, signed) = (32 / count, d.ty()?.raw().signed);
    let (part, byte) = (Int { bits, ..t }, Int { bits: 8, signed });
    d.compute(move |[a, b, c]| {
        let product =
            |n| (part.extend(a >> (n * bits))).wrapping_mul(byte.extend(b >> (8 * (first + n))));
        (0..count).map(product).fold(c, u64::wrapping_add)
    })
}

fn wide(t: Int, a: u64, b: u64) -> u64 {
    t.extend(a).wrapping_mul(t.extend(b))
}

fn high(t: Int, a: u64, b: u64) -> u64 {
    (t.value(a).wrapping_mul(t.value(b)) >> t.bits) as u64
}

fn with_carry(d: &mut Decoder, t: Int, sets_carry: bool) -> Result {
    let [a, b] = match d.name {
        "add" | "addc" | "sub" | "subc" => d.sources()?,
        "mad" | "madc" => {
            let [a, b, c] = d.sources()?;
            let low = d.required(&["lo", "hi"])? == "lo";
            [
                d.temporary([a, b], move |[a, b]| {
                    if low {
                        a.wrapping_mul(b)
                    } else {
                        high(t, a, b)
                    }
                }),
                c,
            ]
        }
        _ => return Err(d.unknown()),
    };
    let carry = if d.name.ends_with('c') {
        d.linker.carry
    } else {
        d.linker.constant(0)
    };
    let sign = if d.name.starts_with("sub") { -1 } else { 1 };
    let exact = move |[a, b, carry]: [u64; 3]| {
        i128::from(t.truncate(a)) + sign * (i128::from(t.truncate(b)) + i128::from(carry & 1))
    };
    let sum = d.temporary([a, b, carry], move |x| exact(x) as u64);
    if sets_carry {
        d.assign(d.linker.carry, [a, b, carry], move |x| {
            (exact(x) >> t.bits) as u64
        });
    }
    let to = d.destination()?;
    d.assign(to, [sum], |[sum]| sum);
    Ok(())
}

/// The lowest `count` bits set.
fn ones(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}

/// Counts are 32-bit, and one beyond the width acts as the width.
fn shift_right(t: Int, a: u64, count: u64) -> u64 {
    let (a, count) = (t.extend(a), count as u32);
    if t.signed {
        (a as i64).unbounded_shr(count) as u64
    } else {
        a.unbounded_shr(count)
    }
}

fn bits(d: &mut Decoder, t: Int) -> Result {
    let spare = 64 - t.bits;
    match d.name {
        "and" => d.compute(|[a, b]| a & b),
        "or" => d.compute(|[a, b]| a | b),
        "xor" => d.compute(|[a, b]| a ^ b),
        "not" => d.compute(|[a]| !a),
        "cnot" => d.compute(move |[a]| u64::from(t.truncate(a) == 0)),
        "shl" => d.compute(|[a, count]| a.unbounded_shl(count as u32)),
        "shr" => d.compute(move |[a, count]| shift_right(t, a, count)),
        "popc" => d.compute(move |[a]| t.truncate(a).count_ones().into()),
        "clz" => d.compute(move |[a]| (t.truncate(a).leading_zeros() - spare).into()),
        "brev" => d.compute(move |[a]| a.reverse_bits() >> spare),
        "bfind" => {
            let as_shift = d.flag("shiftamt");
            d.compute(move |[a]| {
                let magnitude = t.truncate(if t.value(a) < 0 { !a } else { a });
                let place = magnitude.checked_ilog2();
                place
                    .map_or(
                        u32::MAX,
                        |place| if as_shift { t.bits - 1 - place } else { place },
                    )
                    .into()
            })
        }
        "bfe" => d.compute(move |[a, start, length]| match length as u8 {
            0 => 0,
            length => Int {
                bits: t.bits.min(length.into()),
                ..t
            }
            .extend(shift_right(t, a, start & 255)),
        }),
        "bfi" => d.compute(|[a, b, start, length]| {
            let start = start as u32 & 255;
            let field = ones(length & 255).unbounded_shl(start);
            b & !field | a.unbounded_shl(start) & field
        }),
        "shf" => {
            let left = d.required(&["l", "r"])? == "l";
            let clamp = d.required(&["clamp", "wrap"])? == "clamp";
            d.compute(move |[low, high, count]| {
                let count = if clamp {
                    (count as u32).min(32)
                } else {
                    count as u32 & 31
                };
                let both = high << 32 | t.truncate(low);
                if left {
                    both << count >> 32
                } else {
                    both >> count
                }
            })
        }
        "prmt" => d.compute(move |[low, high, selectors]| {
            let bytes = (high << 32 | t.truncate(low)).to_le_bytes();
            (0..4).fold(0, |result, i| {
                let selector = selectors >> (4 * i);
                let byte = bytes[selector as usize & 7];
                let byte = if selector & 8 == 0 {
                    byte
                } else {
                    (byte as i8 >> 7) as u8
                };
                result | u64::from(byte) << (8 * i)
            })
        }),
        "lop3" => d.compute(|[a, b, c, table]| {
            (0..8)
                .filter(|row| table >> row & 1 == 1)
                .fold(0, |result, row| {
                    let term = |x: u64, bit: u32| if row & bit == 0 { !x } else { x };
                    result | term(a, 4) & term(b, 2) & term(c, 1)
                })
        }),
        _ => Err(d.unknown()),
    }
}
