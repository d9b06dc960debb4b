//! Launches of row kernels. A group of threads takes one row at a time.

use super::grid::{Axes, Lanes, positions};
use super::parameter::layout::Phase;
use super::{BLOCK_THREADS, Domain, Flag, Launch, OperandPlan, Plan, aligned};
use crate::abi::{Addressing, ColumnPart, CudaEntry, EntryKind};
use crate::error::Error;
use crate::shape::Usage;

/// The fewest vectors of a row that are worth a thread of their own.
const MIN_VECTORS: u64 = 4;
/// The fewest rows that are worth a partial result of their own.
pub(super) const MIN_TERMS: u64 = 4;
/// The most bytes of scratch rows, unless one group needs more.
const MAX_SCRATCH_BYTES: u64 = 256 << 20;
/// The threads that a multiprocessor holds at once. Further threads would only waste scratch rows.
const THREADS_AT_ONCE: u64 = 2048;
/// The most scalars in a row that one group takes alone.
const MAX_UNSPLIT: u64 = 1 << 15;
/// The threads that keep any GPU busy.
const ENOUGH_THREADS: u64 = 1 << 19;
/// The fewest scalars of a split row that are worth a thread.
const SCALARS_PER_THREAD: u64 = 16;

impl Plan<'_> {
    /// `reduced` has a bit for each reduction axis.
    pub(super) fn plan_rows(
        &mut self,
        domain: &Domain,
        mut operands: Vec<OperandPlan>,
        reduced: u64,
    ) -> Result<(), Error> {
        for at in 0..operands.len() {
            if let ColumnPart::ScratchFor(output) = operands[at].column.part {
                let output = &operands[output];
                let declared = self.program.operands[output.column.operand].dtype;
                operands[at] = OperandPlan {
                    column: operands[at].column,
                    usage: Usage::Scratch,
                    dtype: output.field().map_or(declared, |field| field.dtype),
                    flags: 0,
                    ..output.clone()
                };
            }
        }

        if let Some(entry) = self.resident_entry(&operands) {
            return self.plan_resident(entry, domain, operands, reduced);
        }
        let (position, width) = self.row_entry(&operands)?;
        let (entry, axes) = (
            &self.entries[position],
            Axes::new(domain, reduced, Lanes::ONE),
        );
        let max_splits = positions(&axes.reduction).div_ceil(MIN_TERMS);
        let splits = axes.splits(domain, &operands, width, max_splits);
        let mut launch = self.new_launch(position, domain, axes, width, splits)?;
        let partials = self.redirect_to_partials(&launch, &mut operands, reduced, |it| {
            needs_partials(it, splits)
        });
        if reduced == 0 {
            launch.parts = self.parts(entry, &operands, width);
        }
        self.allocate_scratch(&mut launch, &mut operands);
        let lanes = u64::from(entry.lanes);
        for row in operands.iter_mut().filter(|row| is_packed(row, lanes)) {
            row.set(Flag::Packed);
        }
        launch.operands = operands;
        let phases = self.phases(launch)?;
        self.push_and_finish(phases, partials)
    }

    /// The longest dimension that the entry's threads divide among them.
    pub(super) fn longest(&self, entry: &CudaEntry) -> u64 {
        let lengths = entry.shared_dims.iter().map(|&dim| self.bound.dims[dim]);
        lengths.max().unwrap_or(0) as u64
    }

    /// The entry, and the threads in a group. Only the core dimensions decide, so that a row's bits do
    /// not depend on its strides or on the other rows.
    fn row_entry(&self, operands: &[OperandPlan]) -> Result<(usize, u64), Error> {
        let Some(entry) = self.vector_entry(EntryKind::Rows, operands) else {
            let message = "its narrow arrays must all have one of the types in `storage(..)`";
            return Err(self.program.error(Error::Argument, message));
        };
        let each = u64::from(self.entries[entry].lanes) * MIN_VECTORS;
        let width = self
            .longest(&self.entries[entry])
            .div_ceil(each)
            .next_power_of_two();
        Ok((entry, width.min(BLOCK_THREADS)))
    }

    /// Among how many groups to split each row. Where that decides the order of a sum, it depends on
    /// the core dimensions alone.
    fn parts(&self, entry: &CudaEntry, operands: &[OperandPlan], width: u64) -> u64 {
        let is_walked = |row: &&OperandPlan| {
            let info = &self.program.operands[row.column.operand];
            let is_shared = |dim: &usize| entry.shared_dims.contains(dim);
            info.addressing == Addressing::PerRow
                && !info.in_place
                && info.core.last().is_some_and(is_shared)
        };
        let sizes = operands.iter().filter(is_walked).map(OperandPlan::scalars);
        let size = sizes.fold(self.longest(entry), u64::max);
        let most = match entry.reductions {
            0 => ENOUGH_THREADS / width / self.bound.count as u64,
            // Each group combines the results of all the others.
            _ => MIN_VECTORS * width,
        };
        if entry.phases == 0 || size <= MAX_UNSPLIT {
            return 1;
        }
        let parts = size
            .div_ceil(width * SCALARS_PER_THREAD)
            .clamp(1, most.max(1));
        parts.next_power_of_two()
    }

    /// The launch itself, or one for each phase if it splits its rows.
    fn phases(&mut self, mut launch: Launch) -> Result<Vec<Launch>, Error> {
        if launch.parts == 1 {
            return Ok(vec![launch]);
        }
        let entry = &self.entries[launch.entry];
        let words = entry.phases as u64 + entry.reductions as u64 * launch.parts;
        let bytes = launch.tasks().saturating_mul(8 * words);
        launch.exchange = self.reserve(bytes);
        if self.program.can_fail() {
            self.fill(launch.exchange, 0xff, bytes);
        }
        let replaces = launch.operands.iter().any(|row| row.has(Flag::Replaces));
        let tail = (entry.has_tail || replaces).then_some((Phase::LastPhase as u8, 1));
        let loops = (0..entry.phases as u8).map(|phase| (phase, launch.parts));
        let phase = |(phase, parts): (u8, u64)| {
            let groups = launch.tasks().saturating_mul(parts);
            Ok(Launch {
                phase,
                blocks: self.blocks(entry, groups, launch.width, launch.threads)?,
                ..launch.clone()
            })
        };
        loops.chain(tail).map(phase).collect()
    }

    /// Gives each group its own scratch rows, and shrinks the grid if those would take too much
    /// memory. The groups of a split row share them.
    fn allocate_scratch(&mut self, launch: &mut Launch, operands: &mut [OperandPlan]) {
        let is_scratch = |row: &OperandPlan| row.usage == Usage::Scratch || row.has(Flag::Replaces);
        let sizes = operands
            .iter()
            .filter(|row| is_scratch(row))
            .map(|row| aligned(row.bytes()));
        let (width, mut groups) = (launch.width, launch.tasks());
        if let Some(affordable) = MAX_SCRATCH_BYTES.checked_div(sizes.fold(0, u64::saturating_add))
            && launch.parts == 1
        {
            let max_groups = affordable.clamp(1, self.multiprocessors * THREADS_AT_ONCE / width);
            launch.threads = launch.threads.min(width << max_groups.ilog2());
            launch.blocks = launch.blocks.min(max_groups * width / launch.threads);
            groups = groups.min(launch.blocks * launch.threads / width);
        }
        for row in operands.iter_mut().filter(|row| is_scratch(row)) {
            let bytes = aligned(row.bytes());
            row.row_bytes = Some(bytes);
            row.outer.fill(0);
            // A step that does not fit the parameter would be past any GPU's memory, so it fails as that does.
            let fits = groups == 1 || i32::try_from(bytes / 16).is_ok();
            let total = bytes.saturating_mul(if fits { groups } else { u64::MAX });
            self.move_to_workspace(row, total);
        }
    }
}

/// Whether a total over rows goes through the workspace. Rows are added up in memory, which must not round each time.
pub(super) fn needs_partials(output: &OperandPlan, splits: u64) -> bool {
    splits > 1 || output.has(Flag::Averages) || output.dtype.is_half()
}

/// Whether the last core axis is contiguous, with each thread's `lanes` scalars aligned.
pub(super) fn is_packed(row: &OperandPlan, lanes: u64) -> bool {
    let Some((last, leading)) = row.inner[..row.core_rank].split_last() else {
        return false;
    };
    let size = row.dtype.size() as u64;
    let strides = leading.iter().map(|(_, stride)| stride).chain(&row.outer);
    last.1 == size as i64 && row.is_aligned(size * lanes, strides)
}
