//! Launches of the entry that serves only contiguous arrays, and so needs few instructions besides the body's.
//! `compiler/src/cuda/prelude/dense.cuh` explains its tasks and terms.

use super::elements::{MIN_TERMS, has_near_axes, is_packed};
use super::grid::{Axes, Axis, Lanes, positions};
use super::partials::Partials;
use super::{BLOCK_THREADS, Domain, Flag, Launch, OperandPlan, Plan};
use crate::abi::{ColumnPart, CudaEntry, EntryKind, Role};
use crate::call::Reduction;
use crate::error::Error;
use crate::shape::{List, Usage};

/// More terms share a thread's start, but lengthen the last blocks, which run alone. The two balance where
/// the vectors for each multiprocessor are this many times the square of the terms.
const BALANCE: u64 = 512;
const MAX_TERMS: u64 = 16;
/// The vectors in a cache line.
const LINE_VECTORS: u64 = 8;

impl Plan<'_> {
    /// A launch of the `Dense` entry, if there is one and it serves the call. `reduced` has a bit for each reduction axis.
    pub(super) fn dense_launch(
        &mut self,
        domain: &Domain,
        operands: &[OperandPlan],
        reduced: u64,
    ) -> Result<Option<(Launch, Vec<Partials>)>, Error> {
        let Some(position) = self.vector_entry(EntryKind::Dense, operands) else {
            return Ok(None);
        };
        let entry = &self.entries[position];
        let lanes = u64::from(entry.lanes);
        let Some(axes) = self.dense_axes(domain, operands, reduced, lanes) else {
            return Ok(None);
        };
        // A thread's lanes may pass from one line to the next, if the index runs on there too.
        let crosses = domain.lens.len() > 1 && !domain.lens[0].is_multiple_of(lanes);
        if crosses && !runs_on(domain, &domain.index_strides) {
            return Ok(None);
        }
        // The `Reduce` entry has more loads under way, but no vectors that cross.
        let is_better = match self.bound.reduction {
            None => true,
            Some(Reduction::Sum | Reduction::Mean) => crosses || self.program.is_gradient(),
            Some(_) => false,
        };
        if !is_better {
            return Ok(None);
        }

        let mut operands = operands.to_vec();
        for operand in &mut operands {
            let mut flat = operand.clone();
            flat.outer[1] *= i64::from(!crosses);
            if (!crosses || runs_on(domain, &operand.outer)) && is_packed(&flat, lanes) {
                operand.set(Flag::Packed);
            }
            if !self.is_dense(entry, domain, operand, crosses) {
                return Ok(None);
            }
        }
        let (tasks, lines) = (positions(&axes.parallel), axes.reduction[0].scale);
        let mut launch = self.new_launch(position, domain, axes, 1, 1)?;
        launch.blocks = tasks.div_ceil(BLOCK_THREADS * lanes);

        // Each line of tasks has its own partial sums.
        launch.splits = lines;
        let reserved = self.script.workspace_bytes;
        let partials = self.redirect_to_partials(&launch, &mut operands, reduced, |_| true);
        for sum in operands.iter_mut().filter(|it| it.has(Flag::Reduces)) {
            sum.outer[1] = sum.outer[2];
        }
        launch.operands = operands;
        if !launch.is_inline(entry) {
            self.script.workspace_bytes = reserved;
            return Ok(None);
        }
        Ok(Some((launch, partials)))
    }

    /// Divides the domain's last axis between the tasks and their terms.
    fn dense_axes(
        &self,
        domain: &Domain,
        operands: &[OperandPlan],
        reduced: u64,
        lanes: u64,
    ) -> Option<Axes> {
        let (line, lines) = match domain.lens[..] {
            [count] => (1, count),
            [line, lines] => (line, lines),
            _ => return None,
        };
        // The fewest lines that are a whole number of runs of `elements`, which is a power of two.
        let period = |elements: u64| elements >> (line | elements).trailing_zeros();
        // The terms of a thread must be whole vectors apart, and are best whole cache lines apart.
        let unit = |wanted: u64| {
            let small = 1 << (wanted / 4).max(1).ilog2();
            small.clamp(period(lanes), period(lanes * LINE_VECTORS))
        };
        let sums = operands.iter().any(|it| it.has(Flag::Reduces));
        let step = match reduced {
            0 if !sums => {
                let square = line * lines / lanes / self.multiprocessors / BALANCE;
                let terms = 1 << ((2 * square).max(1).ilog2() / 2);
                let wanted = lines.div_ceil(MAX_TERMS.min(terms));
                wanted.next_multiple_of(unit(wanted))
            }
            0b10 if lines > MIN_TERMS => {
                let most = lines.div_ceil(MIN_TERMS).next_multiple_of(period(lanes));
                let (count, span) = (lanes, 1);
                let axes = Axes::new(domain, reduced, Lanes { count, span });
                let splits = axes.splits(domain, operands, 1, most);
                Some(splits - splits % unit(splits)).filter(|&step| step > 1)?
            }
            _ => return None,
        };
        i32::try_from(line.checked_mul(lines.max(step))?).ok()?;
        let source = domain.lens.len() - 1;
        let mut parallel = Axes::new(domain, 0, Lanes::ONE).parallel;
        parallel[source].len = step;
        let (len, scale) = (lines.div_ceil(step), step);
        let reduction = List::from_slice(&[Axis { len, source, scale }]);
        Some(Axes {
            parallel,
            reduction,
        })
    }

    /// Whether the entry serves the operand, which is `Packed` if it can be.
    fn is_dense(
        &self,
        entry: &CudaEntry,
        domain: &Domain,
        operand: &OperandPlan,
        crosses: bool,
    ) -> bool {
        let info = &self.program.operands[operand.column.operand];
        let strides = &operand.outer[..domain.lens.len()];
        if let ColumnPart::Coordinate(axis) = operand.column.part {
            return !crosses && strides[0] == i64::from(axis + 1 == info.index_rank());
        }
        match operand.usage {
            _ if !operand.is_present() => self.program.is_gradient() && info.role == Role::Out,
            _ if operand.has(Flag::Reduces) => operand.dtype.is_float(),
            // A gradient may be `f32` beside narrow inputs.
            Usage::Gradient { .. } if operand.narrow && Some(operand.dtype) != entry.storage => {
                false
            }
            _ if operand.has(Flag::Packed) => true,
            Usage::Read if operand.core_rank > 0 => {
                has_near_axes(operand) && strides.iter().all(|&stride| stride == 0)
            }
            Usage::Read => {
                operand.has(Flag::Immediate) || (operand.scalars() == 1 && strides.contains(&0))
            }
            _ => false,
        }
    }
}

/// Whether each line starts where the one before it ends.
fn runs_on(domain: &Domain, strides: &[i64]) -> bool {
    strides[0].checked_mul(domain.lens[0] as i64) == Some(strides[1])
}
