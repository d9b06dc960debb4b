//! Prints how long each kind of GPU call takes to return. With a real driver, that includes the driver's time.

use std::iter::zip;
use std::sync::Arc;
use std::time::Instant;

use fused_kernel::Error;
use fused_kernel::cuda::Deferred;
use fused_kernel::cuda::cudarc::driver::CudaStream;
use fused_kernel::prelude::*;

const ROWS: usize = 64;
const COLUMNS: usize = 4095;
const VOCABULARY: usize = 50_257;
/// The calls that are timed together. A driver's queue holds them all.
const CALLS: u32 = 100;
const ROUNDS: usize = 10;
/// How often the whole table is timed, so that a spell of noise spoils no figure.
const PASSES: usize = 20;

#[fused_kernel(reduce)]
fn axpby(a: f32, x: f32, b: f32, y: f32) -> f32 {
    a * x + b * y
}

#[fused_kernel]
fn adam(p: &mut f32, m: &mut f32, v: &mut f32, g: f32, rate: f32, beta1: f32, beta2: f32) {
    *m += (1.0 - beta1) * (g - *m);
    *v += (1.0 - beta2) * (g * g - *v);
    *p -= rate * *m / (v.sqrt() + 1e-8);
}

#[fused_kernel(grad(x, w, b))]
fn layer_norm(x: &[f32], w: &[f32], b: &[f32], eps: f32, #[out] y: &mut [f32]) {
    let n = x.len() as f32;
    let mean = x.iter().sum::<f32>() / n;
    let variance = x.iter().map(|v| (v - mean) * (v - mean)).sum::<f32>() / n;
    let scale = 1.0 / (variance + eps).sqrt();
    for i in 0..x.len() {
        y[i] = (x[i] - mean) * scale * w[i] + b[i];
    }
}

#[fused_kernel]
fn embedding(id: u32, #[dim(v, n)] table: ArrayView2<f32>, #[out] y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] = table[[id as usize, i]];
    }
}

/// The least mean time of a round of calls, in nanoseconds.
fn time(stream: &CudaStream, mut call: impl FnMut() -> Result<(), Error>) -> Result<u128, Error> {
    let mut best = u128::MAX;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| call())?;
        best = best.min((start.elapsed() / CALLS).as_nanos());
        stream.synchronize()?;
    }
    Ok(best)
}

fn times(on: &Arc<CudaStream>) -> Result<Vec<(&'static str, u128)>, Error> {
    let zeros = |shape: &[usize]| on.zeros::<f32>(shape);
    let (matrix, row) = (|| zeros(&[ROWS, COLUMNS]), || zeros(&[COLUMNS]));
    let (x, mut y, mut m, mut v) = (matrix()?, matrix()?, matrix()?, matrix()?);
    let (w, mut dw, mut db, mut total) = (row()?, row()?, row()?, zeros(&[])?);
    let (long, mut normed) = (zeros(&[VOCABULARY])?, zeros(&[VOCABULARY])?);
    let (ids, deferred) = (on.zeros::<u32>(&[ROWS])?, Deferred::new(on)?);
    let mut len = 0;

    let mut times = Vec::new();
    let mut add = |name, call: &mut dyn FnMut() -> Result<(), Error>| {
        time(on, call).map(|time| times.push((name, time)))
    };
    add("`map_into`, 3 arrays", &mut || {
        axpby::on(on).map_into(2.0, &x, 3.0, &x, &mut y)
    })?;
    add("`map`, and dropping its result", &mut || {
        axpby::on(on).map(2.0, &x, 3.0, &w).map(drop)
    })?;
    add("Adam, 4 arrays", &mut || {
        adam::on(on).map(&mut y, &mut m, &mut v, &x, 1e-3, 0.9, 0.999)
    })?;
    add("a sum", &mut || {
        axpby::on(on).reduce_into(Sum, .., 2.0, &x, 3.0, &x, &mut total)
    })?;
    add("`layer_norm`", &mut || {
        layer_norm::on(on).map_into(&x, &w, &w, 1e-5, &mut y)
    })?;
    add("the same on one row of 50,257", &mut || {
        layer_norm::on(on).map_into(&long, &long, &long, 1e-5, &mut normed)
    })?;
    add("its gradient, `vjp_into`", &mut || {
        layer_norm::on(on).vjp_into(&x, &w, &w, 1e-5, &x, (&mut y, &mut dw, &mut db))
    })?;
    add("its gradient, `vjp`", &mut || {
        layer_norm::on(on).vjp(&x, &w, &w, 1e-5, &x).map(drop)
    })?;
    add("`embedding` on a `Deferred`", &mut || {
        embedding::on(&deferred).map_into(&ids, &x, &mut y)
    })?;
    add("`map_into` at a new length each time", &mut || {
        len = len % VOCABULARY + 1;
        let (from, mut to) = (long.as_slice(), normed.as_slice_mut());
        axpby::on(on).map_into(2.0, from.slice(..len), 3.0, 1.0, to.slice_mut(..len))
    })?;
    Ok(times)
}

fn main() -> Result<(), Error> {
    let stream = fused_kernel::cuda::stream(0)?;
    let mut best = Vec::new();
    for _ in 0..PASSES {
        let alone = times(&stream)?;
        // While a second stream exists, cudarc records an event for each use of an array.
        let tracked = times(&stream.context().new_stream()?)?;
        best.resize(alone.len(), ("", u128::MAX, u128::MAX));
        for (best, ((name, alone), (_, tracked))) in best.iter_mut().zip(zip(alone, tracked)) {
            *best = (name, best.1.min(alone), best.2.min(tracked));
        }
    }
    println!("| Call | One stream, ns | With cudarc's events, ns |\n|---|---|---|");
    for (name, alone, tracked) in best {
        println!("| {name} | {alone} | {tracked} |");
    }
    Ok(())
}
