//! Launches of elementwise kernels.

use super::grid::{Axes, Lanes, positions};
use super::transposes::{self, SPREAD_SIDE, has_tiles, transposed_axis};
use super::{Domain, Flag, OperandPlan, Plan, WARP_THREADS};
use crate::abi::{ColumnPart, EntryKind};
use crate::error::Error;
use crate::shape::Usage;

/// The fewest terms that are worth a thread of their own.
const MIN_TERMS: u64 = 16;
/// The fewest threads along the first axis for which a thread's lanes are spread out.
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
        if self.entries[strided].kind == EntryKind::Map
            && let Some(launch) = self.dense_launch(domain, &operands)?
        {
            return self.push_and_finish(vec![launch], Vec::new());
        }
        let vector = self.vector_entry(self.entries[strided].kind, &operands);
        let (entry, lanes) = vector
            .and_then(|entry| Some((entry, self.lanes(entry, domain, &operands, reduced)?)))
            .unwrap_or((strided, Lanes::ONE));

        let mut axes = Axes::new(domain, reduced, lanes);
        let tile = match axes.reduction[..] {
            [] => transposes::arrange(
                &self.entries[entry],
                lanes,
                &mut axes.parallel,
                &mut operands,
            ),
            _ => None,
        };
        // For coalesced accesses, adjacent threads go along the first axis, whichever kind it is.
        let terms = positions(&axes.reduction);
        let width = match reduced & 1 {
            1 => (terms / 2).next_power_of_two().min(WARP_THREADS),
            _ => 1,
        };
        let splits = axes.splits(domain, &operands, width, terms.div_ceil(width * MIN_TERMS));
        let mut launch = self.new_launch(entry, domain, axes, width, splits)?;
        launch.lanes = lanes;
        if let Some(tile) = tile {
            (launch.width, launch.shared_bytes) = (tile.side, tile.shared_bytes);
        }

        let partials = self.redirect_to_partials(&launch, &mut operands, reduced, |_| splits > 1);
        for operand in operands.iter_mut().filter(|_| lanes.span == 1) {
            if is_packed(operand, lanes.count) {
                operand.set(Flag::Packed);
            }
        }
        launch.operands = operands;
        self.privatise(&mut launch);
        self.prefer_gradient_entry(&mut launch);
        self.push_and_finish(vec![launch], partials)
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
        let threads = domain.lens[0].div_ceil(count);
        let axes = Axes::new(domain, reduced, Lanes::ONE).parallel;
        let other = transposed_axis(&axes, operands).filter(|_| reduced == 0);
        // The threads of the last tile must not reach the next lane's elements.
        let span = threads.next_multiple_of(other.map_or(1, |_| SPREAD_SIDE));
        let spread = Some(Lanes { count, span }).filter(|lanes| {
            threads >= MIN_SPAN
                && i32::try_from(self.bound.count).is_ok()
                && other.is_none_or(|at| has_tiles(&self.entries[entry], axes[at]))
                && fits(lanes)
        });
        match is_stencil {
            true => spread.or(adjacent),
            false => adjacent.or(spread),
        }
    }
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
