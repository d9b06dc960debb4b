//! A kernel's parameters and results, as the generators describe them to the harness.

use crate::Scalar;

/// What a kernel does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Reads it.
    In,
    /// Updates it.
    InOut,
    /// Writes it.
    Out,
    /// Adds to it, as a shared output.
    Summed,
    /// Keeps a minimum or a maximum in it, as a shared output.
    Compared,
    /// Stores to it, as a shared output.
    Stored,
}

/// Which part of an operand one run of the body sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// One element or row of an array that broadcasts.
    Broadcast,
    /// All of an array.
    Whole,
    /// The element's coordinates, which count from zero.
    Index,
    /// The element's coordinates, which count from the starts of ranges.
    Ranges,
}

/// How the harness chooses the length of an axis that does not broadcast.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// A core dimension: 0 is `n`, 1 is `m`, and 2 is `l`.
    Core(usize),
    /// `(n * times + plus) / over`.
    #[expect(missing_docs, reason = "the formula names them")]
    Computed {
        times: usize,
        plus: usize,
        over: usize,
    },
    /// Nearly always beyond `times` the greatest coordinate of the call's axis that is `from_end` before the last.
    #[expect(missing_docs, reason = "the sentence names them")]
    Along { from_end: usize, times: usize },
    /// Any short length.
    Short,
    /// Any length.
    Free,
}

/// A parameter or a result.
pub(crate) struct Operand {
    pub(crate) name: String,
    pub(crate) role: Role,
    pub(crate) addressing: Addressing,
    /// The element type that the plain function sees, unless that is a record.
    pub(crate) scalar: Scalar,
    /// The element type of the array, likewise.
    pub(crate) stored: Scalar,
    /// The path and the scalars of a struct or an enum.
    pub(crate) record: Option<(String, Vec<Scalar>)>,
    pub(crate) core: Vec<Extent>,
    /// The lengths of its fixed axes.
    pub(crate) fixed: Vec<usize>,
    /// Whether the function takes an ndarray view, rather than a slice or a value.
    pub(crate) is_view: bool,
    pub(crate) is_optional: bool,
    pub(crate) is_returned: bool,
    /// Whether the caller passes a scalar and no array; for an index, `..` and no shape.
    pub(crate) by_value: bool,
}

impl Role {
    /// Whether every element may write anywhere in the operand.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Summed | Self::Compared | Self::Stored)
    }
}

impl Addressing {
    /// Whether the operand is the element's coordinates.
    pub fn is_index(self) -> bool {
        matches!(self, Self::Index | Self::Ranges)
    }
}

impl Operand {
    /// An array of scalars that broadcasts.
    pub(crate) fn new(name: &str, role: Role, scalar: Scalar) -> Self {
        Self {
            name: name.to_owned(),
            role,
            addressing: Addressing::Broadcast,
            scalar,
            stored: scalar,
            record: None,
            core: Vec::new(),
            fixed: Vec::new(),
            is_view: false,
            is_optional: false,
            is_returned: false,
            by_value: false,
        }
    }

    pub(crate) fn has_floats(&self) -> bool {
        let fields = self.record.as_ref().map(|(_, fields)| &fields[..]);
        (fields.unwrap_or(&[self.stored]).iter()).any(|ty| ty.part().is_float())
    }
}
