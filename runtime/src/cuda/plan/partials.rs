//! Reductions that are split among tasks. Partial results go to the workspace, and launches of a
//! `Finish` entry combine them in a fixed order.

use super::{
    Axes, Domain, Flag, Launch, OperandPlan, Plan, VECTOR_BYTES, WARP_THREADS, aligned, positions,
};
use crate::abi::EntryKind;
use crate::error::Error;
use crate::shape::List;

/// The threads among which a reduction is divided. It is not the GPU's own number, so that the
/// order of the additions is the same on every GPU.
const REDUCING_THREADS: u64 = 1 << 18;
/// The most bytes of partial results, unless one set of them is more.
const MAX_PARTIAL_BYTES: u64 = 32 << 20;
/// The most partial results that one thread combines, where more threads can be had.
const MAX_TERMS: u64 = 64;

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
        useful.min(affordable).clamp(1, max)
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
        let has_rows = self.entries[launch.entry].kind == EntryKind::Rows;
        // Rows, and whole sets of results, stay aligned for vectors.
        let padded = |bytes| {
            if bytes > VECTOR_BYTES {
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

    /// Appends a launch, and then those that combine its partial results.
    pub(super) fn push_and_finish(
        &mut self,
        launch: Launch,
        partials: Vec<Partials>,
    ) -> Result<(), Error> {
        let domain = launch.domain.clone();
        self.launches.push(launch);
        partials
            .into_iter()
            .try_for_each(|partials| self.finish(&domain, partials))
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

    fn finish(
        &mut self,
        domain: &Domain,
        Partials {
            operands,
            reduced,
            count,
        }: Partials,
    ) -> Result<(), Error> {
        // The new domain goes along the partial results, then the inner axes, then the parallel axes.
        let mut lens = List::from_slice(&[count]);
        lens.extend(operands[1].inner.iter().rev().map(|&(len, _)| len));
        lens.extend(domain.parallel_axes(reduced).map(|axis| domain.lens[axis]));
        if lens[1..].contains(&0) {
            return Ok(());
        }
        let mut operands = operands.map(|mut operand| {
            let mut outer = List::from_slice(&[operand.outer[domain.lens.len()]]);
            outer.extend(operand.inner.drain(..).rev().map(|(_, stride)| stride));
            outer.extend(
                domain
                    .parallel_axes(reduced)
                    .map(|axis| operand.outer[axis]),
            );
            outer.push(0);
            OperandPlan { outer, ..operand }
        });
        let index_strides = List::new();
        let domain = Domain {
            lens,
            index_strides,
        };

        let entry = self.entry(EntryKind::Finish, Some(operands[0].dtype));
        let entry = entry.expect("each type of partial result has an entry");
        let mut axes = Axes::new(&domain, 1, 1);
        axes.parallel.retain(|axis| axis.len > 1);
        let spare = (REDUCING_THREADS / positions(&axes.parallel)).max(1);
        let width = (count / 2)
            .next_power_of_two()
            .min(WARP_THREADS)
            .min(1 << spare.ilog2());
        let splits = count.div_ceil(width * MAX_TERMS).clamp(1, spare / width);

        let mut launch = self.new_launch(entry, &domain, axes, width, splits)?;
        operands[1].set(Flag::Reduces);
        let further = self.redirect_to_partials(&launch, &mut operands[1..], 1, |_| splits > 1);
        launch.operands = operands.into();
        self.push_and_finish(launch, further)
    }
}
