//! What `reduce` takes: an operation and axes.

use std::ops::RangeFull;

use ndarray::Axis;

use crate::backend::{Results, Target};
use crate::call::Arg;
use crate::element::Element;

/// How `reduce` combines a kernel's outputs.
///
/// `f16` and `bf16` are combined in `f32`, and integers wrap. `Complex` has only `Sum` and `Mean`,
/// and `bool` only `Min` (all) and `Max` (any). To count, or to add up bytes, return a wider integer.
///
/// ```
/// use fused_kernel::prelude::*;
///
/// #[fused_kernel(reduce)]
/// fn difference(a: u8, b: u8) -> u64 {
///     a.abs_diff(b).into()
/// }
///
/// let frame = [[200, 100], [250, 0]];
/// assert_eq!(difference::reduce(Sum, .., &frame, 0)?, 550);
/// assert_eq!(difference::reduce(Max, 0, &frame, 0)?[0], 250);
/// # Ok::<(), fused_kernel::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum; 0 for nothing.
    Sum,
    /// The sum divided by the count; NaN for nothing. Not for integers.
    Mean,
    /// The product; 1 for nothing.
    Prod,
    /// The least value, with -0 below +0; NaN if any value is NaN. An error for nothing.
    Min,
    /// The greatest value, with +0 above -0; NaN if any value is NaN. An error for nothing.
    Max,
}

/// The axes that `reduce` removes from the broadcast shape: `..` for all, which gives a scalar;
/// or a `usize` or ndarray's `Axis`, or an array or slice of `usize`, which give an array.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name axes",
    note = "write `..` for all axes, `1` for one, or `[0, 2]` for several"
)]
pub trait Axes: Sealed {
    /// The result of the reduction, for an output of type `T`.
    type Output<B: Target, T: Element>;

    #[doc(hidden)]
    fn list(&self) -> Option<&[usize]>;

    #[doc(hidden)]
    fn slot<'a, B: Target, T: Element>() -> Arg<'a, B::Memory>;

    #[doc(hidden)]
    fn take<B: Target, T: Element>(
        results: &mut Results<B>,
        slot: &Arg<'_, B::Memory>,
    ) -> Self::Output<B, T>;
}

pub trait Sealed {}

impl Sealed for RangeFull {}

impl Axes for RangeFull {
    type Output<B: Target, T: Element> = B::Scalar<T>;

    fn list(&self) -> Option<&[usize]> {
        None
    }

    fn slot<'a, B: Target, T: Element>() -> Arg<'a, B::Memory> {
        Arg::scalar(T::default())
    }

    fn take<B: Target, T: Element>(
        results: &mut Results<B>,
        slot: &Arg<'_, B::Memory>,
    ) -> B::Scalar<T> {
        B::scalar(results, slot)
    }
}

macro_rules! listed {
    ($([$($generics:tt)*] $ty:ty => $list:expr;)*) => {$(
        impl<$($generics)*> Sealed for $ty {}

        impl<$($generics)*> Axes for $ty {
            type Output<B: Target, T: Element> = B::Array<T>;

            fn list(&self) -> Option<&[usize]> {
                Some($list(self))
            }

            fn slot<'a, B: Target, T: Element>() -> Arg<'a, B::Memory> {
                Arg::fresh(T::KIND)
            }

            fn take<B: Target, T: Element>(
                results: &mut Results<B>,
                _: &Arg<'_, B::Memory>,
            ) -> B::Array<T> {
                results.array()
            }
        }
    )*};
}

fn index_of(axis: &Axis) -> &[usize] {
    std::slice::from_ref(&axis.0)
}

listed! {
    [] usize => std::slice::from_ref;
    [] Axis => index_of;
    [const N: usize] [usize; N] => AsRef::as_ref;
    [const N: usize] &[usize; N] => AsRef::as_ref;
    [] &[usize] => AsRef::as_ref;
    [] &Vec<usize> => AsRef::as_ref;
}
