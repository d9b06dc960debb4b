//! Loop collapsing: the outer loops of a nest become one, so that threads share all their iterations.
//!
//! ```text
//! parallel [i] l {                        parallel [t] l * m {
//!     loop [j] m {                            i = div t, m
//!         parallel [k] n { .. }     =>        j = rem t, m
//!     }                                       parallel [k] n { .. }
//! }                                       }
//! ```

use crate::analysis::memory::{conflicts, loop_variant};
use crate::ir::{Effect, Function, Inst, InstKind, Op, ParallelLoop, Scalar, SerialLoop, Value};
use crate::rewrite::{Builder, Rewrite, Rewriter};

pub(super) struct CollapseLoops {
    literals: Vec<Option<u64>>,
}

impl CollapseLoops {
    pub(super) fn new(function: &Function) -> Self {
        Self {
            literals: function.literals(),
        }
    }

    pub(super) fn applies(&self, function: &Function) -> bool {
        function.body.contains(&|inst| self.inner(inst).is_some())
    }

    /// The loop of independent iterations that is all that a parallel loop does, besides arithmetic before it.
    fn inner<'f>(&self, outer: &'f Inst) -> Option<(&'f Inst, &'f SerialLoop)> {
        let InstKind::ParallelLoop(parallel) = &outer.kind else {
            return None;
        };
        let (inner, before) = parallel.body.insts.split_last()?;
        let InstKind::SerialLoop(serial) = &inner.kind else {
            return None;
        };
        let is_arithmetic = |inst: &Inst| inst.effect() == Effect::Pure && inst.blocks().len() == 0;
        let fits = !parallel.is_innermost()
            && serial.state.is_empty()
            && self.literals[serial.goes_on().index()] == Some(1)
            && before.iter().all(is_arithmetic)
            && !loop_variant(outer).contains(&inner.trip_count())
            && conflicts(inner, &self.literals).is_empty();
        fits.then_some((inner, serial))
    }
}

impl Rewrite for CollapseLoops {
    fn inst(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        inst: &Inst,
        args: &[Value],
    ) -> Option<Vec<Value>> {
        let ((inner, serial), InstKind::ParallelLoop(outer)) = (self.inner(inst)?, &inst.kind)
        else {
            return None;
        };
        let zero = b.integer(0, Scalar::Usize);
        let counts = [
            args[0],
            r.at_iteration(b, inst, zero, &[inner.trip_count()])[0],
        ];
        // Counts this large come from a length of 0 less one, and the first iteration then fails.
        let (product, carry) = (b.op(Op::Mul, &counts), b.op(Op::MulHi, &counts));
        let (fits, most) = (b.op(Op::Eq, &[carry, zero]), b.integer(-1, Scalar::Usize));
        let count = b.select(fits, product, most);
        let (index, body) = b.loop_body(count, |b, index| {
            let indices = [Op::Div, Op::Rem].map(|op| b.op(op, &[index, counts[1]]));
            r.define(&[outer.index, serial.index], &indices);
            let before = &outer.body.insts[..outer.body.insts.len() - 1];
            before.iter().for_each(|inst| r.inst(b, inst));
            r.block(b, &serial.body);
            Vec::new()
        });
        let collapsed = ParallelLoop {
            index,
            reducers: Vec::new(),
            body,
        };
        Some(b.push(InstKind::ParallelLoop(Box::new(collapsed)), &[count], &[]))
    }
}
