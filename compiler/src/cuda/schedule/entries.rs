//! Chooses the entry points. Each costs nvcc time, so only the fast paths are specialised.

use std::collections::BTreeSet;

use super::BodyPlan;
use crate::analysis::cost::code_size;
use crate::cuda::names::ascii;
use crate::cuda::parameter::Extents;
use crate::ir::{Operand, Role, Scalar};

/// The most bytes of parameters that every driver accepts.
const MAX_PARAMETER_BYTES: usize = 4096;
/// The most axes in a `Call` that is passed by value, and the fewest for which it still is.
const MAX_AXES: usize = 34;
const MIN_AXES: usize = 10;
/// The axes of a `Call` in device memory: the most in a shape, and those that the launcher adds.
const SPILLED_AXES: usize = 68;
/// The outermost parallel axis and the outermost reduction axis, which every `Call` has.
const OUTERMOST_AXES: usize = 2;

const VECTOR_BYTES: usize = 16;
/// The unit of a memory transaction.
const SECTOR_BYTES: usize = 32;
/// The most instructions in a thread's unrolled lanes. Longer bodies are not bound by memory.
const MAX_UNROLLED: usize = 2048;
/// The most registers that hold a thread's elements.
const MAX_REGISTERS: usize = 160;

/// The runtime's enum of this name explains the variants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum EntryKind {
    Map,
    Reduce,
    Rows,
    #[default]
    Finish,
}

/// One `__global__` function. The runtime's `CudaEntry` explains the fields.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) kind: EntryKind,
    pub(crate) variant: u32,
    pub(crate) gradient: bool,
    pub(crate) storage: Option<Scalar>,
    pub(crate) lanes: u32,
    pub(crate) shares_rows: bool,
    pub(crate) redirected: Vec<usize>,
    pub(crate) max_axes: usize,
    pub(crate) parameter_bytes: usize,
    pub(crate) spilled: bool,
    /// Whether ptxas is told that one block on a multiprocessor is enough.
    pub(in crate::cuda) prefers_registers: bool,
    pub(in crate::cuda) extents: Extents,
}

impl Entry {
    /// An entry whose parameter has as many axes as fit. `words` counts its core dimensions, its
    /// constants and its inner strides.
    fn with_parameter(operands: usize, words: [usize; 3]) -> Self {
        let extents = Extents::new(operands, words, 0);
        let spare = MAX_PARAMETER_BYTES.saturating_sub(extents.size_of("Call"));
        let fitting = OUTERMOST_AXES + spare / extents.size_of("Axis");
        let spilled = fitting < MIN_AXES;
        let max_axes = if spilled {
            SPILLED_AXES
        } else {
            fitting.min(MAX_AXES)
        };
        let extents = Extents::new(operands, words, max_axes - OUTERMOST_AXES);
        Self {
            lanes: 1,
            max_axes,
            parameter_bytes: extents.size_of("Call"),
            spilled,
            extents,
            ..Self::default()
        }
    }
}

impl BodyPlan {
    /// `storage` has the types in the kernel's `storage(..)`.
    pub(super) fn choose_entries(&mut self, storage: &[Scalar], variant: usize, gradient: bool) {
        let (program, signature) = (&self.program, &self.program.signature);
        let operands = &signature.operands;
        // A gradient that sums nothing is a reduction with one term.
        let kinds: &[_] = match () {
            _ if self.has_rows() => &[EntryKind::Rows],
            _ if gradient => &[EntryKind::Reduce],
            _ if program.is_summed => &[EntryKind::Map, EntryKind::Reduce],
            _ => &[EntryKind::Map],
        };
        let is_narrow = operands.iter().any(|operand| operand.narrow);
        let narrow = storage.iter().copied().filter(|_| is_narrow);
        let mut storages: Vec<_> = [Scalar::F32].into_iter().chain(narrow).map(Some).collect();
        // An entry for rows takes any strides. One for elements needs a strided entry beside it.
        if !self.has_rows() {
            let has_components = operands.iter().any(|operand| operand.components() != 1);
            storages.retain(|storage| has_components || self.lanes(*storage) > 1);
            storages.push(None);
        }

        let strides = operands.iter().map(Operand::inner_rank).sum();
        let words = [signature.dims.len(), program.constants.len(), strides];
        for &kind in kinds {
            for &storage in &storages {
                let suffix = match storage {
                    Some(storage) if is_narrow => format!("_{storage}"),
                    Some(_) => String::new(),
                    None => "_strided".to_owned(),
                };
                self.entries.push(Entry {
                    name: format!("{}_{kind:?}{suffix}", self.name).to_lowercase(),
                    kind,
                    variant: variant as u32,
                    gradient,
                    storage,
                    lanes: self.lanes(storage) as u32,
                    shares_rows: self.control.shares_rows,
                    redirected: self.redirected.clone(),
                    // Otherwise ptxas spills a reduction's totals, so as to fit one more block.
                    prefers_registers: kind == EntryKind::Reduce && !gradient,
                    ..Entry::with_parameter(operands.len(), words)
                });
            }
        }
    }

    /// The elements that a thread takes at a time, so that its accesses are whole vectors.
    fn lanes(&self, storage: Option<Scalar>) -> usize {
        let Some(storage) = storage else { return 1 };
        let has_lanes = |operand: &&Operand| {
            !self.has_rows() || (!operand.core.is_empty() && operand.components() == 1)
        };
        let (mut lanes, mut widest, mut registers) = (1, 1, 0);
        for operand in self.program.signature.operands.iter().filter(has_lanes) {
            let stored = if operand.narrow {
                storage
            } else {
                operand.scalar
            };
            let size = stored.bits() as usize / 8;
            let alignment = (size * operand.components()) | VECTOR_BYTES;
            lanes = lanes.max(VECTOR_BYTES >> alignment.trailing_zeros());
            widest = widest.max(size);
            registers += operand.components() * size.div_ceil(4);
        }
        // Beyond this, the threads of a warp would each use only part of a sector at a time.
        lanes = lanes.min(SECTOR_BYTES / widest);
        let instructions = code_size(&self.program.function.body);
        while lanes > 1
            && (instructions > MAX_UNROLLED / lanes || registers > MAX_REGISTERS / lanes)
        {
            lanes /= 2;
        }
        lanes
    }
}

/// One entry for each type in which the bodies leave partial results.
pub(super) fn finishers(kernel: &str, bodies: &[BodyPlan]) -> Vec<Entry> {
    let mut types = BTreeSet::new();
    for body in bodies.iter().filter(|body| body.program.is_summed) {
        let operands = body.program.signature.operands.iter();
        let outputs = operands.filter(|operand| operand.role == Role::Out);
        let partial = |ty: Scalar| if ty.is_half() { Scalar::F32 } else { ty };
        types.extend(outputs.map(|output| partial(output.scalar)));
    }
    let finisher = |ty| Entry {
        name: format!("{}_finish_{ty}", ascii(kernel)),
        storage: Some(ty),
        ..Entry::with_parameter(2, [0; 3])
    };
    types.into_iter().map(finisher).collect()
}
