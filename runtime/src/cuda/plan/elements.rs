//! Launches of elementwise kernels.

use super::{Axes, Axis, Domain, Flag, OperandPlan, Plan, WARP_THREADS, positions};
use crate::abi::EntryKind;
use crate::error::Error;
use crate::shape::{List, Usage};

/// The fewest terms that are worth a thread of their own.
const MIN_TERMS: u64 = 16;

impl Plan<'_> {
    /// `reduced` has a bit for each reduction axis.
    pub(super) fn plan_elements(
        &mut self,
        domain: &Domain,
        mut operands: Vec<OperandPlan>,
        reduced: u64,
    ) -> Result<(), Error> {
        let kind = self
            .bound
            .reduction
            .map_or(EntryKind::Map, |_| EntryKind::Reduce);
        let lanes_of = |entry: usize| u64::from(self.entries[entry].lanes);
        let entry = (self.vector_entry(kind, &operands))
            .filter(|&entry| vectors_pay(domain, &operands, lanes_of(entry)))
            .or_else(|| self.entry(kind, None))
            .expect("an elementwise kernel has a strided entry");
        let lanes = lanes_of(entry);

        let mut axes = Axes::new(domain, reduced, lanes);
        if axes.reduction.is_empty() {
            tile_for_transposes(&mut axes.parallel, &operands);
        }
        // For coalesced accesses, adjacent threads go along the first axis, whichever kind it is.
        let terms = positions(&axes.reduction);
        let width = match reduced & 1 {
            1 => (terms / 2).next_power_of_two().min(WARP_THREADS),
            _ => 1,
        };
        let splits = axes.splits(domain, &operands, width, terms.div_ceil(width * MIN_TERMS));
        let mut launch = self.new_launch(entry, domain, axes, width, splits)?;

        let partials = self.redirect_to_partials(&launch, &mut operands, reduced, |_| splits > 1);
        for operand in operands
            .iter_mut()
            .filter(|operand| is_packed(operand, lanes))
        {
            operand.set(Flag::Packed);
        }
        launch.operands = operands;
        self.push_and_finish(launch, partials)
    }
}

/// Whether vectors serve an array that is written at each position or, without any, an input.
fn vectors_pay(domain: &Domain, operands: &[OperandPlan], lanes: u64) -> bool {
    let streamed = operands
        .iter()
        .filter(|operand| operand.is_in_memory() && !operand.has(Flag::Reduces));
    let writes = streamed.clone().any(|operand| operand.usage != Usage::Read);
    let mut deciding = streamed.filter(|operand| !writes || operand.usage != Usage::Read);
    domain.lens[0] >= lanes && deciding.any(|operand| is_packed(operand, lanes))
}

/// Whether each thread's `lanes` elements are contiguous and aligned.
fn is_packed(operand: &OperandPlan, lanes: u64) -> bool {
    let mut bytes = operand.dtype.size() as u64;
    for &(len, stride) in operand.inner.iter().rev() {
        if len > 1 && stride != bytes as i64 {
            return false;
        }
        bytes *= len;
    }
    (lanes == 1 || operand.outer[0] == bytes as i64)
        && operand.is_aligned(bytes * lanes, &operand.outer[usize::from(lanes > 1)..])
}

/// If some array is contiguous along another axis than the first, gives each warp a patch of the
/// two axes. Both kinds of array then use all of each memory sector that they touch.
fn tile_for_transposes(axes: &mut List<Axis>, operands: &[OperandPlan]) {
    let first = axes[0];
    let side = if first.scale > 1 { 4 } else { 8 };
    let contiguous_axis = |operand: &OperandPlan| {
        let stride = |source: usize| operand.outer[source].unsigned_abs();
        let found = axes
            .iter()
            .position(|axis| stride(axis.source) == operand.bytes());
        found.filter(|_| operand.is_in_memory() && stride(0) > operand.bytes())
    };
    if let Some(other) = operands.iter().find_map(contiguous_axis)
        && first.len > side
    {
        let patches = Axis {
            len: first.len.div_ceil(side),
            scale: first.scale * side,
            ..first
        };
        let other = axes.remove(other);
        axes[0].len = side;
        axes.insert_from_slice(1, &[other, patches]);
    }
}
