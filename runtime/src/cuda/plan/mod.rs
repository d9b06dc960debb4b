//! Turns a call into launches. It does not touch the driver.
//!
//! A launch divides the axes of its [`Domain`] into *parallel axes* and *reduction axes*. Each
//! position on the parallel axes is a *task*, which a *group* of adjacent threads runs. Each position
//! on the reduction axes is a *term* that the task combines into its results. A long reduction is
//! *split* among several tasks, whose partial results a later launch combines.

mod dense;
mod elements;
mod grid;
mod operand;
mod parameter;
mod partials;
mod resident;
mod rows;
mod scatter;
mod script;
mod segments;
#[cfg(test)]
mod tests;
mod transposes;

use self::grid::{Domain, Launch};
use self::operand::OperandPlan;
use self::parameter::layout::Flag;
pub(super) use self::parameter::layout::Limit;
pub(super) use self::script::{Base, Blob, Dispatch, Fill, Script, Word};
use super::Call;
use crate::abi::{CudaEntry, DType, EntryKind, Kernel, KernelKind};
use crate::call::ArgKind;
use crate::error::Error;
use crate::shape::{BoundCall, IterationSpace, List, Usage};

const BLOCK_THREADS: u64 = Limit::BlockThreads as u64;
const WARP_THREADS: u64 = 32;
/// The widest load or store.
pub(super) const VECTOR_BYTES: u64 = 16;
/// The size of a slot. A call that waits has slots at the start of its workspace: the first holds a
/// failure, and then each argument has one for a scalar result.
const SLOT_BYTES: u64 = 16;

/// What a plan depends on, besides the call's types, shapes and strides.
pub(super) struct Setting<'a> {
    pub(super) entries: &'a [CudaEntry],
    pub(super) multiprocessors: u64,
    /// Each argument's distance from a multiple of [`VECTOR_BYTES`].
    pub(super) misalignments: &'a [u8],
    /// Whether failures go to a [`Deferred`](super::Deferred), unless the call waits anyway.
    pub(super) defers: bool,
}

