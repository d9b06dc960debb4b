//! The types that a value can have.

use std::fmt;

/// A number type, or `bool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Scalar {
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

use Scalar::*;

impl Scalar {
    const ALL: [Self; 15] = [
        Bool, I8, I16, I32, I64, Isize, U8, U16, U32, U64, Usize, F16, Bf16, F32, F64,
    ];

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|ty| ty.name() == name)
    }

    /// The type's name in Rust.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Bool => "bool",
            I8 => "i8",
            I16 => "i16",
            I32 => "i32",
            I64 => "i64",
            Isize => "isize",
            U8 => "u8",
            U16 => "u16",
            U32 => "u32",
            U64 => "u64",
            Usize => "usize",
            F16 => "f16",
            Bf16 => "bf16",
            F32 => "f32",
            F64 => "f64",
        }
    }

    /// The size in memory, in bits.
    pub(crate) fn bits(self) -> u32 {
        match self {
            Bool | I8 | U8 => 8,
            I16 | U16 | F16 | Bf16 => 16,
            I32 | U32 | F32 => 32,
            I64 | Isize | U64 | Usize | F64 => 64,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, F16 | Bf16 | F32 | F64)
    }

    pub(crate) fn is_half(self) -> bool {
        matches!(self, F16 | Bf16)
    }

    pub(crate) fn is_int(self) -> bool {
        self != Bool && !self.is_float()
    }

    /// Whether this is a signed integer type.
    pub(crate) fn is_signed(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64 | Isize)
    }

    /// The unsigned integer type of the same size.
    pub(crate) fn unsigned(self) -> Self {
        match self {
            Bool | I8 | U8 => U8,
            I16 | U16 | F16 | Bf16 => U16,
            I32 | U32 | F32 => U32,
            I64 | U64 | F64 => U64,
            Isize | Usize => Usize,
        }
    }

    /// The signed integer type of the same size.
    pub(crate) fn signed(self) -> Self {
        match self.unsigned() {
            U8 => I8,
            U16 => I16,
            U32 => I32,
            U64 => I64,
            _ => Isize,
        }
    }

    /// The type in which a back end holds a value of this type: narrow integers are extended, and
    /// `f16` and `bf16` are bit patterns.
    pub(crate) fn register(self) -> Self {
        match self {
            I8 | I16 => I32,
            U8 | U16 | F16 | Bf16 => U32,
            Isize => I64,
            Usize => U64,
            other => other,
        }
    }

    /// The lowest and highest value of an integer type or `bool`.
    pub(crate) fn range(self) -> (i128, i128) {
        match self {
            Bool => (0, 1),
            ty if ty.is_signed() => (-1 << (ty.bits() - 1), (1 << (ty.bits() - 1)) - 1),
            ty => (0, (1 << ty.bits()) - 1),
        }
    }

    /// The literal for an integer, wrapped to this type.
    pub(crate) fn wrap(self, value: i128) -> u64 {
        value as u64 & (u64::MAX >> (64 - self.bits()))
    }

    /// The integer that a literal of this type stands for.
    pub(crate) fn integer(self, bits: u64) -> i128 {
        let spare = 64 - self.bits();
        if self.is_signed() {
            i128::from((bits << spare) as i64 >> spare)
        } else {
            i128::from(bits)
        }
    }

    /// The literal of an `f32` or `f64` nearest to `value`.
    pub(crate) fn float_bits(self, value: f64) -> u64 {
        match self {
            F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    /// The number that an `f32` or `f64` literal stands for.
    pub(crate) fn float(self, bits: u64) -> f64 {
        match self {
            F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
