//! Slices and ndarray's arrays as arguments.

use std::ptr;

use ndarray::{
    ArrayBase, ArrayRef, ArrayView, ArrayViewMut, Axis, Dimension, Ix1, IxDyn, ShapeBuilder,
    StrideShape,
};

use super::{Destination, Readable, Sealed, Split, SplitMut, Writable, check_split};
use crate::args::ArrayMemory;
use crate::call::{Arg, ArgKind, HostMemory, Storable, elements};
use crate::error::Error;

/// Makes an argument of each array type. `$arg` describes `$array`, given the kind of borrow and its first element.
macro_rules! arrays {
    ($([$($generics:tt)*] $ty:ty: |$array:ident, $kind:ident, $first:ident| $arg:expr;)*) => {$(
        impl<T: Storable, $($generics)*> Sealed for $ty {}

        impl<T: Storable, $($generics)*> Readable for $ty {
            type StoredIn = HostMemory;
            type Stored = T;

            #[inline]
            fn arg(&self) -> Arg<'_, HostMemory> {
                let ($kind, $first, $array) = (ArgKind::Shared, self.as_ptr().cast(), self);
                // SAFETY: the array is borrowed.
                unsafe { $arg }
            }
        }

        impl<T: Storable, $($generics)*> Writable for $ty {
            #[inline]
            fn arg_mut(&mut self) -> Arg<'_, HostMemory> {
                let ($kind, $first, $array) = (ArgKind::Unique, self.as_mut_ptr().cast(), &*self);
                // SAFETY: the array is borrowed uniquely, and ndarray too keeps a mutable array's elements distinct.
                unsafe { $arg }
            }
        }
    )*};
}

arrays! {
    [] [T]: |slice, kind, first| Arg::dense(kind, T::ERASED, first, slice.len());
    [const N: usize] [[T; N]]: |slice, kind, first| Arg::packed::<N>(kind, T::ERASED, first, slice.len());
    [D: Dimension] ArrayRef<T, D>: |array, kind, first| Arg::strided(kind, T::ERASED, first, array.shape(), array.strides());
}

/// Makes an argument of each type that borrows as `$target`.
macro_rules! forward {
    ($([$($generics:tt)*] $ty:ty => $target:ty $(, mut if $storage:ident: $bound:path)?;)*) => {$(
        impl<T: Storable, $($generics)*> Sealed for $ty {}

        impl<T: Storable, $($generics)*> Readable for $ty {
            type StoredIn = HostMemory;
            type Stored = T;

            #[inline]
            fn arg(&self) -> Arg<'_, HostMemory> {
                <$target>::arg(self)
            }
        }

        impl<T: Storable, $($generics)*> Writable for $ty $(where $storage: $bound)? {
            #[inline]
            fn arg_mut(&mut self) -> Arg<'_, HostMemory> {
                <$target>::arg_mut(self)
            }
        }
    )*};
}

forward! {
    [] Vec<T> => [T];
    [] Box<[T]> => [T];
    [const N: usize] [T; N] => [T];
    [const N: usize] Vec<[T; N]> => [[T; N]];
    [const N: usize, const M: usize] [[T; N]; M] => [[T; N]];
    [S: ndarray::Data<Elem = T>, D: Dimension] ArrayBase<S, D, T> => ArrayRef<T, D>, mut if S: ndarray::DataMut;
}

impl<T: Storable, D: Dimension> Destination for ArrayViewMut<'_, T, D> {
    type StoredIn = HostMemory;
    type Stored = T;

    #[inline]
    fn output(&mut self) -> Arg<'_, HostMemory> {
        self.arg_mut()
    }
}

macro_rules! scalars {
    ($($ty:ty: $dtype:ident $complex:literal),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Destination for &mut $ty {
            type StoredIn = HostMemory;
            type Stored = $ty;

            #[inline]
            fn output(&mut self) -> Arg<'_, HostMemory> {
                let address = ptr::from_mut::<$ty>(self).cast();
                // SAFETY: the scalar is borrowed uniquely.
                unsafe { Arg::strided(ArgKind::Unique, <$ty>::ERASED, address, &[], &[]) }
            }
        }
    )*};
}
elements!(scalars);

