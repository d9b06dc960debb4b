//! Reductions that are split among tasks. Partial results go to the workspace, and a launch of a
//! `Finish` entry combines them in a fixed order.

use super::grid::{Axes, Lanes, positions};
use super::{
    BLOCK_THREADS, Domain, Flag, Launch, Limit, OperandPlan, Plan, VECTOR_BYTES, Word, aligned,
};
use crate::abi::{EntryKind, KernelKind};
use crate::error::Error;
use crate::shape::List;

/// The threads among which a reduction is divided. It is not the GPU's own number, so that the
/// order of the additions is the same on every GPU.
const REDUCING_THREADS: u64 = 1 << 18;
/// The most bytes of partial results, unless one set of them is more.
const MAX_PARTIAL_BYTES: u64 = 32 << 20;
/// The most partial results for one result, which one block combines.
const MAX_SPLITS: u64 = 1 << 15;
/// The partial results that a thread loads at once.
const BATCH: u64 = 8;
/// The adjacent results that fill a memory sector, and the most partial results for which a block takes that many.
const SECTOR_RESULTS: u64 = 8;
const MAX_SPLITS_BY_SECTOR: u64 = 2048;

/// Partial results that have yet to be combined.
pub(super) struct Partials {
    /// The array that holds them, and the output that they are combined into.
    operands: [OperandPlan; 2],
    /// A bit for each axis of the domain that is already reduced.
    reduced: u64,
    /// How many there are for each scalar of the output.
    count: u64,
}

impl Axes {
    /// Into how many tasks, up to `max`, to split each reduction so that the GPU has enough threads.
    pub(super) fn splits(
        &self,
        domain: &Domain,
        operands: &[OperandPlan],
        width: u64,
        max: u64,
    ) -> u64 {
        if max <= 1 {
            return 1;
        }
        let results: u64 = self
            .parallel
            .iter()
            .map(|axis| domain.lens[axis.source])
            .product();
        let bytes = (operands.iter().filter(|output| output.has(Flag::Reduces)))
            .map(|output| {
                output
                    .scalars()
                    .saturating_mul(output.dtype.widened().size() as u64)
            })
            .fold(0, u64::saturating_add);
        let affordable = MAX_PARTIAL_BYTES / bytes.saturating_mul(results).max(1);
        let useful = REDUCING_THREADS / width / positions(&self.parallel);
        useful.min(affordable).min(MAX_SPLITS).clamp(1, max)
    }
}

impl Domain {
    fn parallel_axes(&self, reduced: u64) -> impl Iterator<Item = usize> {
        (0..self.lens.len()).filter(move |axis| reduced >> axis & 1 == 0)
    }
}