/// The launches of one call, in order, and the working memory that they need.
pub(super) struct Plan<'a> {
    program: &'static Kernel,
    bound: &'a BoundCall,
    entries: &'a [CudaEntry],
    multiprocessors: u64,
    launches: Vec<Launch>,
    /// It lacks the launches until [`Self::into_script`].
    script: Script,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        call: &Call<'_, '_>,
        bound: &'a BoundCall,
        setting: &Setting<'a>,
    ) -> Result<Self, Error> {
        let program = call.program();
        let mut plan = Self {
            program,
            bound,
            entries: setting.entries,
            multiprocessors: setting.multiprocessors,
            launches: Vec::new(),
            script: Script::new(call, bound, setting.defers),
        };
        let max = u64::MAX >> Limit::FailureCodeBits as u32;
        if program.can_fail() && bound.count as u64 > max {
            let message = format!(
                "shape {:?} is past the GPU's limit of {max} elements for a kernel that can fail",
                bound.shape
            );
            return Err(program.error(Error::Limit, message));
        }
        if plan.script.waits {
            let bytes = SLOT_BYTES * (1 + call.args.len() as u64);
            let slots = plan.reserve(bytes);
            // All ones means that nothing has failed.
            plan.fill(slots, 0xff, bytes);
        }

        let strides = operand::strides(call, bound);
        let own = setting.entries.iter().find(|entry| plan.owns(entry));
        let columns = own.expect("each program has an entry").columns;
        let lists = columns.iter().any(|column| column.visits.is_some());
        // An empty call has no iteration space, and only fills its outputs.
        let space = (bound.count > 0).then(|| IterationSpace::new(call, bound, &strides, lists));
        let lens = space.as_ref().map_or(&bound.shape, |space| &space.lens);
        let index_stride = |axis| Some(space.as_ref()?.index_stride(axis) as i64);
        let domain = Domain {
            lens: lens.iter().map(|&len| len as u64).collect(),
            index_strides: (0..lens.len()).filter_map(index_stride).collect(),
        };
        let mut operands: Vec<OperandPlan> = Vec::new();
        for column in columns {
            let strides = &strides[column.operand];
            let outer = (0..lens.len()).map(|axis| match &space {
                Some(space) => space.stride(axis, column.operand),
                None => strides.outer[axis],
            });
            let mut operand = OperandPlan::new(call, bound, column, strides, outer);
            if let Some(arg) = call
                .args
                .get(column.operand)
                .filter(|_| operand.is_present())
            {
                plan.locate(&mut operand, arg.kind(), setting);
                if !bound.result_shape(call, column.operand).contains(&0) {
                    plan.initialise(&domain, &mut operand, arg.kind())?;
                }
            }
            operands.push(operand);
        }
        if space.is_some() {
            plan.plan_passes(&domain, operands)?;
        }
        Ok(plan)
    }

    /// Sets the parts of an output that no launch of the body will write.
    fn initialise(
        &mut self,
        domain: &Domain,
        output: &mut OperandPlan,
        kind: ArgKind,
    ) -> Result<(), Error> {
        let is_derivative = self.program.operands[output.column.operand]
            .gradient_of
            .is_some();
        let is_constant = is_derivative && self.program.is_gradient() && !output.dtype.is_float();
        // A failed element must still be a value of its type, if the caller gets to see it.
        let may_be_invalid = (self.program.can_fail() && !self.script.waits)
            && kind == ArgKind::Fresh
            && (output.dtype == DType::Bool || output.field().is_some());
        let clears = match output.usage {
            Usage::Shared { clears, .. } => clears,
            Usage::Gradient { add } if is_constant => !add,
            _ if output.can_reduce() && self.bound.count == 0 => {
                return self.fill_with_identity(domain, output.clone());
            }
            _ => may_be_invalid,
        };
        if clears {
            self.clear(domain, output)?;
        }
        if is_constant {
            output.flags = 0;
        }
        Ok(())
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
            if output.is_present() && (set != 0 || output.usage == Usage::Reduce) {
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
            for output in (operands.iter_mut()).filter(|it| it.can_reduce() || it.is_shared()) {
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

    fn owns(&self, entry: &CudaEntry) -> bool {
        entry.program == Some((self.program.variant, self.program.program))
    }

    /// The position of the entry with this kind and storage type, if the program has one.
    fn entry(&self, kind: EntryKind, storage: Option<DType>) -> Option<usize> {
        self.entries.iter().position(|entry| {
            (entry.kind, entry.storage) == (kind, storage)
                && (entry.program.is_none() || self.owns(entry))
        })
    }

    /// The entry that uses vectors, if all narrow arrays have one type. A sum may be `f32` regardless, unless it is segmented.
    fn vector_entry(&self, kind: EntryKind, operands: &[OperandPlan]) -> Option<usize> {
        let narrow = operands.iter().filter(|operand| {
            let is_sum =
                operand.can_reduce() || (operand.is_float_sum() && operand.column.visits.is_none());
            let is_exempt = (is_sum && operand.dtype == DType::F32)
                || (matches!(kind, EntryKind::Rows | EntryKind::Resident)
                    && operand.has(Flag::Repeated));
            operand.narrow && operand.is_in_memory() && !is_exempt
        });
        let mut types = narrow.map(|operand| operand.dtype);
        let first = types.next().unwrap_or(DType::F32);
        let is_uniform = types.all(|other| other == first);
        self.entry(kind, Some(first)).filter(|_| is_uniform)
    }

    /// The address of `bytes` more of the workspace.
    fn reserve(&mut self, bytes: u64) -> Word {
        let offset = aligned(self.script.workspace_bytes);
        self.script.workspace_bytes = offset.saturating_add(bytes);
        Word::new(Base::Workspace, offset)
    }

    /// Sets memory to a byte, before the first launch.
    fn fill(&mut self, to: Word, byte: u8, bytes: u64) {
        self.script.fills.push(Fill { to, byte, bytes });
    }

    /// Copies a blob to the workspace before the first launch, and returns its address.
    fn upload(&mut self, blob: Blob) -> Word {
        let to = self.reserve(blob.len() as u64);
        self.script.uploads.push((to, blob));
        to
    }

    /// Gives an operand `bytes` of the workspace, with each element or row in standard layout.
    fn move_to_workspace(&mut self, operand: &mut OperandPlan, bytes: u64) {
        let mut next = operand.dtype.size() as i64;
        for (len, stride) in operand.inner.iter_mut().rev() {
            *stride = next;
            next = next.saturating_mul(*len as i64);
        }
        operand.address = self.reserve(bytes);
        operand.flags &= Flag::Reduces as u32 | Flag::Replaces as u32;
        operand.set(Flag::Present);
    }
}

/// Rounds a size up to whole vectors. It saturates: an absurd size fails when it is allocated.
fn aligned(bytes: u64) -> u64 {
    bytes
        .checked_next_multiple_of(VECTOR_BYTES)
        .unwrap_or(u64::MAX)
}
