//! Literals, and the constants of std's number types.

use syn::Lit;

use crate::ir::{InstKind, Scalar, Value};
use crate::lower::{Lowerer, Res, TyConstraint, TyVar};

/// A literal whose bits depend on the type that it will get.
#[derive(Clone)]
pub(crate) enum Literal {
    Int(i128),
    /// The digits, since rounding to `f64` first could change an `f32`.
    Float(String),
    /// One of [`ASSOCIATED`].
    Associated(&'static str),
}

#[rustfmt::skip]
pub(crate) const ASSOCIATED: [&str; 7] = ["MIN", "MAX", "EPSILON", "INFINITY", "NEG_INFINITY", "NAN", "MIN_POSITIVE"];

macro_rules! consts {
    ($($name:ident)*) => {
        [$((stringify!($name), std::f32::consts::$name, std::f64::consts::$name)),*]
    };
}

/// The items of `std::f32::consts` and `std::f64::consts`.
pub(crate) const CONSTS: [(&str, f32, f64); 19] = consts!(
    PI TAU E SQRT_2 LN_2 LN_10 LOG2_E LOG2_10 LOG10_E LOG10_2 FRAC_1_PI FRAC_2_PI FRAC_2_SQRT_PI
    FRAC_1_SQRT_2 FRAC_PI_2 FRAC_PI_3 FRAC_PI_4 FRAC_PI_6 FRAC_PI_8
);

impl Literal {
    /// The bits in type `ty`. Of `f16` and `bf16`, only the associated constants can be given.
    pub(crate) fn bits(&self, ty: Scalar) -> u64 {
        match self {
            Self::Int(value) if ty.is_float() => ty.float_bits(*value as f64),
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
    let fraction_bits = match ty {
        Scalar::F16 => 10,
        Scalar::Bf16 => 7,
        Scalar::F32 => 23,
        _ => 52,
    };
    let (sign, exponent_unit) = (1_u64 << (ty.bits() - 1), 1_u64 << fraction_bits);
    let infinity = sign - exponent_unit;
    let one = (infinity >> 1) & infinity;
    match name {
        "MIN" => sign | (infinity - 1),
        "MAX" => infinity - 1,
        "EPSILON" => one - fraction_bits * exponent_unit,
        "INFINITY" => infinity,
        "NEG_INFINITY" => sign | infinity,
        "NAN" => infinity | exponent_unit >> 1,
        _ => exponent_unit,
    }
}

impl Lowerer {
    pub(crate) fn literal(&mut self, literal: Literal, var: TyVar) -> Value {
        let value = self.emit(InstKind::Literal(0), &[], var);
        self.values[value.index()].literal = Some(literal);
        value
    }

    pub(crate) fn integer(&mut self, value: i128, ty: Scalar) -> Value {
        let var = self.types.exactly(ty);
        self.literal(Literal::Int(value), var)
    }

    pub(crate) fn size(&mut self, value: usize) -> Value {
        self.integer(value as i128, Scalar::Usize)
    }

    pub(crate) fn boolean(&mut self, value: bool) -> Value {
        self.integer(value.into(), Scalar::Bool)
    }

    pub(crate) fn zero(&mut self, var: TyVar) -> Value {
        self.literal(Literal::Int(0), var)
    }

    /// The value of an integer literal that is not negative.
    pub(crate) fn known(&self, value: Value) -> Option<usize> {
        match self.values[value.index()].literal {
            Some(Literal::Int(value)) => usize::try_from(value).ok(),
            _ => None,
        }
    }

    /// The constant `std::{ty}::consts::{name}`.
    pub(crate) fn std_constant(&mut self, ty: &str, name: &str) -> Option<Value> {
        let (_, single, double) = CONSTS.iter().find(|(known, ..)| *known == name)?;
        let (digits, var) = match ty {
            "f32" => (single.to_string(), self.types.exactly(Scalar::F32)),
            "f64" => (double.to_string(), self.types.exactly(Scalar::F64)),
            _ => return None,
        };
        Some(self.literal(Literal::Float(digits), var))
    }

    pub(super) fn written_literal(&mut self, written: &Lit) -> Res<Value> {
        let float = |digits: &str| (Literal::Float(digits.into()), TyConstraint::Float);
        let (literal, kind) = match written {
            Lit::Bool(value) => return Ok(self.boolean(value.value)),
            Lit::Byte(byte) => return Ok(self.integer(byte.value().into(), Scalar::U8)),
            Lit::Int(int) if int.suffix().starts_with('f') => float(int.base10_digits()),
            Lit::Int(int) => (Literal::Int(int.base10_parse()?), TyConstraint::Int),
            Lit::Float(written) => float(written.base10_digits()),
            _ => return self.unsupported(written, "text", "use numbers, or bytes such as `b'a'`"),
        };
        let (var, suffix) = (self.types.fresh(kind), written.suffix());
        let fits =
            |ty: Scalar| !ty.is_half() && self.types.constrain(var, TyConstraint::Is(ty)).is_ok();
        if !suffix.is_empty() && !Scalar::from_name(suffix).is_some_and(fits) {
            return Err(crate::lower::ty::unavailable(written, suffix).into());
        }
        Ok(self.literal(literal, var))
    }
}
