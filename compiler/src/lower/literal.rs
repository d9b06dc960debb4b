//! Literals, and the constants of std.

use syn::Lit;

use super::infer::{Class, Var};
use super::{Lowerer, Res, unsupported};
use crate::ir::{InstKind, Scalar, Value};

/// A literal whose bits depend on the type that it will get.
#[derive(Clone)]
pub(super) enum Literal {
    Int(i128),
    /// The digits: rounding to `f64` first could change an `f32`.
    Float(String),
    /// One of [`ASSOCIATED`].
    Associated(&'static str),
}

pub(super) const ASSOCIATED: [&str; 7] = [
    "MIN",
    "MAX",
    "EPSILON",
    "INFINITY",
    "NEG_INFINITY",
    "NAN",
    "MIN_POSITIVE",
];

macro_rules! consts {
    ($($name:ident)*) => {
        [$((stringify!($name), std::f32::consts::$name, std::f64::consts::$name)),*]
    };
}

pub(super) const CONSTS: [(&str, f32, f64); 19] = consts!(
    PI TAU E SQRT_2 LN_2 LN_10 LOG2_E LOG2_10 LOG10_E LOG10_2 FRAC_1_PI FRAC_2_PI FRAC_2_SQRT_PI
    FRAC_1_SQRT_2 FRAC_PI_2 FRAC_PI_3 FRAC_PI_4 FRAC_PI_6 FRAC_PI_8
);

impl Literal {
    /// The bits in type `ty`, or for `f16` and `bf16` digits, in `f32`.
    pub(super) fn bits(&self, ty: Scalar) -> u64 {
        match self {
            Self::Int(value) if matches!(ty, Scalar::F32 | Scalar::F64) => {
                ty.float_bits(*value as f64)
            }
            Self::Int(value) => ty.wrap(*value),
            Self::Float(digits) if ty == Scalar::F64 => digits.parse().map_or(0, f64::to_bits),
            Self::Float(digits) => digits.parse().map_or(0, f32::to_bits).into(),
            Self::Associated(name) if ty.is_float() => float_constant(name, ty),
            Self::Associated("MIN") => ty.wrap(ty.range().0),
            Self::Associated(_) => ty.wrap(ty.range().1),
        }
    }
}

fn float_constant(name: &str, ty: Scalar) -> u64 {
    let fraction = match ty {
        Scalar::F16 => 10,
        Scalar::Bf16 => 7,
        Scalar::F32 => 23,
        _ => 52,
    };
    let (sign, unit) = (1_u64 << (ty.bits() - 1), 1_u64 << fraction);
    let infinity = sign - unit;
    let one = (infinity >> 1) & infinity;
    match name {
        "MIN" => sign | (infinity - 1),
        "MAX" => infinity - 1,
        "EPSILON" => one - fraction * unit,
        "INFINITY" => infinity,
        "NEG_INFINITY" => sign | infinity,
        "NAN" => infinity | unit >> 1,
        _ => unit,
    }
}

impl Lowerer {
    pub(super) fn literal(&mut self, literal: Literal, var: Var) -> Value {
        let value = self.emit(InstKind::Literal(0), &[], var);
        self.values[value.index()].literal = Some(literal);
        value
    }

    pub(super) fn integer(&mut self, value: i128, ty: Scalar) -> Value {
        let var = self.var_of(ty);
        self.literal(Literal::Int(value), var)
    }

    pub(super) fn size(&mut self, value: usize) -> Value {
        self.integer(value as i128, Scalar::Usize)
    }

    pub(super) fn boolean(&mut self, value: bool) -> Value {
        self.integer(value.into(), Scalar::Bool)
    }

    /// Zero, in the type of `like`: what stands in for a value that is never read.
    pub(super) fn zero_like(&mut self, like: Value) -> Value {
        self.literal(Literal::Int(0), self.var(like))
    }

    /// The value of an integer literal.
    pub(super) fn known(&self, value: Value) -> Option<usize> {
        match self.values[value.index()].literal {
            Some(Literal::Int(value)) => usize::try_from(value).ok(),
            _ => None,
        }
    }

    /// `std::f32::consts::PI` and its kin.
    pub(super) fn std_constant(&mut self, ty: &str, name: &str) -> Option<Value> {
        let (_, single, double) = CONSTS.iter().find(|(known, ..)| *known == name)?;
        let (digits, ty) = match ty {
            "f32" => (single.to_string(), Scalar::F32),
            "f64" => (double.to_string(), Scalar::F64),
            _ => return None,
        };
        let var = self.var_of(ty);
        Some(self.literal(Literal::Float(digits), var))
    }

    /// Lowers a literal. As in rustc, one that is cast to a type of its own kind has that type.
    pub(super) fn written_literal(&mut self, written: &Lit, cast_to: Option<Var>) -> Res<Value> {
        let (literal, class) = match written {
            Lit::Bool(value) => return Ok(self.boolean(value.value)),
            Lit::Byte(byte) => return Ok(self.integer(byte.value().into(), Scalar::U8)),
            Lit::Int(int) if int.suffix().starts_with('f') => {
                (Literal::Float(int.base10_digits().into()), Class::Float)
            }
            Lit::Int(int) => (Literal::Int(int.base10_parse()?), Class::Int),
            Lit::Float(float) => (Literal::Float(float.base10_digits().into()), Class::Float),
            _ => return unsupported(written, "text", "use numbers, or bytes such as `b'a'`"),
        };
        let var = self.types.fresh(class);
        if !written.suffix().is_empty() {
            match Scalar::from_name(written.suffix()) {
                Some(ty) if !ty.is_half() && self.types.constrain(var, Class::Is(ty)).is_ok() => {}
                _ => {
                    return Err(crate::syntax::shape::unavailable(
                        written,
                        &format!("`{}`", written.suffix()),
                    )
                    .into());
                }
            }
        } else if let Some(target) = cast_to.and_then(|target| self.types.known(target)) {
            let _ = self.types.constrain(var, Class::Is(target));
        }
        Ok(self.literal(literal, var))
    }
}
