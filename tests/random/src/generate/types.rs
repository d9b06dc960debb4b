//! The types of a kernel's variables.

use crate::Scalar;
use std::fmt;
use std::rc::Rc;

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
    /// A whole array, a row of several dimensions, or a slice of structs.
    View(Rc<View>),
    /// A shared output, which is never read.
    Shared(Rc<View>, Update),
    Record(Rc<Record>),
}

#[derive(Debug, PartialEq)]
pub(super) struct View {
    pub(super) element: Ty,
    pub(super) axes: Vec<Axis>,
    pub(super) is_slice: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct Axis {
    /// An expression for its length.
    pub(super) length: String,
    /// A length of which it is at least `times` as long.
    pub(super) dim: Option<Dim>,
    pub(super) times: usize,
}

/// The one way in which a kernel writes a shared output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Update {
    Add,
    /// `min` or `max`.
    Method(&'static str),
    Store,
}

/// A struct, which has one variant, or an enum.
#[derive(Debug, PartialEq)]
pub(super) struct Record {
    pub(super) name: String,
    pub(super) is_enum: bool,
    pub(super) variants: Vec<Variant>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Variant {
    pub(super) name: String,
    /// Those of a tuple are named by their numbers.
    pub(super) fields: Vec<(String, Ty)>,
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
            Self::View(ref view) => vec![view.element.clone()],
            Self::Record(ref record) if !record.is_enum => record.variants[0]
                .fields
                .iter()
                .map(|(_, ty)| ty.clone())
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Its scalars in order, if it can be an operand's element.
    pub(super) fn scalars(&self) -> Option<Vec<Scalar>> {
        match self {
            Self::Scalar(scalar) => Some(vec![*scalar]),
            Self::Array(element, length) => Some(element.scalars()?.repeat(*length)),
            Self::Record(record) if record.is_enum => {
                let is_fieldless = record.variants.iter().all(|it| it.fields.is_empty());
                is_fieldless.then(|| vec![Scalar::Variant(record.variants.len() as u8)])
            }
            Self::Record(_) => {
                let fields: Option<Vec<_>> = self.parts().iter().map(Self::scalars).collect();
                Some(fields?.concat())
            }
            _ => None,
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
        matches!(
            self,
            Self::Scalar(_) | Self::Tuple(_) | Self::Array(..) | Self::Option(_) | Self::Record(_)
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
            Self::Closure(..) | Self::View(_) | Self::Shared(..) => f.write_str("_"),
            Self::Record(record) => f.write_str(&record.name),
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
