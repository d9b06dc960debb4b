//! The arguments and results of the plain function, for the reference loop. The function's own
//! signature picks each conversion.

use half::{bf16, f16};
use ndarray::{
    ArrayBase, ArrayView, ArrayViewMut, Axis, Dimension, RawData, ShapeBuilder, StrideShape,
};
use num_complex::Complex;
use smallvec::SmallVec;

use crate::abi::{Addressing, Frame, FrameView, Kernel, Operand, Role};

/// One element or row of an operand, or all of a whole array.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    /// Null if the operand is absent.
    start: *mut u8,
    operand: &'a Operand,
    /// From one index of each core dimension to the next, in the operand's units.
    strides: &'a [isize],
    /// The length of each of the kernel's dimensions.
    dims: &'a [usize],
}

/// A type that a kernel's parameter can have.
pub trait Parameter {
    /// Reads or borrows the argument at this location.
    ///
    /// # Safety
    /// The location holds an argument of this type, which outlives the result.
    unsafe fn at(location: Location<'_>) -> Self;
}

macro_rules! parameters {
    ($([$($generics:tt)*] $ty:ty: |$location:ident| $read:expr;)*) => {$(
        impl<$($generics)*> Parameter for $ty {
            #[inline]
            unsafe fn at($location: Location<'_>) -> Self {
                // SAFETY: the location holds this type, and its methods check the strides.
                unsafe { $read }
            }
        }
    )*};
    ($($ty:ty),*) => {
        parameters! { $([] $ty: |location| location.read();)* }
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
    [T: Copy, const N: usize] [T; N]: |location| location.read();
    [T] &T: |location| &*location.element();
    [T] &mut T: |location| &mut *location.element();
    [T] &[T]: |location| std::slice::from_raw_parts(location.start.cast(), location.row_len::<T>());
    [T] &mut [T]: |location| std::slice::from_raw_parts_mut(location.start.cast(), location.row_len::<T>());
    [T: Parameter] Option<T>: |location| (!location.start.is_null()).then(|| T::at(location));
    [T, D: Dimension] ArrayView<'_, T, D>: |location| location.view(|shape, start| ArrayView::from_shape_ptr(shape, start));
    [T, D: Dimension] ArrayViewMut<'_, T, D>: |location| location.view(|shape, start| ArrayViewMut::from_shape_ptr(shape, start));
}

impl<'a> Location<'a> {
    fn of(kernel: &'a Kernel, frame: &Frame<'a>, operand: usize, position: usize) -> Self {
        let (
            FrameView {
                ptr,
                step,
                strides,
                component,
                stored,
                ..
            },
            operand,
        ) = (frame.views[operand], &kernel.operands[operand]);
        let has_components = operand.complex || operand.fixed.iter().any(|len| *len > 1);
        assert!(
            ptr.is_null()
                || operand.addressing == Addressing::Index
                || ((operand.record.is_some() || stored == operand.dtype)
                    && (component == 1 || !has_components)),
            "the plain function needs each element whole, and in its own type"
        );
        let offset = position as isize * step * operand.unit().size() as isize;
        Self {
            start: if ptr.is_null() {
                ptr
            } else {
                ptr.wrapping_offset(offset)
            },
            operand,
            strides,
            dims: frame.dims,
        }
    }

    /// The length of each core dimension, and its stride in bytes.
    fn axes(self) -> impl Iterator<Item = (usize, isize)> {
        let size = self.operand.unit().size() as isize;
        let axes = self.operand.core.iter().zip(self.strides);
        axes.map(move |(dim, stride)| (self.dims[*dim], stride * size))
    }

    fn element<T>(self) -> *mut T {
        assert!(
            self.operand.core.is_empty(),
            "the plain function must take this view by value"
        );
        self.start.cast()
    }

    /// Copies the element.
    ///
    /// # Safety
    /// The location holds a `T`, which may be copied.
    pub(crate) unsafe fn read<T>(self) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.element::<T>().read() }
    }

