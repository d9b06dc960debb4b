//! The gradients that a backward pass has gathered so far.

use std::collections::HashMap;

use super::graph::{KernelCall, Key, Operand, Source};
use super::kernels;
use super::view::{ErasedView, ViewOn, launch};
use crate::abi::Role;
use crate::args::{ArrayMemory, part};
use crate::backend::Backend;
use crate::call::{Arg, CallKind};
use crate::error::Error;

pub(super) type Arrays<M> = HashMap<Key, ErasedView<M>>;
/// Arrays, each with the position of the operand that it is for.
type Numbered<M> = Vec<(usize, ErasedView<M>)>;

pub(super) struct GradientSums<B: Backend> {
    pub(super) backend: B,
    /// The sums so far, each in its output's shape. A sum of one term may be that term itself, in any layout.
    pub(super) gathered: Arrays<B::Memory>,
    /// Unshared arrays from an earlier pass, which gradients may overwrite.
    pub(super) spare: Arrays<B::Memory>,
}

/// Where a kernel's gradient is written.
#[derive(Clone, Copy, PartialEq)]
enum Destination {
    Nowhere,
    /// In a new array, which is then added to the sum.
    Apart,
    /// Directly in a sum: the one at this position among those that the launch holds.
    Held(usize),
}

impl<B: Backend> GradientSums<B> {
    /// The array, or a copy if it is shared or not in standard layout.
    pub(super) fn own(&self, array: ViewOn<B>) -> Result<ViewOn<B>, Error> {
        if array.is_own() {
            return Ok(array);
        }
        kernels::copy(self.backend, &array, array.ty, 1)
    }

    /// Takes out the sum, ready to be added to.
    fn open(&mut self, source: &Source<B::Memory>) -> Result<ViewOn<B>, Error> {
        self.spare.remove(&source.key());
        match self.gathered.remove(&source.key()) {
            Some(sum) => self.own(sum),
            None => {
                let base = source.base();
                let mut zeros = ErasedView::zeros(self.backend, base.ty, &base.shape)?;
                zeros.record = base.record;
                Ok(zeros)
            }
        }
    }

    /// Whether a term for this source would be the whole sum so far.
    fn is_first(&self, source: &Source<B::Memory>) -> bool {
        source.is_whole() && !self.gathered.contains_key(&source.key())
    }

    /// Adds a term that has the shape of the source's part.
    pub(super) fn add(&mut self, source: &Source<B::Memory>, term: ViewOn<B>) -> Result<(), Error> {
        let key = source.key();
        if self.is_first(source) {
            self.spare.remove(&key);
            self.gathered.insert(key, term);
            return Ok(());
        }
        let mut sum = self.open(source)?;
        let added = kernels::add(self.backend, (&mut sum, &source.part), &term, 1);
        self.gathered.insert(key, sum);
        added
    }

    /// Runs a kernel's gradient on its inputs and cotangents, and adds to the sum of each input that has a source.
    pub(super) fn add_vjp(
        &mut self,
        call: &KernelCall,
        given: &[Operand<B::Memory>],
        sources: &[Option<&Source<B::Memory>>],
    ) -> Result<(), Error> {
        let operands = call.kernel.vjp.map_or(&[][..], |vjp| vjp.operands).iter();
        let gradients = operands.filter(|it| it.role != Role::In && it.gradient_of.is_some());
        let sources: Vec<_> = gradients
            .map(|operand| sources[operand.gradient_of?])
            .collect();
        let mut held = Vec::new();
        let launched = self.launch_vjp(call, given, &sources, &mut held);
        self.gathered.extend(held);
        launched?.into_iter().try_for_each(|(gradient, term)| {
            self.add(sources[gradient].expect("it was wanted"), term)
        })
    }

    /// Launches the gradient. The sums that it writes in place are moved to `held`. Its other results
    /// are returned, each with its position in `sources`.
    fn launch_vjp(
        &mut self,
        call: &KernelCall,
        given: &[Operand<B::Memory>],
        sources: &[Option<&Source<B::Memory>>],
        held: &mut Vec<(Key, ViewOn<B>)>,
    ) -> Result<Numbered<B::Memory>, Error> {
        let add = !sources.iter().flatten().all(|it| self.is_first(it));
        let mut destinations = Vec::new();
        for (gradient, source) in sources.iter().enumerate() {
            let Some(source) = source else {
                destinations.push(Destination::Nowhere);
                continue;
            };
            let key = source.key();
            let known = held.iter().position(|(other, _)| *other == key);
            let mut hold = |sum| {
                held.push((key, sum));
                Destination::Held(held.len() - 1)
            };
            let mut earlier = sources[..gradient].iter().flatten();
            destinations.push(match known {
                _ if earlier.any(|other| overlap(source, other)) => Destination::Apart,
                Some(known) => Destination::Held(known),
                None if !self.is_first(source) => hold(self.open(source)?),
                None => (self.spare.remove(&key).filter(|_| !add)).map_or(Destination::Apart, hold),
            });
        }

        let wholes: Vec<_> = held.iter_mut().map(|(_, sum)| sum.whole_mut()).collect();
        let mut args: Vec<_> = given.iter().map(Operand::arg).collect();
        args.extend(sources.iter().zip(&destinations).map(|pair| match pair {
            // SAFETY: a part lies inside its base, and those that are held do not overlap.
            (Some(source), Destination::Held(sum)) => unsafe {
                part(&wholes[*sum], source.base().ty, &source.part)
            },
            (Some(source), _) => Arg::fresh(source.base().ty),
            (None, _) => Arg::absent(),
        }));
        let kind = CallKind::Vjp { add };
        let terms = launch(self.backend, call.kernel, kind, call.seed, &mut args)?;
        let apart =
            (0..sources.len()).filter(|&gradient| destinations[gradient] == Destination::Apart);
        Ok(apart.zip(terms).collect())
    }
}

/// Whether two gradients might go to the same element.
fn overlap<M: ArrayMemory>(one: &Source<M>, other: &Source<M>) -> bool {
    one.key() == other.key() && one.part.footprint().overlaps(other.part.footprint())
}
