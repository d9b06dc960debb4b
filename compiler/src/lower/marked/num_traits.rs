//! What `num_traits::Float` and its kin add to the methods of std's floats.

use syn::Path;

use crate::ir::{Op, Scalar};
use crate::lower::expr::Literal;
use crate::lower::{InlineFrame, Lowerer, Res, SymValue, Ty, TyConstraint};
use crate::syntax::last_name;
use crate::syntax::path::{is_num_trait, names};

/// The functions that give one of std's associated constants.
const CONSTANTS: [(&str, &str); 7] = [
    ("epsilon", "EPSILON"),
    ("infinity", "INFINITY"),
    ("max_value", "MAX"),
    ("min_positive_value", "MIN_POSITIVE"),
    ("min_value", "MIN"),
    ("nan", "NAN"),
    ("neg_infinity", "NEG_INFINITY"),
];

impl InlineFrame {
    pub(super) fn has_num_trait(&self, parameter: &str) -> bool {
        self.traits_of(parameter)
            .any(|of| matches!(of, super::Trait::Foreign(name) if is_num_trait(name)))
    }
}

impl Lowerer {
    /// `T::name(args)`, where `T` has a trait of num-traits.
    pub(crate) fn num_traits_function(
        &mut self,
        path: &Path,
        owner: &Ty,
        args: &[SymValue],
    ) -> Res<Option<SymValue>> {
        let (frame, name) = (self.env.frame.clone(), last_name(path));
        let parameter = &names(path)[0];
        let Some(var) = self
            .types
            .number(owner)
            .filter(|_| frame.has_num_trait(parameter))
        else {
            return Ok(None);
        };
        let casts = frame
            .traits_of(parameter)
            .any(|of| of.is("Float") || of.is("NumCast"));
        let source = name.strip_prefix("from_").and_then(Scalar::from_name);
        let constant = CONSTANTS.iter().find(|(function, _)| *function == name);
        Ok(Some(match (&*name, args, constant) {
            ("zero", [], _) => self.zero(var).into(),
            ("one", [], _) => self.literal(Literal::Int(1), var).into(),
            ("neg_zero", [], _) => {
                let zero = self.zero(var);
                self.op(Op::Neg, &[zero]).into()
            }
            (_, [], Some((_, constant))) => self.literal(Literal::Associated(constant), var).into(),
            // The conversion to a float always succeeds.
            (_, [value], _) if (name == "from" && casts) || source.is_some() => {
                if self.types.constrain(var, TyConstraint::Float).is_err() {
                    return self
                        .unavailable(format!("`{name}` to an integer"), "convert with `as`");
                }
                let value = match source {
                    Some(ty) => self.scalar_of(value, ty)?,
                    None => self.scalar(value.clone())?,
                };
                SymValue::option(self.boolean(true), self.cast(value, var))
            }
            (_, [], None) => match crate::lower::expr::CONSTS
                .iter()
                .find(|(known, ..)| *known == name)
            {
                Some((.., value)) => self.literal(Literal::Float(value.to_string()), var).into(),
                None => return Ok(None),
            },
            _ => return Ok(None),
        }))
    }

    /// `number.name()`, in a function with a parameter that has a trait of num-traits.
    pub(super) fn num_traits_method(
        &mut self,
        receiver: &SymValue,
        name: &str,
    ) -> Res<Option<SymValue>> {
        let frame = self.env.frame.clone();
        let is_generic = frame
            .bounds
            .iter()
            .any(|bound| frame.has_num_trait(&bound.parameter));
        let (&SymValue::Scalar(number), true) = (receiver, is_generic) else {
            return Ok(None);
        };
        let is_half = self.known_type(number).is_some_and(Scalar::is_half);
        Ok(Some(match name {
            "is_zero" | "is_one" => {
                let other = self.literal(Literal::Int((name == "is_one").into()), self.var(number));
                self.op(Op::Eq, &[number, other]).into()
            }
            "to_f32" | "to_f64" if !is_half => {
                let ty = if name == "to_f32" {
                    Scalar::F32
                } else {
                    Scalar::F64
                };
                SymValue::option(self.boolean(true), self.cast_to(number, ty))
            }
            _ => return Ok(None),
        }))
    }
}
