//! Storages on a GPU.

use std::sync::Arc;

use candle_core::backend::BackendStorage;
use candle_core::{CudaDevice, CudaStorage, DType, Storage};
use cudarc::driver::{CudaSlice, CudaStream};

use super::graph::Contents;
use super::launch::Storages;
use super::locks::Locked;
use super::types::tensor_types;
use crate::args::{Readable, Writable};
use crate::backend::Backend;
use crate::call::{Arg, Element};
use crate::cuda::DeviceMemory;

type Buffer = <&'static Arc<CudaStream> as Backend>::Buffer;

pub(super) struct Gpu<'d> {
    device: &'d CudaDevice,
    stream: Arc<CudaStream>,
}

impl<'d> Gpu<'d> {
    pub(super) fn new(device: &'d CudaDevice) -> Self {
        Self {
            device,
            stream: stream(device),
        }
    }
}

/// The stream of candle's own operations.
pub(super) fn stream(device: &CudaDevice) -> Arc<CudaStream> {
    device.cuda_stream()
}

macro_rules! implement {
    ($($name:ident: $ty:ty),*) => {
        impl Storages for Gpu<'_> {
            type Backend<'b> = &'b Arc<CudaStream> where Self: 'b;
            type Memory = DeviceMemory;
            type Buffer = Buffer;

            fn backend(&self) -> &Arc<CudaStream> {
                &self.stream
            }

            fn whole(storage: Locked<'_>) -> Option<Arg<'_, DeviceMemory>> {
                match storage {
                    Locked::Cuda(storage) => match storage.dtype() {
                        $(DType::$name => Some(storage.as_cuda_slice::<$ty>().ok()?.arg()),)*
                        _ => None,
                    },
                    Locked::CudaMut(storage) => match storage.dtype() {
                        $(DType::$name => Some(storage.as_cuda_slice_mut::<$ty>().ok()?.arg_mut()),)*
                        _ => None,
                    },
                    _ => None,
                }
            }

            fn contents(&self, buffer: Buffer, dtype: DType) -> Contents {
                match dtype {
                    $(DType::$name => {
                        // SAFETY: the tensor's type is laid out as the kernel's, and any bits are a value of it.
                        let array = <&Arc<CudaStream>>::typed::<$ty>(unsafe { buffer.reinterpreted(<$ty>::TYPE) });
                        let (shape, device) = (array.shape().into(), self.device.clone());
                        (Storage::Cuda(CudaStorage::wrap_cuda_slice(array.into_slice(), device)), shape)
                    })*
                    _ => unreachable!("no kernel gives that type"),
                }
            }
        }
    };
}
tensor_types!(implement);

/// The methods that candle's types have only with its own `cuda` feature, where they hide these.
///
/// That feature needs a whole CUDA toolkit, so ours leaves it to the user, and this file must compile
/// either way. Without it, candle opens no GPU.
#[allow(dead_code, reason = "candle's feature cannot be seen from here")]
trait WithoutCuda: Sized {
    fn cuda_stream(&self) -> Arc<CudaStream> {
        unreachable!("candle has no CUDA")
    }

    fn as_cuda_slice<T>(&self) -> candle_core::Result<&CudaSlice<T>> {
        Err(candle_core::Error::NotCompiledWithCudaSupport)
    }

    fn as_cuda_slice_mut<T>(&mut self) -> candle_core::Result<&mut CudaSlice<T>> {
        Err(candle_core::Error::NotCompiledWithCudaSupport)
    }

    fn wrap_cuda_slice<T>(_: CudaSlice<T>, _: CudaDevice) -> Self {
        unreachable!("candle has no CUDA")
    }
}

impl WithoutCuda for CudaDevice {}
impl WithoutCuda for CudaStorage {}
