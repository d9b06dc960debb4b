//! The forward pass of a Llama model, for one sequence.

use candle_core::{Device, Module, Result, Tensor};
use candle_nn::Linear;
use fused_kernel_candle::Candle;

use crate::cache::Cache;
use crate::config::Heads;
use crate::kernels::{attend, causal_softmax, dot, embed, rms_norm, rope, rotation, swiglu};
use crate::weights::Weights;

/// A model, with the keys and values of the tokens that it has read.
pub struct Model<'w> {
    weights: &'w Weights,
    caches: Vec<Cache>,
    position: usize,
}

impl<'w> Model<'w> {
    /// A model that has read nothing.
    pub fn new(weights: &'w Weights) -> Result<Self> {
        let caches = weights.layers.iter().map(|_| Cache::new(weights.heads));
        Ok(Self {
            weights,
            caches: caches.collect::<Result<_>>()?,
            position: 0,
        })
    }

    /// Reads one or more further tokens, and gives the logits of the one that follows them.
    pub fn forward(&mut self, tokens: &[u32]) -> Result<Tensor> {
        let weights = self.weights;
        let norm = |x: &Tensor, weight: &Tensor| rms_norm::on(Candle).map(x, weight, weights.eps);
        let positions = self.position..self.position + tokens.len();
        self.position = positions.end;
        let rotation = rotation::on(Candle).map(positions, &weights.frequencies)?;
        let mut x =
            embed::on(Candle).map(Tensor::new(tokens, &Device::Cpu)?, &weights.embeddings)?;
        for (layer, cache) in weights.layers.iter().zip(&mut self.caches) {
            let projected = project(&layer.query_key_value, &norm(&x, &layer.attention_norm)?)?;
            let mixed = attention(&projected, weights.heads, &rotation, cache)?;
            x = (x + project(&layer.attention_out, &mixed)?)?;
            let halves = project(&layer.gate_up, &norm(&x, &layer.mlp_norm)?)?.chunk(2, 1)?;
            let gated = swiglu::on(Candle).map(&halves[0], &halves[1])?;
            x = (x + project(&layer.down, &gated)?)?;
        }
        let last = x.narrow(0, tokens.len().saturating_sub(1), 1)?;
        project(&weights.head, &norm(&last, &weights.norm)?)?.squeeze(0)
    }
}

/// A single token uses each weight once, so its product is a pass over memory, which suits a kernel.
fn project(linear: &Linear, x: &Tensor) -> Result<Tensor> {
    match x.dim(0)? {
        1 => Ok(dot::on(Candle).map(linear.weight(), x.unsqueeze(1)?)?),
        _ => linear.forward(x),
    }
}

/// Gives a row for each token, from its row of queries, keys and values.
fn attention(
    projected: &Tensor,
    Heads {
        queries,
        keys,
        width,
    }: Heads,
    rotation @ (cos, sin): &(Tensor, Tensor),
    cache: &mut Cache,
) -> Result<Tensor> {
    let (tokens, scale) = (projected.dim(0)?, 1.0 / (width as f32).sqrt());
    let by_head = projected.reshape((tokens, (), width))?.transpose(0, 1)?;
    let new = (
        &by_head.narrow(0, queries, keys)?,
        &by_head.narrow(0, queries + keys, keys)?,
    );
    let (key, value) = cache.append(new, rotation)?;
    // The queries that share a key head are the rows of one matrix.
    let query = rope::on(Candle).map(by_head.narrow(0, 0, queries)?, cos, sin)?;
    let query = query.reshape((keys, (), width))?;
    if tokens == 1 {
        let mixed = attend::on(Candle).map(query, key.unsqueeze(1)?, value.unsqueeze(1)?, scale)?;
        return mixed.reshape((1, ()));
    }
    let seen = key.dim(1)?;
    let scores = query.matmul(&key.t()?)?.reshape((queries, tokens, seen))?;
    let shares = causal_softmax::on(Candle).map(scores, seen - tokens..seen, scale)?;
    let mixed = shares.reshape((keys, (), seen))?.matmul(&value)?;
    (mixed.reshape((queries, tokens, width))?.transpose(0, 1)?).reshape((tokens, ()))
}