/// Cuts `$whole`, a view, into pieces of `$sizes`.
macro_rules! pieces {
    ($whole:expr, $axis:ident, $sizes:ident) => {{
        let whole = $whole;
        check_split(whole.shape(), $axis, &$sizes)?;
        let mut rest = Some(whole);
        Ok($sizes.map(|size| {
            let whole = rest.take().expect("each piece leaves a rest");
            let (piece, after) = whole.split_at(Axis($axis), size);
            rest = Some(after);
            piece
        }))
    }};
}

macro_rules! chunks {
    ($([$($generics:tt)*] $ty:ty => $dim:ty, $view:path, $view_mut:path $(, mut if $storage:ident: $bound:path)?;)*) => {$(
        impl<T: Storable, $($generics)*> Split for $ty {
            type Part<'a> = ArrayView<'a, T, $dim> where Self: 'a;

            fn parts<const N: usize>(
                &self,
                axis: usize,
                sizes: [usize; N],
            ) -> Result<[Self::Part<'_>; N], Error> {
                pieces!($view(self), axis, sizes)
            }
        }

        impl<T: Storable, $($generics)*> SplitMut for $ty $(where $storage: $bound)? {
            type PartMut<'a> = ArrayViewMut<'a, T, $dim> where Self: 'a;

            fn parts_mut<const N: usize>(
                &mut self,
                axis: usize,
                sizes: [usize; N],
            ) -> Result<[Self::PartMut<'_>; N], Error> {
                pieces!($view_mut(self), axis, sizes)
            }
        }
    )*};
}

chunks! {
    [] [T] => Ix1, ndarray::aview1, ndarray::aview_mut1;
    [D: Dimension] ArrayRef<T, D> => D, ArrayRef::view, ArrayRef::view_mut;
    [S: ndarray::Data<Elem = T>, D: Dimension] ArrayBase<S, D, T> => D, ArrayRef::view, ArrayRef::view_mut, mut if S: ndarray::DataMut;
}

/// The layout of an array with every stride made positive, and its lowest address. That is all
/// that ndarray takes with a pointer.
fn ascending<T>(arg: &Arg<'_, HostMemory>) -> (StrideShape<IxDyn>, *mut T) {
    let (shape, mut lowest) = (IxDyn(arg.shape()), arg.address().cast::<T>());
    if shape.size() == 0 {
        return (shape.into(), ptr::dangling_mut());
    }
    let mut strides = shape.clone();
    for (axis, &stride) in arg.strides().iter().enumerate() {
        strides[axis] = stride.unsigned_abs() * usize::from(shape[axis] > 1);
        lowest = lowest.wrapping_offset(stride.min(0) * (shape[axis] as isize - 1));
    }
    (shape.strides(strides), lowest)
}

fn descending_axes(arg: &Arg<'_, HostMemory>) -> impl Iterator<Item = Axis> {
    let strides = arg.strides().iter().enumerate();
    strides.filter_map(|(axis, &stride)| (stride < 0).then_some(Axis(axis)))
}

impl ArrayMemory for HostMemory {
    type View<'a, T: Storable> = ArrayView<'a, T, IxDyn>;
    type ViewMut<'a, T: Storable> = ArrayViewMut<'a, T, IxDyn>;

    unsafe fn view<T: Storable>(arg: Arg<'_, Self>) -> Self::View<'_, T> {
        let (layout, lowest) = ascending::<T>(&arg);
        // SAFETY: these are the elements that the argument borrows.
        let mut view = unsafe { ArrayView::from_shape_ptr(layout, lowest) };
        descending_axes(&arg).for_each(|axis| view.invert_axis(axis));
        view
    }

    unsafe fn view_mut<T: Storable>(arg: Arg<'_, Self>) -> Self::ViewMut<'_, T> {
        let (layout, lowest) = ascending::<T>(&arg);
        // SAFETY: these are the elements that the argument borrows uniquely.
        let mut view = unsafe { ArrayViewMut::from_shape_ptr(layout, lowest) };
        descending_axes(&arg).for_each(|axis| view.invert_axis(axis));
        view
    }

    unsafe fn duplicate<'a>(handle: &Self::Handle<'a>) -> Self::Handle<'a> {
        *handle
    }
}