impl Plan<'_> {
    /// Makes each reduced output that passes `test` write partial results to the workspace.
    pub(super) fn redirect_to_partials(
        &mut self,
        launch: &Launch,
        operands: &mut [OperandPlan],
        reduced: u64,
        test: impl Fn(&OperandPlan) -> bool,
    ) -> Vec<Partials> {
        let (domain, count) = (&launch.domain, launch.splits);
        let has_rows = self.program.kind == KernelKind::Rows;
        // Rows, and whole sets of results, stay aligned for vectors.
        let padded = |bytes| {
            if bytes > VECTOR_BYTES && (has_rows || launch.lanes.count > 1) {
                aligned(bytes)
            } else {
                bytes
            }
        };
        let redirect = |operand: &mut OperandPlan| {
            let output = operand.clone();
            operand.dtype = output.dtype.widened();
            let mut stride = if has_rows {
                padded(operand.bytes())
            } else {
                operand.bytes()
            };
            for axis in domain.parallel_axes(reduced) {
                operand.outer[axis] = stride as i64;
                stride = stride.saturating_mul(domain.lens[axis]);
            }
            operand.outer[domain.lens.len()] = padded(stride) as i64;
            self.move_to_workspace(operand, padded(stride).saturating_mul(count));
            let operands = [operand.clone(), output];
            Partials {
                operands,
                reduced,
                count,
            }
        };
        let outputs = operands
            .iter_mut()
            .filter(|output| output.has(Flag::Reduces) && test(output));
        outputs.map(redirect).collect()
    }

    /// Appends the launches of one pass, and then those that finish its sums.
    pub(super) fn push_and_finish(
        &mut self,
        launches: Vec<Launch>,
        partials: Vec<Partials>,
    ) -> Result<(), Error> {
        let domain = launches[0].domain.clone();
        self.push_with_tables(launches)?;
        partials
            .into_iter()
            .try_for_each(|partials| self.finish(&domain, partials))
    }

    /// Sets each element of `output` to zero or, for a field, to what a gradient of zero has there.
    pub(super) fn clear(&mut self, domain: &Domain, output: &OperandPlan) -> Result<(), Error> {
        let (lowest, places, is_dense) = output.span(domain);
        if is_dense && output.field().is_none_or(|field| field.zero == 0) {
            self.fill(lowest, 0, places * output.dtype.size() as u64);
            return Ok(());
        }
        self.fill_with_identity(domain, output.clone())
    }

    /// Gives each element of `output` the result of a reduction with no terms.
    pub(super) fn fill_with_identity(
        &mut self,
        domain: &Domain,
        output: OperandPlan,
    ) -> Result<(), Error> {
        let (reduced, mut unread) = (output.broadcast_axes(domain), output.clone());
        unread.dtype = output.dtype.widened();
        let (operands, count) = ([unread, output], 0);
        self.finish(
            domain,
            Partials {
                operands,
                reduced,
                count,
            },
        )
    }

    fn finish(&mut self, domain: &Domain, partials: Partials) -> Result<(), Error> {
        let (count, output) = (partials.count, &partials.operands[1]);
        let parallel = || domain.parallel_axes(partials.reduced);
        // The new domain goes along the partial results, then the inner axes, then the parallel axes.
        let mut lens = List::from_slice(&[count]);
        lens.extend(output.inner.iter().rev().map(|&(len, _)| len));
        lens.extend(parallel().map(|axis| domain.lens[axis]));
        if lens[1..].contains(&0) {
            return Ok(());
        }
        let addresses = partials.operands.each_ref().map(|operand| operand.address);
        let zero = Word::from(output.field().map_or(0, |field| field.zero));
        let mut operands = partials.operands.clone().map(|mut operand| {
            let mut outer = List::from_slice(&[operand.outer[domain.lens.len()]]);
            outer.extend(operand.inner.drain(..).rev().map(|(_, stride)| stride));
            outer.extend(parallel().map(|axis| operand.outer[axis]));
            outer.push(0);
            (operand.address, operand.words) = (0.into(), Vec::new());
            OperandPlan { outer, ..operand }
        });
        let most = Limit::FinishedOutputs as usize;
        operands[0].words = [vec![0.into(); 2 * most], vec![zero]].concat();
        let index_strides = List::new();
        let domain = Domain {
            lens,
            index_strides,
        };

        let entry = self.entry(EntryKind::Finish, Some(operands[0].dtype));
        let entry = entry.expect("each type of partial result has an entry");
        let mut axes = Axes::new(&domain, 1, Lanes::ONE);
        axes.parallel.retain(|axis| axis.len > 1);
        let adjacent = match count {
            ..=MAX_SPLITS_BY_SECTOR => positions(&axes.parallel).min(SECTOR_RESULTS),
            _ => 1,
        };
        let width = count.div_ceil(BATCH).next_power_of_two();
        let width = width.min(BLOCK_THREADS / adjacent.next_power_of_two());

        // Outputs that differ only in their addresses share a launch.
        let is_alike = |last: &Launch| {
            let same = |(a, b): (&OperandPlan, &OperandPlan)| {
                (a.dtype, a.flags, &a.outer) == (b.dtype, b.flags, &b.outer)
            };
            (last.entry, &last.domain.lens) == (entry, &domain.lens)
                && last.layers < most as u64
                && last.operands[0].words[2 * most] == zero
                && last.operands.iter().zip(&operands).all(same)
        };
        if !self.launches.last().is_some_and(is_alike) {
            let mut launch = self.new_launch(entry, &domain, axes, width, 1)?;
            (launch.operands, launch.layers) = (operands.into(), 0);
            self.launches.push(launch);
        }
        let launch = self.launches.last_mut().expect("there is one by now");
        launch.operands[0].words[2 * launch.layers as usize..][..2].copy_from_slice(&addresses);
        launch.layers += 1;
        Ok(())
    }
}