    fn row_len<T>(self) -> usize {
        let (len, stride) = self.axes().next().expect("a row has an axis");
        assert!(
            len <= 1 || stride == size_of::<T>() as isize,
            "the plain function needs a dense row"
        );
        len
    }

    /// ndarray takes no negative stride from a pointer, so such an axis is reversed afterwards.
    fn view<S: RawData, D: Dimension>(
        self,
        view: impl FnOnce(StrideShape<D>, *mut S::Elem) -> ArrayBase<S, D>,
    ) -> ArrayBase<S, D> {
        let rank = self.operand.core.len();
        let (mut shape, mut strides, mut lowest) = (D::zeros(rank), D::zeros(rank), self.start);
        for (axis, (len, _)) in self.axes().enumerate() {
            shape[axis] = len;
        }
        if shape.slice().contains(&0) {
            return view(shape.into(), self.start.cast());
        }
        let long_axes = || self.axes().enumerate().filter(|(_, (len, _))| *len > 1);
        for (axis, (len, stride)) in long_axes() {
            assert!(
                stride.unsigned_abs().is_multiple_of(size_of::<S::Elem>()),
                "the plain function needs strides of whole elements"
            );
            strides[axis] = stride.unsigned_abs() / size_of::<S::Elem>();
            lowest = lowest.wrapping_offset(stride.min(0) * (len as isize - 1));
        }
        let mut view = view(shape.strides(strides), lowest.cast());
        for (axis, _) in long_axes().filter(|(_, (_, stride))| *stride < 0) {
            view.invert_axis(Axis(axis));
        }
        view
    }
}

/// Sets each element along `axes` from `start` to zero, or its enums to their first variants.
///
/// # Safety
/// Those are elements of the operand, and may be written.
unsafe fn clear(operand: &Operand, start: *mut u8, axes: &[(usize, isize)]) {
    if let [(len, stride), inner @ ..] = axes {
        for index in 0..*len as isize {
            // SAFETY: the index is in range.
            unsafe { clear(operand, start.wrapping_offset(index * stride), inner) };
        }
        return;
    }
    let size = (operand.record).map_or(operand.dtype.size(), |record| record.size);
    let scalars = operand.fixed.iter().product::<usize>() << usize::from(operand.complex);
    // SAFETY: an element is dense.
    unsafe { start.write_bytes(0, scalars * size) };
    let fields = operand.record.iter().flat_map(|record| record.fields);
    for field in fields.filter(|field| field.zero != 0) {
        let (bytes, len) = (field.zero.to_ne_bytes(), field.dtype.size());
        let low = if cfg!(target_endian = "big") {
            &bytes[8 - len..]
        } else {
            &bytes[..len]
        };
        for record in 0..scalars {
            // SAFETY: the field lies inside one of the element's records.
            unsafe {
                start
                    .add(record * size + field.offset)
                    .copy_from(low.as_ptr(), len)
            };
        }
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
    let mut location = Location::of(kernel, frame, operand, position);
    let (info, mut coordinates) = (location.operand, SmallVec::<[usize; 5]>::new());
    if info.addressing == Addressing::Index {
        let view = frame.views[operand];
        let first = view.ptr.cast::<usize>();
        // SAFETY: the view of an index points to the coordinates of the frame's first element.
        coordinates
            .extend_from_slice(unsafe { std::slice::from_raw_parts(first, info.index_rank()) });
        coordinates[info.index_rank() - 1] += position * view.step as usize;
        location.start = coordinates.as_mut_ptr().cast();
    } else if info.role == Role::Out {
        let axes = SmallVec::<[_; 5]>::from_iter(location.axes());
        // SAFETY: the frame holds these rows.
        unsafe { clear(info, location.start, &axes) };
    }
    // SAFETY: the location holds the argument. An index is taken by value, so nothing borrows `coordinates`.
    unsafe { P::at(location) }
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
        Location::of(kernel, frame, operand, position)
            .element::<T>()
            .write(value)
    }
}
