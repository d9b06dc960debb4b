//! What a caller may pass for each kind of parameter.

mod chunk;
mod elements;
mod host;
mod index;
mod part;
mod split;
mod tuples;

pub use chunk::{Chunk, ChunkMut};
pub use elements::{Data, DataMut, Output};
pub use index::IndexShape;
pub(crate) use part::{duplicate, part};
pub(crate) use split::check_split;
pub use split::{Split, SplitMut};
pub use tuples::{Gradients, Inputs, Outputs};

use crate::call::{Arg, Memory, Storable, elements};

/// Keeps [`Readable`] from being implemented elsewhere.
pub trait Sealed {}

/// The memory of a [`Backend`](crate::Backend): the host's, or a GPU's.
pub trait ArrayMemory: Memory {
    /// A view, with any strides: `ndarray::ArrayViewD` on the host, and `DeviceView` on a GPU.
    type View<'a, T: Storable>: Split<StoredIn = Self, Stored = T> + Clone;

    /// A mutable view: `ndarray::ArrayViewMutD` on the host, and `DeviceViewMut` on a GPU.
    type ViewMut<'a, T: Storable>: SplitMut<StoredIn = Self, Stored = T>
        + Destination<StoredIn = Self, Stored = T>;

    /// # Safety
    /// The argument is an array of `T`, and its strides count elements.
    #[doc(hidden)]
    unsafe fn view<T: Storable>(arg: Arg<'_, Self>) -> Self::View<'_, T>;

    /// # Safety
    /// As for `view`, and the argument is `Unique`.
    #[doc(hidden)]
    unsafe fn view_mut<T: Storable>(arg: Arg<'_, Self>) -> Self::ViewMut<'_, T>;

    /// # Safety
    /// What is written through one handle is not accessed through the other.
    #[doc(hidden)]
    unsafe fn duplicate<'a>(handle: &Self::Handle<'a>) -> Self::Handle<'a>;
}

/// An array that a kernel can read: [`Data`], or such an array of `#[fused]` structs.
pub trait Readable: Sealed {
    /// Where it is.
    type StoredIn: Memory;

    /// What it holds.
    type Stored: Storable;

    #[doc(hidden)]
    fn arg(&self) -> Arg<'_, Self::StoredIn>;
}

/// An array that a kernel can write: [`DataMut`], or such an array of structs.
pub trait Writable: Readable {
    #[doc(hidden)]
    fn arg_mut(&mut self) -> Arg<'_, Self::StoredIn>;
}

macro_rules! references {
    ($($reference:ty),*) => {$(
        impl<A: Readable + ?Sized> Sealed for $reference {}

        impl<A: Readable + ?Sized> Readable for $reference {
            type StoredIn = A::StoredIn;
            type Stored = A::Stored;

            #[inline]
            fn arg(&self) -> Arg<'_, A::StoredIn> {
                A::arg(self)
            }
        }
    )*};
}
references!(&A, &mut A);

impl<A: Writable + ?Sized> Writable for &mut A {
    #[inline]
    fn arg_mut(&mut self) -> Arg<'_, A::StoredIn> {
        A::arg_mut(self)
    }
}

/// The argument for a parameter of type `T`: a scalar `T`, or an array of `Stored` in memory `M`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an argument for a parameter of type `{T}`",
    note = "pass a scalar `{T}`, or an array of `{Stored}` in `{M}`"
)]
pub trait Input<M: Memory, T, Stored = T> {
    #[doc(hidden)]
    fn input(&self) -> Arg<'_, M>;

    // Clippy calls the `&` in a user's `map(&[1.0, 2.0])` needless, unless some method takes `&mut self`.
    #[doc(hidden)]
    fn __may_be_borrowed(&mut self) {}
}

#[diagnostic::do_not_recommend]
impl<A: Readable, T> Input<A::StoredIn, T, A::Stored> for A {
    #[inline]
    fn input(&self) -> Arg<'_, A::StoredIn> {
        self.arg()
    }
}

macro_rules! scalars {
    ($($ty:ty: $dtype:ident $complex:literal),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<M: Memory, Stored> Input<M, $ty, Stored> for $ty {
            #[inline]
            fn input(&self) -> Arg<'_, M> {
                Arg::scalar(*self)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<M: Memory, Stored> Input<M, $ty, Stored> for &$ty {
            #[inline]
            fn input(&self) -> Arg<'_, M> {
                Arg::scalar(**self)
            }
        }
    )*};
}
elements!(scalars);

