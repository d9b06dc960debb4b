//! A Llama model's weights, in `f32`.

use std::path::Path;

use candle_core::{DType, Device, Result, Tensor};
use candle_nn::{Linear, VarBuilder};

use crate::config::{Config, Heads};

/// All that a forward pass reads.
pub struct Weights {
    /// The shape of attention.
    pub heads: Heads,
    /// What each RMS norm adds under its root.
    pub eps: f32,
    /// For each pair of a head's elements, the angle by which it turns from one position to the next.
    pub frequencies: Tensor,
    /// A row for each token.
    pub embeddings: Tensor,
    /// In the order in which they run.
    pub layers: Vec<Layer>,
    /// The weight of the last RMS norm.
    pub norm: Tensor,
    /// Gives the logits.
    pub head: Linear,
}

/// Projections of one input are stacked into one product, since kernels read its pieces in place.
#[expect(missing_docs, reason = "the names are those of the architecture")]
pub struct Layer {
    pub attention_norm: Tensor,
    pub query_key_value: Linear,
    pub attention_out: Linear,
    pub mlp_norm: Tensor,
    pub gate_up: Linear,
    pub down: Linear,
}

impl Weights {
    /// Reads a safetensors file.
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
            heads: config.heads(),
            eps: config.rms_norm_eps,
            frequencies: Tensor::from_iter(frequencies, &Device::Cpu)?,
            embeddings,
            layers,
            norm: weights.get(config.hidden_size.get(), "model.norm.weight")?,
            head: Linear::new(head, None),
        })
    }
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
            attention_norm: weights.get(hidden, "input_layernorm.weight")?,
            query_key_value: stacked(hidden, &attention)?,
            attention_out: stacked(queries, &[("self_attn.o_proj", hidden)])?,
            mlp_norm: weights.get(hidden, "post_attention_layernorm.weight")?,
            gate_up: stacked(hidden, &[("mlp.gate_proj", inner), ("mlp.up_proj", inner)])?,
            down: stacked(inner, &[("mlp.down_proj", hidden)])?,
        })
    }
}
