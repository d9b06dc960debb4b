//! A model of an H100, for comparing kernels where there is no GPU.
//!
//! `machine` executes the first blocks of a launch's real machine code, and records what each warp issues.
//! So instructions and bytes are *counted*. `replay` then runs those traces on one multiprocessor's
//! schedulers, pipes and share of memory bandwidth. So time is *predicted*.

#![forbid(unsafe_code)]

mod caches;
mod gpu;
mod machine;
mod memory;
mod replay;
mod sass;

use anyhow::{Context, Result};

use crate::caches::Caches;
pub use crate::gpu::{INSTRUCTIONS_PER_BYTE, LAUNCH_GAP_SECONDS, PEAK_BYTES_PER_SECOND};
pub use crate::memory::{Contents, Memory};
pub use crate::sass::Code;

/// A launch's sample ends after this many blocks, or with the block that passes this many instructions of warps.
const SAMPLED_BLOCKS: usize = 64;
const SAMPLED_INSTRUCTIONS: usize = 400_000;
/// About how many blocks along a grid's first axis a [`Sampling::Spread`] runs.
const SPREAD_BLOCKS: u32 = 512;

/// Which blocks of a launch run.
#[derive(Clone, Copy)]
pub enum Sampling {
    /// Those with the lowest first coordinates, for a launch whose blocks are alike.
    First,
    /// Blocks at even distances, for one whose work depends on its data.
    Spread,
    /// All, for a small launch whose results decide the work of later ones.
    All,
}

/// One kernel launch.
pub struct Launch {
    /// The kernel.
    pub code: Code,
    /// The blocks along each axis of the grid.
    pub grid: [u32; 3],
    /// The threads along each axis of a block.
    pub block: [u32; 2],
    /// The bytes of dynamic shared memory.
    pub shared_bytes: u32,
    /// The bytes of its parameters.
    pub parameters: Vec<u8>,
}

/// What some work costs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// Machine instructions, times the 32 threads of a warp.
    pub instructions: f64,
    /// Bytes that threads load from the allocations that no cache can hold.
    pub loaded_bytes: f64,
    /// The predicted time.
    pub seconds: f64,
}

impl Cost {
    /// Of setting memory to a constant.
    pub fn of_fill(bytes: u64) -> Self {
        Self {
            seconds: bytes as f64 / gpu::STREAMED_BYTES_PER_SECOND,
            ..Self::default()
        }
    }

    /// Of this work, and `next` after it.
    pub fn then(self, next: Self) -> Self {
        Self {
            instructions: self.instructions + next.instructions,
            loaded_bytes: self.loaded_bytes + next.loaded_bytes,
            seconds: self.seconds + LAUNCH_GAP_SECONDS + next.seconds,
        }
    }
}

impl Launch {
    fn threads(&self) -> u32 {
        self.block[0] * self.block[1]
    }

    /// Runs some of the blocks on `memory`, and takes the others to be like them.
    pub fn sample(&self, memory: &mut Memory, sampling: Sampling) -> Result<Cost> {
        let shared_bytes = self.code.shared_bytes + self.shared_bytes;
        let at_once = gpu::resident_blocks(self.threads(), self.code.registers, shared_bytes);
        let (mut caches, mut traces, mut issued) = (Caches::new(at_once), Vec::new(), 0);
        let [width, height, depth] = self.grid;
        let (step, most_blocks, most_issued) = match sampling {
            Sampling::First => (1, SAMPLED_BLOCKS, SAMPLED_INSTRUCTIONS),
            Sampling::Spread => ((width / SPREAD_BLOCKS) | 1, usize::MAX, usize::MAX),
            Sampling::All => (1, usize::MAX, usize::MAX),
        };
        let columns = (0..width).step_by(step as usize);
        let plane = columns.flat_map(|x| (0..height).map(move |y| [x, y]));
        for block in plane.take(most_blocks) {
            caches.start_block();
            let warps = machine::run_block(self, block, memory, &mut caches);
            let warps =
                warps.with_context(|| format!("in block {block:?} of {}", self.code.name))?;
            issued += warps.iter().map(Vec::len).sum::<usize>();
            traces.push(warps);
            if issued > most_issued {
                break;
            }
        }
        let blocks = f64::from(width) * f64::from(height) * f64::from(depth);
        let scale = blocks / traces.len() as f64;
        Ok(Cost {
            instructions: 32.0 * issued as f64 * scale,
            loaded_bytes: caches.loaded_bytes as f64 * scale,
            seconds: match sampling {
                Sampling::First => replay::seconds(&traces, blocks, at_once),
                _ => replay::seconds_of_unlike(&traces, blocks, at_once),
            },
        })
    }
}
