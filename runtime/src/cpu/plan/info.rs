//! What planning needs to know of one operand.

use smallvec::SmallVec;

use crate::abi::{DType, Operand, Reducer};
use crate::cpu::transfer::Axis;
use crate::shape::Usage;

/// An operand, with the layout and the usage that one call gives it.
pub(super) struct OperandInfo {
    pub(super) position: usize,
    pub(super) operand: &'static Operand,
    pub(super) usage: Usage,
    /// Whether the call allocates its array.
    pub(super) is_fresh: bool,
    /// Whether its results are combined over some axes, through partials.
    pub(super) is_summed: bool,
    /// The type of the scalars in its array.
    pub(super) stored: DType,
    /// The axes inside one element or row, with their strides in the array: first the core
    /// dimensions, then those of the components.
    pub(super) inner_axes: SmallVec<[Axis; 3]>,
}

impl OperandInfo {
    /// The number of scalars in one element or row.
    pub(super) fn scalars(&self) -> usize {
        let lens = self.inner_axes.iter().map(|axis| axis.len);
        lens.fold(1, usize::saturating_mul)
    }

    /// The bytes of one element or row, as the body sees it.
    pub(super) fn bytes(&self) -> usize {
        self.scalars().saturating_mul(self.operand.unit().size())
    }

    /// The axes of its components, which follow those of the core dimensions.
    pub(super) fn components(&self) -> &[Axis] {
        &self.inner_axes[self.operand.core.len()..]
    }

    /// Whether it is a row or a whole array of which the body touches only a part.
    pub(super) fn is_table(&self) -> bool {
        self.operand.in_place && !self.operand.core.is_empty()
    }

    /// The bytes that the body is taken to move for one element or row. Of a table, that is one entry.
    pub(super) fn touched_bytes(&self) -> usize {
        match self.is_table() {
            true => (self.components().iter()).fold(self.stored.size(), |bytes, axis| {
                bytes.saturating_mul(axis.len)
            }),
            false => self.bytes(),
        }
    }

    /// Whether the body takes its elements at any step, and so needs no copy of one for each lane.
    pub(super) fn takes_any_step(&self) -> bool {
        self.operand.in_place || self.operand.interleaved
    }

    pub(super) fn is_shared(&self) -> bool {
        matches!(self.usage, Usage::Shared { .. })
    }

    /// Whether the order in which elements reach it can change its bits.
    pub(super) fn depends_on_order(&self) -> bool {
        match self.usage {
            Usage::Shared { reducer: None, .. } => true,
            Usage::Shared {
                reducer: Some(Reducer::Add | Reducer::Mul),
                ..
            } => self.operand.dtype.is_float(),
            _ => self.is_summed,
        }
    }

    /// The last core dimension, along which the lanes run in [`Mode::Along`].
    pub(super) fn row(&self) -> Option<&Axis> {
        self.inner_axes[..self.operand.core.len()].last()
    }

    pub(super) fn has_array(&self) -> bool {
        !matches!(self.usage, Usage::Absent | Usage::Scratch | Usage::Index)
    }
}
