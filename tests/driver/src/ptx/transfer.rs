//! Moves, loads, stores and atomics.

use super::instruction::{Decoder, Operand};
use super::types::{Format, Int, Type};
use crate::error::{Result, ensure};
use crate::machine::{Access, AccessKind, Op, Space, Update};

/// One thread runs at a time and sees all earlier writes, so these change nothing.
pub(super) const ORDERINGS: &[&str] = &[
    "weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc", "cta", "gl", "gpu", "sys",
];
const CACHE_HINTS: &[&str] = &[
    "ca",
    "cg",
    "cs",
    "lu",
    "cv",
    "wb",
    "wt",
    "L1::evict_normal",
    "L1::evict_first",
    "L1::evict_last",
    "L1::no_allocate",
    "L2::64B",
    "L2::128B",
    "L2::256B",
];

pub(super) fn decode(d: &mut Decoder) -> Result {
    let ty = d.ty()?;
    match d.name {
        "selp" => d.compute(|[a, b, p]| if p & 1 == 1 { a } else { b }),
        "mov" => mov(d, ty.raw().bits),
        // An address says which space it is in, so it is its own generic address.
        "cvta" => {
            d.ignore(&["to"]);
            let keep = if space(d) == Some(Space::Shared) {
                u32::MAX.into()
            } else {
                u64::MAX
            };
            d.compute(move |[address]| address & keep)
        }
        "atom" | "red" => atomic(d, ty),
        _ => {
            let kind = match (d.name, d.flag("nc")) {
                // These may race with each other, and with atomics.
                _ if d.flag("relaxed") => AccessKind::Atomic,
                ("st", _) => AccessKind::Store,
                (_, true) => AccessKind::NonCoherentLoad,
                _ => AccessKind::Load,
            };
            d.ignore(CACHE_HINTS);
            let count = match d.choice(&["v2", "v4"]) {
                None => 1,
                Some("v2") => 2,
                Some(_) => 4,
            };
            let [first, second] = d.operands()?;
            let (address, values) = if d.name == "st" {
                (first, second)
            } else {
                (second, first)
            };
            let values = d.registers(&values)?;
            ensure!(
                values.len() == count,
                INVALID_PTX,
                "expected {count} values"
            );
            let access = access(d, kind, ty, &address)?;
            d.emit(if d.name == "st" {
                Op::Store(access, values)
            } else {
                Op::Load(access, values)
            });
            Ok(())
        }
    }
}

fn space(d: &mut Decoder) -> Option<Space> {
    d.choice(&["global", "const", "shared", "shared::cta", "local", "param"])
        .map(|word| match word {
            "global" | "const" => Space::Global,
            "local" => Space::Local,
            "param" => Space::Parameter,
            _ => Space::Shared,
        })
}

fn access(d: &mut Decoder, kind: AccessKind, ty: Type, address: &Operand) -> Result<Access> {
    d.ignore(ORDERINGS);
    let (base, offset) = match address {
        Operand::Offset(base, offset) => (d.register(base)?, *offset),
        _ => (d.register(address)?, 0),
    };
    // A device function's parameters are in local memory.
    let space = space(d).filter(|&space| space != Space::Parameter);
    Ok(Access {
        space,
        base,
        offset,
        size: ty.size(),
        signed: ty.raw().signed,
        kind,
    })
}

fn mov(d: &mut Decoder, bits: u32) -> Result {
    let [to, from] = d.operands()?;
    let (to, from) = (d.registers(&to)?, d.registers(&from)?);
    let part = Int {
        bits: bits / to.len().max(from.len()) as u32,
        signed: false,
    };
    let pack = move |parts: &[u64]| {
        parts
            .iter()
            .rev()
            .fold(0, |whole, &x| whole << part.bits | part.truncate(x))
    };
    match (&to[..], &from[..]) {
        (&[to], &[from]) => d.assign(to, [from], |[a]| a),
        (&[to], &[a, b]) => d.assign(to, [a, b], move |parts| pack(&parts)),
        (&[to], &[a, b, c, e]) => d.assign(to, [a, b, c, e], move |parts| pack(&parts)),
        (parts, &[from]) => {
            for (&to, i) in parts.iter().zip(0..) {
                d.assign(to, [from], move |[whole]| whole >> (i * part.bits));
            }
        }
        _ => return Err(d.unknown()),
    }
    Ok(())
}

fn atomic(d: &mut Decoder, ty: Type) -> Result {
    let operation = d.required(&[
        "add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec",
    ])?;
    let update: Update = match (ty, operation) {
        (Type::Int(t), _) => update(operation, t),
        (Type::Float(Format::F32), "add") => Box::new(|old, b, _| {
            // This instruction alone flushes denormals.
            let flushed = |x: f32| {
                if x.is_subnormal() {
                    0f32.copysign(x)
                } else {
                    x
                }
            };
            let [old, b] = [old, b].map(|bits| flushed(f32::from_bits(bits as u32)));
            flushed(old + b).to_bits().into()
        }),
        (Type::Float(Format::F64), "add") => {
            Box::new(|old, b, _| (f64::from_bits(old) + f64::from_bits(b)).to_bits())
        }
        _ => return Err(d.unknown()),
    };
    if d.name == "red" {
        d.operands.insert(0, Operand::Name("_"));
    }
    if operation != "cas" {
        d.operands.push(Operand::Number(0));
    }
    let [old, address, b, c] = d.operands()?;
    let (old, operands) = (d.register(&old)?, [d.register(&b)?, d.register(&c)?]);
    let access = access(d, AccessKind::Atomic, ty, &address)?;
    d.emit(Op::Atomic {
        access,
        old,
        operands,
        update,
    });
    Ok(())
}

/// An operation of `atom`, `red` or `redux`.
pub(super) fn update(operation: &str, t: Int) -> Update {
    match operation {
        "add" => Box::new(|old, b, _| old.wrapping_add(b)),
        "min" => Box::new(move |old, b, _| if t.key(b) < t.key(old) { b } else { old }),
        "max" => Box::new(move |old, b, _| if t.key(b) > t.key(old) { b } else { old }),
        "and" => Box::new(|old, b, _| old & b),
        "or" => Box::new(|old, b, _| old | b),
        "xor" => Box::new(|old, b, _| old ^ b),
        "cas" => Box::new(move |old, b, c| if t.key(old) == t.key(b) { c } else { old }),
        "inc" => Box::new(move |old, b, _| if t.key(old) >= t.key(b) { 0 } else { old + 1 }),
        "dec" => Box::new(move |old, b, _| {
            if old == 0 || t.key(old) > t.key(b) {
                b
            } else {
                old - 1
            }
        }),
        _ => Box::new(|_, b, _| b),
    }
}
