//! The workloads on a GPU, beside a device copy and PyTorch.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bytemuck::Pod;
use fused_kernel::cuda::cudarc::driver::CudaStream;
use fused_kernel::prelude::*;
use fused_kernel::{Element, Error};
use fused_kernel_benches::best_seconds;
use ndarray::ArrayViewD;

use crate::check::expected;
use crate::kernels::exact as k;
use crate::measure::{ROUNDS, Row};
use crate::options::Options;
use crate::report;
use crate::workloads::{DROPPED, SEED, WINDOW, Way, Workload};
use fused_kernel_benches::data::Tensor;
use fused_kernel_benches::peers::Peers;

type Stream<'a> = &'a Arc<CudaStream>;

/// How many calls are queued between waits, so that a wait's latency does not count.
const QUEUED: usize = 10;

pub(crate) fn run(options: &Options) -> Result<()> {
    let stream = fused_kernel::cuda::stream(0)?;
    let mut peers = if options.peers {
        Peers::on_gpu()?
    } else {
        None
    };
    let mut rows = Vec::new();
    for &size in &options.sizes {
        for &workload in &options.workloads {
            let name = format!("{} at {}", workload.name, report::size_name(size));
            eprintln!("{name}");
            rows.push(
                measure(&stream, workload, size, options.seconds, peers.as_mut()).context(name)?,
            );
        }
    }
    let versions = peers.map_or(String::new(), |peers| format!(" {}.", peers.versions));
    println!(
        "{}.{versions}\n",
        stream.context().name().map_err(Error::from)?
    );
    print!("{}", report::large(&report::by_size(&rows)));
    Ok(())
}

fn measure(
    stream: Stream,
    workload: &'static Workload,
    size: usize,
    budget: f64,
    mut peers: Option<&mut Peers>,
) -> Result<Row> {
    let job = &mut *(workload.make)(size);
    let expected = expected(workload.name, job)?;
    job.reset();
    let (inputs, mut outputs) = (
        Arrays::upload(stream, &job.inputs())?,
        Arrays::upload(stream, &job.outputs())?,
    );
    launch(stream, workload.name, &inputs, &mut outputs)?;
    expected
        .check_samples(&outputs.download(stream)?, &vec![1; job.outputs().len()])
        .context("the GPU disagrees with the plain loop")?;

    let forms = peers
        .as_mut()
        .map(|peers| peers.load(workload.name, &job.inputs(), &expected));
    let mut row = Row::new(
        workload,
        size,
        vec![Way::Fused],
        forms.transpose()?.unwrap_or_default(),
    );
    let (from, mut to) = (
        stream.zeros::<u8>(&[job.bytes() / 2])?,
        stream.zeros::<u8>(&[job.bytes() / 2])?,
    );
    for _ in 0..ROUNDS {
        let ours = seconds(stream, budget, || {
            launch(stream, workload.name, &inputs, &mut outputs)
        })?;
        let copy = seconds(stream, budget, || {
            Ok(stream
                .memcpy_dtod(&from.as_slice(), &mut to.as_slice_mut())
                .map_err(Error::from)?)
        })?;
        (row.ways[0].1, row.copy) = (row.ways[0].1.min(ours), row.copy.min(copy));
        if let Some(peers) = &mut peers {
            row.time_peers(peers, budget)?;
        }
    }
    Ok(row)
}

fn seconds(stream: Stream, budget: f64, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut batch = || {
        (0..QUEUED).try_for_each(|_| call())?;
        anyhow::Ok(stream.synchronize().map_err(Error::from)?)
    };
    batch()?;
    Ok(best_seconds(budget, batch) / QUEUED as f64)
}

/// A workload's arrays on the device, grouped by element type, each group in its original order.
#[derive(Default)]
struct Arrays {
    bytes: Vec<DeviceArray<u8>>,
    singles: Vec<DeviceArray<f32>>,
    doubles: Vec<DeviceArray<f64>>,
}

