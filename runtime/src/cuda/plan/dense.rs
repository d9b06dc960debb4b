//! Launches of the entries that serve only contiguous arrays, and so need few instructions besides the body's.

use super::elements::is_packed;
use super::grid::{Axes, Axis, Lanes, positions};
use super::{BLOCK_THREADS, Domain, Flag, Launch, OperandPlan, Plan, WARP_THREADS};
use crate::abi::{ColumnPart, EntryKind, Role};
use crate::error::Error;
use crate::shape::Usage;

impl Plan<'_> {
    /// A launch of the `Dense` entry, if there is one and it serves the call.
    pub(super) fn dense_launch(
        &self,
        domain: &Domain,
        operands: &[OperandPlan],
    ) -> Result<Option<Launch>, Error> {
        let Some(position) = self.vector_entry(EntryKind::Dense, operands) else {
            return Ok(None);
        };
        let (entry, axes) = (&self.entries[position], Axes::new(domain, 0, Lanes::ONE));
        let (lanes, line, count) = (
            u64::from(entry.lanes),
            domain.lens[0],
            positions(&axes.parallel),
        );
        // A thread's lanes may cross from one line to the next, if few do, and if the index runs on there too.
        let crosses = !line.is_multiple_of(lanes);
        let runs_on = |strides: &[i64]| {
            !crosses || strides[0].checked_mul(line as i64) == strides.get(1).copied()
        };
        if axes.parallel.len() > 2
            || i32::try_from(count).is_err()
            || !count.is_multiple_of(lanes)
            || (crosses && line < WARP_THREADS * lanes)
            || !runs_on(&domain.index_strides)
        {
            return Ok(None);
        }

        let mut operands = operands.to_vec();
        for operand in &mut operands {
            let mut flat = operand.clone();
            flat.outer[1] *= i64::from(!crosses);
            let strides = &operand.outer[..domain.lens.len()];
            let is_served = match operand.column.part {
                ColumnPart::Coordinate(axis) => {
                    let rank = self.program.operands[operand.column.operand].index_rank();
                    !crosses && strides[0] == i64::from(axis + 1 == rank)
                }
                _ if runs_on(strides) && is_packed(&flat, lanes) => {
                    operand.set(Flag::Packed);
                    true
                }
                _ if operand.usage != Usage::Read || !operand.is_present() => false,
                _ if operand.core_rank > 0 => strides.iter().all(|&stride| stride == 0),
                _ => {
                    operand.has(Flag::Immediate) || (operand.scalars() == 1 && strides.contains(&0))
                }
            };
            if !is_served || !is_near(operand, &axes.parallel) {
                return Ok(None);
            }
        }
        let mut launch = self.new_launch(position, domain, axes, 1, 1)?;
        launch.blocks = count.div_ceil(BLOCK_THREADS * lanes * entry.batch as u64);
        launch.operands = operands;
        Ok(launch.is_inline(entry).then_some(launch))
    }

    /// Gives a launch of a gradient's `Reduce` entry to its `Gradient` entry, if that serves it.
    pub(super) fn prefer_gradient_entry(&self, launch: &mut Launch) {
        let (storage, axes) = (self.entries[launch.entry].storage, &launch.axes);
        let is_served = |operand: &OperandPlan| {
            let declared = self.program.operands[operand.column.operand].dtype;
            let stored = match operand.field() {
                Some(field) => Some(field.dtype),
                None if operand.narrow => storage,
                None => Some(declared),
            };
            let is_usual = match operand.usage {
                Usage::Read if operand.has(Flag::Immediate) => return true,
                Usage::Read => true,
                Usage::Gradient { .. } | Usage::Absent if !operand.is_present() => {
                    return self.program.operands[operand.column.operand].role == Role::Out;
                }
                // Only then is the total a partial sum in the workspace.
                Usage::Gradient { .. } if operand.has(Flag::Reduces) => launch.splits > 1,
                Usage::Gradient { .. } => Some(operand.dtype) == stored,
                _ => false,
            };
            let fits = |axis: &Axis| i32::try_from(operand.outer[axis.source]).is_ok();
            is_usual
                && operand.has(Flag::Packed)
                && is_near(operand, &axes.parallel)
                && axes.reduction.iter().all(fits)
        };
        if let Some(entry) = self.entry(EntryKind::Gradient, storage)
            && axes.parallel.len() <= 2
            && matches!(axes.reduction[..], [] | [Axis { source: 1.., .. }])
            && launch.domain.lens[0].is_multiple_of(launch.lanes.count)
            && i32::try_from(self.bound.count).is_ok()
            && launch.operands.iter().all(is_served)
            && launch.is_inline(&self.entries[entry])
        {
            launch.entry = entry;
        }
    }
}

/// Whether the operand's offsets along these axes fit 32 bits without a sign, and its strides with one.
fn is_near(operand: &OperandPlan, axes: &[Axis]) -> bool {
    let reach = |axis: &Axis| {
        let stride =
            i32::try_from(operand.outer[axis.source].checked_mul(axis.scale as i64)?).ok()?;
        u32::try_from(axis.len)
            .ok()?
            .checked_mul(stride.try_into().ok()?)
    };
    (axes.iter())
        .try_fold(0u32, |all, axis| all.checked_add(reach(axis)?))
        .is_some()
}
