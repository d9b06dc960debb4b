//! Runs one chain of slabs.

use std::ops::Range;
use std::sync::Mutex;

use super::plan::{Plan, Run, Slab, index_in};
use super::totals::{self, Totals};
use super::{Device, at_index, geometry};
use crate::abi::{Addressing, Kernel, Operand};
use crate::args::part;
use crate::call::{Arg, ArgKind, Call, CallKind, Ranges};
use crate::error::{Error, lock};
use crate::shape::{BoundCall, Geometry, List, PerOperand, ToList};

/// What the chains of one call share.
pub(super) struct Job<'j, 'c, 'a, D: Device> {
    pub(super) device: D,
    pub(super) call: &'j Call<'c, 'a, D::Memory>,
    pub(super) bound: &'j BoundCall,
    pub(super) plan: &'j Plan,
    pub(super) accumulator: &'static Kernel,
    pub(super) tree: Option<&'static Kernel>,
    pub(super) combiner: &'static Kernel,
    /// How many of the arguments are inputs.
    pub(super) inputs: usize,
    /// The failure with the lowest index, unless there is an error of another kind.
    pub(super) error: Mutex<Option<Error>>,
}

/// What the launches of one chain share.
struct Progress<'p, 't, D: Device> {
    /// The part of each input that each leaf takes.
    inputs: Vec<Geometry>,
    totals: &'p Totals<'t, D>,
    /// The part of the totals that has the shape of the current slabs.
    selection: Vec<Geometry>,
    /// Whether the totals are yet to be set.
    is_first: bool,
}

