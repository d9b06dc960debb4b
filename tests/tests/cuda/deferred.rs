//! Calls that can fail, but do not wait.

use std::sync::Arc;

use fused_kernel::Error;
use fused_kernel::cuda::Deferred;
use fused_kernel::cuda::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use fused_kernel::cuda::cudarc::driver::{CudaGraph, CudaStream};
use fused_kernel::ndarray::{Array1, Array2, array};
use fused_kernel::prelude::*;
use fused_kernel::tape::{Grads, Tape, Var};
use fused_kernel_tests::{assert_near, noise};
use fused_test_driver::{Setting, TestDriver};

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

#[fused_fn]
fn larger(a: [i64; 4], b: [i64; 4]) -> [i64; 4] {
    [
        a[0].max(b[0]),
        a[1].max(b[1]),
        a[2].max(b[2]),
        a[3].max(b[3]),
    ]
}

#[fused_kernel(combine = larger)]
fn greatest_shares(total: i64, people: i64) -> [i64; 4] {
    [total / people, total % people, total, people]
}

#[test]
fn a_combine_is_captured_and_fails_later() -> Result<(), Error> {
    let stream = fresh_stream();
    let gpu = Deferred::new(&stream)?;
    let (mut people, mut out) = (stream.zeros(&[2, 3])?, stream.zeros(&[2, 4])?);
    let graph = capture(&stream, || {
        greatest_shares::on(&gpu).combine_into(1, 20, &people, &mut out)
    });
    stream.memcpy_htod(&[3, 7, 4, 9, 1, 2], &mut people.as_slice_mut())?;
    graph.launch()?;
    let expected = array![[6, 6, 20, 7], [20, 2, 20, 9]].into_dyn();
    assert_eq!((stream.download(&out)?, failure(&gpu)), (expected, None));
    stream.memcpy_htod(&[3, 7, 4, 9, 0, 0], &mut people.as_slice_mut())?;
    graph.launch()?;
    assert_eq!(failure(&gpu), Some(("greatest_shares", 4)));
    Ok(())
}

#[test]
fn a_failure_in_a_later_slab_has_the_calls_index() -> Result<(), Error> {
    // A slab has 2^20 of these results, so it is one row. The test driver runs only the end of each.
    let (stream, len) = (fresh_stream(), (1 << 19) + 1);
    let gpu = Deferred::new(&stream)?;
    let mut people = Array2::ones((2, len));
    people[[1, len - 1]] = 0;
    let people = stream.upload(&people)?;
    TestDriver::loaded().map(|driver| driver.set(Setting::LastBlocks, 1));
    greatest_shares::on(&gpu).combine(0, 20, &people)?;
    assert_eq!(failure(&gpu), Some(("greatest_shares", 2 * len - 1)));
    Ok(())
}

#[fused_kernel]
fn descend(w: &mut f32, gradient: f32) {
    *w -= 0.25 * gradient;
}

#[test]
fn a_training_step_is_one_graph() -> Result<(), Error> {
    let stream = fresh_stream();
    let gpu = Deferred::new(&stream)?;
    let tape = Tape::new(&gpu);
    let mut table = tape.variable(stream.upload(&Array2::<f32>::ones((3, 2)))?);
    let mut ids = tape.constant(stream.upload(&array![2u32, 0, 2])?);
    let mut grads = Grads::new();
    let mut step = |ids: &Var<u32, _>| {
        let rows = embedding::on(&tape).map(ids, &table)?;
        let loss = product::on(&tape).reduce(Mean, .., &rows, 6.0)?;
        drop(rows);
        tape.backward_into(loss, &table, &mut grads)?;
        let gradient = grads.get(&table)?;
        descend::on(&gpu).map(table.value_mut()?, gradient)
    };
    step(&ids)?;
    let graph = capture(&stream, || step(&ids));
    graph.launch()?;
    let expected = array![[0.5, 0.5], [1.0, 1.0], [0.0, 0.0]].into_dyn();
    assert_eq!((tape.download(&table)?, failure(&gpu)), (expected, None));
    let bad = stream.upload(&array![0u32, 3, 1])?;
    copied::on(&gpu).map_into(&bad, ids.value_mut()?)?;
    graph.launch()?;
    assert_eq!(failure(&gpu), Some(("embedding", 1)));
    Ok(())
}

#[fused_kernel]
fn copied(id: u32) -> u32 {
    id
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
