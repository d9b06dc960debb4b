//! The arrays that both sides work on, and our call for each workload.

use fused_kernel::cuda::Deferred;
use fused_kernel::cuda::cudarc::driver::DevicePtr;
use fused_kernel::ndarray::Array;
use fused_kernel::prelude::*;
use fused_kernel::{Element, Error};

use crate::kernels::*;

/// `x`, `y` and `out` are matrices, `w` and `b` are rows, and `ids` and `zeros` have a number of a row for each row.
pub(crate) struct Arrays<T> {
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    x: DeviceArray<T>,
    y: DeviceArray<T>,
    w: DeviceArray<T>,
    b: DeviceArray<T>,
    ids: DeviceArray<u32>,
    zeros: DeviceArray<u32>,
    pixels: DeviceArray<u8>,
    out: DeviceArray<T>,
    dw: DeviceArray<T>,
    db: DeviceArray<T>,
    bins: DeviceArray<u32>,
    sum: DeviceArray<f32>,
    /// Where Triton's kernels leave partial sums.
    part: DeviceArray<f32>,
}

/// The share of a table's rows that as many random `ids` hit: 1 - 1/e.
const HIT: f64 = 0.632;

type Call<T> = fn(&Deferred, &mut Arrays<T>) -> Result<(), Error>;

