//! Moves, and instructions on integers and predicates.

use std::cmp::Ordering;

use super::registers::{Lanes, Registers, each, has, lanes_in, mask};
use crate::sass::{Instruction, Operand};

/// Whether it knows the instruction.
pub(super) fn execute(r: &mut Registers, inst: &Instruction) -> bool {
    let is_signed = !inst.has("U32");
    let number = |r: &Registers, operand| r.int(operand).map(|bits| extend(bits, is_signed));
    match (inst.opcode.as_str(), &inst.operands[..]) {
        ("MOV" | "R2UR" | "S2R" | "S2UR", [to, from, ..]) => r.set_word(to, 0, r.int(from)),
        ("CS2R", [to, from]) => r.set_wide(to, r.wide(from)),
        ("LDC", [to, from]) if inst.has("64") => r.set_wide(to, r.wide(from)),
        ("LDC", [to, Operand::Constant(terms)]) => {
            r.set_word(to, 0, r.constant(terms, 0, super::transfer::size(inst)))
        }
        ("IADD3" | "VIADD", [to, rest @ ..]) => {
            let (carries, terms) = split_carries(rest);
            let terms = Vec::from_iter(terms.iter().map(|term| addend(r, term)));
            set_sum(r, to, carries, &terms);
        }
        ("IMAD", [to, rest @ ..]) => multiply(r, inst, to, rest),
        ("LEA", [to, rest @ ..]) => shift_and_add(r, inst, to, rest),
        ("LOP3", [rest @ .., to, a, b, c, Operand::Bits(table), other]) => {
            let [a, b, c] = [a, b, c].map(|operand| r.int(operand));
            let bits = each(|lane| look_up(*table, [a[lane], b[lane], c[lane]]));
            if let [nonzero] = rest {
                r.set_predicate(nonzero, mask(|lane| bits[lane] != 0) | r.predicate(other));
            }
            r.set_word(to, 0, bits);
        }
        ("PLOP3", [to, _, a, b, c, Operand::Bits(table), _]) => {
            r.set_predicate(
                to,
                look_up(*table, [a, b, c].map(|operand| r.predicate(operand))),
            );
        }
        ("SHF", [to, low, count, high]) => {
            let [low, count, high] = [low, count, high].map(|operand| r.int(operand));
            let width = if inst.has("U64") || inst.has("S64") {
                64
            } else {
                32
            };
            let (wraps, is_left, is_signed) = (
                inst.has("W"),
                inst.has("L"),
                inst.has("S32") || inst.has("S64"),
            );
            let dropped = if inst.has("HI") { 32 } else { 0 };
            r.set(to, |lane| {
                let count = if wraps {
                    count[lane] % width
                } else {
                    count[lane].min(width)
                };
                let both = i128::from(extend(high[lane], is_signed)) << 32 | i128::from(low[lane]);
                ((if is_left {
                    both << count
                } else {
                    both >> count
                }) >> dropped) as u32
            });
        }
        ("SGXT", [to, from, Operand::Bits(bits)]) => {
            let from = r.int(from);
            r.set(to, |lane| {
                (extend(from[lane] << (32 - bits), is_signed) >> (32 - bits)) as u32
            });
        }
        ("PRMT", [to, low, choice, high]) => {
            let [low, choice, high] = [low, choice, high].map(|operand| r.int(operand));
            r.set(to, |lane| {
                let bytes = (u64::from(high[lane]) << 32 | u64::from(low[lane])).to_le_bytes();
                u32::from_le_bytes([0, 4, 8, 12].map(|shift| {
                    let (byte, spreads_sign) = (
                        bytes[(choice[lane] >> shift & 7) as usize],
                        choice[lane] >> shift & 8 != 0,
                    );
                    if spreads_sign {
                        (byte as i8 >> 7) as u8
                    } else {
                        byte
                    }
                }))
            });
        }
        ("SEL", [to, a, b, test]) => {
            let (a, b, test) = (r.int(a), r.int(b), r.predicate(test));
            r.set(to, |lane| if has(test, lane) { a[lane] } else { b[lane] });
        }
        ("VIMNMX" | "VIADDMNMX", [to, terms @ .., other, least]) => {
            let sum = r.sum(terms).map(|sum| extend(sum as u32, is_signed));
            let (other, least, floor) = (
                number(r, other),
                r.predicate(least),
                if inst.has("RELU") { 0 } else { i64::MIN },
            );
            let extreme = |lane| {
                if has(least, lane) {
                    sum[lane].min(other[lane])
                } else {
                    sum[lane].max(other[lane])
                }
            };
            r.set(to, |lane| extreme(lane).max(floor) as u32);
        }
        ("IABS", [to, from]) => {
            r.set_word(to, 0, r.int(from).map(|bits| (bits as i32).unsigned_abs()))
        }
        ("POPC", [to, from]) => r.set_word(to, 0, r.int(from).map(u32::count_ones)),
        ("FLO", [to, from]) => r.set_word(
            to,
            0,
            r.int(from).map(|bits| bits.checked_ilog2().unwrap_or(!0)),
        ),
        ("ISETP", [_, _, a, b, _, low @ ..]) => {
            let (a, b) = (number(r, a), number(r, b));
            let mut test = compare(inst, each(|lane| a[lane].partial_cmp(&b[lane])));
            // Where the high words are equal, the comparison of the low words decides.
            if let [low] = low {
                let equal = mask(|lane| a[lane] == b[lane]);
                test = test & !equal | r.predicate(low) & equal;
            }
            set_comparison(r, inst, test);
        }
        ("P2R", [to, _, old, Operand::Bits(chosen)]) => {
            let (old, all) = (
                r.int(old),
                [0, 1, 2, 3, 4, 5, 6].map(|n| r.predicate(&Operand::Predicate(n))),
            );
            let bits = |lane| mask(|n| n < all.len() && has(all[n], lane));
            let (shift, chosen) = (byte_shift(inst), *chosen as u32);
            r.set(to, |lane| {
                old[lane] & !(chosen << shift) | (bits(lane) & chosen) << shift
            });
        }
        ("R2P", [_, from, Operand::Bits(chosen)]) => {
            let from = r.int(from).map(|bits| bits >> byte_shift(inst));
            for n in lanes_in(*chosen as u32 & 0x7f) {
                r.set_predicate(&Operand::Predicate(n), mask(|lane| has(from[lane], n)));
            }
        }
        ("VOTE" | "VOTEU", [ballot @ .., verdict, test]) => {
            let votes = r.predicate(test) & r.active;
            let holds = if inst.has("ANY") {
                votes != 0
            } else {
                votes == r.active
            };
            ballot.iter().for_each(|to| r.set(to, |_| votes));
            r.set_predicate(verdict, if holds { !0 } else { 0 });
        }
        ("MATCH", [to, from]) => {
            let (from, active) = (r.int(from), r.active);
            r.set(to, |lane| active & mask(|other| from[other] == from[lane]));
        }
        ("REDUX", [to, from]) if inst.has("OR") => {
            let from = r.int(from);
            let all = lanes_in(r.active).fold(0, |all, lane| all | from[lane]);
            r.set(to, |_| all);
        }
        _ => return false,
    }
    true
}

