//! candle's buffers as a kernel's arguments, and a kernel's results as candle's buffers. Nothing is copied.

use candle_core::{
    CpuStorage, Device, Error, Layout, Result, Shape, Storage, StorageRef, Tensor, WithDType, bail,
};
use fused_kernel::ndarray::{ArrayD, ArrayViewD, ShapeBuilder};

/// Evaluates `$body` with `$T` as the element type that `$dtype` names.
macro_rules! with_float {
    ($op:expr, $dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            candle_core::DType::F32 => {
                type $T = f32;
                $body
            }
            candle_core::DType::F16 => {
                type $T = fused_kernel::half::f16;
                $body
            }
            candle_core::DType::BF16 => {
                type $T = fused_kernel::half::bf16;
                $body
            }
            other => Err(candle_core::Error::UnsupportedDTypeForOp(other, $op.name())),
        }
    };
}
pub(super) use with_float;

/// The elements that `layout` selects, with its strides, which may be zero.
pub(super) fn view<'a, T: WithDType>(
    storage: &'a CpuStorage,
    layout: &Layout,
) -> Result<ArrayViewD<'a, T>> {
    let elements = storage.as_slice::<T>()?;
    // An empty tensor's offset and strides can point past the end of its buffer.
    if layout.shape().elem_count() == 0 {
        return ArrayViewD::from_shape(layout.dims(), &[]).map_err(Error::wrap);
    }
    let shape = layout.dims().strides(layout.stride());
    ArrayViewD::from_shape(shape, &elements[layout.start_offset()..]).map_err(Error::wrap)
}

/// A tensor whose buffer is locked for reading.
pub(super) struct Locked<'a>(StorageRef<'a>, &'a Layout);

impl<'a> Locked<'a> {
    pub(super) fn new(tensor: &'a Tensor) -> Self {
        let (storage, layout) = tensor.storage_and_layout();
        Self(storage, layout)
    }

    pub(super) fn view<T: WithDType>(&self) -> Result<ArrayViewD<'_, T>> {
        match &*self.0 {
            Storage::Cpu(storage) => view(storage, self.1),
            _ => bail!("these operations take tensors on the CPU"),
        }
    }
}

/// Takes the `Vec` out of a kernel's newly allocated result, which is in standard layout and fills it.
fn into_parts<T>(result: ArrayD<T>) -> (Vec<T>, Shape) {
    let shape = result.shape().into();
    (result.into_raw_vec_and_offset().0, shape)
}

/// A kernel's newly allocated result as the output of a forward pass.
pub(super) fn output<T: WithDType>(result: ArrayD<T>) -> (CpuStorage, Shape) {
    let (elements, shape) = into_parts(result);
    (T::to_cpu_storage_owned(elements), shape)
}

/// A kernel's newly allocated result as an output of a backward pass.
pub(super) fn gradient<T: WithDType>(result: ArrayD<T>) -> Result<Option<Tensor>> {
    let (elements, shape) = into_parts(result);
    Tensor::from_vec(elements, shape, &Device::Cpu).map(Some)
}
