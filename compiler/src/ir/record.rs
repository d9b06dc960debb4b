//! The layout of a struct or enum that is an operand's element.

use super::Scalar;

/// A `repr(C)` struct or a fieldless enum, flattened to scalars.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    /// The type's name, for errors.
    pub(crate) name: String,
    /// In bytes, padding included.
    pub(crate) size: usize,
    /// In bytes.
    pub(crate) align: usize,
    /// Every scalar, by rising offset. There is at least one.
    pub(crate) fields: Vec<RecordField>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RecordField {
    /// In bytes, from the start of the record.
    pub(crate) offset: usize,
    /// For an enum, the type of its discriminant.
    pub(crate) scalar: Scalar,
    /// The field's bits in a gradient that is zero: 0, or the discriminant of an enum's first variant.
    pub(crate) zero: u64,
}
