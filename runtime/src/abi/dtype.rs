//! The types of scalars.

/// The type of the scalars in an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are those of the Rust types")]
pub enum DType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    Isize,
    U8,
    U16,
    U32,
    U64,
    Usize,
    F16,
    Bf16,
    F32,
    F64,
}

impl DType {
    /// The size of one scalar, in bytes.
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::Isize | Self::U64 | Self::Usize | Self::F64 => 8,
        }
    }

    /// Whether it is `f16` or `bf16`.
    #[inline]
    pub const fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16)
    }

    /// Whether it is a floating-point type of any width.
    #[inline]
    pub const fn is_float(self) -> bool {
        self.is_half() || matches!(self, Self::F32 | Self::F64)
    }

    /// The type in which its values are summed: `f32` for `f16` and `bf16`, and otherwise itself.
    #[inline]
    pub const fn widened(self) -> Self {
        if self.is_half() { Self::F32 } else { self }
    }
}
