//! Launches of elementwise kernels.

use super::grid::{Axes, Lanes, positions};
use super::transposes::{arrange_patches, transposed_axis};
use super::{Domain, Flag, Launch, OperandPlan, Plan, WARP_THREADS};
use crate::abi::{ColumnPart, EntryKind};
use crate::error::Error;
use crate::shape::Usage;

/// The fewest terms that are worth a thread of their own.
pub(super) const MIN_TERMS: u64 = 16;
/// The fewest threads along the first axis for which a thread's lanes are spread out, or go along another axis.
const MIN_SPAN: u64 = 16;

impl Plan<'_> {
    /// `reduced` has a bit for each reduction axis.
    pub(super) fn plan_elements(
        &mut self,
        domain: &Domain,
        mut operands: Vec<OperandPlan>,
        reduced: u64,
    ) -> Result<(), Error> {
        let strided = (self.bound.reduction)
            .and_then(|_| self.entry(EntryKind::Reduce, None))
            .or_else(|| self.entry(EntryKind::Map, None))
            .expect("an elementwise kernel has a strided entry");
        let kind = self.entries[strided].kind;
        if let Some((launch, partials)) = self.dense_launch(domain, &operands, reduced)? {
            return self.push_and_finish(vec![launch], partials);
        }
        let vector = self.vector_entry(kind, &operands);
        if kind == EntryKind::Map {
            let other = transposed_axis(&Axes::new(domain, 0, Lanes::ONE).parallel, &operands);
            let launch = match vector.zip(other) {
                Some((entry, other)) => self.tiled_launch(entry, domain, &operands, other)?,
                None => self.stencil_launch(domain, &operands)?,
            };
            if let Some(launch) = launch {
                return self.push_and_finish(vec![launch], Vec::new());
            }
        }
        let (entry, lanes) = vector
            .and_then(|entry| Some((entry, self.lanes(entry, domain, &operands, reduced)?)))
            .unwrap_or((strided, Lanes::ONE));

        let mut axes = Axes::new(domain, reduced, lanes);
        if axes.reduction.is_empty() {
            arrange_patches(lanes, &mut axes.parallel, &operands);
        }
        // For coalesced accesses, adjacent threads go along the first axis, whichever kind it is.
        let terms = positions(&axes.reduction);
        let width = match reduced & 1 {
            1 => (terms / 2).next_power_of_two().min(WARP_THREADS),
            _ => 1,
        };
        let splits = axes.splits(domain, &operands, width, terms.div_ceil(width * MIN_TERMS));
        let mut launch = self.new_launch(entry, domain, axes, width, splits)?;
        launch.lanes = lanes;

        let partials = self.redirect_to_partials(&launch, &mut operands, reduced, |_| splits > 1);
        for operand in operands.iter_mut().filter(|_| lanes.span == 1) {
            if is_packed(operand, lanes.count) {
                operand.set(Flag::Packed);
            }
        }
        launch.operands = operands;
        self.privatise(&mut launch);
        self.push_and_finish(vec![launch], partials)
    }

    /// A launch of the `Stencil` entry, if there is one and it serves the call.
    fn stencil_launch(
        &self,
        domain: &Domain,
        operands: &[OperandPlan],
    ) -> Result<Option<Launch>, Error> {
        let Some(entry) = self.vector_entry(EntryKind::Stencil, operands) else {
            return Ok(None);
        };
        let coordinates = (operands.iter().rev())
            .filter(|it| matches!(it.column.part, ColumnPart::Coordinate(_)));
        let axis_of = |it: &OperandPlan| it.outer.iter().position(|&stride| stride != 0);
        let is_small = |it: &OperandPlan| {
            let len = axis_of(it).map_or(1, |axis| domain.lens[axis]);
            i32::try_from(it.address.offset.saturating_add(len)).is_ok()
        };
        match coordinates.clone().nth(1).and_then(axis_of) {
            Some(axis)
                if domain.lens[axis] >= u64::from(self.entries[entry].lanes)
                    && domain.lens.get(usize::from(axis == 0)) >= Some(&MIN_SPAN)
                    && coordinates.clone().all(is_small)
                    && operands.iter().all(has_near_axes) =>
            {
                self.launch_across(entry, domain, operands, axis, 1)
            }
            _ => Ok(None),
        }
    }

    /// A launch whose lanes are adjacent along `axis`, and whose adjacent tasks go along the first of the other
    /// axes. A task has so many `bands` of lanes. In the launch's domain, those two axes come first.
    pub(super) fn launch_across(
        &self,
        entry: usize,
        domain: &Domain,
        operands: &[OperandPlan],
        axis: usize,
        bands: u64,
    ) -> Result<Option<Launch>, Error> {
        let (mut domain, mut operands) = (domain.clone(), operands.to_vec());
        let (count, span) = (u64::from(self.entries[entry].lanes), 1);
        domain.lens[..=axis].rotate_right(1);
        domain.index_strides[..=axis].rotate_right(1);
        for operand in &mut operands {
            operand.outer[..=axis].rotate_right(1);
            if i32::try_from(operand.outer[0]).is_err() {
                return Ok(None);
            } else if is_packed(operand, count) {
                operand.set(Flag::Packed);
            }
        }
        let lanes = Lanes { count, span };
        let count = count * bands;
        let mut axes = Axes::new(&domain, 0, Lanes { count, span });
        axes.parallel.swap(0, 1);
        let launch = self.new_launch(entry, &domain, axes, bands, 1)?;
        Ok(Some(Launch {
            lanes,
            operands,
            ..launch
        }))
    }

    /// How a vector entry's lanes should lie, if it is the better entry.
    fn lanes(
        &self,
        entry: usize,
        domain: &Domain,
        operands: &[OperandPlan],
        reduced: u64,
    ) -> Option<Lanes> {
        let count = u64::from(self.entries[entry].lanes);
        let mut coordinates = (operands.iter().rev())
            .filter(|it| matches!(it.column.part, ColumnPart::Coordinate(_)));
        // A stencil's own loads are coalesced only where adjacent threads have adjacent elements.
        let is_stencil = coordinates.next().is_some() && operands.iter().any(|it| it.core_rank > 0);
        if count == 1 {
            return Some(Lanes::ONE);
        } else if coordinates.any(|outer| outer.outer[0] != 0) {
            return None;
        }
        let fits = |lanes: &Lanes| {
            let step = |operand: &OperandPlan| operand.outer[0].checked_mul(lanes.span as i64);
            (operands.iter()).all(|it| step(it).is_some_and(|step| i32::try_from(step).is_ok()))
        };
        let adjacent = Some(Lanes { count, span: 1 })
            .filter(|lanes| vectors_pay(domain, operands, count) && fits(lanes));
        let span = domain.lens[0].div_ceil(count);
        let axes = Axes::new(domain, reduced, Lanes::ONE).parallel;
        let spread = Some(Lanes { count, span }).filter(|lanes| {
            span >= MIN_SPAN
                && i32::try_from(self.bound.count).is_ok()
                && (reduced != 0 || transposed_axis(&axes, operands).is_none())
                && fits(lanes)
        });
        match is_stencil {
            true => spread.or(adjacent),
            false => adjacent.or(spread),
        }
    }
}

