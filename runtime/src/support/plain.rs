//! The arguments and results of the plain function, for the reference loop. The function's own
//! signature picks each conversion.

use half::{bf16, f16};
use ndarray::{
    ArrayBase, ArrayView2, ArrayViewMut2, Axis, Ix2, RawData, ShapeBuilder, StrideShape,
};
use num_complex::Complex;

use crate::abi::{Frame, Kernel, Role};

/// One element, row or matrix of an operand.
#[derive(Clone, Copy)]
pub struct Location {
    /// Null if the operand is absent.
    start: *mut u8,
    rows: usize,
    columns: usize,
    /// From one row of a matrix to the next, in bytes.
    pitch: isize,
}

/// A type that a kernel's parameter can have.
pub trait Parameter {
    /// Reads or borrows the argument at this location.
    ///
    /// # Safety
    /// The location holds an argument of this type, which outlives the result.
    unsafe fn at(location: Location) -> Self;
}

macro_rules! parameters {
    ($([$($generics:tt)*] $ty:ty: |$location:ident| $read:expr;)*) => {$(
        impl<$($generics)*> Parameter for $ty {
            #[inline]
            unsafe fn at($location: Location) -> Self {
                // SAFETY: the location holds this type, and the elements of its rows are adjacent.
                unsafe { $read }
            }
        }
    )*};
    ($($ty:ty),*) => {
        parameters! { $([] $ty: |location| *location.start.cast();)* }
    };
}

parameters!(
    bool,
    i8,
    i16,
    i32,
    i64,
    isize,
    u8,
    u16,
    u32,
    u64,
    usize,
    f16,
    bf16,
    f32,
    f64,
    Complex<f32>,
    Complex<f64>
);
parameters! {
    [T: Copy, const N: usize] [T; N]: |location| *location.start.cast();
    [T] &T: |location| &*location.start.cast();
    [T] &mut T: |location| &mut *location.start.cast();
    [T] &[T]: |location| std::slice::from_raw_parts(location.start.cast(), location.columns);
    [T] &mut [T]: |location| std::slice::from_raw_parts_mut(location.start.cast(), location.columns);
    [T: Parameter] Option<T>: |location| (!location.start.is_null()).then(|| T::at(location));
    [T] ArrayView2<'_, T>: |location| location.matrix(|shape, start| ArrayView2::from_shape_ptr(shape, start));
    [T] ArrayViewMut2<'_, T>: |location| location.matrix(|shape, start| ArrayViewMut2::from_shape_ptr(shape, start));
}

impl Location {
    /// ndarray takes no negative stride from a pointer, so such an axis is reversed afterwards.
    fn matrix<S: RawData>(
        self,
        view: impl FnOnce(StrideShape<Ix2>, *mut S::Elem) -> ArrayBase<S, Ix2>,
    ) -> ArrayBase<S, Ix2> {
        let shape = (self.rows, self.columns);
        if self.rows == 0 || self.columns == 0 {
            return view(shape.into(), self.start.cast());
        }
        let lowest = self
            .start
            .wrapping_offset(self.pitch.min(0) * (self.rows as isize - 1));
        let mut view = view(
            shape.strides((self.pitch.unsigned_abs() / size_of::<S::Elem>(), 1)),
            lowest.cast(),
        );
        if self.pitch < 0 {
            view.invert_axis(Axis(0));
        }
        view
    }
}

fn locate(kernel: &Kernel, frame: &Frame<'_>, operand: usize, position: usize) -> Location {
    let (info, view) = (&kernel.operands[operand], frame.views[operand]);
    let size = info.dtype.size() as isize;
    let mut lengths = info.core.iter().rev().map(|dim| frame.dims[*dim]);
    let (columns, rows) = (lengths.next().unwrap_or(1), lengths.next().unwrap_or(1));
    let start = if view.ptr.is_null() {
        view.ptr
    } else {
        view.ptr
            .wrapping_offset(position as isize * view.step * size)
    };
    Location {
        start,
        rows,
        columns,
        pitch: view
            .strides
            .iter()
            .nth_back(1)
            .map_or(0, |pitch| pitch * size),
    }
}

/// The argument for one operand of one element or row. An output row is zeroed first.
///
/// # Safety
/// The frame is laid out for the kernel's reference loop, and `P` is the parameter's type.
#[inline]
pub unsafe fn parameter<P: Parameter>(
    kernel: &Kernel,
    frame: &Frame<'_>,
    operand: usize,
    position: usize,
) -> P {
    let (info, location) = (
        &kernel.operands[operand],
        locate(kernel, frame, operand, position),
    );
    // SAFETY: the frame holds these rows, and zero is a value of every element type.
    unsafe {
        if info.role == Role::Out {
            let element = (info.dtype.size() * info.fixed.iter().product::<usize>())
                << usize::from(info.complex);
            for row in 0..location.rows as isize {
                location
                    .start
                    .wrapping_offset(row * location.pitch)
                    .write_bytes(0, location.columns * element);
            }
        }
        P::at(location)
    }
}

/// Stores a value that the plain function returned.
///
/// # Safety
/// As for [`parameter`].
#[inline]
pub unsafe fn write_result<T>(
    kernel: &Kernel,
    frame: &Frame<'_>,
    operand: usize,
    position: usize,
    value: T,
) {
    // SAFETY: the frame holds this element.
    unsafe {
        locate(kernel, frame, operand, position)
            .start
            .cast::<T>()
            .write(value)
    }
}
