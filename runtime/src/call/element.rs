//! The types that an array can hold.

use std::fmt::Debug;

use crate::abi::{DType, Operand};

/// A type that a kernel's arrays can hold: `bool`, an integer of up to 64 bits, `f16`, `bf16`,
/// `f32`, `f64`, `Complex<f32>` or `Complex<f64>`.
pub trait Element: Copy + Default + Debug + PartialEq + Send + Sync + 'static + Sealed {
    /// What `reduce` gives for it: `f32` for `f16` and `bf16`, and otherwise itself.
    type Total: Element;

    #[doc(hidden)]
    const TYPE: ElementType;
}

pub trait Sealed {}

/// An [`Element`] type, at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ElementType {
    /// The type of its scalars.
    pub dtype: DType,
    /// Whether it is a real and an imaginary scalar.
    pub complex: bool,
}

impl ElementType {
    /// The type in which a kernel computes with an operand, however its array is stored.
    pub(crate) fn of(operand: &Operand) -> Self {
        let Operand { dtype, complex, .. } = *operand;
        Self { dtype, complex }
    }

    /// The type that is one scalar.
    pub(crate) const fn real(dtype: DType) -> Self {
        let complex = false;
        Self { dtype, complex }
    }

    /// The number of scalars in one element.
    pub const fn scalars(self) -> usize {
        1 + self.complex as usize
    }

    /// The size of one element, in bytes.
    pub const fn size(self) -> usize {
        self.dtype.size() * self.scalars()
    }
}

impl std::fmt::Display for ElementType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let scalar = format!("{:?}", self.dtype).to_lowercase();
        if self.complex {
            write!(f, "Complex<{scalar}>")
        } else {
            f.write_str(&scalar)
        }
    }
}

/// Calls a macro with every element type and its `DType`, the complex ones last.
macro_rules! elements {
    ($then:ident) => {
        $then! {
            bool: Bool false, i8: I8 false, i16: I16 false, i32: I32 false, i64: I64 false,
            isize: Isize false, u8: U8 false, u16: U16 false, u32: U32 false, u64: U64 false,
            usize: Usize false, half::f16: F16 false, half::bf16: Bf16 false, f32: F32 false,
            f64: F64 false, num_complex::Complex<f32>: F32 true, num_complex::Complex<f64>: F64 true
        }
    };
}
pub(crate) use elements;

/// Code that is generic over an element type which is known only at run time.
pub trait WithElement {
    /// What it gives.
    type Output;

    /// Runs it for `T`.
    fn call<T: Element>(self) -> Self::Output;
}

macro_rules! total {
    (F16 $ty:ty) => {
        f32
    };
    (Bf16 $ty:ty) => {
        f32
    };
    ($dtype:ident $ty:ty) => {
        $ty
    };
}

/// On a 32-bit target, kernels store `usize` and `isize` as 32-bit integers.
const fn on_target(dtype: DType) -> DType {
    match (dtype, usize::BITS) {
        (DType::Usize, 32) => DType::U32,
        (DType::Isize, 32) => DType::I32,
        _ => dtype,
    }
}

macro_rules! implement {
    ($($ty:ty: $dtype:ident $complex:literal),*) => {
        $(
            impl Sealed for $ty {}
            impl Element for $ty {
                type Total = total!($dtype $ty);
                const TYPE: ElementType = ElementType { dtype: on_target(DType::$dtype), complex: $complex };
            }
        )*

        impl ElementType {
            /// Runs `code` for this type.
            pub fn with<F: WithElement>(self, code: F) -> F::Output {
                match (self.dtype, self.complex) {
                    $((DType::$dtype, $complex) => code.call::<$ty>(),)*
                    _ => unreachable!("only `f32` and `f64` have complex forms"),
                }
            }
        }
    };
}
elements!(implement);

/// An `f32` that `storage(..)` leaves as it is: its arrays are never `f16` or `bf16`.
pub type Full = f32;
