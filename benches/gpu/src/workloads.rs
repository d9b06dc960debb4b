//! The arrays that both sides work on, and our call for each workload.

use fused_kernel::cuda::Deferred;
use fused_kernel::cuda::cudarc::driver::DevicePtr;
use fused_kernel::ndarray::{Array, Array1};
use fused_kernel::prelude::*;
use fused_kernel::{Element, Error};

use crate::kernels::*;

/// `x`, `y` and `out` are matrices, `w` and `b` are rows, and `ids` has a number of a row for each row.
pub(crate) struct Arrays<T> {
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    x: DeviceArray<T>,
    y: DeviceArray<T>,
    w: DeviceArray<T>,
    b: DeviceArray<T>,
    ids: DeviceArray<u32>,
    pixels: DeviceArray<u8>,
    out: DeviceArray<T>,
    dw: DeviceArray<T>,
    db: DeviceArray<T>,
    bins: DeviceArray<u32>,
    sum: DeviceArray<f32>,
    /// Where Triton's kernels leave partial sums.
    part: DeviceArray<f32>,
}

pub(crate) type Call<T> = fn(&Deferred, &mut Arrays<T>) -> Result<(), Error>;

pub(crate) trait Stored: Element + Into<f32> {
    const NAME: &str;
    /// Each workload's name, and our call.
    const WORKLOADS: &[(&str, Call<Self>)];

    fn of(value: f32) -> Self;
}

macro_rules! stored {
    ($($ty:ident $convert:expr;)*) => {$(
        impl Stored for $ty {
            const NAME: &str = stringify!($ty);
            const WORKLOADS: &[(&str, Call<Self>)] = &[
                ("axpby", |on, a| axpby::on(on).map_into(2.0, &a.x, 3.0, &a.y, &mut a.out)),
                ("swiglu", |on, a| swiglu::on(on).map_into(&a.x, &a.y, &mut a.out)),
                ("bias_gelu", |on, a| bias_gelu::on(on).map_into(&a.x, &a.b, &mut a.out)),
                ("bias_gelu_grad", |on, a| bias_gelu::on(on).vjp_into(&a.x, &a.b, &a.y, (&mut a.out, &mut a.db))),
                ("softmax", |on, a| softmax::on(on).map_into(&a.x, &mut a.out)),
                ("rms_norm", |on, a| rms_norm::on(on).map_into(&a.x, &a.w, 1e-5, &mut a.out)),
                ("layer_norm", |on, a| layer_norm::on(on).map_into(&a.x, &a.w, &a.b, 1e-5, &mut a.out)),
                ("layer_norm_grad", |on, a| {
                    let gradients = (&mut a.out, &mut a.dw, &mut a.db);
                    layer_norm::on(on).vjp_into(&a.x, &a.w, &a.b, 1e-5, &a.y, gradients)
                }),
                ("total", |on, a| total::on(on).reduce_into(Sum, [0, 1], &a.x, &mut a.sum)),
                ("add_transposed", |on, a| {
                    add::on(on).map_into(&a.x, a.y.view().reshape(&[a.cols, a.rows])?.t(), &mut a.out)
                }),
                ("blur", |on, a| blur::on(on).map_into(.., &a.x, &mut a.out)),
                ("histogram", |on, a| histogram::on(on).map(&a.pixels, &mut a.bins)),
                ("embedding", |on, a| embedding::on(on).map_into(&a.ids, &a.x, &mut a.out)),
                ("embedding_grad", |on, a| embedding::on(on).vjp_add_into(&a.ids, &a.x, &a.y, &mut a.out)),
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

impl<T: Stored> Arrays<T> {
    pub(crate) fn new(gpu: &Deferred, rows: usize, cols: usize) -> Result<Self, Error> {
        let noise = |seed, shape: &[usize]| {
            let value = |i| T::of(bits(seed, i) as f32 / u32::MAX as f32 * 6.0 - 3.0);
            let values = (0..shape.iter().product()).map(value).collect();
            gpu.upload(&Array::from_shape_vec(shape, values)?)
        };
        Ok(Self {
            rows,
            cols,
            x: noise(1, &[rows, cols])?,
            y: noise(2, &[rows, cols])?,
            w: noise(3, &[cols])?,
            b: noise(4, &[cols])?,
            ids: gpu.upload(&Array1::from_shape_fn(rows, |i| bits(5, i) % rows as u32))?,
            pixels: gpu.upload(&Array1::from_shape_fn(rows * cols, |i| bits(6, i) as u8))?,
            out: gpu.zeros(&[rows, cols])?,
            dw: gpu.zeros(&[cols])?,
            db: gpu.zeros(&[cols])?,
            bins: gpu.zeros(&[256])?,
            sum: gpu.zeros(&[])?,
            part: gpu.zeros(&[rows, cols])?,
        })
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
            ("embedding_grad" | "total", true) => gpu.download(&self.part)?,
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
