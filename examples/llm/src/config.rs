//! A model's `config.json`.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;

/// The sizes and constants of a Llama model.
#[derive(Debug, Deserialize)]
pub struct Config {
    pub(crate) vocab_size: NonZeroUsize,
    pub(crate) hidden_size: NonZeroUsize,
    pub(crate) intermediate_size: NonZeroUsize,
    pub(crate) num_hidden_layers: usize,
    pub(crate) rms_norm_eps: f32,
    #[serde(default)]
    pub(crate) tie_word_embeddings: bool,
    /// The most tokens that a prompt and its answer may have together.
    pub max_position_embeddings: usize,
    num_attention_heads: NonZeroUsize,
    num_key_value_heads: Option<NonZeroUsize>,
    head_dim: Option<NonZeroUsize>,
    hidden_act: String,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
    rope_theta: Option<f32>,
    #[serde(alias = "rope_scaling")]
    rope_parameters: Option<RopeParameters>,
    eos_token_id: Option<Tokens>,
}

#[derive(Debug, Deserialize)]
struct RopeParameters {
    rope_type: Option<String>,
    rope_theta: Option<f32>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Tokens {
    One(u32),
    Several(Vec<u32>),
}

/// The shape of attention.
#[derive(Clone, Copy)]
pub struct Heads {
    /// The number of query heads.
    pub queries: usize,
    /// The number of key heads, which is that of the value heads.
    pub keys: usize,
    /// The length of one query, key or value.
    pub width: usize,
}

impl Config {
    /// Reads the file, and refuses a model that would be computed wrongly.
    pub fn read(file: &Path) -> Result<Self> {
        let json: serde_json::Value = serde_json::from_slice(&fs::read(file)?)?;
        let kind = &json["model_type"];
        ensure!(
            kind == "llama",
            "`model_type` is {kind}, but only \"llama\" is supported"
        );
        let config = Self::deserialize(json)?;
        config.check()?;
        Ok(config)
    }

    fn check(&self) -> Result<()> {
        ensure!(self.hidden_act == "silu", "`hidden_act` must be \"silu\"");
        ensure!(
            !self.attention_bias && !self.mlp_bias,
            "biases are not supported"
        );
        if let Some(rope) = &self.rope_parameters {
            let plain = rope.rope_type.as_deref() == Some("default");
            ensure!(plain, "scaled rotary embeddings are not supported");
        }
        let Heads {
            queries,
            keys,
            width,
        } = self.heads();
        ensure!(
            queries.is_multiple_of(keys),
            "{queries} attention heads cannot share {keys} key heads evenly"
        );
        ensure!(
            width > 0 && width.is_multiple_of(2) && width.checked_mul(queries).is_some(),
            "a head cannot be {width} wide"
        );
        Ok(())
    }

    /// Whether `token` ends an answer.
    pub fn is_end(&self, token: u32) -> bool {
        match &self.eos_token_id {
            Some(Tokens::One(end)) => token == *end,
            Some(Tokens::Several(ends)) => ends.contains(&token),
            None => false,
        }
    }

    pub(crate) fn heads(&self) -> Heads {
        let queries = self.num_attention_heads;
        Heads {
            queries: queries.get(),
            keys: self.num_key_value_heads.unwrap_or(queries).get(),
            width: self
                .head_dim
                .map_or(self.hidden_size.get() / queries, NonZeroUsize::get),
        }
    }

    pub(crate) fn rope_theta(&self) -> f32 {
        let nested = self
            .rope_parameters
            .as_ref()
            .and_then(|rope| rope.rope_theta);
        nested.or(self.rope_theta).unwrap_or(10_000.0)
    }
}
