//! Runs a launch: block after block, and in each block, warp after warp from barrier to barrier.

use super::POISON;
use super::counts::Counts;
use super::heap::Heap;
use super::meeting::meet_across;
use super::memory::Memory;
use super::program::{Program, Special};
use super::races::Races;
use super::warp::{Schedule, Warp};
use crate::error::Result;
use std::path::PathBuf;
use std::sync::Arc;

const INSTRUCTIONS_APART: u64 = 1 << 20;

pub(crate) struct Launch {
    pub(crate) program: Arc<Program>,
    pub(crate) grid: [u64; 3],
    pub(crate) block: [u64; 3],
    pub(crate) dynamic_shared: usize,
    pub(crate) parameters: Vec<u8>,
    pub(crate) reverse: bool,
    pub(crate) finds_races: bool,
    /// How many blocks at the end of the grid run, or 0 for all.
    pub(crate) last_blocks: u64,
    /// The file to which it appends its counts.
    pub(crate) counts: Option<PathBuf>,
}

fn coordinate(index: u64, extents: [u64; 3], axis: usize) -> u64 {
    match (axis, extents) {
        (0, [_, 1, 1]) => index,
        _ => index / extents[..axis].iter().product::<u64>() % extents[axis],
    }
}

impl Launch {
    pub(crate) fn run(&self, heap: &mut Heap) -> Result {
        let program = &*self.program;
        let shared = vec![0; program.shared.size + self.dynamic_shared];
        let mut memory = Memory {
            program,
            heap,
            parameters: self.parameters.clone(),
            shared,
            races: self
                .finds_races
                .then(|| Races::new(self.block.iter().product::<u64>() as usize)),
            counts: self.counts.as_ref().map(|_| Counts::default()),
        };
        let mut schedule = Schedule {
            reverse: self.reverse,
            // Lanes must run together for their accesses to share sectors.
            apart: self.counts.as_ref().map_or(INSTRUCTIONS_APART, |_| 0),
        };
        let mut spare = Vec::new();
        let blocks: u64 = self.grid.iter().product();
        let skipped = if self.last_blocks == 0 {
            0
        } else {
            blocks.saturating_sub(self.last_blocks)
        };
        for block in self.in_order(blocks - skipped).map(|block| skipped + block) {
            self.run_block(block, &mut memory, &mut schedule, &mut spare)
                .map_err(|error| {
                    error.within(format_args!("kernel `{}`, block {block}", program.name))
                })?;
        }
        match (memory.counts, &self.counts) {
            (Some(counts), Some(file)) => counts.append_to(file, program),
            _ => Ok(()),
        }
    }

    fn in_order(&self, count: u64) -> impl Iterator<Item = u64> {
        (0..count).map(move |i| if self.reverse { count - 1 - i } else { i })
    }

    fn run_block(
        &self,
        block: u64,
        memory: &mut Memory,
        schedule: &mut Schedule,
        spare: &mut Vec<Warp>,
    ) -> Result {
        let program = &*self.program;
        let threads: u64 = self.block.iter().product();
        memory.shared.fill(POISON as u8);
        if let Some(races) = &mut memory.races {
            races.start_block(block);
        }
        let mut waiting = Vec::new();
        for first in self.in_order(threads.div_ceil(32)).map(|warp| 32 * warp) {
            let mut warp = spare.pop().unwrap_or_else(|| Warp::new(program));
            warp.start(program, first as usize, (threads - first) as usize);
            for &(register, special) in &program.specials {
                warp.registers[register] = match special {
                    Special::Thread(axis) => std::array::from_fn(|lane| {
                        coordinate(first + lane as u64, self.block, axis)
                    }),
                    Special::Lane => std::array::from_fn(|lane| lane as u64),
                    Special::BlockSize(axis) => [self.block[axis]; 32],
                    Special::Block(axis) => [coordinate(block, self.grid, axis); 32],
                    Special::GridSize(axis) => [self.grid[axis]; 32],
                    Special::DynamicShared => [self.dynamic_shared as u64; 32],
                };
            }
            warp.run(memory, schedule)?;
            // Without barriers one register file, which stays in the cache, serves every warp.
            if warp.waiting == 0 {
                spare.push(warp)
            } else {
                waiting.push(warp)
            }
        }
        while meet_across(&mut waiting, program, threads as u32)? {
            if let Some(races) = &mut memory.races {
                races.block_barrier();
            }
            waiting
                .iter_mut()
                .try_for_each(|warp| warp.run(memory, schedule))?;
        }
        spare.append(&mut waiting);
        Ok(())
    }
}
