//! Launches of row kernels whose rows stay in registers. `compiler/src/cuda/prelude/split.cuh` explains long rows.

use super::grid::{Axes, Lanes, MAX_HEIGHT, plane, positions};
use super::parameter::layout::Phase;
use super::rows::{MIN_TERMS, is_packed, needs_partials};
use super::{BLOCK_THREADS, Domain, Flag, Launch, Limit, OperandPlan, Plan, WARP_THREADS};
use crate::abi::{CudaEntry, EntryKind};
use crate::error::Error;
use crate::shape::Usage;

/// The scalars of a row in each thread.
fn scalars(entry: &CudaEntry) -> u64 {
    u64::from(entry.lanes) * entry.batch as u64
}

/// The longest row that one block takes alone.
fn max_unsplit(entry: &CudaEntry) -> u64 {
    Limit::ResidentThreads as u64 * scalars(entry)
}

impl Plan<'_> {
    /// The `Resident` entry, if there is one and it serves rows of this length. One that cannot split a row has a `Rows` entry beside it.
    pub(super) fn resident_entry(&self, operands: &[OperandPlan]) -> Option<usize> {
        let entry = self.vector_entry(EntryKind::Resident, operands)?;
        let splits = self.vector_entry(EntryKind::Rows, operands).is_none();
        (splits || self.longest(&self.entries[entry]) <= max_unsplit(&self.entries[entry]))
            .then_some(entry)
    }

    /// Only the core dimensions decide which thread has a scalar, so that a row's bits do not depend on its
    /// strides or on the other rows.
    pub(super) fn plan_resident(
        &mut self,
        position: usize,
        domain: &Domain,
        mut operands: Vec<OperandPlan>,
        reduced: u64,
    ) -> Result<(), Error> {
        let entry = &self.entries[position];
        let (longest, lanes) = (self.longest(entry), u64::from(entry.lanes));
        let (parts, threads) = match longest <= max_unsplit(entry) {
            true => (1, longest.div_ceil(scalars(entry))),
            false => (
                longest.div_ceil(BLOCK_THREADS * scalars(entry)),
                BLOCK_THREADS,
            ),
        };
        let (width, axes) = (
            threads.next_power_of_two(),
            Axes::new(domain, reduced, Lanes::ONE),
        );
        let max_splits = positions(&axes.reduction).div_ceil(MIN_TERMS);
        // A thread here has as many totals as two of another entry.
        let splits = axes.splits(domain, &operands, 2 * width * parts, max_splits);
        let mut launch = self.new_launch(position, domain, axes, width, splits)?;
        if width > WARP_THREADS {
            launch.threads = threads.next_multiple_of(WARP_THREADS);
        }
        let partials = self.redirect_to_partials(&launch, &mut operands, reduced, |it| {
            needs_partials(it, splits)
        });

        let is_whole = |&dim: &usize| (self.bound.dims[dim] as u64).is_multiple_of(lanes);
        let has_vectors = entry.shared_dims.iter().all(is_whole);
        launch.lanes.span = if has_vectors {
            1
        } else {
            width.min(WARP_THREADS)
        };
        for row in &mut operands {
            // It has read all of a row before it writes any.
            row.flags &= !(Flag::Replaces as u32);
            let is_packed = match launch.lanes.span {
                1 => has_vectors && is_packed(row, lanes),
                span => span == WARP_THREADS && is_packed(row, 1),
            };
            if is_packed {
                row.set(Flag::Packed);
            }
        }
        launch.operands = operands;
        let launches = if parts == 1 {
            vec![launch]
        } else {
            self.split(launch, parts)?
        };
        self.push_and_finish(launches, partials)
    }

    /// A launch for each phase of rows that have so many parts.
    fn split(&mut self, mut launch: Launch, parts: u64) -> Result<Vec<Launch>, Error> {
        let entry = &self.entries[launch.entry];
        // Every layer of the grid is a part, although the last few may be empty.
        let parts = plane(parts).iter().product::<u64>();
        let gathered = if parts > BLOCK_THREADS {
            parts.div_ceil(BLOCK_THREADS)
        } else {
            0
        };
        if gathered > MAX_HEIGHT {
            let most = MAX_HEIGHT * BLOCK_THREADS * BLOCK_THREADS * scalars(entry);
            let message = format!("a row is past the GPU's limit of {most} elements");
            return Err(self.program.error(Error::Limit, message));
        }
        let rows = launch.tasks() * positions(&launch.axes.reduction).div_ceil(launch.splits);
        let words = rows
            .saturating_mul(parts + gathered)
            .saturating_mul(entry.reductions as u64);
        launch.exchange = self.reserve(words.saturating_mul(8));
        launch.parts = parts;

        let mut launches = Vec::new();
        let mut push = |phase, published_loops, layers| {
            launches.push(Launch {
                phase,
                published_loops,
                layers,
                ..launch.clone()
            })
        };
        for phase in 0..entry.phases as u8 {
            if entry.centred_phases >> phase & 1 == 0 {
                push(phase, phase, parts);
            }
            if gathered > 0 {
                push(phase, phase + 1, gathered);
            }
        }
        let is_stored =
            |row: &OperandPlan| row.core_rank > 0 && row.is_present() && row.usage != Usage::Read;
        if !entry.has_tail || launch.operands.iter().any(is_stored) {
            push(Phase::StoringPhase as u8, entry.phases as u8, parts);
        }
        if entry.has_tail {
            push(Phase::LastPhase as u8, entry.phases as u8, 1);
        }
        Ok(launches)
    }
}
