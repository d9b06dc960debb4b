//! Launches of row kernels. A group of threads takes one row at a time.

use super::{Axes, BLOCK_THREADS, Domain, Flag, Launch, OperandPlan, Plan, aligned, positions};
use crate::abi::EntryKind;
use crate::error::Error;
use crate::shape::Usage;

/// The fewest vectors of a row that are worth a thread of their own.
const MIN_VECTORS: u64 = 4;
/// The fewest rows that are worth a partial result of their own.
const MIN_TERMS: u64 = 4;
/// The most bytes of scratch rows, unless one group needs more.
const MAX_SCRATCH_BYTES: u64 = 256 << 20;
/// The threads that a multiprocessor holds at once. Further threads would only waste scratch rows.
const RESIDENT_THREADS: u64 = 2048;

impl Plan<'_> {
    /// `reduced` has a bit for each reduction axis.
    pub(super) fn plan_rows(
        &mut self,
        domain: &Domain,
        mut operands: Vec<OperandPlan>,
        reduced: u64,
    ) -> Result<(), Error> {
        let Some(position) = self.vector_entry(EntryKind::Rows, &operands) else {
            let message = "its narrow arrays must all have one of the types in `storage(..)`";
            return Err(self.program.error(Error::Argument, message));
        };
        let entry = &self.entries[position];
        let lanes = u64::from(entry.lanes);
        for &output in entry.redirected {
            operands.push(OperandPlan {
                usage: Usage::Scratch,
                dtype: self.program.operands[output].dtype,
                flags: 0,
                ..operands[output].clone()
            });
        }

        // Only the core dimensions decide, so that a row's bits do not depend on the other rows.
        let lengths = operands
            .iter()
            .filter_map(|row| Some(row.inner[..row.core_rank].last()?.0));
        let longest = lengths.max().filter(|_| entry.shares_rows).unwrap_or(0);
        let width = longest
            .div_ceil(lanes * MIN_VECTORS)
            .next_power_of_two()
            .min(BLOCK_THREADS);

        let axes = Axes::new(domain, reduced, 1);
        let max_splits = positions(&axes.reduction).div_ceil(MIN_TERMS);
        let splits = axes.splits(domain, &operands, width, max_splits);
        let mut launch = self.new_launch(position, domain, axes, width, splits)?;
        // Rows are added up in memory, which must not round each time.
        let needs_partials = |output: &OperandPlan| {
            splits > 1 || output.has(Flag::Averages) || output.dtype.is_half()
        };
        let partials = self.redirect_to_partials(&launch, &mut operands, reduced, needs_partials);
        self.allocate_scratch(&mut launch, &mut operands);
        for row in operands.iter_mut().filter(|row| is_packed(row, lanes)) {
            row.set(Flag::Packed);
        }
        launch.operands = operands;
        self.push_and_finish(launch, partials)
    }

    /// Gives each group its own scratch rows, and shrinks the grid if those would take too much memory.
    fn allocate_scratch(&mut self, launch: &mut Launch, operands: &mut [OperandPlan]) {
        let is_scratch = |row: &OperandPlan| row.usage == Usage::Scratch || row.has(Flag::Replaces);
        let sizes = operands
            .iter()
            .filter(|row| is_scratch(row))
            .map(|row| aligned(row.bytes()));
        let width = launch.width;
        if let Some(affordable) = MAX_SCRATCH_BYTES.checked_div(sizes.fold(0, u64::saturating_add))
        {
            let max_groups = affordable.clamp(1, self.multiprocessors * RESIDENT_THREADS / width);
            launch.threads = launch.threads.min((width << max_groups.ilog2()) as u32);
            let max_blocks = max_groups * width / u64::from(launch.threads);
            launch.blocks = launch.blocks.min(max_blocks as u32);
        }
        let threads = u64::from(launch.blocks) * u64::from(launch.threads);
        let groups = positions(&launch.axes.parallel).min(threads / width);
        for row in operands.iter_mut().filter(|row| is_scratch(row)) {
            let bytes = aligned(row.bytes());
            row.step = Some(bytes);
            row.outer.fill(0);
            self.move_to_workspace(row, bytes.saturating_mul(groups));
        }
    }
}

/// Whether the last core axis is contiguous, with each thread's `lanes` scalars aligned.
fn is_packed(row: &OperandPlan, lanes: u64) -> bool {
    let Some((last, leading)) = row.inner[..row.core_rank].split_last() else {
        return false;
    };
    let size = row.dtype.size() as u64;
    let strides = leading.iter().map(|(_, stride)| stride).chain(&row.outer);
    last.1 == size as i64 && row.is_aligned(size * lanes, strides)
}
