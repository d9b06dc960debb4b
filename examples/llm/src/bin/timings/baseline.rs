//! The same model on candle's own operations, with its fused ones wherever it has them.
//!
//! Like ours, it stacks the projections, and never repeats a key head or masks a single token.

use candle_core::{DType, Device, Module, Result, Tensor};
use candle_nn::kv_cache::KvCache;
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::rope;
use llm::config::Heads;
use llm::weights::Weights;

pub(crate) struct Baseline<'w> {
    weights: &'w Weights,
    caches: Vec<KvCache>,
    position: usize,
}

/// What every layer's attention needs to know of the tokens' positions.
struct Positions {
    cos: Tensor,
    sin: Tensor,
    mask: Option<Tensor>,
}

impl<'w> Baseline<'w> {
    pub(crate) fn new(weights: &'w Weights) -> Self {
        Self {
            weights,
            caches: Vec::from_iter(weights.layers.iter().map(|_| KvCache::new(1, 512))),
            position: 0,
        }
    }

    /// Reads further tokens, and gives the likeliest to follow them.
    pub(crate) fn next(&mut self, tokens: &[u32]) -> Result<u32> {
        let (weights, positions) = (self.weights, self.advance(tokens.len())?);
        let mut x = (weights.embeddings).embedding(&Tensor::new(tokens, &Device::Cpu)?)?;
        for (layer, cache) in weights.layers.iter().zip(&mut self.caches) {
            let normed = rms_norm(&x, &layer.attention_norm, weights.eps)?;
            let projected = layer.query_key_value.forward(&normed)?;
            let mixed = attention(&projected, weights.heads, &positions, cache)?;
            x = (x + layer.attention_out.forward(&mixed)?)?;
            let normed = rms_norm(&x, &layer.mlp_norm, weights.eps)?;
            let gated = candle_nn::ops::swiglu(&layer.gate_up.forward(&normed)?)?;
            x = (x + layer.down.forward(&gated)?)?;
        }
        let last = rms_norm(
            &x.narrow(0, tokens.len() - 1, 1)?,
            &weights.norm,
            weights.eps,
        )?;
        weights
            .head
            .forward(&last)?
            .squeeze(0)?
            .argmax(0)?
            .to_scalar()
    }

    fn advance(&mut self, count: usize) -> Result<Positions> {
        let (start, end) = (self.position, self.position + count);
        self.position = end;
        let positions = Tensor::arange(start as f32, end as f32, &Device::Cpu)?;
        let angles = (positions.unsqueeze(1)?).broadcast_mul(&self.weights.frequencies)?;
        let mask = || {
            Tensor::tril2(end, DType::F32, &Device::Cpu)?
                .narrow(0, start, count)?
                .log()
        };
        Ok(Positions {
            cos: angles.cos()?,
            sin: angles.sin()?,
            mask: (count > 1).then(mask).transpose()?,
        })
    }
}

fn attention(
    projected: &Tensor,
    heads: Heads,
    at: &Positions,
    cache: &mut KvCache,
) -> Result<Tensor> {
    let (
        Heads {
            queries,
            keys,
            width,
        },
        tokens,
    ) = (heads, projected.dim(0)?);
    let by_head = projected
        .reshape((tokens, (), width))?
        .transpose(0, 1)?
        .contiguous()?;
    let turning = by_head.narrow(0, 0, queries + keys)?.unsqueeze(0)?;
    let turned = rope(&turning, &at.cos, &at.sin)?.squeeze(0)?;
    let value = by_head.narrow(0, queries + keys, keys)?;
    let (key, value) = cache.append(&turned.narrow(0, queries, keys)?, &value)?;
    let query =
        (turned.narrow(0, 0, queries)?.reshape((keys, (), width))? / (width as f64).sqrt())?;
    let mut scores = query.matmul(&key.t()?)?;
    let grouped = scores.shape().clone();
    if let Some(mask) = &at.mask {
        scores = scores.reshape((queries, tokens, ()))?.broadcast_add(mask)?;
    }
    let mixed = softmax_last_dim(&scores)?
        .reshape(grouped)?
        .matmul(&value)?;
    (mixed.reshape((queries, tokens, width))?.transpose(0, 1)?).reshape((tokens, ()))
}
