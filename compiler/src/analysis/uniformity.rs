//! Uniformity analysis: which values differ between the lanes of a vector.
//!
//! Every value starts as uniform, and is raised until nothing changes. With lanes along a row:
//!
//! ```text
//! %0 = load scale         uniform: a scalar outside the loop
//! for %i in parallel      linear
//!     %1 = add %i, 1      linear, so `x[%1]` is one dense load
//!     %2 = load x %1      varying
//! ```

use crate::ir::{Block, Function, Inst, InstKind, Op, SerialLoop, SystemValue, Value};

/// What the lanes of a vector are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vectorization {
    /// Consecutive elements, or consecutive rows: outer-loop vectorisation.
    Across,
    /// Consecutive iterations of an innermost parallel loop. Outside such a loop, the code is scalar.
    Along,
}

/// How a value changes from lane to lane.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Variation {
    Uniform,
    /// Each lane is one more than the last, so the first lane stands for all.
    Linear,
    Varying,
}

pub(crate) struct Uniformity {
    pub(crate) vectorization: Vectorization,
    variations: Vec<Variation>,
    changed: bool,
}

impl Uniformity {
    pub(crate) fn of(function: &Function, vectorization: Vectorization) -> Self {
        let mut this = Self {
            vectorization,
            variations: vec![Variation::Uniform; function.values.len()],
            changed: true,
        };
        while std::mem::take(&mut this.changed) {
            this.block(&function.body, this.is_across());
        }
        this
    }

    pub(crate) fn is_across(&self) -> bool {
        self.vectorization == Vectorization::Across
    }

    pub(crate) fn variation(&self, value: Value) -> Variation {
        self.variations[value.index()]
    }

    /// Whether the value is linear or varying.
    pub(crate) fn varies(&self, value: Value) -> bool {
        self.variation(value) != Variation::Uniform
    }

    /// Whether lanes may leave a serial loop of at most `count` iterations at different times.
    pub(crate) fn diverges(&self, serial: &SerialLoop, count: Value) -> bool {
        self.varies(count) || self.varies(serial.goes_on())
    }

    fn raise_if(&mut self, condition: bool, values: &[Value], variation: Variation) {
        for value in values {
            if condition && self.variation(*value) < variation {
                self.variations[value.index()] = variation;
                self.changed = true;
            }
        }
    }

    fn block(&mut self, block: &Block, has_lanes: bool) {
        for inst in &block.insts {
            self.inst(inst, has_lanes);
        }
    }

    fn inst(&mut self, inst: &Inst, has_lanes: bool) {
        use Variation::{Linear, Uniform, Varying};
        let (across, results) = (self.is_across(), &inst.results[..]);
        let args: Vec<_> = inst.args.iter().map(|arg| self.variation(*arg)).collect();
        match (&inst.kind, &args[..]) {
            (InstKind::Op(Op::Add | Op::Sub), [Linear, Uniform])
            | (InstKind::Op(Op::Add), [Uniform, Linear]) => self.raise_if(true, results, Linear),
            (InstKind::Load(_) | InstKind::SystemValue(SystemValue::Index), _) if across => {
                self.raise_if(true, results, Varying)
            }
            (InstKind::Opaque(_), _) => self.raise_if(has_lanes, results, Varying),
            (InstKind::If(arms), _) => {
                arms.iter().for_each(|arm| self.block(arm, has_lanes));
                for (at, result) in results.iter().enumerate() {
                    let yielded = arms.iter().any(|arm| self.varies(arm.yields[at]));
                    self.raise_if(yielded || args[0] != Uniform, &[*result], Varying);
                }
            }
            (InstKind::SerialLoop(serial), _) => {
                self.block(&serial.body, has_lanes);
                let diverges = self.diverges(serial, inst.trip_count());
                for (at, state) in serial.state.iter().enumerate() {
                    let carried = self.varies(inst.initial_state()[at])
                        || self.varies(serial.next_state()[at]);
                    self.raise_if(carried || diverges, &[*state, results[at]], Varying);
                }
            }
            (InstKind::ParallelLoop(parallel), _) => {
                let is_vectorized = !across && parallel.is_innermost();
                self.raise_if(is_vectorized, &[parallel.index], Linear);
                self.block(&parallel.body, has_lanes || is_vectorized);
                self.raise_if(across, results, Varying);
            }
            _ => self.raise_if(args.iter().any(|arg| *arg != Uniform), results, Varying),
        }
    }
}
