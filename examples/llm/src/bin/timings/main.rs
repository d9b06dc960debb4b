//! Times the kernels, and then the whole model, beside candle's own operations. It prints Markdown tables.
//!
//! usage: timings [MODEL]

mod baseline;
mod generation;
mod operations;

use anyhow::Result;
use candle_core::Device;
use llm::files::DEFAULT_MODEL;

fn main() -> Result<()> {
    let model = std::env::args().nth(1);
    // Inside candle's thread pool, its parallel operations have the least overhead.
    Device::Cpu.with_context(|| {
        operations::print_table()?;
        println!();
        generation::print_table(model.as_deref().unwrap_or(DEFAULT_MODEL))
    })
}
