//! The types of a kernel's variables.

use crate::Scalar;
use std::fmt;

/// Identifies a length: 0 and 1 are the core dimensions, and each sub-slice has its own.
pub(super) type Dim = usize;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Ty {
    Scalar(Scalar),
    Tuple(Vec<Ty>),
    Array(Box<Ty>, usize),
    Option(Box<Ty>),
    Row(Scalar, Dim),
    /// Its shape is `[m, n]`: core dimension 1, then 0.
    Matrix(Scalar),
    Closure(Vec<Ty>, Box<Ty>),
    Rng,
}

pub(super) const BOOL: Ty = Ty::Scalar(Scalar::Bool);
pub(super) const USIZE: Ty = Ty::Scalar(Scalar::Usize);

impl Ty {
    /// Whether fields and indices lead from this type to `wanted`.
    pub(super) fn holds(&self, wanted: &Self) -> bool {
        self == wanted || self.parts().iter().any(|part| part.holds(wanted))
    }

    pub(super) fn parts(&self) -> Vec<Self> {
        match *self {
            Self::Scalar(scalar) if scalar.is_complex() => vec![scalar.part().into(); 2],
            Self::Tuple(ref fields) => fields.clone(),
            Self::Array(ref element, _) => vec![(**element).clone()],
            Self::Row(scalar, _) | Self::Matrix(scalar) => vec![scalar.into()],
            _ => Vec::new(),
        }
    }

    /// The element type and the fixed axes, if an array can be the argument for this type.
    pub(super) fn as_operand(&self) -> Option<(Scalar, Vec<usize>)> {
        match self {
            Self::Scalar(scalar) => Some((*scalar, Vec::new())),
            Self::Array(element, length) => element
                .as_operand()
                .map(|(scalar, axes)| (scalar, [vec![*length], axes].concat())),
            _ => None,
        }
    }

    pub(super) fn scalar(&self) -> Option<Scalar> {
        if let Self::Scalar(scalar) = self {
            Some(*scalar)
        } else {
            None
        }
    }

    pub(super) fn dim(&self) -> Option<Dim> {
        if let Self::Row(_, dim) = self {
            Some(*dim)
        } else {
            None
        }
    }

    pub(super) fn is_value(&self) -> bool {
        !matches!(
            self,
            Self::Row(..) | Self::Matrix(_) | Self::Closure(..) | Self::Rng
        )
    }
}

impl From<Scalar> for Ty {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Tuple(fields) => write!(f, "({})", commas(fields)),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
            Self::Option(inner) => write!(f, "Option<{inner}>"),
            Self::Row(scalar, _) => write!(f, "[{scalar}]"),
            Self::Matrix(scalar) => write!(f, "ArrayView2<{scalar}>"),
            Self::Closure(..) => f.write_str("_"),
            Self::Rng => f.write_str("Rng"),
        }
    }
}

pub(crate) fn commas<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}
