//! A stream as a device for `combine`.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::array::Buffer;
use super::memory::Handle;
use super::{Call, DeviceMemory};
use crate::backend::Backend;
use crate::call::{Arg, ArgKind, Element, ElementType, WithElement};
use crate::combine::Device;
use crate::error::Error;

impl Device for &Arc<CudaStream> {
    type Memory = DeviceMemory;
    type Buffer = Buffer;

    /// It fits the L2 cache of a recent GPU, and makes a launch long beside its overhead.
    const SLAB_BYTES: usize = 32 << 20;

    fn zeroed(self, ty: ElementType, shape: &[usize]) -> Result<Buffer, Error> {
        Buffer::zeros(self, ty, shape)
    }

    fn arg(buffer: &mut Buffer) -> Arg<'_, DeviceMemory> {
        let (ty, len) = (buffer.kind, buffer.geometry.len());
        let handle = Handle::unique(buffer.bytes.as_view_mut());
        // SAFETY: the handle borrows that many elements, uniquely.
        unsafe { Arg::dense(ArgKind::Unique, ty, std::ptr::null(), len) }.with_handle(handle)
    }

    fn read(self, buffer: Buffer, ty: ElementType) -> Result<[u64; 2], Error> {
        struct Read<'s>(&'s Arc<CudaStream>, Buffer);

        impl WithElement for Read<'_> {
            type Output = Result<[u64; 2], Error>;

            fn call<T: Element>(self) -> Self::Output {
                let array = self.0.download(&self.1.typed::<T>())?;
                Ok(Arg::<DeviceMemory>::scalar(array[[]]).value())
            }
        }
        ty.with(Read(self, buffer))
    }

    fn launch(self, call: Call<'_, '_>) -> Result<(), Error> {
        Backend::launch(self, call).map(drop)
    }
}
