//! The axes that a launch's threads count along, and the size of its grid.

use super::parameter::layout::Phase;
use super::{BLOCK_THREADS, OperandPlan, Plan, WARP_THREADS, Word};
use crate::abi::{CudaEntry, EntryKind, KernelKind, Role};
use crate::error::Error;
use crate::shape::List;

/// The largest grid, for each multiprocessor, of an entry whose groups can run several tasks.
const MAX_BLOCKS: u64 = 64;
/// The most blocks along a grid's second dimension, and along its third.
pub(super) const MAX_HEIGHT: u64 = 65_535;
/// The most axes of one launch.
const MAX_AXES: usize = 34;

/// The positions that a launch visits.
#[derive(Clone, Debug)]
pub(super) struct Domain {
    /// The length of each axis, innermost first.
    pub(super) lens: List<u64>,
    /// The stride of the row-major index along each axis. Empty if the index is not needed.
    pub(super) index_strides: List<i64>,
}

/// The elements that a thread takes along the first axis. They are adjacent, so as to move as vectors,
/// or else `span` apart, so that adjacent threads access adjacent scalars.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lanes {
    pub(super) count: u64,
    pub(super) span: u64,
}

impl Lanes {
    pub(super) const ONE: Self = Self { count: 1, span: 1 };
}

/// An axis that threads count along. One step of it is `scale` steps of the domain's axis `source`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub(super) len: u64,
    pub(super) source: usize,
    pub(super) scale: u64,
}

/// A domain's axes, innermost first.
#[derive(Clone, Debug, Default)]
pub(super) struct Axes {
    pub(super) parallel: List<Axis>,
    pub(super) reduction: List<Axis>,
}

impl Axes {
    /// `reduced` has a bit for each reduction axis.
    pub(super) fn new(domain: &Domain, reduced: u64, lanes: Lanes) -> Self {
        let mut axes = Self::default();
        for (source, len) in domain.lens.iter().enumerate() {
            let lanes = if source == 0 { lanes } else { Lanes::ONE };
            let scale = if lanes.span == 1 { lanes.count } else { 1 };
            let len = len.div_ceil(lanes.count);
            match reduced >> source & 1 {
                0 => axes.parallel.push(Axis { len, source, scale }),
                _ => axes.reduction.push(Axis { len, source, scale }),
            }
        }
        axes
    }
}

/// The second and third dimensions of a grid with at least so many layers.
pub(super) fn plane(layers: u64) -> [u64; 2] {
    let depth = layers.div_ceil(MAX_HEIGHT);
    [layers.div_ceil(depth), depth]
}

pub(super) fn positions(axes: &[Axis]) -> u64 {
    axes.iter().map(|axis| axis.len).product()
}

#[derive(Clone, Debug)]
pub(super) struct Launch {
    /// A position in the fatbin's list of entries.
    pub(super) entry: usize,
    pub(super) blocks: u64,
    pub(super) threads: u64,
    pub(super) shared_bytes: u64,
    /// The rest of the grid: the outputs that a `Finish` entry serves, or the parts of resident rows.
    pub(super) layers: u64,
    pub(super) lanes: Lanes,
    /// The threads in a group. A power of two.
    pub(super) width: u64,
    /// The terms that a group takes at a time: one for each thread, or one row between them.
    pub(super) terms_per_step: u64,
    /// The tasks among which the terms of one result are divided.
    pub(super) splits: u64,
    /// The groups among which a row is divided. For a `Rows` entry, a power of two.
    pub(super) parts: u64,
    /// Which of a divided row's loops runs, and where its groups leave their results.
    pub(super) phase: u8,
    pub(super) exchange: Word,
    /// The loops of a resident row whose results are already there.
    pub(super) published_loops: u8,
    pub(super) domain: Domain,
    /// There is a parallel axis. The axis of any splits is the last.
    pub(super) axes: Axes,
    pub(super) operands: Vec<OperandPlan>,
}

impl Launch {
    pub(super) fn tasks(&self) -> u64 {
        positions(&self.axes.parallel)
    }
}

impl Plan<'_> {
    /// A launch with a group of `width` threads for each task. It has no operands yet.
    pub(super) fn new_launch(
        &self,
        entry: usize,
        domain: &Domain,
        mut axes: Axes,
        width: u64,
        splits: u64,
    ) -> Result<Launch, Error> {
        let (source, scale, len) = (domain.lens.len(), 1, splits);
        if splits > 1 || axes.parallel.is_empty() {
            axes.parallel.push(Axis { len, source, scale });
        }
        let count = axes.parallel.len() + axes.reduction.len();
        if count > MAX_AXES {
            let message = format!(
                "its arguments' layouts need {count} axes that do not merge, past the GPU's limit of {MAX_AXES}"
            );
            return Err(self.program.error(Error::Limit, message));
        }
        let info = &self.entries[entry];
        let has_rows = info.program.is_some() && self.program.kind == KernelKind::Rows;
        // A row's group that is wider than a warp synchronises by the block's barrier, so it is the whole block.
        let threads = match has_rows && width > WARP_THREADS {
            true => width,
            false => BLOCK_THREADS,
        };
        Ok(Launch {
            entry,
            blocks: self.blocks(info, positions(&axes.parallel), width, threads)?,
            threads,
            shared_bytes: 0,
            layers: 1,
            lanes: Lanes::ONE,
            width,
            terms_per_step: if has_rows { 1 } else { width },
            splits,
            parts: 1,
            phase: Phase::AllPhases as u8,
            exchange: 0.into(),
            published_loops: 0,
            domain: domain.clone(),
            axes,
            operands: Vec::new(),
        })
    }

    /// The blocks of `threads` for so many groups of `width`, or fewer if a group can do the work of several.
    pub(super) fn blocks(
        &self,
        entry: &CudaEntry,
        groups: u64,
        width: u64,
        threads: u64,
    ) -> Result<u64, Error> {
        let mut roles = self.program.operands.iter().map(|operand| operand.role);
        let loops = match entry.kind {
            EntryKind::Map => roles.any(|role| matches!(role, Role::Shared(_))),
            kind => matches!(kind, EntryKind::Rows | EntryKind::Settle),
        };
        let (blocks, max) = (groups.div_ceil(threads / width), i32::MAX as u64);
        if loops {
            return Ok(blocks
                .min(self.multiprocessors * MAX_BLOCKS * BLOCK_THREADS / threads)
                .min(max));
        } else if blocks > max {
            let shape = &self.bound.shape;
            let message = format!("shape {shape:?} is past the GPU's limit of {max} blocks");
            return Err(self.program.error(Error::Limit, message));
        }
        Ok(blocks)
    }
}
