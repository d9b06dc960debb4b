//! The gradients that backward passes give.

use std::collections::{HashMap, HashSet};
use std::fmt;

use super::Var;
use super::backward::{Pass, source_of};
use super::graph::Key;
use super::sums::Arrays;
use crate::args::ArrayMemory;
use crate::backend::Backend;
use crate::call::Element;
use crate::cpu::Parallel;
use crate::error::Error;

/// The gradients of some variables, each in its variable's shape and in standard layout. It keeps nothing else alive.
pub struct Grads<B: Backend = Parallel> {
    arrays: Arrays<B::Memory>,
    chosen: HashSet<Key>,
    /// Whether every variable was chosen.
    all: bool,
}

impl<B: Backend> Grads<B> {
    /// None yet, for [`Tape::backward_into`](super::Tape::backward_into) or
    /// [`backward_add_into`](super::Tape::backward_add_into) to fill.
    pub fn new() -> Self {
        Self {
            arrays: HashMap::new(),
            chosen: HashSet::new(),
            all: false,
        }
    }

    /// The gradient of a variable, or [`Error::NotReached`] if no root depends on it. It is an
    /// [`Error::Argument`] to ask for one that backward was not asked for.
    pub fn get<T: Element>(&self, variable: &Var<T, B::Memory>) -> Result<&B::Array<T>, Error> {
        Ok(self.arrays[&self.key(variable)?].array())
    }

    /// As [`Self::get`], to change it in place: to clip it, say.
    pub fn get_mut<T: Element>(
        &mut self,
        variable: &Var<T, B::Memory>,
    ) -> Result<<B::Memory as ArrayMemory>::ViewMut<'_, T>, Error> {
        let key = self.key(variable)?;
        let view = self.arrays.get_mut(&key).and_then(|array| array.view_mut());
        Ok(view.expect("a gradient is an array of its own"))
    }

    fn key<T>(&self, variable: &Var<T, B::Memory>) -> Result<Key, Error> {
        let source = source_of(&variable.tensor)?;
        let key = source.key();
        if self.arrays.contains_key(&key) {
            Ok(key)
        } else if self.chosen.contains(&key) || (self.all && source.node.is_variable()) {
            Err(Error::NotReached)
        } else {
            Err(Error::Argument(
                "this gradient was not computed; list its `Var` in the call of `backward`"
                    .to_owned(),
            ))
        }
    }

    pub(super) fn overwrite(&mut self, backend: B, pass: Pass<B::Memory>) -> Result<(), Error> {
        let mut spare = std::mem::take(self).arrays;
        spare.retain(|key, _| pass.chosen.contains(key));
        let outcome = self.run(backend, pass, spare);
        outcome.inspect_err(|_| *self = Self::new())
    }

    pub(super) fn add(&mut self, backend: B, pass: Pass<B::Memory>) -> Result<(), Error> {
        self.run(backend, pass, HashMap::new())
    }

    fn run(
        &mut self,
        backend: B,
        mut pass: Pass<B::Memory>,
        spare: Arrays<B::Memory>,
    ) -> Result<(), Error> {
        pass.run(backend, &mut self.arrays, spare)?;
        self.chosen.extend(pass.chosen);
        self.all |= pass.all;
        Ok(())
    }
}

impl<B: Backend> Default for Grads<B> {
    fn default() -> Self {
        Self::new()
    }
}

impl<B: Backend> fmt::Debug for Grads<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grads")
            .field("reached", &self.arrays.len())
            .finish_non_exhaustive()
    }
}
