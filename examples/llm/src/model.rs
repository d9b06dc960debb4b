//! The forward pass of a Llama model, for one sequence, in `f32`.

use std::ops::Range;
use std::path::Path;

use candle_core::{DType, Device, Module, Result, Tensor};
use candle_nn::kv_cache::KvCache;
use candle_nn::{Linear, VarBuilder};

use crate::config::{Config, Heads};
use crate::ops;

/// How many positions a layer's cache grows by.
const CACHE_STEP: usize = 256;

/// A model, with the keys and values of the tokens that it has read.
pub struct Model {
    embeddings: Tensor,
    layers: Vec<Layer>,
    norm: Norm,
    head: Linear,
    frequencies: Tensor,
    position: usize,
}

impl Model {
    /// Loads the weights from a safetensors file.
    pub fn load(config: &Config, file: &Path) -> Result<Self> {
        let tensors = candle_core::safetensors::load(file, &Device::Cpu)?;
        let weights = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
        let table = (config.vocab_size.get(), config.hidden_size.get());
        let embeddings = weights.get(table, "model.embed_tokens.weight")?;
        let head = if config.tie_word_embeddings {
            embeddings.clone()
        } else {
            weights.get(table, "lm_head.weight")?
        };
        let layers = (0..config.num_hidden_layers)
            .map(|i| Layer::load(config, &weights.pp("model.layers").pp(i)))
            .collect::<Result<_>>()?;
        let width = config.heads().width;
        let frequencies =
            (0..width / 2).map(|i| 1.0 / config.rope_theta().powf((2 * i) as f32 / width as f32));
        Ok(Self {
            embeddings,
            layers,
            norm: Norm::load(config, &weights.pp("model.norm"))?,
            head: Linear::new(head, None),
            frequencies: Tensor::from_iter(frequencies, &Device::Cpu)?,
            position: 0,
        })
    }

    /// Reads one or more further tokens, and gives the logits of the one that follows them.
    pub fn forward(&mut self, tokens: &[u32]) -> Result<Tensor> {
        let rotation = self.rotation(self.position..self.position + tokens.len())?;
        let mut x = self
            .embeddings
            .embedding(&Tensor::new(tokens, &Device::Cpu)?)?;
        self.position += tokens.len();
        for layer in &mut self.layers {
            x = layer.forward(&x, &rotation)?;
        }
        let last = x.narrow(0, tokens.len().saturating_sub(1), 1)?;
        self.head.forward(&self.norm.forward(&last)?)?.squeeze(0)
    }

    fn rotation(&self, positions: Range<usize>) -> Result<Rotation> {
        let positions = Tensor::from_iter(positions.map(|p| p as f32), &Device::Cpu)?;
        let angles = positions.unsqueeze(1)?.broadcast_mul(&self.frequencies)?;
        Ok(Rotation {
            cos: angles.cos()?,
            sin: angles.sin()?,
        })
    }
}

/// The cosine and sine for each position and pair of a head's elements.
struct Rotation {
    cos: Tensor,
    sin: Tensor,
}

struct Norm {
    weight: Tensor,
    eps: f32,
}

impl Norm {
    fn load(config: &Config, weights: &VarBuilder) -> Result<Self> {
        let weight = weights.get(config.hidden_size.get(), "weight")?;
        Ok(Self {
            weight,
            eps: config.rms_norm_eps,
        })
    }

    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        ops::rms_norm(x, &self.weight, self.eps)
    }
}

/// Projections of one input are stacked into one product, since the kernels read its pieces in place.
struct Layer {
    heads: Heads,
    attention_norm: Norm,
    query_key_value: Linear,
    attention_out: Linear,
    cache: KvCache,
    mlp_norm: Norm,
    gate_up: Linear,
    down: Linear,
}

impl Layer {
    fn load(config: &Config, weights: &VarBuilder) -> Result<Self> {
        let stacked = |inputs: usize, parts: &[(&str, usize)]| {
            let parts = parts
                .iter()
                .map(|&(name, outputs)| weights.pp(name).get((outputs, inputs), "weight"))
                .collect::<Result<Vec<_>>>()?;
            Tensor::cat(&parts, 0).map(|weight| Linear::new(weight, None))
        };
        let heads = config.heads();
        let (hidden, inner) = (config.hidden_size.get(), config.intermediate_size.get());
        let (queries, keys) = (heads.queries * heads.width, heads.keys * heads.width);
        let attention = [
            ("self_attn.q_proj", queries),
            ("self_attn.k_proj", keys),
            ("self_attn.v_proj", keys),
        ];
        Ok(Self {
            heads,
            attention_norm: Norm::load(config, &weights.pp("input_layernorm"))?,
            query_key_value: stacked(hidden, &attention)?,
            attention_out: stacked(queries, &[("self_attn.o_proj", hidden)])?,
            cache: KvCache::new(1, CACHE_STEP),
            mlp_norm: Norm::load(config, &weights.pp("post_attention_layernorm"))?,
            gate_up: stacked(hidden, &[("mlp.gate_proj", inner), ("mlp.up_proj", inner)])?,
            down: stacked(inner, &[("mlp.down_proj", hidden)])?,
        })
    }

    fn forward(&mut self, x: &Tensor, rotation: &Rotation) -> Result<Tensor> {
        let x = (x + self.attend(&self.attention_norm.forward(x)?, rotation)?)?;
        let halves = self
            .gate_up
            .forward(&self.mlp_norm.forward(&x)?)?
            .chunk(2, 1)?;
        x + self.down.forward(&ops::swiglu(&halves[0], &halves[1])?)?
    }

    fn attend(&mut self, x: &Tensor, rotation: &Rotation) -> Result<Tensor> {
        let Heads {
            queries,
            keys,
            width,
        } = self.heads;
        let tokens = x.dim(0)?;
        let projected = self.query_key_value.forward(x)?;
        let by_head = projected.reshape((tokens, (), width))?.transpose(0, 1)?;
        let rotated = by_head.narrow(0, 0, queries + keys)?;
        let rotated = ops::rope(&rotated, &rotation.cos, &rotation.sin)?;
        let value = by_head.narrow(0, queries + keys, keys)?.contiguous()?;
        let (key, value) = self
            .cache
            .append(&rotated.narrow(0, queries, keys)?, &value)?;

        // The query heads that share a key head are the rows of one product.
        let query = rotated.narrow(0, 0, queries)?.reshape((keys, (), width))?;
        let scores = query.matmul(&key.t()?)?.reshape((queries, tokens, ()))?;
        let weights = ops::causal_softmax(&scores, 1.0 / (width as f32).sqrt())?;
        let mixed = weights.reshape((keys, (), key.dim(1)?))?.matmul(&value)?;
        let by_token = mixed.reshape((queries, tokens, width))?.transpose(0, 1)?;
        self.attention_out.forward(&by_token.reshape((tokens, ()))?)
    }
}