/// The position of the byte that holds predicates, which a suffix such as `.B1` names.
fn byte_shift(inst: &Instruction) -> u32 {
    let named = [(".B1", 8), (".B2", 16), (".B3", 24)]
        .into_iter()
        .find(|it| inst.text.contains(it.0));
    named.map_or(0, |it| it.1)
}

fn extend(bits: u32, is_signed: bool) -> i64 {
    if is_signed {
        (bits as i32).into()
    } else {
        bits.into()
    }
}

/// Any function of three bits, by its truth table.
fn look_up(table: u64, inputs: [u32; 3]) -> u32 {
    let term = |row: usize| {
        (0..3).fold(!0, |all, n| {
            all & if row & 4 >> n != 0 {
                inputs[n]
            } else {
                !inputs[n]
            }
        })
    };
    (0..8)
        .filter(|row| table >> row & 1 == 1)
        .fold(0, |any, row| any | term(row))
}

/// The predicates that get an addition's carries, and the operands after them.
fn split_carries(operands: &[Operand]) -> (&[Operand], &[Operand]) {
    operands.split_at(operands.iter().take_while(|it| it.is_predicate()).count())
}

/// A term of a sum with carries. A negation is an inversion and a carry.
fn addend(r: &Registers, operand: &Operand) -> Lanes<u64> {
    match operand {
        Operand::Negated(inner) => r.int(inner).map(|bits| u64::from(!bits) + 1),
        carry if carry.is_predicate() => each(|lane| has(r.predicate(carry), lane).into()),
        _ => r.int(operand).map(u64::from),
    }
}

