//! Strided views of device memory.

use std::marker::PhantomData;

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut};
use ndarray::SliceInfoElem;

use super::memory::Handle;
use crate::call::Storable;
use crate::error::Error;
use crate::shape::{Geometry, checked_len};

/// A view, with any strides, of an array on a GPU. Making one copies nothing.
///
/// ```
/// use fused_kernel::ndarray::s;
/// use fused_kernel::prelude::*;
///
/// # let Ok(stream) = fused_kernel::cuda::stream(0) else { return Ok(()) };
/// let buffer = stream.alloc_zeros::<f32>(24)?;
/// let matrix = DeviceView::from(&buffer).reshape(&[4, 6])?;
/// let odd_columns = matrix.slice(s![.., 1..;2])?.t();
/// assert_eq!(odd_columns.shape(), [3, 4]);
/// assert_eq!(odd_columns.strides(), [2, 6]);
/// # Ok::<(), fused_kernel::Error>(())
/// ```
#[derive(Debug)]
pub struct DeviceView<'a, T> {
    pub(super) handle: Handle<'a>,
    pub(super) geometry: Geometry,
    elements: PhantomData<&'a T>,
}

/// A [`DeviceView`] that a kernel may write. No two of its indices give the same element.
#[derive(Debug)]
pub struct DeviceViewMut<'a, T> {
    pub(super) handle: Handle<'a>,
    pub(super) geometry: Geometry,
    elements: PhantomData<&'a mut T>,
}

macro_rules! views {
    ($($view:ident $check:expr;)*) => {$(
        impl<'a, T: Storable> $view<'a, T> {
            pub(super) fn new(handle: Handle<'a>, geometry: Geometry) -> Self {
                Self { handle, geometry, elements: PhantomData }
            }

            /// A view of one axis: `len` elements from a device address, which must be aligned.
            ///
            /// # Safety
            /// They are valid elements in the context of every stream that is given the view, and stay so
            /// until the work on them is done. The caller orders that work against other streams'.
            pub unsafe fn from_raw(address: u64, len: usize) -> Result<Self, Error> {
                checked_len(&[len], size_of::<T>())?;
                if !address.is_multiple_of(align_of::<T>() as u64) || (address == 0 && len > 0) {
                    return Err(Error::Argument(format!("{address:#x} is not the address of a `{}`", T::ERASED)));
                }
                Ok(Self::new(Handle::raw(address), Geometry::standard(&[len])))
            }

            /// The length of each axis.
            pub fn shape(&self) -> &[usize] {
                &self.geometry.shape
            }

            /// The distance, in elements, between neighbours along each axis.
            pub fn strides(&self) -> &[isize] {
                &self.geometry.strides
            }

            /// The same elements in another shape. The view must be in standard layout.
            pub fn reshape(self, shape: &[usize]) -> Result<Self, Error> {
                Ok(Self::new(self.handle, self.geometry.reshape(shape)?))
            }

            /// Any layout within this view, which must be in standard layout. Index zero gives its
            /// element number `offset`, and strides count elements.
            pub fn strided(self, offset: usize, shape: &[usize], strides: &[isize]) -> Result<Self, Error> {
                let geometry = self.geometry.strided(offset, shape, strides).and_then($check)?;
                Ok(Self::new(self.handle, geometry))
            }

            /// The part that ndarray's [`s!`](ndarray::s) macro selects.
            pub fn slice(self, cuts: impl AsRef<[SliceInfoElem]>) -> Result<Self, Error> {
                Ok(Self::new(self.handle, self.geometry.slice(cuts.as_ref())?))
            }

            /// The view whose axis `k` is axis `axes[k]` of this one.
            pub fn permute(self, axes: &[usize]) -> Result<Self, Error> {
                Ok(Self::new(self.handle, self.geometry.permute(axes)?))
            }

            /// The transpose: the view with its axes in reverse order.
            pub fn t(self) -> Self {
                Self::new(self.handle, self.geometry.reversed())
            }

            /// A view of the same elements, for a shorter time.
            pub fn view(&self) -> DeviceView<'_, T> {
                DeviceView::new(self.handle.duplicate(), self.geometry.clone())
            }
        }
    )*};
}

views! {
    DeviceView Ok;
    DeviceViewMut Geometry::distinct;
}

impl<T: Storable> DeviceViewMut<'_, T> {
    /// A mutable view of the same elements, for a shorter time.
    pub fn view_mut(&mut self) -> DeviceViewMut<'_, T> {
        DeviceViewMut::new(self.handle.duplicate(), self.geometry.clone())
    }
}

impl<T: Storable> Clone for DeviceView<'_, T> {
    fn clone(&self) -> Self {
        Self::new(self.handle.duplicate(), self.geometry.clone())
    }
}

impl<'a, T: Storable> From<CudaView<'a, T>> for DeviceView<'a, T> {
    fn from(view: CudaView<'a, T>) -> Self {
        Self::new(Handle::shared(&view), Geometry::standard(&[view.len()]))
    }
}

impl<'a, T: Storable> From<CudaViewMut<'a, T>> for DeviceViewMut<'a, T> {
    fn from(view: CudaViewMut<'a, T>) -> Self {
        let geometry = Geometry::standard(&[view.len()]);
        Self::new(Handle::unique(view), geometry)
    }
}

impl<'a, T: Storable> From<&'a CudaSlice<T>> for DeviceView<'a, T> {
    fn from(slice: &'a CudaSlice<T>) -> Self {
        slice.as_view().into()
    }
}

impl<'a, T: Storable> From<&'a mut CudaSlice<T>> for DeviceViewMut<'a, T> {
    fn from(slice: &'a mut CudaSlice<T>) -> Self {
        slice.as_view_mut().into()
    }
}
