//! The kernels as candle custom ops.
//!
//! Each takes CPU tensors of `f32`, `f16` or `bf16` with any strides, reads them where they lie,
//! and takes part in `Tensor::backward` through its kernel's `vjp`. There is no second derivative.

mod buffers;

use candle_core::backend::BackendStorage;
use candle_core::{
    CpuStorage, CustomOp1, CustomOp2, CustomOp3, Error, Layout, Result, Shape, Tensor, bail,
};

use crate::kernels;
use buffers::{Locked, gradient, output, view, with_float};

/// `silu(gate) * up`, broadcast.
pub fn swiglu(gate: &Tensor, up: &Tensor) -> Result<Tensor> {
    gate.apply_op2(up, SwiGlu)
}

struct SwiGlu;

impl CustomOp2 for SwiGlu {
    fn name(&self) -> &'static str {
        "swiglu"
    }

    fn cpu_fwd(
        &self,
        gate: &CpuStorage,
        gate_layout: &Layout,
        up: &CpuStorage,
        up_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        with_float!(self, gate.dtype(), T => {
            let (gate, up) = (view::<T>(gate, gate_layout)?, view::<T>(up, up_layout)?);
            kernels::swiglu::map(gate, up).map(output).map_err(Error::wrap)
        })
    }

    fn bwd(
        &self,
        gate: &Tensor,
        up: &Tensor,
        y: &Tensor,
        dy: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let [gate, up, dy] = [gate, up, dy].map(Locked::new);
        with_float!(self, y.dtype(), T => {
            let (dgate, dup) = kernels::swiglu::vjp(gate.view::<T>()?, up.view()?, dy.view()?)
                .map_err(Error::wrap)?;
            Ok((gradient(dgate)?, gradient(dup)?))
        })
    }
}

/// RMS normalisation along the last axis.
pub fn rms_norm(x: &Tensor, weight: &Tensor, eps: f32) -> Result<Tensor> {
    x.apply_op2(weight, RmsNorm { eps })
}

struct RmsNorm {
    eps: f32,
}

impl CustomOp2 for RmsNorm {
    fn name(&self) -> &'static str {
        "rms_norm"
    }

    fn cpu_fwd(
        &self,
        x: &CpuStorage,
        x_layout: &Layout,
        weight: &CpuStorage,
        weight_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        with_float!(self, x.dtype(), T => {
            let (x, weight) = (view::<T>(x, x_layout)?, view::<T>(weight, weight_layout)?);
            kernels::rms_norm::map(x, weight, self.eps).map(output).map_err(Error::wrap)
        })
    }

    fn bwd(
        &self,
        x: &Tensor,
        weight: &Tensor,
        y: &Tensor,
        dy: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let [x, weight, dy] = [x, weight, dy].map(Locked::new);
        with_float!(self, y.dtype(), T => {
            let (dx, dweight) =
                kernels::rms_norm::vjp(x.view::<T>()?, weight.view()?, self.eps, dy.view()?)
                    .map_err(Error::wrap)?;
            Ok((gradient(dx)?, gradient(dweight)?))
        })
    }
}

/// Rotary embedding, which pairs the two halves of the last axis. `cos` and `sin` broadcast to one half.
pub fn rope(x: &Tensor, cos: &Tensor, sin: &Tensor) -> Result<Tensor> {
    x.apply_op3(cos, sin, Rope)
}

struct Rope;

impl CustomOp3 for Rope {
    fn name(&self) -> &'static str {
        "rope"
    }

    fn cpu_fwd(
        &self,
        x: &CpuStorage,
        x_layout: &Layout,
        cos: &CpuStorage,
        cos_layout: &Layout,
        sin: &CpuStorage,
        sin_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        with_float!(self, x.dtype(), T => {
            let x = view::<T>(x, x_layout)?;
            let (cos, sin) = (view::<T>(cos, cos_layout)?, view::<T>(sin, sin_layout)?);
            kernels::rope::map(x, cos, sin).map(output).map_err(Error::wrap)
        })
    }

    fn bwd(
        &self,
        x: &Tensor,
        cos: &Tensor,
        sin: &Tensor,
        y: &Tensor,
        dy: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let [x, cos, sin, dy] = [x, cos, sin, dy].map(Locked::new);
        with_float!(self, y.dtype(), T => {
            let (dx, dcos, dsin) =
                kernels::rope::vjp(x.view::<T>()?, cos.view()?, sin.view()?, dy.view()?)
                    .map_err(Error::wrap)?;
            Ok((gradient(dx)?, gradient(dcos)?, gradient(dsin)?))
        })
    }
}

/// The softmax of `scale * scores`, of shape `[.., queries, keys]`, in which no query sees a later key.
/// The queries are the last of the keys' positions.
pub fn causal_softmax(scores: &Tensor, scale: f32) -> Result<Tensor> {
    let (queries, keys) = match *scores.dims() {
        [.., queries, keys] if queries <= keys => (queries, keys),
        ref shape => {
            bail!("causal_softmax needs a key for each query, but the scores are {shape:?}")
        }
    };
    let positions = (keys - queries..keys).collect();
    scores.apply_op1(CausalSoftmax { positions, scale })
}

struct CausalSoftmax {
    positions: Vec<usize>,
    scale: f32,
}

impl CustomOp1 for CausalSoftmax {
    fn name(&self) -> &'static str {
        "causal_softmax"
    }

    fn cpu_fwd(&self, scores: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        with_float!(self, scores.dtype(), T => {
            kernels::causal_softmax::map(view::<T>(scores, layout)?, &self.positions, self.scale)
                .map(output)
                .map_err(Error::wrap)
        })
    }

    fn bwd(&self, scores: &Tensor, p: &Tensor, dp: &Tensor) -> Result<Option<Tensor>> {
        let [scores, dp] = [scores, dp].map(Locked::new);
        with_float!(self, p.dtype(), T => {
            kernels::causal_softmax::vjp(scores.view::<T>()?, &self.positions, self.scale, dp.view()?)
                .map_err(Error::wrap)
                .and_then(gradient)
        })
    }
}