fn set_sum(r: &mut Registers, to: &Operand, carries: &[Operand], terms: &[Lanes<u64>]) {
    let sum: Lanes<u64> = each(|lane| terms.iter().map(|term| term[lane]).sum());
    r.set(to, |lane| sum[lane] as u32);
    for (carry, n) in carries.iter().zip(0..) {
        r.set_predicate(carry, mask(|lane| sum[lane] >> 32 > n));
    }
}

fn multiply(r: &mut Registers, inst: &Instruction, to: &Operand, rest: &[Operand]) {
    let (carries, operands) = split_carries(rest);
    let (is_signed, is_wide) = (!inst.has("U32"), inst.has("WIDE") || inst.has("HI"));
    let (a, b) = (r.int(&operands[0]), r.int(&operands[1]));
    let c = if is_wide {
        r.wide(&operands[2])
    } else {
        r.int(&operands[2]).map(u64::from)
    };
    let carried = operands.get(3).map_or(0, |carry| r.predicate(carry));
    let sum = each(|lane| {
        let product = extend(a[lane], is_signed).wrapping_mul(extend(b[lane], is_signed)) as u64;
        u128::from(product) + u128::from(c[lane]) + u128::from(has(carried, lane))
    });
    if inst.has("WIDE") {
        r.set_wide(to, sum.map(|sum| sum as u64));
    } else {
        r.set(to, |lane| {
            (sum[lane] >> if is_wide { 32 } else { 0 }) as u32
        });
    }
    carries
        .iter()
        .for_each(|carry| r.set_predicate(carry, mask(|lane| sum[lane] >> 64 != 0)));
}

fn shift_and_add(r: &mut Registers, inst: &Instruction, to: &Operand, rest: &[Operand]) {
    let (carries, operands) = split_carries(rest);
    let (operands, carried) = operands.split_at(operands.len() - usize::from(inst.has("X")));
    let (low, count) = (r.int(&operands[0]), r.int(&operands[operands.len() - 1])[0]);
    let shifted = match (inst.has("HI"), inst.has("SX32")) {
        (false, _) => low.map(|low| u64::from(low << count)),
        (true, true) => low.map(|low| (extend(low, true) << count) as u64 >> 32),
        (true, false) => {
            let high = r.int(&operands[2]);
            each(|lane| (u64::from(high[lane]) << 32 | u64::from(low[lane])) << count >> 32)
        }
    };
    let mut terms = vec![shifted, addend(r, &operands[1])];
    terms.extend(carried.iter().map(|carry| addend(r, carry)));
    set_sum(r, to, carries, &terms);
}

/// The threads whose operands are in the relation that the instruction names.
pub(super) fn compare(inst: &Instruction, orders: Lanes<Option<Ordering>>) -> u32 {
    let relation = inst.modifiers[0].as_str();
    let holds = match relation.trim_end_matches('U') {
        "EQ" => Ordering::is_eq,
        "NE" => Ordering::is_ne,
        "LT" => Ordering::is_lt,
        "LE" => Ordering::is_le,
        "GT" => Ordering::is_gt,
        "GE" => Ordering::is_ge,
        "NUM" => |_| true,
        _ => |_| false,
    };
    let if_unordered = relation == "NAN" || relation.ends_with('U');
    mask(|lane| orders[lane].map_or(if_unordered, holds))
}

/// Combines a comparison, and its opposite, with the instruction's fifth operand.
pub(super) fn set_comparison(r: &mut Registers, inst: &Instruction, test: u32) {
    let other = r.predicate(&inst.operands[4]);
    for (to, test) in inst.operands.iter().zip([test, !test]) {
        let combined = match () {
            _ if inst.has("OR") => test | other,
            _ if inst.has("XOR") => test ^ other,
            _ => test & other,
        };
        r.set_predicate(to, combined);
    }
}