/// Whether the length and the stride of each core axis fit an `i32`.
pub(super) fn has_near_axes(operand: &OperandPlan) -> bool {
    let is_near = |&(len, stride): &(u64, i64)| {
        len <= 1 || (i32::try_from(len).is_ok() && i32::try_from(stride).is_ok())
    };
    operand.inner[..operand.core_rank].iter().all(is_near)
}

/// Whether vectors serve an array that is written at each position or, without any, an input.
fn vectors_pay(domain: &Domain, operands: &[OperandPlan], lanes: u64) -> bool {
    let streamed = operands
        .iter()
        .filter(|operand| operand.is_streamed() && !operand.has(Flag::Reduces));
    let writes = streamed.clone().any(|operand| operand.usage != Usage::Read);
    let mut deciding = streamed.filter(|operand| !writes || operand.usage != Usage::Read);
    domain.lens[0] >= lanes && deciding.any(|operand| is_packed(operand, lanes))
}

/// Whether each thread's `lanes` elements are contiguous and aligned.
pub(super) fn is_packed(operand: &OperandPlan, lanes: u64) -> bool {
    let mut bytes = operand.dtype.size() as u64;
    for &(len, stride) in operand.inner.iter().rev() {
        if len > 1 && stride != bytes as i64 {
            return false;
        }
        bytes *= len;
    }
    operand.is_streamed()
        && (lanes == 1 || operand.outer[0] == bytes as i64)
        && operand.is_aligned(bytes * lanes, &operand.outer[usize::from(lanes > 1)..])
}
