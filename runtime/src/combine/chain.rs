//! Runs one chain of slabs.

use std::ops::Range;
use std::sync::Mutex;

use super::plan::{Plan, Slab, index_in};
use super::totals::{self, Totals};
use super::{Device, at_index, geometry};
use crate::abi::{Addressing, Kernel};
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
    /// The accumulator and the combiner.
    pub(super) programs: [&'static Kernel; 2],
    /// The program for several slabs at once, and how many it takes. Without a tree accumulator, that is one.
    pub(super) tree: (&'static Kernel, usize),
    /// How many of the arguments are inputs.
    pub(super) inputs: usize,
    /// The failure with the lowest index, unless there is an error of another kind.
    pub(super) error: Mutex<Option<Error>>,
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
        let first = self
            .plan
            .chain(group, chain)
            .next()
            .expect("a chain has a slab");
        let lens: List<_> = first.iter().map(Range::len).to_list();
        let results = &self.programs[0].operands[self.inputs..self.call.args.len()];
        let mut memory = match totals::allocate(self.device, results, &lens) {
            Ok(memory) => memory,
            Err(error) => return self.report(error),
        };
        let totals = Totals::new(self.plan, results, &lens, &mut memory);
        let (tree, leaves) = self.tree;
        let inputs = self.call.args[..self.inputs].iter().map(geometry);
        let mut inputs = Vec::from_iter(inputs.cycle().take(leaves * self.inputs));
        let (mut is_first, mut has_failed) = (true, false);
        let mut launch = |slabs: &[Slab], layouts: &[Geometry]| {
            let program = if slabs.len() == 1 {
                self.programs[0]
            } else {
                tree
            };
            let sets = std::mem::take(&mut is_first);
            // A later slab may hold a failure with a lower index, so a failure does not end the chain.
            if let Err(error) =
                self.accumulate((program, slabs), &mut inputs, (&totals, layouts), sets)
            {
                has_failed = true;
                self.report(at_index(error, |within| {
                    index_in(&self.plan.shape, &slabs[0], within)
                }));
            }
        };
        let (mut batch, mut layouts) = (Vec::<Slab>::with_capacity(leaves), Vec::new());
        for slab in self.plan.chain(group, chain) {
            let lens = slab.iter().map(Range::len);
            let fits =
                |layout: &Geometry| lens.clone().eq(layout.shape[..slab.len()].iter().copied());
            if !layouts.first().is_some_and(fits) {
                batch.drain(..).for_each(|slab| launch(&[slab], &layouts));
                layouts = totals.select(&lens.map(|len| 0..len).to_list::<[_; 8]>());
            }
            batch.push(slab);
            if batch.len() == leaves {
                launch(&batch, &layouts);
                batch.clear();
            }
        }
        batch.into_iter().for_each(|slab| launch(&[slab], &layouts));
        let mut place = first.clone();
        for axis in self.plan.reduced_axes() {
            let at = if Some(axis) == chain_axis { chain } else { 0 };
            place[axis] = at..at + 1;
        }
        if !has_failed {
            // SAFETY: the first slab has written every total, and no other task has this place.
            let folded =
                unsafe { totals.fold((self.device, self.programs[1], self.plan), to, &place) };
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

    /// Launches an accumulator on as many slabs as it takes. `layouts` has the strides of each input, for each.
    fn accumulate(
        &self,
        (program, slabs): (&'static Kernel, &[Slab]),
        layouts: &mut [Geometry],
        (totals, selection): (&Totals<'_, D>, &[Geometry]),
        is_first: bool,
    ) -> Result<(), Error> {
        // A kernel with an index takes one slab.
        let mut ranges = Ranges::default();
        for (leaf, slab) in slabs.iter().enumerate() {
            ranges = self.locate(slab, &mut layouts[leaf * self.inputs..][..self.inputs]);
        }
        let (inputs, mut args) = (&self.call.args[..self.inputs], PerOperand::new());
        for (arg, layout) in inputs
            .iter()
            .cycle()
            .zip(&layouts[..slabs.len() * self.inputs])
        {
            args.push(match arg.kind() {
                ArgKind::Shared | ArgKind::Unique => {
                    // SAFETY: the slab lies inside the broadcast shape, and an input is only read.
                    unsafe { part(arg, arg.ty(), layout) }.read_only()
                }
                ArgKind::Index => Arg::index(&ranges),
                _ => arg.in_other_memory(),
            });
        }
        // SAFETY: the totals are this task's own.
        unsafe { totals.args(selection) }.for_each(|total| args.push(total));
        args.push(Arg::scalar(is_first));
        args.push(Arg::scalar(index_in(&self.plan.shape, &slabs[0], 0) as u64));
        let call = Call::new(program, CallKind::Map, self.call.seed, &mut args);
        self.device.launch_on(call, &slabs[0], &self.plan.shape)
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