/// Lets a struct or enum be an argument, alone or in an array, if it is `Copy`. `#[fused]` invokes
/// this with the type's generic parameters in brackets, each followed by a comma, and then the type.
#[doc(hidden)]
#[macro_export]
macro_rules! __fused_kernel_fused_type {
    ([$($generics:tt)*] $ty:ty $(where $($bounds:tt)*)?) => {
        // SAFETY: `#[fused]` gives the type a C layout, and asserts the offsets that kernels use.
        unsafe impl<$($generics)*> $crate::__private::Fused for $ty where $($($bounds)*)? {}

        $crate::__fused_kernel_fused_type!(@input [$($generics)*] $ty, $ty, [$($($bounds)*)?]);
        $crate::__fused_kernel_fused_type!(@input [$($generics)*] $ty, &$ty, [$($($bounds)*)?]);
    };
    (@input [$($generics:tt)*] $ty:ty, $passed:ty, [$($bounds:tt)*]) => {
        // Without the binder, a bound that does not hold would be an error here.
        #[diagnostic::do_not_recommend]
        impl<$($generics)* __M: $crate::bounds::Memory> $crate::bounds::Input<__M, $ty> for $passed
        where
            for<'__any> $ty: $crate::bounds::Storable,
            $($bounds)*
        {
            #[inline]
            fn input(&self) -> $crate::__private::Arg<'_, __M> {
                $crate::__private::Arg::record::<$ty>(self)
            }
        }
    };
}

/// Where a call puts a result: an [`Output`], or such an array of structs.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot write to `{Self}`",
    note = "pass `&mut array`, or a mutable view"
)]
pub trait Destination {
    /// Where it is.
    type StoredIn: Memory;

    /// What it holds.
    type Stored: Storable;

    #[doc(hidden)]
    fn output(&mut self) -> Arg<'_, Self::StoredIn>;
}

impl<A: Writable + ?Sized> Destination for &mut A {
    type StoredIn = A::StoredIn;
    type Stored = A::Stored;

    #[inline]
    fn output(&mut self) -> Arg<'_, A::StoredIn> {
        A::arg_mut(self)
    }
}

/// The argument for a shared output of `T` in memory `M`: any [`Destination`], or on a tape a `&mut Var`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot write `{T}` to `{Self}`",
    note = "pass `&mut array`, or a mutable view, of `{T}` in `{M}`"
)]
pub trait SharedOutput<M: Memory, T> {
    #[doc(hidden)]
    fn output(&mut self) -> Arg<'_, M>;
}

#[diagnostic::do_not_recommend]
impl<A: Destination> SharedOutput<A::StoredIn, A::Stored> for A {
    #[inline]
    fn output(&mut self) -> Arg<'_, A::StoredIn> {
        Destination::output(self)
    }
}

/// Leaves out an `Option` parameter, or a gradient. Unlike `None`, it needs no type.
///
/// ```
/// use fused_kernel::prelude::*;
///
/// #[fused_kernel]
/// fn shifted(x: f32, bias: Option<f32>) -> f32 {
///     x + bias.unwrap_or(0.0)
/// }
///
/// assert_eq!(shifted::map(&[1.0], Some(&[2.0]))?[0], 3.0);
/// assert_eq!(shifted::map(&[1.0], Absent)?[0], 1.0);
/// # Ok::<(), fused_kernel::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Absent;

/// The argument for a parameter of type `Option<T>`: an `Option` of an [`Input`], or [`Absent`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an argument for a parameter of type `Option<{T}>`",
    note = "pass `Some(..)` of a scalar `{T}` or of an array of `{Stored}` in `{M}`, or `Absent`"
)]
pub trait OptionalInput<M: Memory, T, Stored = T> {
    #[doc(hidden)]
    fn input(&self) -> Arg<'_, M>;
}

impl<M: Memory, T, Stored, A: Input<M, T, Stored>> OptionalInput<M, T, Stored> for Option<A> {
    #[inline]
    fn input(&self) -> Arg<'_, M> {
        self.as_ref().map_or_else(Arg::absent, A::input)
    }
}

impl<M: Memory, T, Stored> OptionalInput<M, T, Stored> for Absent {
    #[inline]
    fn input(&self) -> Arg<'_, M> {
        Arg::absent()
    }
}

/// A [`Destination`] of `T` in memory `M`, an `Option` of one, or [`Absent`].
#[diagnostic::on_unimplemented(
    message = "a kernel cannot write `{T}` to `{Self}`",
    note = "pass a mutable array of `{T}` in `{M}`, an `Option` of one, or `Absent`"
)]
pub trait OptionalOutput<M: Memory, T> {
    #[doc(hidden)]
    fn output(&mut self) -> Arg<'_, M>;
}

impl<A: Destination> OptionalOutput<A::StoredIn, A::Stored> for A {
    #[inline]
    fn output(&mut self) -> Arg<'_, A::StoredIn> {
        Destination::output(self)
    }
}

impl<A: Destination> OptionalOutput<A::StoredIn, A::Stored> for Option<A> {
    #[inline]
    fn output(&mut self) -> Arg<'_, A::StoredIn> {
        self.as_mut().map_or_else(Arg::absent, Destination::output)
    }
}

impl<M: Memory, T> OptionalOutput<M, T> for Absent {
    #[inline]
    fn output(&mut self) -> Arg<'_, M> {
        Arg::absent()
    }
}
