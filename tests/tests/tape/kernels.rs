//! The kernels and the outside operation that the tests record.

use fused_kernel::HostMemory;
use fused_kernel::ndarray::{Array2, ArrayD, ArrayViewD, Ix2};
use fused_kernel::prelude::*;
use fused_kernel::tape::{Tape, Var};

#[fused_kernel(types(Real = [f32, f64]), storage(f16, bf16), grad, reduce)]
pub(crate) fn product(a: Real, b: Real) -> Real {
    a * b
}

/// One step of a gated memory: the new state, and the output.
#[fused_kernel(grad)]
pub(crate) fn cell(keep: f64, new: f64, show: f64, state: f64) -> (f64, f64) {
    let state = sigmoid(keep) * state + new.tanh();
    (state, show * state)
}

#[fused_kernel(grad, reduce)]
pub(crate) fn scaled_row(x: &[f64], k: f64, #[out] y: &mut [f64]) -> f64 {
    for i in 0..x.len() {
        y[i] = x[i] * k;
    }
    x.iter().map(|v| v * v).sum()
}

#[fused_kernel(grad, reduce)]
pub(crate) fn half_square(x: f16) -> f16 {
    x * x
}

#[fused_kernel(grad(x), reduce)]
pub(crate) fn dropout(x: f64, p: f64, rng: &mut Rng) -> f64 {
    if rng.uniform::<f64>() < p {
        0.0
    } else {
        x / (1.0 - p)
    }
}

#[fused_kernel]
pub(crate) fn doubled(x: f64) -> f64 {
    2.0 * x
}

#[fused_kernel]
pub(crate) fn is_positive(x: f64) -> bool {
    x > 0.0
}

#[fused_kernel]
pub(crate) fn descend(w: &mut f64, gradient: f64, rate: f64) {
    *w -= rate * gradient;
}

/// ndarray's own product gives other bits on a CPU without FMA.
fn dot(a: ArrayViewD<f64>, b: ArrayViewD<f64>) -> ArrayD<f64> {
    let [a, b] = [a.view(), b.view()].map(|matrix| matrix.into_dimensionality::<Ix2>().unwrap());
    let element = |(row, column)| (&a.row(row) * &b.column(column)).sum();
    Array2::from_shape_fn((a.nrows(), b.ncols()), element).into_dyn()
}

pub(crate) fn matmul<B: Backend<Memory = HostMemory, Array<f64> = ArrayD<f64>>>(
    tape: &Tape<B>,
    a: &Var<f64>,
    b: &Var<f64>,
) -> Var<f64> {
    tape.record::<f64, f64, 2>([a, b], dot(a.value(), b.value()), |step| {
        let ([a, b], dy) = (step.inputs, step.cotangent);
        assert!(dy.is_standard_layout());
        Ok([
            step.wanted[0].then(|| dot(dy.view(), b.t())),
            step.wanted[1].then(|| dot(a.t(), dy.view())),
        ])
    })
}
