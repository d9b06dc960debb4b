//! Answers a prompt, token by token.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Error, Result, ensure};
use candle_core::{Device, Tensor};
use fused_kernel::Generator;
use fused_kernel_candle::Candle;
use lexopt::prelude::*;
use llm::config::Config;
use llm::files::{DEFAULT_MODEL, Files};
use llm::kernels::sample;
use llm::model::Model;
use llm::weights::Weights;
use tokenizers::Tokenizer;

const USAGE: &str = "\
usage: llm [options] PROMPT

  --model NAME     a Llama model on the Hugging Face hub, or a folder with its config.json,
                   tokenizer.json and model.safetensors [HuggingFaceTB/SmolLM2-135M-Instruct]
  --tokens N       the most tokens to generate [128]
  --temperature T  how freely tokens are drawn; at 0 each is the likeliest [0]
  --seed N         chooses the draws [0]
  --system TEXT    the chat's system message [You are a helpful assistant.]
  --raw            continue the prompt as it is, rather than answer it in a chat
  --trace FILE     save the prompt's tokens, the answer's tokens and their logits, as safetensors";

struct Options {
    model: String,
    tokens: usize,
    temperature: f32,
    seed: u64,
    system: String,
    raw: bool,
    trace: Option<PathBuf>,
    prompt: String,
}

impl Options {
    /// `None` means that `--help` was given.
    fn parse() -> Result<Option<Self>, lexopt::Error> {
        let mut options = Self {
            model: DEFAULT_MODEL.to_owned(),
            tokens: 128,
            temperature: 0.0,
            seed: 0,
            system: "You are a helpful assistant.".to_owned(),
            raw: false,
            trace: None,
            prompt: String::new(),
        };
        let mut parser = lexopt::Parser::from_env();
        while let Some(arg) = parser.next()? {
            match arg {
                Long("model") => options.model = parser.value()?.string()?,
                Long("tokens") => options.tokens = parser.value()?.parse()?,
                Long("temperature") => options.temperature = parser.value()?.parse()?,
                Long("seed") => options.seed = parser.value()?.parse()?,
                Long("system") => options.system = parser.value()?.string()?,
                Long("raw") => options.raw = true,
                Long("trace") => options.trace = Some(parser.value()?.into()),
                Long("help") | Short('h') => return Ok(None),
                Value(prompt) if options.prompt.is_empty() => options.prompt = prompt.string()?,
                _ => return Err(arg.unexpected()),
            }
        }
        if options.prompt.is_empty() {
            return Err("there is no prompt".into());
        }
        if options.tokens == 0 {
            return Err("--tokens must be at least 1".into());
        }
        if !(0.0..f32::INFINITY).contains(&options.temperature) {
            return Err("--temperature must be finite, and not negative".into());
        }
        Ok(Some(options))
    }

    fn encode_prompt(&self, tokenizer: &Tokenizer) -> Result<Vec<u32>> {
        let Self { system, prompt, .. } = self;
        let encoding = if self.raw {
            tokenizer.encode(prompt.as_str(), true)
        } else {
            let chats = tokenizer.token_to_id("<|im_start|>").is_some();
            ensure!(
                chats,
                "this model does not chat in the ChatML format: use --raw"
            );
            let chat = format!(
                "<|im_start|>system\n{system}<|im_end|>\n\
                 <|im_start|>user\n{prompt}<|im_end|>\n\
                 <|im_start|>assistant\n"
            );
            tokenizer.encode(chat, false)
        };
        let tokens = encoding.map_err(Error::msg)?.get_ids().to_vec();
        ensure!(!tokens.is_empty(), "the prompt has no tokens");
        Ok(tokens)
    }
}

fn main() -> ExitCode {
    let outcome = match Options::parse() {
        Ok(Some(options)) => Device::Cpu.with_context(|| run(&options)),
        Ok(None) => writeln!(io::stdout(), "{USAGE}").map_err(Error::from),
        Err(error) => {
            eprintln!("error: {error}; see --help");
            return ExitCode::from(2);
        }
    };
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(options: &Options) -> Result<()> {
    let files = Files::open(&options.model)?;
    let config = files.read("config.json", Config::read)?;
    let tokenizer = files.read("tokenizer.json", |file| {
        Tokenizer::from_file(file).map_err(Error::msg)
    })?;
    let prompt = options.encode_prompt(&tokenizer)?;
    let context = config.max_position_embeddings;
    ensure!(
        prompt.len() < context,
        "the prompt has {} tokens, which leaves no room in the model's context of {context}",
        prompt.len()
    );
    let weights = files.read("model.safetensors", |file| {
        Ok(Weights::load(&config, file)?)
    })?;
    let (mut model, mut generator) = (Model::new(&weights)?, Generator::new(options.seed));

    let (mut answer, mut all_logits) = (Vec::new(), Vec::new());
    let mut text = tokenizer.decode_stream(true);
    let mut out = io::stdout().lock();
    let start = Instant::now();
    while answer.len() < options.tokens.min(context - prompt.len()) {
        let unread = answer.last().map_or(&prompt[..], std::slice::from_ref);
        let logits = model.forward(unread)?;
        let (_, token) =
            sample::on(Candle).combine(.., &logits, .., options.temperature, &mut generator)?;
        let token = token.to_scalar()?;
        answer.push(token);
        all_logits.extend(options.trace.is_some().then_some(logits));
        if config.is_end(token) {
            break;
        }
        if let Some(piece) = text.step(token).map_err(Error::msg)? {
            write!(out, "{piece}")?;
            out.flush()?;
        }
    }
    writeln!(out)?;
    let (read, written, seconds) = (prompt.len(), answer.len(), start.elapsed().as_secs_f64());
    eprintln!("read {read} tokens and wrote {written} in {seconds:.2} s");

    if let Some(file) = &options.trace {
        let trace = HashMap::from([
            ("prompt", Tensor::new(prompt, &Device::Cpu)?),
            ("answer", Tensor::new(answer, &Device::Cpu)?),
            ("logits", Tensor::stack(&all_logits, 0)?),
        ]);
        candle_core::safetensors::save(&trace, file)
            .map_err(Error::msg)
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}
