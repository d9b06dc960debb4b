//! Loop versioning: where only the run can tell whether a loop's iterations overlap, it tests that first.
//!
//! ```text
//!                                        if h >= n {
//! loop [i] n {                               independent loop [i] n { store x i, x[add i, h] }
//!     store x i, x[add i, h]     =>      } else {
//! }                                          loop [i] n { store x i, x[add i, h] }
//!                                        }
//! ```

use crate::analysis::linear::{Induction, MOST_ITERATIONS};
use crate::analysis::memory::{Memory, Site, conflicts};
use crate::ir::{
    AccessKind, Addressing, Function, Inst, InstKind, Op, Role, Scalar, Signature, Value,
};
use crate::rewrite::{Builder, Rewrite, Rewriter};

/// The most pairs of accesses that are tested, and the most instructions that are repeated.
const MOST_PAIRS: usize = 16;
const LARGEST_BODY: usize = 128;
/// Indices that are known to be closer than this leave too few iterations for lanes.
const NEAR: i128 = 64;

/// The indices of two accesses, and whether their steps are equal.
type Pair<'f> = ([&'f [Value]; 2], bool);

/// Whether the test may come before differentiation. It may not if the kernel reads what it writes,
/// since the gradient's copies of a loop then save those values, by stores that the test knows nothing of.
pub(super) fn survives_differentiation(function: &Function, signature: &Signature) -> bool {
    let memory = Memory::of(&function.body.insts);
    let mut operands = signature.operands.iter().enumerate();
    operands.all(|(at, info)| info.role == Role::In || !memory.has(at, AccessKind::Read))
}

pub(super) struct VersionOverlaps {
    literals: Vec<Option<u64>>,
}

impl VersionOverlaps {
    pub(super) fn new(function: &Function) -> Self {
        Self {
            literals: function.literals(),
        }
    }

    /// Whether any loop could use the test.
    pub(super) fn applies(&self, function: &Function) -> bool {
        function
            .body
            .contains(&|inst| self.pairs(function, inst).is_some())
    }

    /// Each two accesses that may meet, if a test can tell.
    fn pairs<'f>(&'f self, function: &Function, inst: &'f Inst) -> Option<Vec<Pair<'f>>> {
        let InstKind::SerialLoop(serial) = &inst.kind else {
            return None;
        };
        let is_simple = serial.state.is_empty()
            && !(serial.is_fallback || serial.is_independent)
            && self.literals[serial.goes_on().index()] == Some(1)
            && serial.body.size() <= LARGEST_BODY
            && !serial.body.contains(&|inst| inst.loop_index().is_some());
        let clashing = is_simple.then(|| conflicts(inst, &self.literals))?;
        let (induction, memory) = (
            Induction::of(function, inst, &self.literals),
            Memory::of([inst]),
        );
        let linear = |site: &Site| {
            let (last, leading) = site.indices.split_last()?;
            let is_fixed = leading.iter().all(|index| induction.is_invariant(*index));
            induction.linear(*last).filter(|_| is_fixed)
        };
        let mut pairs = Vec::new();
        let writes = memory.sites.iter().filter(|site| site.writes());
        for write in writes.filter(|site| clashing.contains(&site.access.operand)) {
            let own = linear(write).filter(|own| own.step != 0)?;
            let others = memory.to(write.access.operand);
            for other in others.filter(|other| other.indices != write.indices) {
                let (theirs, axis) = (linear(other)?, write.indices.len() - 1);
                let is_near = write.indices[..axis] == other.indices[..axis]
                    && own.terms == theirs.terms
                    && own.constant.abs_diff(theirs.constant) < NEAR as u128;
                let pair = (
                    [
                        write.indices.min(other.indices),
                        write.indices.max(other.indices),
                    ],
                    own.step == theirs.step,
                );
                (!is_near).then_some(())?;
                if !pairs.contains(&pair) {
                    pairs.push(pair);
                }
            }
        }
        (1..=MOST_PAIRS).contains(&pairs.len()).then_some(pairs)
    }
}

impl Rewrite for VersionOverlaps {
    fn inst(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        inst: &Inst,
        args: &[Value],
    ) -> Option<Vec<Value>> {
        let (InstKind::SerialLoop(serial), function) = (&inst.kind, r.function) else {
            return None;
        };
        let mut operands = b.signature.operands.iter().enumerate();
        if operands.any(|(at, info)| info.addressing == Addressing::Local && inst.touches(at)) {
            return None;
        }
        let pairs = self.pairs(function, inst)?;
        let (count, zero) = (args[0], b.integer(0, Scalar::Usize));
        let last = b.op_with(Op::Sub, count, 1);
        let mut all_apart = b.op_with(Op::Lt, last, MOST_ITERATIONS);
        for (sites, same_step) in pairs {
            let [mine, theirs] = sites.map(|indices| Reach::of(r, b, inst, [zero, last], indices));
            let mut tests = vec![
                b.op(Op::Lt, &[mine.high, theirs.low]),
                b.op(Op::Lt, &[theirs.high, mine.low]),
            ];
            tests.extend(same_step.then(|| b.op(Op::Eq, &[mine.low, theirs.low])));
            let leading = mine.leading.iter().zip(&theirs.leading);
            tests.extend(leading.map(|(mine, theirs)| b.op(Op::Ne, &[*mine, *theirs])));
            let apart = tests
                .into_iter()
                .reduce(|any, test| b.op(Op::Or, &[any, test]))?;
            all_apart = b.op(Op::And, &[all_apart, apart]);
        }
        Some(b.branch(all_apart, &mut |b, is_independent| {
            let mut version = serial.clone();
            (version.is_independent, version.is_fallback) = (is_independent, !is_independent);
            r.serial_loop(b, inst, &version, args, &|_, _, next, _| next)
        }))
    }
}

/// The elements that an access can reach in a whole loop.
struct Reach {
    leading: Vec<Value>,
    /// The ends of the last index. They are signed, since an index that a branch guards may be -1.
    low: Value,
    high: Value,
}

impl Reach {
    fn of(
        r: &mut Rewriter,
        b: &mut Builder,
        of: &Inst,
        iterations: [Value; 2],
        indices: &[Value],
    ) -> Self {
        let mut leading = Vec::new();
        let ends = iterations.map(|index| {
            leading = r.at_iteration(b, of, index, indices);
            b.cast(leading.pop().expect("it has an index"), Scalar::Isize)
        });
        let [low, high] = [Op::Min, Op::Max].map(|op| b.op(op, &ends));
        Self { leading, low, high }
    }
}
