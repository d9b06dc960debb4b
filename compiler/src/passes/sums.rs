//! Keeps the error of a `.sum()` small where it runs as a serial loop: the running total is moved
//! to a second one every 64 terms, and that to a third every 4,096.

use super::builder::{Builder, Stage};
use crate::ir::{Kind, Loop, Op, Reducer, Value};

const PERIODS: [i128; 2] = [64, 4096];

/// A loop's state, followed by the further totals of each sum in it.
pub(super) struct Carried {
    pub(super) state: Vec<Value>,
    pub(super) first: Vec<Value>,
    /// The reducer of each sum, and the positions of its totals.
    sums: Vec<(Reducer, [usize; 3])>,
}

impl Carried {
    pub(super) fn new(
        b: &mut Builder<'_>,
        repeat: &Loop,
        state: Vec<Value>,
        first: &[Value],
    ) -> Self {
        let mut carried = Self {
            state,
            first: first.to_vec(),
            sums: Vec::new(),
        };
        for inst in &repeat.body.insts {
            if let Kind::Accumulate(reducer) = inst.kind
                && b.stage > Stage::Source
                && let Some(at) = repeat.state.iter().position(|state| *state == inst.args[0])
                && repeat.body.yields[at + 1] == inst.results[0]
                && b.ty(first[at]).is_float()
            {
                let (ty, end) = (b.ty(first[at]), carried.state.len());
                carried.sums.push((reducer, [at, end, end + 1]));
                carried.state.extend([b.fresh(ty), b.fresh(ty)]);
                carried
                    .first
                    .extend([b.literal(reducer.identity(ty), ty); 2]);
            }
        }
        carried
    }

    /// The body's yields, with the further totals.
    pub(super) fn next(
        &mut self,
        b: &mut Builder<'_>,
        index: Value,
        mut yields: Vec<Value>,
    ) -> Vec<Value> {
        let again = yields.remove(0);
        yields.extend_from_slice(&self.state[yields.len()..]);
        for (level, period) in PERIODS
            .into_iter()
            .enumerate()
            .filter(|_| !self.sums.is_empty())
        {
            let position = b.op_with(Op::And, index, period - 1);
            let due = b.op_with(Op::Eq, position, period - 1);
            for (reducer, totals) in &self.sums {
                let (inner, outer) = (totals[level], totals[level + 1]);
                let moved = b.op(reducer.op(), &[yields[outer], yields[inner]]);
                yields[outer] = b.select(due, moved, yields[outer]);
                yields[inner] = b.select(due, self.first[outer], yields[inner]);
            }
        }
        [vec![again], yields].concat()
    }

    pub(super) fn totals(&self, b: &mut Builder<'_>, mut results: Vec<Value>) -> Vec<Value> {
        for (reducer, [total, further @ ..]) in &self.sums {
            results[*total] = further.iter().fold(results[*total], |sum, at| {
                b.op(reducer.op(), &[sum, results[*at]])
            });
        }
        results.truncate(results.len() - 2 * self.sums.len());
        results
    }
}