impl Arrays {
    fn upload(stream: Stream, tensors: &[&dyn Tensor]) -> Result<Self> {
        fn copy<T: Element + Pod>(stream: Stream, tensor: &dyn Tensor) -> Result<DeviceArray<T>> {
            Ok(stream.upload(&ArrayViewD::from_shape(
                tensor.dims(),
                bytemuck::cast_slice(tensor.bytes()),
            )?)?)
        }
        let mut arrays = Self::default();
        for &tensor in tensors {
            match tensor.dtype() {
                "uint8" => arrays.bytes.push(copy(stream, tensor)?),
                "float32" => arrays.singles.push(copy(stream, tensor)?),
                _ => arrays.doubles.push(copy(stream, tensor)?),
            }
        }
        Ok(arrays)
    }

    fn download(&self, stream: Stream) -> Result<Vec<Vec<f64>>> {
        let singles = self
            .singles
            .iter()
            .map(|array| Ok(stream.download(array)?.values(1)));
        let doubles = self
            .doubles
            .iter()
            .map(|array| Ok(stream.download(array)?.values(1)));
        singles.chain(doubles).collect()
    }
}

fn launch(on: Stream, workload: &str, inputs: &Arrays, outputs: &mut Arrays) -> Result<()> {
    let singles = (&inputs.singles[..], &mut outputs.singles[..]);
    let doubles = (&inputs.doubles[..], &mut outputs.doubles[..]);
    Ok(match (workload, singles, doubles) {
        ("axpby", ([x, y], [out]), _) => k::axpby::on(on).map_into(2.5, x, 0.5, y, out),
        ("bias_gelu", ([x, bias], [out]), _) => k::bias_gelu::on(on).map_into(x, bias, out),
        ("swiglu", ([gate, up], [out]), _) => k::swiglu::on(on).map_into(gate, up, out),
        ("lstm_cell", ([gates, cell], [hidden, next]), _) => {
            let [i, f, g, o] = gates.chunk::<4>(1)?;
            k::lstm_cell::on(on).map_into(i, f, g, o, cell, (hidden, next))
        }
        ("adamw", ([.., g], [p, m, v]), _) => k::adamw::on(on).map(p, m, v, g, 1e-3),
        ("black_scholes", _, ([s, x, t], [call, put])) => {
            k::black_scholes::on(on).map_into(s, x, t, 0.02, 0.3, (call, put))
        }
        ("haversine", _, ([lat1, lon1, lat2, lon2], [out])) => {
            k::haversine::on(on).map_into(lat1, lon1, lat2, lon2, out)
        }
        ("normalize_image", ([mean, scale], [out]), _) => k::normalize::on(on).map_into(
            &inputs.bytes[0],
            mean,
            scale,
            out.view_mut().permute(&[1, 2, 0])?,
        ),
        ("add_transposed", ([a, b], [out]), _) => k::add::on(on).map_into(a, b.view().t(), out),
        ("softmax", ([x], [p]), _) => k::softmax::on(on).map_into(x, p),
        ("layer_norm", ([x, w, b], [y]), _) => k::layer_norm::on(on).map_into(x, w, b, 1e-5, y),
        ("logistic_loss", ([z, y], [total]), _) => {
            k::logistic_loss::on(on).reduce_into(Sum, 0, z, y, total)
        }
        ("bias_gelu_backward", ([x, bias, dy], [dx, dbias]), _) => {
            k::bias_gelu::on(on).vjp_into(x, bias, dy, (dx, dbias))
        }
        ("layer_norm_backward", ([x, w, b, dy], [dx, dw, db]), _) => {
            k::layer_norm::on(on).vjp_into(x, w, b, 1e-5, dy, (dx, dw, db))
        }
        ("moving_mean", ([a], [y]), _) => k::moving_mean::on(on).map_into(a, WINDOW, y),
        ("dropout", ([x], [out]), _) => k::dropout::on(on).map_into(x, DROPPED, SEED, out),
        _ => bail!("it has no call for the GPU"),
    }?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::WORKLOADS;

    #[test]
    fn every_workload_agrees_with_its_plain_loop() -> Result<()> {
        let stream = fused_kernel::cuda::stream(0)?;
        for workload in WORKLOADS {
            let row = measure(&stream, workload, 4096, 0.0, None).context(workload.name)?;
            assert!(row.seconds(Way::Fused).is_finite() && row.copy.is_finite());
        }
        Ok(())
    }
}
