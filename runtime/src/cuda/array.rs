//! Arrays that own their device memory.

use std::marker::PhantomData;
use std::slice;
use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, result,
};
use ndarray::{ArrayD, ArrayRef, Dimension};

use super::memory::Handle;
use super::order::Uses;
use super::pool::Allocator;
use super::{DeviceView, DeviceViewMut, refuse_capture};
use crate::buffer::Buffer as HostBuffer;
use crate::call::{ElementType, Storable};
use crate::error::Error;
use crate::shape::{Geometry, checked_len};

/// A [`DeviceArray`] whose element type is erased.
#[derive(Debug)]
pub struct Buffer {
    /// Declared first, so that it is dropped before `bytes`.
    _context: BindOnDrop,
    pub(super) bytes: CudaSlice<u8>,
    /// It is shared with the script that made the buffer, which keeps a buffer quick to make and to move.
    pub(super) geometry: Arc<Geometry>,
    pub(super) kind: ElementType,
}

/// Makes a context current when it is dropped. cudarc frees a slice without doing so, and a default
/// stream's handle then names a stream of whichever context the thread last used.
#[derive(Debug)]
struct BindOnDrop(Arc<CudaContext>);

impl Drop for BindOnDrop {
    fn drop(&mut self) {
        // SAFETY: the context is alive. `bind_to_thread` would not bind it while an error is pending.
        self.0
            .record_err(unsafe { result::ctx::set_current(self.0.cu_ctx()) });
    }
}

impl Buffer {
    /// # Safety
    /// Every element must be written before [`Self::typed`] gives it out.
    #[inline]
    pub(super) unsafe fn new(
        allocator: Allocator<'_>,
        kind: ElementType,
        geometry: Arc<Geometry>,
    ) -> Result<Self, Error> {
        let len = (checked_len(&geometry.shape, kind.size())? * kind.size()).max(1);
        let stream = allocator.stream;
        // cudarc would panic on an error that some drop has left behind.
        stream.context().check_err()?;
        // SAFETY: the stream has just allocated that many bytes, which cudarc will free.
        let bytes = unsafe { stream.upgrade_device_ptr(allocator.allocate(len)?, len) };
        Ok(Self {
            _context: BindOnDrop(stream.context().clone()),
            bytes,
            geometry,
            kind,
        })
    }

    pub(super) fn zeros(
        stream: &Arc<CudaStream>,
        kind: ElementType,
        shape: &[usize],
    ) -> Result<Self, Error> {
        let geometry = Geometry::standard(shape).into();
        // SAFETY: it is zeroed here, and that is a value of every element type.
        let mut buffer = unsafe { Self::new(Allocator::new(stream)?, kind, geometry) }?;
        let (mut uses, len) = (Uses::new(stream), buffer.bytes.len());
        let address = uses.add_new(&mut buffer.bytes)?;
        // SAFETY: the buffer has that many bytes.
        unsafe { result::memset_d8_async(address, 0, len, stream.cu_stream()) }?;
        drop(uses);
        Ok(buffer)
    }

    /// The same bytes as numbers of another type, of the same size.
    ///
    /// # Safety
    /// They are values of that type.
    #[cfg(feature = "candle")]
    pub(crate) unsafe fn reinterpreted(self, kind: ElementType) -> Self {
        Self { kind, ..self }
    }

    pub(super) fn typed<T: Storable>(self) -> DeviceArray<T> {
        assert_eq!(self.kind, T::ERASED, "a buffer keeps its type");
        DeviceArray {
            buffer: self,
            elements: PhantomData,
        }
    }
}

/// An array on a GPU, in standard layout, that owns its memory.
///
/// A kernel's `map` gives one, and so do a stream's [`upload`](crate::Backend::upload) and
/// [`zeros`](crate::Backend::zeros). Dropping it frees the memory once the work on it is done.
///
/// ```
/// use fused_kernel::prelude::*;
///
/// if let Ok(stream) = fused_kernel::cuda::stream(0) {
///     let array: DeviceArray<f32> = stream.zeros(&[2, 6])?;
///     assert_eq!(array.view().t().shape(), [6, 2]);
///     assert_eq!(array.into_slice().len(), 12);
/// }
/// # Ok::<(), fused_kernel::Error>(())
/// ```
#[derive(Debug)]
pub struct DeviceArray<T> {
    pub(super) buffer: Buffer,
    elements: PhantomData<T>,
}

