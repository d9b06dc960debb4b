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

use crate::ir::{Access, Addressing, Block, Function, Inst, InstKind, Op, SerialLoop};
use crate::ir::{Signature, SystemValue, Value};

/// The largest step of a linear value.
const LARGEST_STEP: i64 = 1 << 12;

/// What the lanes of a vector are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vectorization {
    /// Consecutive elements, or consecutive rows: outer-loop vectorisation.
    Across,
    /// Consecutive iterations of an innermost parallel loop. Outside such a loop, the code is scalar.
    Along,
    /// There are none.
    Scalar,
}

/// How a value changes from lane to lane.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Variation {
    Uniform,
    /// A `u64` of which each lane is this much more than the last, so the first lane stands for all.
    Linear(i64),
    Varying,
}

pub(crate) struct Uniformity {
    pub(crate) vectorization: Vectorization,
    variations: Vec<Variation>,
    /// The indices of the innermost parallel loops that get no lanes.
    scalar_loops: Vec<Value>,
}

/// The analysis while it runs.
struct Solver<'f> {
    found: Uniformity,
    literals: Vec<Option<u64>>,
    /// How a load at uniform indices varies.
    load: &'f dyn Fn(Access) -> Variation,
    changed: bool,
}

impl Uniformity {
    pub(crate) fn of(
        function: &Function,
        signature: &Signature,
        vectorization: Vectorization,
    ) -> Self {
        Self::solve(
            function,
            vectorization,
            Vec::new(),
            &|access| match signature.operands[access.operand].addressing {
                _ if vectorization != Vectorization::Across => Variation::Uniform,
                _ if signature.operands[access.operand].uniform => Variation::Uniform,
                Addressing::Index if !signature.is_position(access) => Variation::Uniform,
                Addressing::Whole => Variation::Uniform,
                _ => Variation::Varying,
            },
        )
    }

    /// For the function of an [`Interior`](crate::ir::Interior), with lanes across its elements.
    pub(crate) fn of_interior(
        function: &Function,
        signature: &Signature,
        broadcast: &[usize],
    ) -> Self {
        Self::solve(function, Vectorization::Across, Vec::new(), &|access| {
            let info = &signature.operands[access.operand];
            match info.addressing {
                _ if signature.is_position(access) => Variation::Linear(1),
                _ if info.in_place || broadcast.contains(&access.operand) => Variation::Uniform,
                _ if info.uniform => Variation::Uniform,
                Addressing::Index => Variation::Uniform,
                _ => Variation::Varying,
            }
        })
    }

    /// With lanes along every innermost parallel loop but those with these indices.
    pub(crate) fn along_all_but(function: &Function, scalar_loops: Vec<Value>) -> Self {
        Self::solve(function, Vectorization::Along, scalar_loops, &|_| {
            Variation::Uniform
        })
    }

    fn solve(
        function: &Function,
        vectorization: Vectorization,
        scalar_loops: Vec<Value>,
        load: &dyn Fn(Access) -> Variation,
    ) -> Self {
        let variations = vec![Variation::Uniform; function.values.len()];
        let mut solver = Solver {
            found: Self {
                vectorization,
                variations,
                scalar_loops,
            },
            literals: function.literals(),
            load,
            changed: true,
        };
        while std::mem::take(&mut solver.changed) {
            solver.block(&function.body, vectorization == Vectorization::Across);
        }
        solver.found
    }

    pub(crate) fn is_along(&self) -> bool {
        self.vectorization == Vectorization::Along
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
}

impl Solver<'_> {
    fn raise_if(&mut self, condition: bool, values: &[Value], variation: Variation) {
        for value in values {
            if condition && self.found.variation(*value) < variation {
                self.found.variations[value.index()] = variation;
                self.changed = true;
            }
        }
    }

    /// How much the operation's result rises from lane to lane, if that is the same for all.
    fn step(&self, op: Op, args: &[Value]) -> Option<i64> {
        let step = |at: usize| match self.found.variation(*args.get(at)?) {
            Variation::Uniform => Some(0),
            Variation::Linear(step) => Some(step),
            Variation::Varying => None,
        };
        let literal = || self.literals[args[1].index()].map(|bits| bits as i64);
        match op {
            Op::Add => Some(step(0)? + step(1)?),
            Op::Sub => Some(step(0)? - step(1)?),
            Op::Mul => step(0)?
                .checked_mul(literal()?)
                .filter(|step| *step != i64::MIN),
            Op::Shl => Some(step(0)? << literal().filter(|count| (0..16).contains(count))?),
            _ => None,
        }
    }

    fn block(&mut self, block: &Block, has_lanes: bool) {
        for inst in &block.insts {
            self.inst(inst, has_lanes);
        }
    }

    fn inst(&mut self, inst: &Inst, has_lanes: bool) {
        use Variation::{Linear, Uniform, Varying};
        let (across, results) = (self.found.is_across(), &inst.results[..]);
        let args: Vec<_> = inst
            .args
            .iter()
            .map(|arg| self.found.variation(*arg))
            .collect();
        match (&inst.kind, &args[..]) {
            (InstKind::Op(op), _) if args.iter().any(|arg| matches!(arg, Linear(_))) => {
                let step = self.step(*op, &inst.args);
                let step = step.filter(|step| (1..=LARGEST_STEP).contains(&step.abs()));
                self.raise_if(true, results, step.map_or(Varying, Linear))
            }
            (InstKind::Load(access), _) if args.iter().all(|arg| *arg == Uniform) => {
                self.raise_if(true, results, (self.load)(*access))
            }
            (InstKind::SystemValue(SystemValue::Index), _) => {
                self.raise_if(across, results, Varying)
            }
            (InstKind::Opaque(_), _) => self.raise_if(has_lanes, results, Varying),
            (InstKind::If(arms), _) => {
                arms.iter().for_each(|arm| self.block(arm, has_lanes));
                for (at, result) in results.iter().enumerate() {
                    let yielded = arms.iter().any(|arm| self.found.varies(arm.yields[at]));
                    self.raise_if(yielded || args[0] != Uniform, &[*result], Varying);
                }
            }
            (InstKind::SerialLoop(serial), _) => {
                self.block(&serial.body, has_lanes);
                let diverges = self.found.diverges(serial, inst.trip_count());
                for (at, state) in serial.state.iter().enumerate() {
                    let carried = self.found.varies(inst.initial_state()[at])
                        || self.found.varies(serial.next_state()[at]);
                    self.raise_if(carried || diverges, &[*state, results[at]], Varying);
                }
            }
            (InstKind::ParallelLoop(parallel), _) => {
                let is_vectorized = self.found.is_along()
                    && parallel.is_innermost()
                    && !self.found.scalar_loops.contains(&parallel.index);
                self.raise_if(is_vectorized, &[parallel.index], Linear(1));
                self.block(&parallel.body, has_lanes || is_vectorized);
                self.raise_if(across, results, Varying);
            }
            _ => self.raise_if(args.iter().any(|arg| *arg != Uniform), results, Varying),
        }
    }
}