/// A workload's name, the matrices of `T` that it must move if it takes any, and our call.
pub(crate) struct Workload<T>(pub(crate) &'static str, f64, pub(crate) Call<T>);

impl<T> Workload<T> {
    /// The least traffic for each element.
    pub(crate) fn bytes(&self) -> f64 {
        (self.1 * size_of::<T>() as f64).max(1.0)
    }

    /// The most bytes to load for each element: each input once, or twice in a long row. A stencil and a scatter have no such bound.
    pub(crate) fn loaded_bytes(&self, cols: usize) -> Option<f64> {
        let written = if self.1 > 1.0 { size_of::<T>() } else { 0 };
        let once = self.bytes() - written as f64;
        match self.peer() {
            "blur" | "embedding_grad" | "one_token_grad" => None,
            "softmax" | "rms_norm" | "layer_norm" | "layer_norm_grad" if cols > 4096 => {
                Some(2.0 * once)
            }
            _ => Some(once),
        }
    }

    /// The name of Triton's kernel.
    pub(crate) fn peer(&self) -> &str {
        self.0.trim_start_matches("fast_")
    }
}

pub(crate) trait Stored: Element + Into<f32> {
    const NAME: &str;
    const WORKLOADS: &[Workload<Self>];

    fn of(value: f32) -> Self;
}

macro_rules! stored {
    ($($ty:ident $convert:expr;)*) => {$(
        impl Stored for $ty {
            const NAME: &str = stringify!($ty);
            const WORKLOADS: &[Workload<Self>] = &[
                Workload("axpby", 3.0, |on, a| axpby::on(on).map_into(2.0, &a.x, 3.0, &a.y, &mut a.out)),
                Workload("swiglu", 3.0, |on, a| swiglu::on(on).map_into(&a.x, &a.y, &mut a.out)),
                Workload("bias_gelu", 2.0, |on, a| bias_gelu::on(on).map_into(&a.x, &a.b, &mut a.out)),
                Workload("bias_gelu_grad", 3.0, |on, a| bias_gelu::on(on).vjp_into(&a.x, &a.b, &a.y, (&mut a.out, &mut a.db))),
                Workload("softmax", 2.0, |on, a| softmax::on(on).map_into(&a.x, &mut a.out)),
                Workload("rms_norm", 2.0, |on, a| rms_norm::on(on).map_into(&a.x, &a.w, 1e-5, &mut a.out)),
                Workload("layer_norm", 2.0, |on, a| layer_norm::on(on).map_into(&a.x, &a.w, &a.b, 1e-5, &mut a.out)),
                Workload("layer_norm_grad", 3.0, |on, a| {
                    let gradients = (&mut a.out, &mut a.dw, &mut a.db);
                    layer_norm::on(on).vjp_into(&a.x, &a.w, &a.b, 1e-5, &a.y, gradients)
                }),
                Workload("total", 1.0, |on, a| total::on(on).reduce_into(Sum, [0, 1], &a.x, &mut a.sum)),
                Workload("column_sums", 1.0, |on, a| total::on(on).reduce(Sum, 0, &a.x).map(drop)),
                Workload("row_sums", 1.0, |on, a| total::on(on).reduce(Sum, 1, &a.x).map(drop)),
                Workload("add_transposed", 3.0, |on, a| {
                    add::on(on).map_into(&a.x, a.y.view().reshape(&[a.cols, a.rows])?.t(), &mut a.out)
                }),
                Workload("blur", 2.0, |on, a| blur::on(on).map_into(.., &a.x, &mut a.out)),
                Workload("histogram", 0.0, |on, a| histogram::on(on).map(&a.pixels, &mut a.bins)),
                Workload("embedding", 2.0, |on, a| embedding::on(on).map_into(&a.ids, &a.x, &mut a.out)),
                Workload("embedding_grad", 1.0 + 2.0 * HIT, |on, a| embedding::on(on).vjp_add_into(&a.ids, &a.x, &a.y, &mut a.out)),
                Workload("fast_embedding_grad", 1.0 + 2.0 * HIT, |on, a| {
                    fast_embedding::on(on).vjp_add_into(&a.ids, &a.x, &a.y, &mut a.out)
                }),
                Workload("one_token_grad", 1.0, |on, a| embedding::on(on).vjp_add_into(&a.zeros, &a.x, &a.y, &mut a.out)),
            ];

            fn of(value: f32) -> Self {
                $convert(value)
            }
        }
    )*};
}

stored! {
    f32 f32::from;
    bf16 bf16::from_f32;
}

/// Scattered bits, which depend on `seed` and on `index`.
fn bits(seed: u64, index: usize) -> u32 {
    let mixed = (index as u64 + (seed << 40)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as u32
}

/// The element at `index` of the input with this name, if `ids` and `pixels` are cast to their types.
pub(crate) fn input(name: &str, rows: usize, index: usize) -> f32 {
    let bits = bits(name.as_bytes()[0].into(), index);
    match name {
        "ids" => (bits % rows as u32) as f32,
        "pixels" => f32::from(bits as u8),
        _ => bits as f32 / u32::MAX as f32 * 6.0 - 3.0,
    }
}

impl<T: Stored> Arrays<T> {
    /// All are zero.
    pub(crate) fn new(gpu: &Deferred, rows: usize, cols: usize) -> Result<Self, Error> {
        Ok(Self {
            rows,
            cols,
            x: gpu.zeros(&[rows, cols])?,
            y: gpu.zeros(&[rows, cols])?,
            w: gpu.zeros(&[cols])?,
            b: gpu.zeros(&[cols])?,
            ids: gpu.zeros(&[rows])?,
            zeros: gpu.zeros(&[rows])?,
            pixels: gpu.zeros(&[rows * cols])?,
            out: gpu.zeros(&[rows, cols])?,
            dw: gpu.zeros(&[cols])?,
            db: gpu.zeros(&[cols])?,
            bins: gpu.zeros(&[256])?,
            sum: gpu.zeros(&[])?,
            part: gpu.zeros(&[rows, cols])?,
        })
    }

    pub(crate) fn upload_inputs(&mut self, gpu: &Deferred) -> Result<(), Error> {
        let rows = self.rows;
        let values = |name, shape: &[usize]| {
            let values = (0..shape.iter().product()).map(|index| input(name, rows, index));
            Array::from_shape_vec(shape, values.collect())
        };
        for (name, array) in [
            ("x", &mut self.x),
            ("y", &mut self.y),
            ("w", &mut self.w),
            ("b", &mut self.b),
        ] {
            *array = gpu.upload(&values(name, array.shape())?.mapv(T::of))?;
        }
        self.ids = gpu.upload(&values("ids", self.ids.shape())?.mapv(|id| id as u32))?;
        self.pixels =
            gpu.upload(&values("pixels", self.pixels.shape())?.mapv(|value| value as u8))?;
        Ok(())
    }

    /// The address or the size that a peer's parameter of this name gets.
    pub(crate) fn argument(&self, gpu: &Deferred, name: &str) -> Option<u64> {
        fn address<T: Element>(gpu: &Deferred, array: &DeviceArray<T>) -> u64 {
            array.as_slice().device_ptr(gpu.stream()).0
        }
        Some(match name {
            "x" => address(gpu, &self.x),
            "y" => address(gpu, &self.y),
            "w" => address(gpu, &self.w),
            "b" => address(gpu, &self.b),
            "ids" => address(gpu, &self.ids),
            "zeros" => address(gpu, &self.zeros),
            "pixels" => address(gpu, &self.pixels),
            "out" => address(gpu, &self.out),
            "bins" => address(gpu, &self.bins),
            "part" => address(gpu, &self.part),
            "rows" => self.rows as u64,
            "cols" => self.cols as u64,
            "n" => (self.rows * self.cols) as u64,
            _ => return None,
        })
    }

    /// What one side has computed in a workload. It leaves zeros in its place.
    pub(crate) fn take_results(
        &mut self,
        gpu: &Deferred,
        workload: &str,
        by_peer: bool,
    ) -> Result<Vec<f32>, Error> {
        let results = match (workload, by_peer) {
            ("histogram", _) => gpu.download(&self.bins)?.mapv(|count| count as f32),
            ("embedding_grad" | "fast_embedding_grad" | "one_token_grad" | "total", true) => {
                gpu.download(&self.part)?
            }
            ("total", false) => gpu.download(&self.sum)?,
            _ => gpu.download(&self.out)?.mapv(T::into),
        };
        self.out = gpu.zeros(self.out.shape())?;
        self.part = gpu.zeros(self.part.shape())?;
        self.bins = gpu.zeros(self.bins.shape())?;
        Ok(match workload {
            "total" => vec![results.sum()],
            _ => results.into_iter().collect(),
        })
    }
}