impl<T: Storable> DeviceArray<T> {
    /// Takes over a cudarc slice, which must have as many elements as the shape.
    pub fn from_slice(slice: CudaSlice<T>, shape: &[usize]) -> Result<Self, Error> {
        let geometry = Geometry::standard(&[slice.len()]).reshape(shape)?;
        let len = slice.num_bytes();
        // SAFETY: the slice has that many bytes.
        let bytes = unsafe { retype(slice, len) };
        Ok(Buffer {
            _context: BindOnDrop(bytes.context().clone()),
            bytes,
            geometry: geometry.into(),
            kind: T::ERASED,
        }
        .typed())
    }

    /// Hands over the memory, in row-major order.
    pub fn into_slice(self) -> CudaSlice<T> {
        let len = self.buffer.geometry.len();
        // SAFETY: the buffer holds that many elements.
        unsafe { retype(self.buffer.bytes, len) }
    }

    /// The elements in row-major order, for cudarc's own functions.
    pub fn as_slice(&self) -> CudaView<'_, T> {
        // SAFETY: the buffer holds elements of this type.
        unsafe { self.buffer.bytes.transmute(self.buffer.geometry.len()) }
            .expect("the elements fit")
    }

    /// As [`Self::as_slice`], for writing.
    pub fn as_slice_mut(&mut self) -> CudaViewMut<'_, T> {
        // SAFETY: the buffer holds elements of this type.
        unsafe { self.buffer.bytes.transmute_mut(self.buffer.geometry.len()) }
            .expect("the elements fit")
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.buffer.geometry.shape
    }

    /// A view of all of it.
    pub fn view(&self) -> DeviceView<'_, T> {
        DeviceView::new(
            Handle::shared(&self.as_slice()),
            Geometry::clone(&self.buffer.geometry),
        )
    }

    /// A mutable view of all of it.
    pub fn view_mut(&mut self) -> DeviceViewMut<'_, T> {
        let geometry = Geometry::clone(&self.buffer.geometry);
        DeviceViewMut::new(Handle::unique(self.as_slice_mut()), geometry)
    }

    pub(super) fn upload<D: Dimension>(
        stream: &Arc<CudaStream>,
        array: &ArrayRef<T, D>,
    ) -> Result<Self, Error> {
        let Some(elements) = array.as_slice() else {
            return Self::upload(stream, &HostBuffer::copy_of(array)?);
        };
        refuse_capture(stream, || "`upload` copies from the host".to_owned())?;
        let geometry = Geometry::standard(array.shape()).into();
        // SAFETY: it is filled below.
        let mut buffer = unsafe { Buffer::new(Allocator::new(stream)?, T::ERASED, geometry) }?;
        if !elements.is_empty() {
            let mut uses = Uses::new(stream);
            let address = uses.add_new(&mut buffer.bytes)?;
            // SAFETY: the buffer has room for the elements, and the copy is waited for.
            unsafe { result::memcpy_htod_async(address, elements, stream.cu_stream()) }?;
        }
        // The driver reads page-locked memory after it returns, and this array may lie in some.
        stream.synchronize()?;
        Ok(buffer.typed())
    }

    pub(super) fn download(&self, stream: &Arc<CudaStream>) -> Result<ArrayD<T>, Error> {
        refuse_capture(stream, || "`download` waits for the GPU".to_owned())?;
        if self.buffer.bytes.context() != stream.context() {
            return Err(Error::Argument(
                "cannot download an array of another CUDA context".to_owned(),
            ));
        }
        // SAFETY: the copy below fills it.
        let array = unsafe { HostBuffer::new(T::ERASED, self.shape(), true) }?;
        let len = array.bytes();
        let (mut uses, memory) = (Uses::new(stream), &self.buffer.bytes);
        let address = uses.add(memory.stream(), memory.device_ptr(stream))?;
        if len > 0 {
            // SAFETY: the array is dense, and gets the bytes of valid elements.
            let bytes = unsafe { slice::from_raw_parts_mut(array.address(), len) };
            // SAFETY: the buffer has that many bytes, and the copy is waited for.
            unsafe { result::memcpy_dtoh_async(bytes, address, stream.cu_stream()) }?;
        }
        stream.synchronize()?;
        Ok(array.typed())
    }
}

/// # Safety
/// The slice holds `len` valid values of type `To`.
unsafe fn retype<From, To>(slice: CudaSlice<From>, len: usize) -> CudaSlice<To> {
    let stream = slice.stream().clone();
    // SAFETY: the stream now owns the memory, and has been made to wait for the work on it.
    let mut slice = unsafe { stream.upgrade_device_ptr(slice.leak(), len) };
    // The new slice's events are blank. This makes other streams wait for that work too.
    drop(slice.device_ptr_mut(&stream));
    slice
}
