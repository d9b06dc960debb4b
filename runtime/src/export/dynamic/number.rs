//! A scalar that has no type of its own, and takes that of its parameter.

use std::fmt;

use half::{bf16, f16};
use num_complex::Complex;

use crate::abi::DType;
use crate::call::{Arg, ElementType, Memory};

/// A scalar of any width.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Bool(bool),
    Integer(i128),
    Real(f64),
    Complex(Complex<f64>),
}

impl Number {
    /// The argument of type `ty`, if that is of the same kind or a later one, and holds an integer exactly.
    /// A float is rounded.
    pub(crate) fn arg<'a, M: Memory>(self, ty: ElementType) -> Option<Arg<'a, M>> {
        macro_rules! integer {
            ($ty:ty) => {
                Arg::scalar(<$ty>::try_from(self.integer()?).ok()?)
            };
        }
        Some(match (ty.dtype, self) {
            _ if ty.is_record() => return None,
            (DType::F32, _) if ty.complex => {
                let Complex { re, im } = self.complex()?;
                Arg::scalar(Complex::new(re as f32, im as f32))
            }
            _ if ty.complex => Arg::scalar(self.complex()?),
            (DType::Bool, Self::Bool(value)) => Arg::scalar(value),
            (DType::Bool, _) => return None,
            (DType::I8, _) => integer!(i8),
            (DType::I16, _) => integer!(i16),
            (DType::I32, _) => integer!(i32),
            (DType::I64, _) => integer!(i64),
            (DType::Isize, _) => integer!(isize),
            (DType::U8, _) => integer!(u8),
            (DType::U16, _) => integer!(u16),
            (DType::U32, _) => integer!(u32),
            (DType::U64, _) => integer!(u64),
            (DType::Usize, _) => integer!(usize),
            (DType::F16, _) => Arg::scalar(f16::from_f64(self.real()?)),
            (DType::Bf16, _) => Arg::scalar(bf16::from_f64(self.real()?)),
            (DType::F32, _) => Arg::scalar(self.real()? as f32),
            (DType::F64, _) => Arg::scalar(self.real()?),
        })
    }

    fn integer(self) -> Option<i128> {
        match self {
            Self::Bool(value) => Some(value.into()),
            Self::Integer(value) => Some(value),
            Self::Real(_) | Self::Complex(_) => None,
        }
    }

    fn real(self) -> Option<f64> {
        match self {
            Self::Real(value) => Some(value),
            _ => Some(self.integer()? as f64),
        }
    }

    fn complex(self) -> Option<Complex<f64>> {
        match self {
            Self::Complex(value) => Some(value),
            _ => Some(self.real()?.into()),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Real(value) => write!(f, "{value:?}"),
            Self::Complex(value) => value.fmt(f),
        }
    }
}
