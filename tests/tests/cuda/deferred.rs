//! Calls that can fail, but do not wait.

use std::sync::Arc;

use fused_kernel::Error;
use fused_kernel::cuda::Deferred;
use fused_kernel::cuda::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use fused_kernel::cuda::cudarc::driver::{CudaGraph, CudaStream};
use fused_kernel::ndarray::{Array1, Array2, array};
use fused_kernel::prelude::*;
use fused_kernel::tape::Tape;
use fused_kernel_tests::{assert_near, noise};
use fused_test_driver::TestDriver;

use crate::costs;
use crate::kernels::{cache_write, embedding, product, quotient, rms_norm, swiglu};
use crate::streams::fresh_stream;

fn capture(stream: &Arc<CudaStream>, work: impl FnOnce() -> Result<(), Error>) -> CudaGraph {
    let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
    stream.begin_capture(mode).unwrap();
    work().unwrap();
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    stream.end_capture(flags).unwrap().unwrap()
}

/// The kernel and the index of the failure that `check` gives.
fn failure(gpu: &Deferred) -> Option<(&'static str, usize)> {
    match gpu.check() {
        Ok(()) => None,
        Err(Error::Failed { kernel, index, .. }) => Some((kernel, index)),
        Err(other) => panic!("{other}"),
    }
}

#[fused_kernel]
fn rope(x: &mut [f32], position: i64, #[dim(p, h)] angles: ArrayView2<f32>) {
    for i in 0..angles.ncols() {
        let (sin, cos) = angles[[position as usize, i]].sin_cos();
        let (a, b) = (x[2 * i], x[2 * i + 1]);
        (x[2 * i], x[2 * i + 1]) = (a * cos - b * sin, b * cos + a * sin);
    }
}

#[fused_kernel]
fn attend(q: &[f32], cache: ArrayView2<f16>, last: i64, #[out] o: &mut [f32]) {
    let (mut top, mut total) = (f32::NEG_INFINITY, 0.0);
    for t in 0..last as usize + 1 {
        let score: f32 = (0..q.len()).map(|i| q[i] * cache[[t, i]].to_f32()).sum();
        let next = top.max(score);
        let (old, new) = ((top - next).exp(), (score - next).exp());
        for i in 0..o.len() {
            o[i] = o[i] * old + new * cache[[t, i]].to_f32();
        }
        (top, total) = (next, total * old + new);
    }
    o.iter_mut().for_each(|v| *v /= total);
}

/// A decoder's layer for two sequences, without its matrix products. They share one cache.
struct Decoder<B: Backend> {
    tokens: B::Array<u32>,
    positions: B::Array<i64>,
    table: B::Array<f32>,
    weights: B::Array<f32>,
    angles: B::Array<f32>,
    cache: B::Array<f16>,
    out: B::Array<f32>,
}

impl<B: Backend> Decoder<B> {
    fn new(on: B) -> Result<Self, Error> {
        Ok(Self {
            tokens: on.zeros(&[2])?,
            positions: on.zeros(&[2])?,
            table: on.upload(&noise::<f32, _>((50, 64), 1))?,
            weights: on.upload(&noise::<f32, _>(64, 2))?,
            angles: on.upload(&noise::<f32, _>((8, 32), 3))?,
            cache: on.zeros(&[8, 64])?,
            out: on.zeros(&[2, 64])?,
        })
    }

    fn step(&mut self, on: B) -> Result<(), Error> {
        let x = embedding::on(on).map(&self.tokens, &self.table)?;
        let mut q = rms_norm::on(on).map(&x, &self.weights, 1e-5)?;
        rope::on(on).map(&mut q, &self.positions, &self.angles)?;
        cache_write::on(on).map(&q, &self.positions, &mut self.cache)?;
        let seen = attend::on(on).map(&q, &self.cache, &self.positions)?;
        swiglu::on(on).map_into(&seen, &x, &mut self.out)
    }
}

#[test]
fn a_decoders_step_is_one_graph() -> Result<(), Error> {
    let stream = fresh_stream();
    let gpu = Deferred::new(&stream)?;
    let (mut decoder, mut plain) = (Decoder::new(&gpu)?, Decoder::new(Reference)?);
    let graph = capture(&stream, || decoder.step(&gpu));
    let replay = |decoder: &mut Decoder<&Deferred>, tokens: [u32; 2], positions: [i64; 2]| {
        stream.memcpy_htod(&tokens, &mut decoder.tokens.as_slice_mut())?;
        stream.memcpy_htod(&positions, &mut decoder.positions.as_slice_mut())?;
        graph.launch()
    };
    for (tokens, positions) in [([7, 49], [0, 1]), ([0, 7], [2, 3]), ([21, 3], [5, 4])] {
        replay(&mut decoder, tokens, positions)?;
        plain.tokens = Array1::from_iter(tokens).into_dyn();
        plain.positions = Array1::from_iter(positions).into_dyn();
        plain.step(Reference)?;
        assert_near(&stream.download(&decoder.out)?, &plain.out, 2e-3);
    }
    assert_eq!(failure(&gpu), None);

    // The first replay that fails counts, and in it the first call.
    replay(&mut decoder, [1, 50], [8, 6])?;
    replay(&mut decoder, [50, 1], [6, 7])?;
    assert_eq!(failure(&gpu), Some(("embedding", 1)));
    replay(&mut decoder, [1, 2], [6, 1 << 40])?;
    assert_eq!(failure(&gpu), Some(("rope", 1)));
    assert_eq!(failure(&gpu), None);

    if let Some(driver) = TestDriver::loaded() {
        assert_eq!(costs(driver, || decoder.step(&gpu).unwrap())[2], 0);
    }
    Ok(())
}

#[test]
fn a_graph_outlives_its_deferred() -> Result<(), Error> {
    let stream = fresh_stream();
    let (gpu, mut out) = (Deferred::new(&stream)?, stream.zeros::<i32>(&[2])?);
    let divisors = stream.upload(&array![0, 4])?;
    let graph = capture(&stream, || {
        let refused = gpu.check().unwrap_err().to_string();
        assert!(refused.ends_with("during graph capture"), "{refused}");
        quotient::on(&gpu).map_into(12, &divisors, &mut out)
    });
    drop(gpu);
    let next = Deferred::new(&stream)?;
    graph.launch()?;
    assert_eq!(stream.download(&out)?[1], 3);
    next.check()
}

#[test]
fn a_tape_defers_both_ways() -> Result<(), Error> {
    let stream = fresh_stream();
    let gpu = Deferred::new(&stream)?;
    let tape = Tape::new(&gpu);
    let table = tape.variable(stream.upload(&Array2::<f32>::ones((3, 2)))?);
    let gradient = |ids: Array1<u32>| {
        let rows = embedding::on(&tape).map(tape.constant(stream.upload(&ids)?), &table)?;
        let loss = product::on(&tape).reduce(Sum, .., rows, 2.0)?;
        stream.download(tape.backward(loss, &table)?.get(&table)?)
    };
    let expected = array![[2.0, 2.0], [0.0, 0.0], [4.0, 4.0]].into_dyn();
    assert_eq!(
        (gradient(array![2, 0, 2])?, failure(&gpu)),
        (expected, None)
    );
    gradient(array![2, 3])?;
    assert_eq!(failure(&gpu), Some(("embedding", 1)));
    Ok(())
}
