//! Turns a call into launches. It does not touch the driver.
//!
//! A launch divides the axes of its [`Domain`] into *parallel axes* and *reduction axes*. Each
//! position on the parallel axes is a *task*, which a *group* of adjacent threads runs. Each position
//! on the reduction axes is a *term* that the task combines into its results. A long reduction is
//! *split* among several tasks, whose partial results a later launch combines.

mod elements;
mod operand;
mod parameter;
mod partials;
mod rows;
#[cfg(test)]
mod tests;

use self::operand::OperandPlan;
use self::parameter::layout::Flag;
pub(super) use self::parameter::layout::Limit;
use super::Call;
use crate::abi::{CudaEntry, DType, EntryKind, Kernel, KernelKind};
use crate::call::Seed;
use crate::error::Error;
use crate::shape::{BoundCall, IterationSpace, List, Strides, Usage};

const BLOCK_THREADS: u64 = Limit::BlockThreads as u64;
const WARP_THREADS: u64 = 32;
/// The largest grid, for each multiprocessor. Beyond it, a group runs several tasks.
const MAX_BLOCKS: u64 = 64;
/// The widest load or store.
const VECTOR_BYTES: u64 = 16;
/// The size of a cell. A call that passes scalars through memory has cells at the start of its
/// workspace: the first holds a failure, and then each argument has one.
pub(super) const CELL_BYTES: u64 = 16;

/// The offset in the workspace of the cell for the argument at `position`.
pub(super) fn cell_offset(position: usize) -> u64 {
    (1 + position as u64) * CELL_BYTES
}

/// The positions that a launch visits.
#[derive(Clone, Debug)]
struct Domain {
    /// The length of each axis, innermost first.
    lens: List<u64>,
    /// The stride of the row-major index along each axis. Empty if the index is not needed.
    index_strides: List<i64>,
}

/// An axis that threads count along. One step of it is `scale` steps of the domain's axis `source`.
#[derive(Clone, Copy, Debug)]
struct Axis {
    len: u64,
    source: usize,
    scale: u64,
}

/// A domain's axes, innermost first.
#[derive(Debug, Default)]
struct Axes {
    parallel: List<Axis>,
    reduction: List<Axis>,
}

impl Axes {
    /// `reduced` has a bit for each reduction axis. The first axis goes in steps of `lanes`.
    fn new(domain: &Domain, reduced: u64, lanes: u64) -> Self {
        let mut axes = Self::default();
        for (source, len) in domain.lens.iter().enumerate() {
            let scale = if source == 0 { lanes } else { 1 };
            let len = len.div_ceil(scale);
            match reduced >> source & 1 {
                0 => axes.parallel.push(Axis { len, source, scale }),
                _ => axes.reduction.push(Axis { len, source, scale }),
            }
        }
        axes
    }
}

fn positions(axes: &[Axis]) -> u64 {
    axes.iter().map(|axis| axis.len).product()
}

#[derive(Debug)]
pub(super) struct Launch {
    /// A position in the fatbin's list of entries.
    pub(super) entry: usize,
    pub(super) blocks: u32,
    pub(super) threads: u32,
    /// The threads in a group. A power of two.
    width: u64,
    /// The terms that a group takes at a time: one for each thread, or one row between them.
    terms_per_step: u64,
    /// The tasks among which the terms of one result are divided.
    splits: u64,
    domain: Domain,
    /// Neither list is empty. The axis of any splits is the last parallel axis.
    axes: Axes,
    operands: Vec<OperandPlan>,
}

/// The launches of one call, in order, and the working memory that they need.
pub(super) struct Plan<'a> {
    pub(super) program: &'static Kernel,
    bound: &'a BoundCall,
    seed: Seed,
    entries: &'a [CudaEntry],
    multiprocessors: u64,
    pub(super) launches: Vec<Launch>,
    pub(super) workspace_bytes: u64,
    /// The position and value of each scalar input that must be put in its cell.
    pub(super) cell_inputs: List<(usize, [u64; 2])>,
}

impl<'a> Plan<'a> {
    /// `addresses` has the device address of each argument.
    pub(super) fn new(
        call: &Call<'_, '_>,
        bound: &'a BoundCall,
        addresses: &[u64],
        entries: &'a [CudaEntry],
        multiprocessors: u64,
    ) -> Result<Self, Error> {
        let program = call.program();
        let strides: List<_> = Strides::of_each(call, bound).collect();
        // An empty call has no iteration space, and only fills its outputs.
        let space = (bound.count > 0).then(|| IterationSpace::new(call, bound, &strides));
        let lens = space.as_ref().map_or(&bound.shape, |space| &space.lens);
        let index_stride = |axis| Some(space.as_ref()?.index_stride(axis) as i64);
        let domain = Domain {
            lens: lens.iter().map(|&len| len as u64).collect(),
            index_strides: (0..lens.len()).filter_map(index_stride).collect(),
        };
        let operands = Vec::from_iter(strides.iter().enumerate().map(|(position, strides)| {
            let outer = (0..lens.len()).map(|axis| match &space {
                Some(space) => space.stride(axis, position),
                None => strides.outer[axis],
            });
            let address = addresses.get(position).copied().unwrap_or(0);
            OperandPlan::new(call, bound, position, address, strides, outer)
        }));

        let has_cells = program.can_fail() || operands.iter().any(|operand| operand.in_workspace);
        let is_cell_input =
            |&at: &usize| operands[at].in_workspace && operands[at].usage == Usage::Read;
        let cell_inputs = (0..operands.len()).filter(is_cell_input);
        let mut plan = Self {
            program,
            bound,
            seed: call.seed,
            entries,
            multiprocessors,
            launches: Vec::new(),
            workspace_bytes: if has_cells {
                cell_offset(call.args.len())
            } else {
                0
            },
            cell_inputs: cell_inputs.map(|at| (at, call.args[at].value())).collect(),
        };
        if space.is_some() {
            plan.plan_passes(&domain, operands)?;
            return Ok(plan);
        }
        for (position, output) in operands.into_iter().enumerate() {
            if output.can_reduce() && !bound.result_shape(call, position).contains(&0) {
                plan.fill_with_identity(&domain, output)?;
            }
        }
        Ok(plan)
    }

