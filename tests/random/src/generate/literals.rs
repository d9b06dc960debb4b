//! Literals, constants and patterns.

use super::Generator;
use super::types::{Ty, commas};
use crate::Scalar;

impl Generator {
    fn integer(&mut self, scalar: Scalar) -> i128 {
        scalar.integer(scalar.sample(&mut self.rng, 0.25)[0])
    }

    /// A finite number without a suffix, which may start with `-`.
    pub(super) fn digits(&mut self, scalar: Scalar) -> String {
        if scalar.is_int() {
            return match self.integer(scalar) {
                value @ 16.. if self.one_in(3) => format!("{value:#x}"),
                value => value.to_string(),
            };
        }
        if self.one_in(8) {
            return self
                .pick(&[
                    "0.1",
                    "1e-3",
                    "16777217.0",
                    "0.30000001192092896",
                    "1.00000005960464478",
                    "3e9",
                ])
                .to_owned();
        }
        loop {
            let bits = scalar.sample(&mut self.rng, 0.2);
            if scalar.float(bits[0]).is_some_and(f64::is_finite) {
                return scalar.show(bits);
            }
        }
    }

    /// An expression that a `const` can have.
    pub(super) fn literal(&mut self, ty: &Ty, is_strong: bool) -> String {
        let scalar = match ty {
            Ty::Scalar(scalar) => *scalar,
            Ty::Tuple(fields) => {
                return format!(
                    "({})",
                    commas(fields.iter().map(|field| self.literal(field, is_strong)))
                );
            }
            Ty::Array(element, length) => {
                return format!(
                    "[{}]",
                    commas((0..*length).map(|i| self.literal(element, is_strong && i == 0)))
                );
            }
            Ty::Record(record) => {
                return self.record_value(record, |this, ty| this.literal(ty, false));
            }
            _ => return format!("Some({})", self.literal(&option_content(ty), is_strong)),
        };
        match scalar {
            Scalar::Bool => self.rng.bool().to_string(),
            _ if scalar.is_complex() => {
                let [re, im] = [is_strong, false]
                    .map(|is_strong| self.literal(&scalar.part().into(), is_strong));
                format!("Complex::new({re}, {im})")
            }
            _ if !scalar.is_int() && self.one_in(8) => {
                let names = [
                    "NAN",
                    "INFINITY",
                    "NEG_INFINITY",
                    "MAX",
                    "MIN",
                    "MIN_POSITIVE",
                    "EPSILON",
                ];
                format!("{scalar}::{}", self.pick(&names))
            }
            _ if scalar.is_half() => format!(
                "{scalar}::from_bits({:#x})",
                scalar.sample(&mut self.rng, 0.2)[0]
            ),
            _ if self.one_in(12) => format!("{scalar}::{}", self.pick(&["MIN", "MAX"])),
            Scalar::Real if is_strong => format!("({} as Real)", self.digits(scalar)),
            _ => {
                let digits = self.digits(scalar);
                let text = if is_strong {
                    format!("{digits}_{scalar}")
                } else {
                    digits
                };
                if text.starts_with('-') {
                    format!("({text})")
                } else {
                    text
                }
            }
        }
    }

    /// Defines a constant, unless its type needs `types(..)`.
    pub(super) fn named_constant(&mut self, ty: &Ty) -> Option<String> {
        ty.as_operand()
            .filter(|(scalar, _)| *scalar != Scalar::Real)?;
        let (name, value) = (self.name("C"), self.literal(ty, false));
        self.items += &format!("pub const {name}: {ty} = {value};\n\n");
        Some(name)
    }

    /// Arithmetic on bare literals, which is valid in whichever type rustc settles on.
    pub(super) fn untyped(&mut self, is_float: bool, depth: usize) -> String {
        let operand = |this: &mut Self| this.untyped(is_float, depth - 1);
        match self.rng.u8(..if depth == 0 { 1 } else { 7 }) {
            0 | 1 if is_float => self.digits(Scalar::F32).trim_start_matches('-').to_owned(),
            0 | 1 => self.pick(&["1", "2", "7", "31", "100", "127"]).to_owned(),
            2 => format!("({}{})", if is_float { '-' } else { '!' }, operand(self)),
            3 => format!(
                "(if {} {{ {} }} else {{ {} }})",
                self.condition(),
                operand(self),
                operand(self)
            ),
            _ => {
                let operators: &[_] = if is_float {
                    &["+", "-", "*", "/"]
                } else {
                    &["+", "-", "*", "*", "<<", ">>"]
                };
                format!(
                    "({} {} {})",
                    operand(self),
                    self.pick(operators),
                    operand(self)
                )
            }
        }
    }

    /// A refutable pattern, whose variables are declared.
    pub(super) fn pattern(&mut self, ty: &Ty) -> String {
        let scalar = match ty {
            Ty::Scalar(Scalar::Bool) => return self.rng.bool().to_string(),
            _ if self.one_in(6) => return self.bind(ty.clone()),
            Ty::Scalar(scalar) if scalar.is_number() => *scalar,
            Ty::Tuple(fields) => {
                return format!(
                    "({})",
                    commas(fields.iter().map(|field| self.pattern(field)))
                );
            }
            Ty::Array(element, _) if self.rng.bool() => {
                return format!("[{}, ..]", self.pattern(element));
            }
            Ty::Array(element, _) => return format!("[.., {}]", self.pattern(element)),
            Ty::Option(_) if self.one_in(3) => return "None".to_owned(),
            Ty::Option(inner) => return format!("Some({})", self.pattern(inner)),
            Ty::Record(record) => return self.record_pattern(record, true),
            _ => return "_".to_owned(),
        };
        let low = self.rng.i32(
            if scalar.is_signed() || scalar.is_float() {
                -5
            } else {
                1
            }..6,
        );
        let ends = [low, low + self.rng.i32(1..9)];
        let [low, high] = ends.map(|end| {
            if scalar.is_int() {
                end.to_string()
            } else {
                format!("{:?}", f64::from(end) / 2.0)
            }
        });
        match self.rng.u8(..8) {
            0 => format!("{low}..={high}"),
            1 => format!("{low}..{high}"),
            2 => format!("(..{high})"),
            3 => format!("({low}..)"),
            4 => format!("({low} | {high} | {})", self.digits(scalar)),
            5 => format!("{} @ {low}..={high}", self.bind(scalar)),
            _ => low,
        }
    }
}

fn option_content(ty: &Ty) -> Ty {
    match ty {
        Ty::Option(inner) => (**inner).clone(),
        _ => unreachable!("{ty} has no literals"),
    }
}
