//! Floating-point instructions.
//!
//! The host's IEEE arithmetic serves `f32` and `f64` rounded to nearest; software serves the rest.

use super::instruction::{Decoder, Scalar};
use super::types::Format;
use crate::error::Result;
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

/// Evaluates `$body` with `$soft` as the software type of a format.
macro_rules! with_soft {
    ($format:expr, $soft:ident => $body:expr) => {
        with_soft!($format, $soft, $body, F16 Half, Bf16 BFloat, F32 Single, F64 Double)
    };
    ($format:expr, $soft:ident, $body:expr, $($name:ident $ty:ty),*) => {
        match $format {
            $(Format::$name => {
                type $soft = $ty;
                $body
            })*
        }
    };
}

pub(super) fn rounding(d: &mut Decoder) -> Option<Round> {
    d.choice(&["rn", "rz", "rm", "rp"]).map(|word| match word {
        "rn" => Round::NearestTiesToEven,
        "rz" => Round::TowardZero,
        "rm" => Round::TowardNegative,
        _ => Round::TowardPositive,
    })
}

pub(super) fn from_f64(format: Format, x: f64, round: Round) -> u64 {
    match format {
        Format::F64 => x.to_bits(),
        _ if x.is_nan() => format.nan(),
        Format::F32 if round == Round::NearestTiesToEven => single(x as f32),
        _ => with_soft!(format, F => {
            let narrow: F = Double::from_bits(x.to_bits().into()).convert_r(round, &mut false).value;
            narrow.to_bits() as u64
        }),
    }
}

pub(super) fn from_integer(format: Format, x: i128, round: Round) -> u64 {
    if x.unsigned_abs() < 1 << 53 {
        return from_f64(format, x as i64 as f64, round);
    }
    with_soft!(format, F => F::from_i128_r(x, round).value.to_bits() as u64)
}

fn single(x: f32) -> u64 {
    if x.is_nan() {
        Format::F32.nan()
    } else {
        x.to_bits().into()
    }
}

/// The modifiers that act on a result after it is rounded.
#[derive(Clone, Copy)]
pub(super) struct Finish {
    format: Format,
    pub(super) flush: bool,
    saturate: bool,
    relu: bool,
}

impl Finish {
    pub(super) fn new(d: &mut Decoder, format: Format, flush: bool) -> Self {
        Self {
            format,
            flush,
            saturate: d.flag("sat"),
            relu: d.flag("relu"),
        }
    }

    fn is_plain(self) -> bool {
        !(self.flush || self.saturate || self.relu)
    }

    pub(super) fn apply(self, x: u64) -> u64 {
        if self.is_plain() {
            return x;
        }
        let x = if self.flush { self.format.flush(x) } else { x };
        match self.format.value(x) {
            value if value.is_nan() => {
                if self.saturate {
                    0
                } else {
                    x
                }
            }
            value if value.is_sign_negative() && (self.saturate || self.relu) => 0,
            value if value > 1.0 && self.saturate => from_f64(self.format, 1.0, Round::TowardZero),
            _ => x,
        }
    }
}

#[derive(Clone, Copy)]
struct Form {
    finish: Finish,
    is_pair: bool,
}

impl Form {
    fn compute<const N: usize>(self, d: &mut Decoder, f: impl Scalar<N>) -> Result {
        let Self { finish, is_pair } = self;
        if finish.is_plain() && !is_pair {
            return d.compute(f);
        }
        let f: Box<dyn Scalar<N>> = Box::new(f);
        d.compute(move |operands: [u64; N]| {
            let part = |shift: u32| {
                let parts = operands.map(|x| x >> shift);
                finish.apply(f(if finish.flush {
                    parts.map(|x| finish.format.flush(x))
                } else {
                    parts
                }))
            };
            if is_pair {
                part(16) << 16 | part(0) & 0xffff
            } else {
                part(0)
            }
        })
    }
}