    /// Plans one pass over the domain for each set of axes that some output is reduced over. The
    /// outputs that are not reduced are written by the first.
    fn plan_passes(
        &mut self,
        domain: &Domain,
        mut operands: Vec<OperandPlan>,
    ) -> Result<(), Error> {
        let mut sets = List::new();
        for output in operands.iter_mut().filter(|operand| operand.can_reduce()) {
            let set = output.broadcast_axes(domain);
            if set != 0 || output.usage == Usage::Reduce {
                output.set(Flag::Reduces);
                sets.extend((!sets.contains(&set)).then_some(set));
            }
        }
        let pass = match self.program.kind {
            KernelKind::Elementwise => Self::plan_elements,
            KernelKind::Rows => Self::plan_rows,
        };
        if sets.is_empty() {
            return pass(self, domain, operands, 0);
        }
        for &set in &sets {
            let mut operands = operands.clone();
            for output in operands.iter_mut().filter(|operand| operand.can_reduce()) {
                let own = output
                    .has(Flag::Reduces)
                    .then(|| output.broadcast_axes(domain));
                if own.unwrap_or(sets[0]) != set {
                    output.flags = 0;
                }
            }
            pass(self, domain, operands, set)?;
        }
        Ok(())
    }

    /// The position of the entry with this kind and storage type, if the program has one.
    fn entry(&self, kind: EntryKind, storage: Option<DType>) -> Option<usize> {
        let program = (self.program.variant, self.program.is_gradient());
        self.entries.iter().position(|entry| {
            (entry.kind, entry.storage) == (kind, storage)
                && (kind == EntryKind::Finish || (entry.variant, entry.gradient) == program)
        })
    }

    /// The entry that uses vectors, if all narrow arrays have one type. A sum may be `f32` regardless.
    fn vector_entry(&self, kind: EntryKind, operands: &[OperandPlan]) -> Option<usize> {
        let narrow = operands.iter().filter(|operand| {
            let is_wide_sum = operand.can_reduce() && operand.dtype == DType::F32;
            operand.narrow && operand.is_in_memory() && !is_wide_sum
        });
        let mut types = narrow.map(|operand| operand.dtype);
        let first = types.next().unwrap_or(DType::F32);
        let is_uniform = types.all(|other| other == first);
        self.entry(kind, Some(first)).filter(|_| is_uniform)
    }

    /// Gives an operand `bytes` of the workspace, with each element or row in standard layout.
    fn move_to_workspace(&mut self, operand: &mut OperandPlan, bytes: u64) {
        let mut next = operand.dtype.size() as i64;
        for (len, stride) in operand.inner.iter_mut().rev() {
            *stride = next;
            next = next.saturating_mul(*len as i64);
        }
        (operand.address, operand.in_workspace) = (aligned(self.workspace_bytes), true);
        operand.flags &= Flag::Reduces as u64 | Flag::Replaces as u64;
        operand.set(Flag::Present);
        self.workspace_bytes = operand.address.saturating_add(bytes);
    }

    /// A launch with a group of `width` threads for each task, up to the largest grid. It has no operands yet.
    fn new_launch(
        &self,
        entry: usize,
        domain: &Domain,
        mut axes: Axes,
        width: u64,
        splits: u64,
    ) -> Result<Launch, Error> {
        let (source, scale) = (domain.lens.len(), 1);
        let split = |len| Axis { len, source, scale };
        if splits > 1 || axes.parallel.is_empty() {
            axes.parallel.push(split(splits));
        }
        if axes.reduction.is_empty() {
            axes.reduction.push(split(1));
        }
        let (count, limit) = (
            axes.parallel.len() + axes.reduction.len(),
            self.entries[entry].max_axes,
        );
        if count > limit {
            let message = format!(
                "its arguments' layouts need {count} axes that do not merge, past the GPU's limit of {limit} for this kernel"
            );
            return Err(self.program.error(Error::Limit, message));
        }
        // A group that is wider than a warp synchronises by the block's barrier, so it is the whole block.
        let threads = if width > WARP_THREADS {
            width
        } else {
            BLOCK_THREADS
        };
        let has_rows = self.entries[entry].kind == EntryKind::Rows;
        let max_blocks = self.multiprocessors * MAX_BLOCKS * BLOCK_THREADS / threads;
        Ok(Launch {
            entry,
            blocks: positions(&axes.parallel)
                .div_ceil(threads / width)
                .min(max_blocks) as u32,
            threads: threads as u32,
            width,
            terms_per_step: if has_rows { 1 } else { width },
            splits,
            domain: domain.clone(),
            axes,
            operands: Vec::new(),
        })
    }
}

/// Rounds a size up to whole vectors. It saturates: an absurd size fails when it is allocated.
fn aligned(bytes: u64) -> u64 {
    bytes
        .checked_next_multiple_of(VECTOR_BYTES)
        .unwrap_or(u64::MAX)
}
