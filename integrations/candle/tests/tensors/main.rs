//! Kernels on candle's tensors, against candle's own operations and its autograd.
//!
//! What is expected is computed on the CPU. The kernels run on a GPU if candle has CUDA, as in `tests/candle-cuda`.

mod allocations;
mod errors;
mod gradients;
mod kernels;
mod values;
mod writes;

use std::fmt::Display;
use std::sync::LazyLock;

use fused_kernel_candle::candle_core::{D, DType, Device, NdArray, Result, Tensor};

static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::cuda_if_available(0).unwrap());

/// The tensor on the device under test, with the same strides and offset.
fn sent(tensor: &Tensor) -> Tensor {
    tensor.to_device(&DEVICE).unwrap()
}

fn tensor(values: impl NdArray) -> Tensor {
    Tensor::new(values, &DEVICE).unwrap()
}

fn in_f64(tensor: &Tensor) -> Tensor {
    let on_host = tensor.to_device(&Device::Cpu).unwrap();
    on_host.to_dtype(DType::F64).unwrap()
}

/// The elements in row-major order.
fn elements(tensor: &Tensor) -> Vec<f64> {
    in_f64(tensor).flatten_all().unwrap().to_vec1().unwrap()
}

/// Values in -2..2 on the CPU, which differ with `seed`.
fn noise(shape: &[usize], seed: usize, dtype: DType) -> Tensor {
    let values = (0..shape.iter().product()).map(|i: usize| 2.0 * ((i * i + seed) as f64).sin());
    let values = Tensor::from_vec(values.collect(), shape, &Device::Cpu).unwrap();
    values.to_dtype(dtype).unwrap()
}

type Arrange = fn(&Tensor) -> Result<Tensor>;

/// Differentiable ways to give a tensor other strides. The last also changes its values.
const LAYOUTS: [Arrange; 4] = [
    |x| Ok(x.clone()),
    |x| {
        let last = x.rank() - 1;
        x.transpose(0, last)?.contiguous()?.transpose(0, last)
    },
    |x| {
        let padded = x.pad_with_zeros(D::Minus1, 3, 2)?.contiguous()?;
        padded.narrow(D::Minus1, 3, x.dim(D::Minus1)?)
    },
    |x| x.narrow(0, 1, 1)?.broadcast_as(x.shape()),
];

/// Allows two roundings of the largest element in a narrow type, and a few dozen in a wide one.
#[track_caller]
fn assert_close(got: &Tensor, wanted: &Tensor) {
    assert_eq!(got.dims(), wanted.dims());
    let tolerance = match got.dtype() {
        DType::BF16 => 8e-3,
        DType::F16 => 1e-3,
        DType::F32 => 3e-6,
        _ => 1e-14,
    };
    let (got, wanted) = (elements(got), elements(wanted));
    let bound = tolerance * wanted.iter().fold(0.0, |most, it| it.abs().max(most));
    for (i, (got, wanted)) in got.iter().zip(&wanted).enumerate() {
        assert!(
            (got - wanted).abs() <= bound,
            "{got} is not {wanted}, at {i}"
        );
    }
}

#[track_caller]
fn assert_refused<T>(outcome: std::result::Result<T, impl Display>, message: &str) {
    let said = outcome.err().expect("it must be refused").to_string();
    assert!(said.contains(message), "{said}");
}
