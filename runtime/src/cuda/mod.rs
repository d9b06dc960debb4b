//! Kernels on an NVIDIA GPU, through [cudarc].
//!
//! A `&Arc<CudaStream>` is a [`Backend`]. Its arguments are scalars, cudarc's slices and views,
//! [`DeviceArray`]s, [`DeviceView`]s and [`DeviceViewMut`]s. The crate that defines a kernel must
//! compile it in its build script, with `fused-kernel-build`. A call of a kernel that can fail waits
//! for the GPU, unless it is made through a [`Deferred`].
//!
//! ```
//! use fused_kernel::ndarray::array;
//! use fused_kernel::prelude::*;
//!
//! match fused_kernel::cuda::stream(0) {
//!     Ok(stream) => {
//!         let on_device = stream.upload(&array![[1, 2], [3, 4]])?;
//!         assert_eq!(stream.download(&on_device)?[[1, 0]], 3);
//!     }
//!     Err(why) => println!("staying on the CPU: {why}"),
//! }
//! # Ok::<(), fused_kernel::Error>(())
//! ```

mod args;
mod array;
mod cache;
mod check;
mod combine;
mod deferred;
mod driver;
mod launch;
mod memory;
mod module;
mod order;
mod plan;
mod pool;
mod view;

use std::sync::Arc;

pub use array::DeviceArray;
pub use cudarc;
use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaContext, CudaStream, DriverError};
pub use deferred::Deferred;
pub use memory::DeviceMemory;
pub(crate) use module::borrow_code;
use ndarray::{ArrayD, ArrayRef, Dimension};
pub use view::{DeviceView, DeviceViewMut};

use crate::abi::Kernel;
use crate::backend::Backend;
use crate::call::{CallKind, Element, Sealed, Storable};
use crate::error::Error;

type Call<'c, 'a> = crate::call::Call<'c, 'a, DeviceMemory>;

/// The default stream of GPU number `device`.
///
/// Where there is no usable driver or no such GPU this gives [`Error::NoGpu`], whereas cudarc may panic.
pub fn stream(device: usize) -> Result<Arc<CudaStream>, Error> {
    let _driver = driver::load().map_err(Error::NoGpu)?;
    let refused = |error: DriverError| {
        Error::NoGpu(format!(
            "the CUDA driver cannot open GPU {device}: {:?}",
            error.0
        ))
    };
    let count = CudaContext::device_count().map_err(refused)?;
    if device >= count as usize {
        return Err(Error::NoGpu(format!(
            "there is no GPU {device}: the CUDA driver found {count}"
        )));
    }
    Ok(CudaContext::new(device).map_err(refused)?.default_stream())
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        // Formatting the error itself would call the driver.
        Self::Driver(format!("the CUDA driver reported {:?}", error.0))
    }
}

/// The error for a failed allocation.
fn allocating(bytes: usize) -> impl Fn(DriverError) -> Error {
    move |error| match error.0 {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::OutOfMemory { bytes },
        _ => error.into(),
    }
}

/// Refuses what cannot be recorded in a graph, while the stream is being captured.
fn refuse_capture(stream: &CudaStream, why: impl FnOnce() -> String) -> Result<(), Error> {
    if order::is_capturing(stream)? {
        let message = format!("{}, which is not possible during graph capture", why());
        return Err(Error::Argument(message));
    }
    Ok(())
}

impl Sealed for &Arc<CudaStream> {}

impl Backend for &Arc<CudaStream> {
    type Memory = DeviceMemory;
    type Array<T: Storable> = DeviceArray<T>;
    type Buffer = array::Buffer;

    fn zeros<T: Element>(self, shape: &[usize]) -> Result<DeviceArray<T>, Error> {
        Ok(array::Buffer::zeros(self, T::TYPE, shape)?.typed())
    }

    fn upload<T: Storable, D: Dimension>(
        self,
        array: &ArrayRef<T, D>,
    ) -> Result<DeviceArray<T>, Error> {
        DeviceArray::upload(self, array)
    }

    fn download<T: Storable>(self, array: &DeviceArray<T>) -> Result<ArrayD<T>, Error> {
        array.download(self)
    }

    fn launch(self, call: Call<'_, '_>) -> Result<Vec<Self::Buffer>, Error> {
        match call.kind {
            CallKind::Combine(_) => combine::run(self, call, None),
            _ => launch::launch(self, call, None),
        }
    }

    fn typed<T: Storable>(buffer: Self::Buffer) -> DeviceArray<T> {
        buffer.typed()
    }

    fn preload(self, kernel: &'static Kernel) -> Result<(), Error> {
        module::Module::get(self, kernel)?.preload(self, kernel)
    }
}
