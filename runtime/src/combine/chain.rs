//! Runs one chain of slabs.

use std::ops::Range;
use std::sync::Mutex;

use super::plan::{Plan, Slab};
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
        let mut slabs = self.plan.chain(group, chain).peekable();
        let first = slabs.peek().expect("a chain has a slab").clone();
        let lens: List<_> = first.iter().map(Range::len).to_list();
        let results = &self.programs[0].operands[self.inputs..self.call.args.len()];
        let mut memory = match totals::allocate(self.device, results, &lens) {
            Ok(memory) => memory,
            Err(error) => return self.report(error),
        };
        let totals = Totals::new(self.plan, results, &lens, &mut memory);
        let mut inputs = Vec::from_iter(self.call.args[..self.inputs].iter().map(geometry));
        let (mut layouts, mut has_failed) = (Vec::<Geometry>::new(), false);
        // A later slab may hold a failure with a lower index, so a failure does not end the chain.
        for (number, slab) in slabs.enumerate() {
            let fits = |layout: &Geometry| {
                slab.iter()
                    .zip(&layout.shape)
                    .all(|(range, len)| range.len() == *len)
            };
            if !layouts.first().is_some_and(fits) {
                layouts =
                    totals.select(&slab.iter().map(|range| 0..range.len()).to_list::<[_; 8]>());
            }
            if let Err(error) =
                self.accumulate(&slab, &mut inputs, (&totals, &layouts), number == 0)
            {
                has_failed = true;
                self.report(at_index(error, |within| self.plan.index(&slab, within)));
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
                unsafe { totals.fold((self.device, self.programs[1], self.plan), to, &place) };
            folded.unwrap_or_else(|error| {
                self.report(at_index(error, |_| self.plan.index(&first, 0)))
            });
        }
    }

    /// Launches the accumulator on one slab. `layouts` has the strides of each input.
    fn accumulate(
        &self,
        slab: &Slab,
        layouts: &mut [Geometry],
        (totals, selection): (&Totals<'_, D>, &[Geometry]),
        is_first: bool,
    ) -> Result<(), Error> {
        let mut ranges = Ranges::default();
        for (position, ((operand, arg), layout)) in self.call.pairs().zip(&mut *layouts).enumerate()
        {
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
        let mut args = PerOperand::new();
        for (arg, layout) in self.call.args.iter().zip(&*layouts) {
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
        args.push(Arg::scalar(self.plan.index(slab, 0) as u64));
        let call = Call::new(self.programs[0], CallKind::Map, self.call.seed, &mut args);
        self.device.launch(call)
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
