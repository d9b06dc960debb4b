//! The types that an array can hold.

use std::fmt::Debug;

use crate::abi::{DType, Operand};
use crate::support::{Location, Parameter};

/// A type that a kernel's arrays can hold: `bool`, an integer of up to 64 bits, `f16`, `bf16`,
/// `f32`, `f64`, `Complex<f32>` or `Complex<f64>`.
pub trait Element: Storable + Default + Debug + PartialEq + Sealed {
    /// What `reduce` gives for it: `f32` for `f16` and `bf16`, and otherwise itself.
    type Total: Element;

    #[doc(hidden)]
    const TYPE: ElementType = Self::ERASED;
}

/// An [`Element`], or a `Copy` struct or enum that is marked `#[fused]`.
#[diagnostic::on_unimplemented(
    message = "a kernel's arrays cannot hold `{Self}`",
    note = "they hold numbers, `bool`s, and `Copy` structs and enums that are marked `#[fused]`"
)]
pub trait Storable: Copy + Send + Sync + 'static + Erasable {
    #[doc(hidden)]
    const ERASED: ElementType;
}

/// Keeps [`Storable`] from being implemented elsewhere.
pub trait Erasable {}

/// Marks a struct or enum whose definition kernels can see.
///
/// # Safety
/// Each kernel that takes the type describes its true layout in a [`Record`](crate::abi::Record).
pub unsafe trait Fused {}

/// The plain function's argument for a struct or enum that it takes by value.
pub struct ByValue<T>(pub T);

impl<T: Fused + Copy> Parameter for ByValue<T> {
    #[inline]
    unsafe fn at(location: Location<'_>) -> Self {
        // SAFETY: the location holds this type.
        Self(unsafe { location.read() })
    }
}

impl<T: Fused> Erasable for T {}

#[diagnostic::do_not_recommend]
impl<T: Fused + Copy + Send + Sync + 'static> Storable for T {
    const ERASED: ElementType = ElementType::record(size_of::<T>(), align_of::<T>());
}

pub trait Sealed {}

/// A [`Storable`] type, at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ElementType {
    /// The type of its scalars; `U8` for a record.
    pub dtype: DType,
    /// Whether it is a real and an imaginary scalar.
    pub complex: bool,
    /// For a record, the base-2 logarithm of its alignment in bytes.
    align_log2: u8,
    /// For a record, its size in bytes; otherwise 0.
    record_size: u32,
}

impl ElementType {
    /// The type in which a kernel computes with an operand, however its array is stored.
    #[inline]
    pub(crate) fn of(operand: &Operand) -> Self {
        match operand.record {
            Some(record) => Self::record(record.size, record.align),
            None => Self::number(operand.dtype, operand.complex),
        }
    }

    /// The type that is one scalar.
    #[inline]
    pub(crate) const fn real(dtype: DType) -> Self {
        Self::number(dtype, false)
    }

    /// The type that is one scalar, or a real and an imaginary one.
    #[inline]
    pub(crate) const fn number(dtype: DType, complex: bool) -> Self {
        Self {
            dtype,
            complex,
            align_log2: 0,
            record_size: 0,
        }
    }

    /// The type of a struct or enum of this size and alignment, in bytes.
    const fn record(size: usize, align: usize) -> Self {
        assert!(
            size != 0 && size <= u32::MAX as usize,
            "an array's element takes from 1 byte to 4 GiB"
        );
        Self {
            align_log2: align.ilog2() as u8,
            record_size: size as u32,
            ..Self::real(DType::U8)
        }
    }

    /// Whether it is a struct or enum.
    #[inline]
    pub const fn is_record(self) -> bool {
        self.record_size != 0
    }

    /// The alignment, in bytes.
    pub fn align(self) -> usize {
        struct Alignment;
        impl WithElement for Alignment {
            type Output = usize;

            fn call<T: Element>(self) -> usize {
                align_of::<T>()
            }
        }
        match self.is_record() {
            true => 1 << self.align_log2,
            false => self.with(Alignment),
        }
    }

    /// The number of scalars in one element. Those of a record are its bytes.
    #[inline]
    pub const fn scalars(self) -> usize {
        match self.record_size {
            0 => 1 + self.complex as usize,
            size => size as usize,
        }
    }

    /// The size of one element, in bytes.
    #[inline]
    pub const fn size(self) -> usize {
        self.dtype.size() * self.scalars()
    }
}

impl std::fmt::Display for ElementType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let scalar = format!("{:?}", self.dtype).to_lowercase();
        if self.is_record() {
            write!(f, "a struct of {} bytes", self.record_size)
        } else if self.complex {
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
            }
            impl Erasable for $ty {}
            #[diagnostic::do_not_recommend]
            impl Storable for $ty {
                const ERASED: ElementType = ElementType::number(on_target(DType::$dtype), $complex);
            }
        )*

        impl ElementType {
            /// Runs `code` for this type, which is not a record.
            pub fn with<F: WithElement>(self, code: F) -> F::Output {
                assert!(!self.is_record(), "a record is not an `Element`");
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