impl<D: Device> Job<'_, '_, '_, D> {
    /// Combines the slabs of one chain, and writes the chain's totals to `to`.
    pub(super) fn run_chain(
        &self,
        group: usize,
        chain: usize,
        chain_axis: Option<usize>,
        to: &Totals<'_, D>,
    ) {
        let mut runs = self.plan.chain(group, chain).peekable();
        let first = runs.peek().expect("a chain has a slab").first.clone();
        let lens: List<_> = first.iter().map(Range::len).to_list();
        let results = &self.accumulator.operands[self.inputs..self.call.args.len()];
        let mut memory = match totals::allocate(self.device, results, &lens) {
            Ok(memory) => memory,
            Err(error) => return self.report(error),
        };
        let totals = Totals::new(self.plan, results, &lens, &mut memory);
        let inputs = self.call.args[..self.inputs].iter().map(geometry);
        let leaves = self.tree.map_or(1, |tree| tree.leaves);
        let mut progress = Progress {
            inputs: inputs.cycle().take(leaves * self.inputs).collect(),
            selection: Vec::new(),
            totals: &totals,
            is_first: true,
        };
        let mut has_failed = false;
        for run in runs {
            let lens = || run.first.iter().map(Range::len);
            let fits = |layout: &Geometry| lens().eq(layout.shape[..first.len()].iter().copied());
            if !progress.selection.first().is_some_and(fits) {
                progress.selection = totals.select(&lens().map(|len| 0..len).to_list::<[_; 8]>());
            }
            // A later slab may hold a failure with a lower index, so a failure does not end the chain.
            if let Err(error) = self.accumulate(&run, &mut progress) {
                has_failed = true;
                self.report(at_index(error, |within| {
                    index_in(&self.plan.shape, &run.first, within)
                }));
            }
        }
        let mut place = first.clone();
        for axis in self.plan.reduced_axes() {
            let at = if Some(axis) == chain_axis { chain } else { 0 };
            place[axis] = at..at + 1;
        }
        if !has_failed {
            // SAFETY: the first slab has written every total, and no other task has this place.
            let folded =
                unsafe { totals.fold((self.device, self.combiner, self.plan), to, &place) };
            folded.unwrap_or_else(|error| {
                self.report(at_index(error, |_| index_in(&self.plan.shape, &first, 0)))
            });
        }
    }

    /// Moves `layouts`, which have the strides of each input, to a slab. Gives the slab's part of any index.
    fn locate(&self, slab: &Slab, layouts: &mut [Geometry]) -> Ranges {
        let mut ranges = Ranges::default();
        for (position, ((operand, arg), layout)) in self.call.pairs().zip(layouts).enumerate() {
            match operand.addressing {
                Addressing::Index => {
                    let whole = self.bound.index_ranges(self.call, position);
                    let pairs = whole.iter().zip(&slab[slab.len() - whole.len()..]);
                    ranges = Ranges::new(pairs.map(|(whole, own)| match whole.len() {
                        1 => whole.clone(),
                        _ => whole.start + own.start..whole.start + own.end,
                    }));
                }
                Addressing::Whole => {}
                _ => {
                    let outer = arg.shape().len().saturating_sub(operand.inner_rank());
                    layout.offset = 0;
                    for (axis, own) in slab[slab.len() - outer..].iter().enumerate() {
                        if arg.shape()[axis] > 1 {
                            layout.offset += own.start as isize * layout.strides[axis];
                            layout.shape[axis] = own.len();
                        }
                    }
                }
            }
        }
        ranges
    }

    /// Combines the slabs of a run into the totals. A kernel without trees has runs of one slab.
    fn accumulate(&self, run: &Run, progress: &mut Progress<'_, '_, D>) -> Result<(), Error> {
        let (Some(tree), Some(axis)) = (self.tree, self.plan.run_axis) else {
            let ranges = self.locate(&run.first, &mut progress.inputs[..self.inputs]);
            return self.with_call(self.accumulator, &run.first, &ranges, progress, |call| {
                self.device.launch_on(call, &run.first, &self.plan.shape)
            });
        };
        let extent = run.first[axis].len();
        let step = |(operand, arg): (&Operand, &Arg<'_, D::Memory>)| {
            let outer = arg.shape().len().saturating_sub(operand.inner_rank());
            let own = (axis + outer).checked_sub(run.first.len());
            let stride =
                (own.filter(|&own| arg.shape()[own] > 1)).map_or(0, |own| arg.strides()[own]);
            stride * (extent * arg.ty().size()) as isize
        };
        let steps =
            Vec::from_iter(self.call.pairs().take(self.inputs).map(step)).repeat(tree.leaves);
        let mut taken = 0;
        while taken < run.len {
            // Each leaf goes through its own stretch of the run, so that memory is read in a few long streams.
            // Stretches of an odd length fall in different sets of the cache.
            let (program, stretch) = match (run.len - taken) / tree.leaves {
                0 => (self.accumulator, run.len - taken),
                trees => (tree, (trees - 1) | 1),
            };
            let mut done = 0;
            while done < stretch {
                let mut slab = run.first.clone();
                let leaves = progress.inputs.chunks_mut(self.inputs).take(program.leaves);
                for (leaf, layouts) in leaves.enumerate() {
                    let start = run.first[axis].start + (taken + leaf * stretch + done) * extent;
                    slab[axis] = start..start + extent;
                    self.locate(&slab, layouts);
                }
                let times = if progress.is_first { 1 } else { stretch - done };
                let steps = &steps[..program.leaves * self.inputs];
                done += self.with_call(program, &slab, &Ranges::default(), progress, |call| {
                    // SAFETY: that many slabs of the run follow each leaf's. A kernel with trees cannot fail.
                    unsafe { self.device.launch_series(call, steps, times) }
                })?;
            }
            taken += program.leaves * stretch;
        }
        Ok(())
    }

    /// Gives `launch` the call of an accumulator, on the inputs that [`Self::locate`] has found for its leaves.
    /// Only an accumulator with one leaf reads the position of the `slab`, or the `ranges` of an index.
    fn with_call<R>(
        &self,
        program: &'static Kernel,
        slab: &Slab,
        ranges: &Ranges,
        progress: &mut Progress<'_, '_, D>,
        launch: impl FnOnce(Call<'_, '_, D::Memory>) -> R,
    ) -> R {
        let (inputs, mut args) = (&self.call.args[..self.inputs], PerOperand::new());
        let layouts = &progress.inputs[..program.leaves * self.inputs];
        for (arg, layout) in inputs.iter().cycle().zip(layouts) {
            args.push(match arg.kind() {
                ArgKind::Shared | ArgKind::Unique => {
                    // SAFETY: the slab lies inside the broadcast shape, and an input is only read.
                    unsafe { part(arg, arg.ty(), layout) }.read_only()
                }
                ArgKind::Index => Arg::index(ranges),
                _ => arg.in_other_memory(),
            });
        }
        // SAFETY: the totals are this task's own.
        unsafe { progress.totals.args(&progress.selection) }.for_each(|total| args.push(total));
        args.push(Arg::scalar(std::mem::take(&mut progress.is_first)));
        args.push(Arg::scalar(index_in(&self.plan.shape, slab, 0) as u64));
        launch(Call::new(program, CallKind::Map, self.call.seed, &mut args))
    }

    fn report(&self, error: Error) {
        let rank = |error: &Error| match error {
            Error::Failed { index, .. } => Some(*index),
            _ => None,
        };
        let mut known = lock(&self.error);
        if known
            .as_ref()
            .is_none_or(|known| rank(&error) < rank(known))
        {
            *known = Some(error);
        }
    }
}