pub(super) fn decode(d: &mut Decoder, format: Format, is_pair: bool) -> Result {
    let flush = d.flag("ftz");
    let form = Form {
        finish: Finish::new(d, format, flush),
        is_pair,
    };
    let sign = format.sign();
    match d.name {
        "add" | "sub" | "mul" | "div" | "fma" | "mad" | "rcp" | "sqrt" => arithmetic(d, form),
        // The NaN that these two give is unspecified, so nothing may rely on its sign.
        "neg" => form.compute(d, move |[a]| {
            if format.value(a).is_nan() {
                format.nan()
            } else {
                a ^ sign
            }
        }),
        "abs" => form.compute(d, move |[a]| {
            if format.value(a).is_nan() {
                format.nan()
            } else {
                a & !sign
            }
        }),
        "copysign" => form.compute(d, move |[a, b]| a & sign | b & !sign),
        "min" | "max" => {
            let (is_min, keeps_nan) = (d.name == "min", d.flag("NaN"));
            form.compute(d, move |[a, b]| {
                let (x, y) = (format.value(a), format.value(b));
                match (x.is_nan(), y.is_nan()) {
                    (false, false) => {
                        if x.total_cmp(&y).is_lt() == is_min {
                            a
                        } else {
                            b
                        }
                    }
                    (false, true) if !keeps_nan => a,
                    (true, false) if !keeps_nan => b,
                    _ => format.nan(),
                }
            })
        }
        "testp" => {
            let classes = [
                "finite",
                "infinite",
                "number",
                "notanumber",
                "normal",
                "subnormal",
            ];
            // Bits for normal (which here includes zero), subnormal, infinite and NaN.
            let wanted = d.required(&classes)?;
            let set = classes
                .iter()
                .zip([3, 4, 7, 8, 1, 2])
                .find(|(class, _)| **class == wanted)
                .map_or(0, |c| c.1);
            d.compute(move |[a]| match a & (sign - 1) {
                magnitude if magnitude > format.infinity() => set >> 3,
                magnitude if magnitude == format.infinity() => set >> 2,
                magnitude if magnitude != format.flush(magnitude) => set >> 1,
                _ => set,
            })
        }
        name => {
            let f: fn(f64) -> f64 = match name {
                "ex2" => f64::exp2,
                "lg2" => f64::log2,
                "sin" => f64::sin,
                "cos" => f64::cos,
                "tanh" => f64::tanh,
                "rsqrt" => |x| x.sqrt().recip(),
                _ => return Err(d.unknown()),
            };
            d.required(&["approx"])?;
            form.compute(d, move |[a]| {
                from_f64(format, f(format.value(a)), Round::NearestTiesToEven)
            })
        }
    }
}

fn arithmetic(d: &mut Decoder, form: Form) -> Result {
    macro_rules! native {
        ($read:expr, $write:expr) => {
            match d.name {
                "add" => form.compute(d, |[a, b]| $write($read(a) + $read(b))),
                "sub" => form.compute(d, |[a, b]| $write($read(a) - $read(b))),
                "mul" => form.compute(d, |[a, b]| $write($read(a) * $read(b))),
                "div" => form.compute(d, |[a, b]| $write($read(a) / $read(b))),
                "rcp" => form.compute(d, |[a]| $write($read(a).recip())),
                "sqrt" => form.compute(d, |[a]| $write($read(a).sqrt())),
                _ => form.compute(d, |[a, b, c]| $write($read(a).mul_add($read(b), $read(c)))),
            }
        };
    }
    if matches!(d.name, "div" | "rcp" | "sqrt") {
        d.ignore(&["approx", "full"]);
    }
    match (
        form.finish.format,
        rounding(d).unwrap_or(Round::NearestTiesToEven),
    ) {
        (Format::F32, Round::NearestTiesToEven) => native!(|x| f32::from_bits(x as u32), single),
        (Format::F64, Round::NearestTiesToEven) => native!(f64::from_bits, f64::to_bits),
        (format, round) => with_soft!(format, F => soft::<F>(d, form, round)),
    }
}

fn soft<F: Float + 'static>(d: &mut Decoder, form: Form, round: Round) -> Result {
    let format = form.finish.format;
    let read = |x: u64| F::from_bits((x & (u64::MAX >> (64 - F::BITS))).into());
    let write = move |x: F| {
        if x.is_nan() {
            format.nan()
        } else {
            x.to_bits() as u64
        }
    };
    let operation = match d.name {
        "add" => F::add_r,
        "sub" => F::sub_r,
        "mul" => F::mul_r,
        "div" => F::div_r,
        "rcp" => {
            return form.compute(d, move |[a]| {
                write(F::from_u128(1).value.div_r(read(a), round).value)
            });
        }
        "sqrt" => return Err(d.unknown()),
        _ => {
            return form.compute(d, move |[a, b, c]| {
                write(read(a).mul_add_r(read(b), read(c), round).value)
            });
        }
    };
    form.compute(d, move |[a, b]| {
        write(operation(read(a), read(b), round).value)
    })
}
