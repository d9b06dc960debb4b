//! Tokens a second of the whole model, beside the baseline. The two share their weights, and take turns.

use std::time::Instant;

use anyhow::{Result, ensure};
use fused_kernel::Seed;
use fused_kernel_candle::Candle;
use llm::config::Config;
use llm::files::Files;
use llm::kernels::sample;
use llm::model::Model;
use llm::weights::Weights;

use crate::baseline::Baseline;

const PROMPT: usize = 256;
const ANSWER: usize = 48;
const ROUNDS: usize = 3;

/// Each figure is from the median time of its steps.
pub(crate) fn print_table(name: &str) -> Result<()> {
    let files = Files::open(name)?;
    let config = files.read("config.json", Config::read)?;
    let weights = files.read("model.safetensors", |file| {
        Ok(Weights::load(&config, file)?)
    })?;
    let vocabulary = weights.embeddings.dim(0)?;
    let prompt = Vec::from_iter((0..PROMPT).map(|i| (i * i % vocabulary) as u32));

    let (mut reading, mut writing) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let (mut ours, mut baseline) = (Model::new(&weights)?, Baseline::new(&weights));
        let mut step = |tokens: &[u32], times: &mut Vec<[f64; 2]>| {
            let start = Instant::now();
            let logits = ours.forward(tokens)?;
            let (_, token) = sample::on(Candle).combine(.., logits, .., 0.0, Seed::default())?;
            let (token, middle) = (token.to_scalar::<u32>()?, Instant::now());
            ensure!(baseline.next(tokens)? == token, "the two models disagree");
            times.push([middle - start, middle.elapsed()].map(|time| time.as_secs_f64()));
            Ok(token)
        };
        let first = step(&prompt, &mut reading)?;
        (0..ANSWER).try_fold(first, |token, _| step(&[token], &mut writing))?;
    }

    println!("| Tokens a second | Kernels | candle | Speed-up |");
    println!("|---|--:|--:|--:|");
    print_row(&format!("Reading a prompt of {PROMPT}"), PROMPT, reading);
    print_row(&format!("Writing the next {ANSWER}"), 1, writing);
    Ok(())
}

fn print_row(name: &str, tokens: usize, mut times: Vec<[f64; 2]>) {
    let [ours, candles] = [0, 1].map(|side| {
        times.sort_by(|a, b| a[side].total_cmp(&b[side]));
        tokens as f64 / times[times.len() / 2][side]
    });
    println!(
        "| {name} | {ours:.1} | {candles:.1} | {:.2} |",
        ours / candles
    );
}
