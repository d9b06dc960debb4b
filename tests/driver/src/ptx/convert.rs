//! Conversions and comparisons.

use super::float::{Finish, from_f64, from_integer, rounding};
use super::instruction::Decoder;
use super::types::{Format, Type};
use crate::error::{Result, ensure, error};
use rustc_apfloat::Round;

fn integer_rounding(d: &mut Decoder) -> Option<fn(f64) -> f64> {
    d.choice(&["rni", "rzi", "rmi", "rpi"])
        .map(|word| match word {
            "rni" => f64::round_ties_even,
            "rzi" => f64::trunc,
            "rmi" => f64::floor,
            _ => f64::ceil,
        })
}

pub(super) fn cvt(d: &mut Decoder) -> Result {
    let (to, from) = (d.ty()?, d.ty()?);
    let flush = d.flag("ftz");
    let read = move |format: Format, x| {
        format.value(if flush && format == Format::F32 {
            format.flush(x)
        } else {
            x
        })
    };
    match (to, from) {
        (Type::Int(to), Type::Int(from)) if d.flag("sat") => {
            d.compute(move |[a]| to.saturate(from.value(a)))
        }
        (Type::Int(to), Type::Int(from)) => d.compute(move |[a]| to.extend(from.extend(a))),
        (Type::Int(to), Type::Float(from)) => {
            d.ignore(&["sat"]);
            let round = integer_rounding(d).ok_or_else(|| error!(INVALID_PTX, "no rounding"))?;
            let nan = if from == Format::F64 || to.bits == 64 {
                to.extend(1 << (to.bits - 1))
            } else {
                0
            };
            d.compute(move |[a]| match read(from, a) {
                x if x.is_nan() => nan,
                x => to.saturate(round(x) as i128),
            })
        }
        (Type::Float(to), Type::Int(from)) => {
            let round = rounding(d).ok_or_else(|| error!(INVALID_PTX, "no rounding"))?;
            let finish = Finish::new(d, to, false);
            d.compute(move |[a]| finish.apply(from_integer(to, from.value(a), round)))
        }
        (Type::Float(format) | Type::Pair(format), Type::Float(from)) => {
            let (to_integer, round) = (integer_rounding(d), rounding(d));
            ensure!(
                round.is_some() || format.bits() >= from.bits(),
                INVALID_PTX,
                "no rounding"
            );
            let round = round.unwrap_or(Round::NearestTiesToEven);
            let finish = Finish::new(d, format, flush && format == Format::F32);
            let stays_finite = d.flag("satfinite");
            let convert = move |a| {
                let x = read(from, a);
                let bits = from_f64(format, to_integer.map_or(x, |f| f(x)), round);
                finish.apply(bits - u64::from(stays_finite && format.value(bits).is_infinite()))
            };
            match to {
                Type::Pair(_) => d.compute(move |[high, low]| convert(high) << 16 | convert(low)),
                _ => d.compute(move |[a]| convert(a)),
            }
        }
        _ => Err(d.unknown()),
    }
}

const LESS: u64 = 1;
const EQUAL: u64 = 2;
const GREATER: u64 = 4;
const UNORDERED: u64 = 8;

/// Each comparison, with the outcomes for which it holds.
const COMPARISONS: [(&str, u64); 18] = [
    ("eq", EQUAL),
    ("ne", LESS | GREATER),
    ("lt", LESS),
    ("le", LESS | EQUAL),
    ("gt", GREATER),
    ("ge", GREATER | EQUAL),
    ("lo", LESS),
    ("ls", LESS | EQUAL),
    ("hi", GREATER),
    ("hs", GREATER | EQUAL),
    ("equ", UNORDERED | EQUAL),
    ("neu", UNORDERED | LESS | GREATER),
    ("ltu", UNORDERED | LESS),
    ("leu", UNORDERED | LESS | EQUAL),
    ("gtu", UNORDERED | GREATER),
    ("geu", UNORDERED | GREATER | EQUAL),
    ("num", LESS | EQUAL | GREATER),
    ("nan", UNORDERED),
];

fn holds<T: PartialOrd>(outcomes: u64, a: T, b: T) -> u64 {
    let outcome =
        (u64::from(a < b) * LESS) | (u64::from(a == b) * EQUAL) | (u64::from(a > b) * GREATER);
    u64::from(outcomes & if outcome == 0 { UNORDERED } else { outcome } != 0)
}

pub(super) fn compare(d: &mut Decoder) -> Result {
    let (_, outcomes) = COMPARISONS
        .into_iter()
        .find(|(name, _)| d.flag(name))
        .ok_or_else(|| d.unknown())?;
    let truth = match if d.name == "set" { Some(d.ty()?) } else { None } {
        None => None,
        Some(Type::Int(_)) => Some(u64::MAX),
        Some(Type::Float(format)) => Some(from_f64(format, 1.0, Round::TowardZero)),
        Some(Type::Pair(_)) => return Err(d.unknown()),
    };
    let combination = d.choice(&["and", "or", "xor"]);
    let [a, b, c] = match combination {
        Some(_) => d.sources()?,
        None => d.sources().map(|[a, b]| [a, b, b])?,
    };
    let destinations = d.destinations()?;
    let is_plain = truth.is_none() && combination.is_none() && destinations.len() == 1;
    let test = if is_plain {
        destinations[0]
    } else {
        d.linker.register()
    };
    match d.ty()? {
        Type::Int(t) => d.assign(test, [a, b], move |[a, b]| {
            holds(outcomes, t.key(a), t.key(b))
        }),
        Type::Float(t) => {
            let flush = d.flag("ftz");
            let read = move |x| t.value(if flush { t.flush(x) } else { x });
            d.assign(test, [a, b], move |[a, b]| {
                holds(outcomes, read(a), read(b))
            });
        }
        Type::Pair(_) => return Err(d.unknown()),
    }
    if !is_plain {
        let combine: fn(u64, u64) -> u64 = match combination {
            Some("and") => |t, c| t & c,
            Some("or") => |t, c| t | c,
            Some(_) => |t, c| t ^ c,
            None => |t, _| t,
        };
        let c = d.temporary([c], |[c]| c);
        for (to, flip) in destinations.into_iter().zip([0, 1]) {
            d.assign(to, [test, c], move |[t, c]| {
                (combine(t ^ flip, c) & 1) * truth.unwrap_or(1)
            });
        }
    }
    Ok(())
}
