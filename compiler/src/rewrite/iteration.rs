//! Computes a loop's values for one iteration, outside the loop.

use std::collections::HashSet;

use super::{Builder, Rewriter};
use crate::ir::{Inst, Value};

impl Rewriter<'_> {
    /// The copies of `values` where the index of the loop `of` is `index`. Inside the loop, only arithmetic
    /// may lead to them.
    pub(crate) fn at_iteration(
        &mut self,
        b: &mut Builder,
        of: &Inst,
        index: Value,
        values: &[Value],
    ) -> Vec<Value> {
        let mut needed = HashSet::<Value>::from_iter(values.iter().copied());
        let mut insts = Vec::from_iter(of.blocks().flat_map(|body| body.flatten()));
        insts.reverse();
        insts.retain(|inst| {
            let is_needed = inst.results.iter().any(|result| needed.contains(result));
            needed.extend(inst.args.iter().filter(|_| is_needed));
            is_needed
        });
        self.define(&Vec::from_iter(of.loop_index()), &[index]);
        insts.iter().rev().for_each(|inst| self.inst(b, inst));
        self.all(values)
    }
}
