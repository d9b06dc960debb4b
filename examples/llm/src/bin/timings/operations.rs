//! Single kernels beside candle's own operations, on SmolLM2-135M's shapes.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use candle_core::{DType, Device, Tensor};
use fused_kernel::Seed;
use fused_kernel_candle::Candle;
use llm::kernels::{attend, causal_softmax, rms_norm, rope, sample, swiglu};

const HIDDEN: usize = 576;
const INNER: usize = 1536;
const HEADS: usize = 9;
const HEAD_WIDTH: usize = 64;
const KEY_HEADS: usize = 3;
const VOCABULARY: usize = 49152;
const CONTEXT: usize = 256;

type Operation<'a> = &'a dyn Fn() -> candle_core::Result<Tensor>;

pub(crate) fn print_table() -> Result<()> {
    println!("| Operation | Shape | Kernel, µs | candle, µs | Speed-up |");
    println!("|---|---|--:|--:|--:|");
    time_decoding()?;
    [1, CONTEXT].into_iter().try_for_each(time_all)
}

fn noise(shape: &[usize]) -> candle_core::Result<Tensor> {
    Tensor::randn(0f32, 1.0, shape, &Device::Cpu)
}

/// The operations that only a single token takes.
fn time_decoding() -> Result<()> {
    let query = noise(&[KEY_HEADS, HEADS / KEY_HEADS, HEAD_WIDTH])?;
    let cache = || noise(&[KEY_HEADS, 2 * CONTEXT, HEAD_WIDTH])?.narrow(1, 0, CONTEXT);
    let (keys, values) = (cache()?, cache()?);
    let ours =
        || Ok(attend::on(Candle).map(&query, keys.unsqueeze(1)?, values.unsqueeze(1)?, 0.125)?);
    compare("Attention", &ours, &|| {
        let scores = (query.matmul(&keys.t()?)? * 0.125)?;
        candle_nn::ops::softmax_last_dim(&scores)?.matmul(&values)
    })?;

    let logits = noise(&[VOCABULARY])?;
    let ours = || {
        Ok(sample::on(Candle)
            .combine(.., &logits, .., 0.0, Seed::default())?
            .1)
    };
    compare("Likeliest token", &ours, &|| logits.argmax(0))
}

/// Every input is contiguous, as candle's operations need.
fn time_all(tokens: usize) -> Result<()> {
    let (x, weight) = (noise(&[tokens, HIDDEN])?, noise(&[HIDDEN])?);
    let ours = || Ok(rms_norm::on(Candle).map(&x, &weight, 1e-5)?);
    compare("RMS norm", &ours, &|| {
        candle_nn::ops::rms_norm(&x, &weight, 1e-5)
    })?;

    let x = noise(&[1, HEADS, tokens, HEAD_WIDTH])?;
    let angles = noise(&[tokens, HEAD_WIDTH / 2])?;
    let (cos, sin) = (angles.cos()?, angles.sin()?);
    let ours = || Ok(rope::on(Candle).map(&x, &cos, &sin)?);
    compare("Rotary embedding", &ours, &|| {
        candle_nn::rotary_emb::rope(&x, &cos, &sin)
    })?;

    let scores = noise(&[HEADS, tokens, CONTEXT])?;
    let mask = Tensor::tril2(CONTEXT, DType::F32, &Device::Cpu)?.log()?;
    let ours = || Ok(causal_softmax::on(Candle).map(&scores, CONTEXT - tokens..CONTEXT, 0.125)?);
    compare("Scaled causal softmax", &ours, &|| {
        let scaled = (&scores * 0.125)?;
        // A single new token attends to every key, so it needs no mask.
        let masked = if tokens == 1 {
            scaled
        } else {
            scaled.broadcast_add(&mask)?
        };
        candle_nn::ops::softmax_last_dim(&masked)
    })?;

    let (gate, up) = (noise(&[tokens, INNER])?, noise(&[tokens, INNER])?);
    compare(
        "SwiGLU",
        &|| Ok(swiglu::on(Candle).map(&gate, &up)?),
        &|| gate.silu()? * &up,
    )
}

/// Prints the best time of each, over many short batches that take turns.
fn compare(name: &str, ours: Operation, candles: Operation) -> Result<()> {
    let result = ours()?;
    let difference: f32 = (result.to_dtype(DType::F32)? - candles()?.to_dtype(DType::F32)?)?
        .abs()?
        .max_all()?
        .to_scalar()?;
    ensure!(
        difference < 1e-4,
        "{name}: the results differ by {difference}"
    );

    let mut best = [f64::INFINITY; 2];
    for _ in 0..100 {
        for (best, operation) in best.iter_mut().zip([ours, candles]) {
            *best = best.min(microseconds(operation)?);
        }
    }
    let ([ours, candles], shape) = (best, result.dims());
    println!(
        "| {name} | {shape:?} | {ours:.2} | {candles:.2} | {:.1} |",
        candles / ours
    );
    Ok(())
}

fn microseconds(operation: Operation) -> Result<f64> {
    let (start, mut calls) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_millis(1) {
        black_box(operation()?);
        calls += 1;
    }
    Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(calls))
}
