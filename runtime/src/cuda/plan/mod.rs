//! Turns a call into launches. It does not touch the driver.

mod elements;
mod rows;
mod sums;

use super::call::{
    Array, Axis, FOLDED, IN_WORKSPACE, Launch, PACKED, PRESENT, REPLACES, Space, positions,
};
use crate::abi::{CudaEntry, DType, Kernel, KernelKind, Role};
use crate::error::Error;
use crate::shape::List;

/// The threads of a block, as the entry points' launch bounds have it.
const BLOCK: u64 = 256;
/// The blocks in a grid, for each multiprocessor. Beyond them, threads take several slots.
const BLOCKS: u64 = 64;
/// The threads among which a sum is divided. It is not the GPU's own number, so that the order of
/// the additions is the same on every GPU.
const SUMMING_THREADS: u64 = 1 << 18;
/// The most bytes of partial results, unless one set of them is more.
const PARTIAL_BYTES: u64 = 32 << 20;
/// The widest access, in bytes.
const VECTOR: u64 = 16;

/// The launches of one call, in order, and the working memory that they need.
pub(super) struct Plan<'a> {
    program: &'a Kernel,
    entries: &'a [CudaEntry],
    multiprocessors: u64,
    /// Whether the call is a `reduce` or a gradient.
    folds: bool,
    pub(super) launches: Vec<Launch>,
    pub(super) workspace: u64,
}

impl<'a> Plan<'a> {
    /// The first `reserved` bytes of the workspace are the caller's.
    pub(super) fn new(
        program: &'a Kernel,
        entries: &'a [CudaEntry],
        multiprocessors: u64,
        folds: bool,
        reserved: u64,
    ) -> Self {
        Self {
            program,
            entries,
            multiprocessors,
            folds,
            launches: Vec::new(),
            workspace: reserved,
        }
    }

    /// Plans the work on a space that is not empty: one pass for each set of axes that some output
    /// is summed over. The outputs that are not summed join the first.
    pub(super) fn cover(&mut self, space: &Space, mut arrays: Vec<Array>) -> Result<(), Error> {
        let summed_axes = |array: &Array| {
            let axes = space.lens.iter().zip(&array.outer).enumerate();
            axes.fold(0u64, |set, (axis, (&len, &stride))| {
                set | u64::from(len > 1 && stride == 0) << axis
            })
        };
        let mut sets = List::new();
        for (array, operand) in arrays.iter_mut().zip(self.program.operands) {
            if self.folds && operand.role == Role::Out && array.has(PRESENT) {
                let set = summed_axes(array);
                if set != 0 || !self.program.gradient {
                    array.flags |= FOLDED;
                    sets.extend((!sets.contains(&set)).then_some(set));
                }
            }
        }
        if sets.is_empty() {
            return self.pass(space, arrays, 0);
        }
        for (number, &set) in sets.iter().enumerate() {
            let mut arrays = arrays.clone();
            for (array, operand) in arrays.iter_mut().zip(self.program.operands) {
                let belongs = if array.has(FOLDED) {
                    summed_axes(array) == set
                } else {
                    number == 0
                };
                if operand.role == Role::Out && !belongs {
                    array.flags = 0;
                }
            }
            self.pass(space, arrays, set)?;
        }
        Ok(())
    }

    fn pass(&mut self, space: &Space, arrays: Vec<Array>, summed: u64) -> Result<(), Error> {
        if self.program.kind == KernelKind::Elementwise {
            self.elements(space, arrays, summed)
        } else {
            self.rows(space, arrays, summed)
        }
    }

    fn error(&self, class: fn(String) -> Error, message: &str) -> Error {
        class(format!("kernel `{}`: {message}", self.program.name))
    }

    /// The entry that runs the body, with vectors of this storage type or with none.
    fn entry(&self, storage: Option<DType>) -> Option<usize> {
        self.entries.iter().position(|entry| {
            (entry.variant, entry.gradient) == (self.program.variant, self.program.gradient)
                && (entry.finishes, entry.storage) == (None, storage)
                && (entry.folds == self.folds || !self.program.dims.is_empty())
        })
    }

    /// The one type of the arrays that may be narrow. A sum may be `f32` whatever the others are.
    fn storage(&self, arrays: &[Array]) -> Option<DType> {
        let narrow = arrays
            .iter()
            .zip(self.program.operands)
            .filter(|(array, operand)| {
                let sum = self.folds && operand.role == Role::Out && array.dtype == DType::F32;
                operand.narrow && array.is_in_memory() && !sum
            });
        let mut types = narrow.map(|(array, _)| array.dtype);
        let first = types.next().unwrap_or(DType::F32);
        types.all(|other| other == first).then_some(first)
    }

    /// Moves an array to the workspace, where it has `copies` rows or elements `stride` apart.
    fn place(&mut self, array: &mut Array, stride: u64, copies: u64) {
        let mut next = array.dtype.size() as i64;
        for (len, stride) in array.inner.iter_mut().rev() {
            *stride = next;
            next = next.saturating_mul(*len as i64);
        }
        array.at = self
            .workspace
            .checked_next_multiple_of(VECTOR)
            .unwrap_or(u64::MAX);
        array.flags = PRESENT | IN_WORKSPACE | array.flags & (FOLDED | REPLACES);
        // An absurd size fails when it is allocated.
        self.workspace = array.at.saturating_add(stride.saturating_mul(copies));
    }

    /// A launch with a group of `width` threads for each slot, or fewer that take several each.
    fn launch(
        &self,
        entry: usize,
        space: &Space,
        [mut slots, mut terms]: [List<Axis>; 2],
        width: u64,
        splits: u64,
    ) -> Result<Launch, Error> {
        let split = |len| Axis {
            len,
            source: space.lens.len(),
            scale: 1,
        };
        if splits > 1 || slots.is_empty() {
            slots.push(split(splits));
        }
        if terms.is_empty() {
            terms.push(split(1));
        }
        let (axes, room) = (slots.len() + terms.len(), self.entries[entry].axes);
        if axes > room {
            let message = format!(
                "its arguments' layouts need {axes} axes that do not merge, past the GPU's limit of {room} for this kernel"
            );
            return Err(self.error(Error::Limit, &message));
        }
        let threads = if width > 32 { width } else { BLOCK };
        let blocks = positions(&slots)
            .div_ceil(threads / width)
            .min(self.multiprocessors * BLOCKS * BLOCK / threads);
        Ok(Launch {
            entry,
            blocks: blocks as u32,
            threads: threads as u32,
            width,
            terms_at_once: width,
            splits,
            space: space.clone(),
            slots,
            terms,
            arrays: Vec::new(),
            has_body: self.entries[entry].finishes.is_none(),
        })
    }
}

/// The space's axes, in steps of `lanes` along the first: those of slots, and those of terms.
fn axes(space: &Space, summed: u64, lanes: u64) -> [List<Axis>; 2] {
    let mut axes = [List::new(), List::new()];
    for (source, len) in space.lens.iter().enumerate() {
        let scale = if source == 0 { lanes } else { 1 };
        axes[(summed >> source & 1) as usize].push(Axis {
            len: len.div_ceil(scale),
            source,
            scale,
        });
    }
    axes
}

/// Flags an array whose lanes are adjacent, if the accesses to `bytes` at a time are all aligned.
fn pack_if_aligned(array: &mut Array, bytes: u64, other_strides: impl Iterator<Item = i64>) {
    let offsets = other_strides.fold(array.at, |all, stride| all | stride as u64);
    if array.is_in_memory() && offsets.trailing_zeros() >= (bytes | VECTOR).trailing_zeros() {
        array.flags |= PACKED;
    }
}
