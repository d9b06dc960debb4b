//! Computes the indices of gathers in 32-bit lanes, which are twice as many and have every instruction.
//!
//! A check, called a guard, keeps each source small. A vector that fails one runs on scalars instead.
//!
//! ```text
//! i: u64 = cast u                     a: i32 = max (cast u), 0
//! j: u64 = add i, 1           =>      check a <= 2^28
//! v = load table j                    b: i32 = add a, 1
//!                                     v = load table (cast b)
//! ```

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use super::POSITIONS;
use super::demand::slice;
use crate::analysis::ranges::Interval;
use crate::analysis::uniformity::{Uniformity, Variation};
use crate::ir::{Failure, FailureKind, Function, Inst, InstKind, Op, Scalar, Signature, Value};
use crate::rewrite::{Builder, Rewrite, Rewriter};

/// The size that a guard allows. Several such values can be added without overflow.
const GUARDED: i128 = 1 << 28;

/// A value's *twin* is the `i32` that it is the sign extension of.
pub(super) struct Narrow<'f> {
    function: &'f Function,
    definitions: Vec<Option<&'f Inst>>,
    uniformity: Uniformity,
    /// The values that gathers' indices are made of, and the limits that they are checked against.
    indices: HashSet<Value>,
    /// The twins of the original's varying values, with their intervals.
    twins: RefCell<HashMap<Value, (Value, Interval)>>,
    has_guards: Cell<bool>,
    /// Whether an element has been stored, after which the vector cannot start again.
    has_stored: Cell<bool>,
}

fn span(low: i128, high: i128) -> Interval {
    Interval { low, high }
}

fn guarded(ty: Scalar) -> Interval {
    span(if ty.is_signed() { -GUARDED } else { 0 }, GUARDED)
}

impl<'f> Narrow<'f> {
    pub(super) fn new(function: &'f Function, signature: &Signature, broadcast: &[usize]) -> Self {
        let uniformity = Uniformity::of_interior(function, signature, broadcast);
        let insts = function.body.flatten();
        let accesses = insts.iter().filter_map(|inst| inst.access());
        let mut roots: Vec<_> = accesses
            .flat_map(|(.., indices)| indices.to_vec())
            .collect();
        roots.retain(|index| uniformity.variation(*index) == Variation::Varying);
        let mut indices = slice(function, roots, |inst| {
            use Op::*;
            matches!(
                inst.kind,
                InstKind::Op(Add | Sub | Mul | Shl | Min | Max | Select | Cast)
            ) && uniformity.varies(inst.results[0])
                && function.ty(inst.args[inst.args.len() - 1]).bits() == 64
        });
        let tests = insts.iter().filter(|inst| {
            matches!(inst.kind, InstKind::Op(Op::Lt | Op::Le))
                && inst
                    .args
                    .iter()
                    .any(|arg| uniformity.varies(*arg) && indices.contains(arg))
        });
        let limits: Vec<_> = tests.flat_map(|inst| inst.args.clone()).collect();
        indices.extend(
            limits
                .into_iter()
                .filter(|limit| !uniformity.varies(*limit)),
        );
        Self {
            function,
            definitions: function.definitions(),
            uniformity,
            indices,
            twins: RefCell::default(),
            has_guards: Cell::new(false),
            has_stored: Cell::new(false),
        }
    }

    pub(super) fn has_guards(&self) -> bool {
        self.has_guards.get()
    }

    fn may_guard(&self, value: Value) -> bool {
        self.indices.contains(&value) && !self.has_stored.get()
    }

    /// Checks that a new value lies in the interval, and gives its twin.
    fn guard(&self, b: &mut Builder, value: Value, interval: Interval) -> Value {
        let known = b.ranges.interval(value);
        let holds = match known.low >= interval.low {
            true => b.op_with(Op::Lt, value, interval.high + 1),
            false => {
                let shifted = b.op_with(Op::Sub, value, interval.low);
                let shifted = b.cast(shifted, b.ty(value).unsigned());
                b.op_with(Op::Le, shifted, interval.high - interval.low)
            }
        };
        let failure = Failure {
            kind: FailureKind::Other,
            cause: "the index is small".into(),
            code: 0,
        };
        b.inst(&InstKind::Check(failure), &[holds], &[]);
        self.has_guards.set(true);
        b.cast(value, Scalar::I32)
    }

    /// The interval of an original value's twin, if it can have one.
    fn interval(&self, value: Value) -> Option<Interval> {
        let (ty, inst) = (self.function.ty(value), self.definitions[value.index()]);
        let interval = match (
            self.uniformity.variation(value),
            inst.map(|inst| &inst.kind),
        ) {
            (_, Some(InstKind::Literal(bits))) => {
                span(ty.signed().integer(*bits), ty.signed().integer(*bits))
            }
            (Variation::Uniform, _) => self.may_guard(value).then(|| guarded(ty))?,
            (Variation::Linear(_), Some(InstKind::Op(op))) => self.interval_of(*op, &inst?.args)?,
            (Variation::Linear(_), _) => span(0, POSITIONS),
            (Variation::Varying, _) => self.twins.borrow().get(&value)?.1,
        };
        interval.fits(Scalar::I32).then_some(interval)
    }

    /// The interval of an operation on twins, if that gives the twin of the operation on the originals.
    fn interval_of(&self, op: Op, args: &[Value]) -> Option<Interval> {
        let args = &args[usize::from(op == Op::Select)..];
        let (a, b) = (
            self.interval(args[0])?,
            self.interval(args[args.len() - 1])?,
        );
        let is_ordered = self.function.ty(args[0]).is_signed() || a.low.min(b.low) >= 0;
        let scaled = |by: i128| span((a.low * by).min(a.high * by), (a.low * by).max(a.high * by));
        let interval = match op {
            Op::Cast => a,
            Op::Add => span(a.low + b.low, a.high + b.high),
            Op::Sub => span(a.low - b.high, a.high - b.low),
            Op::Mul if b.low == b.high => scaled(b.low),
            Op::Shl if b.low == b.high && (0..31).contains(&b.low) => scaled(1 << b.low),
            Op::Shr if b.low == b.high && (0..31).contains(&b.low) && is_ordered => {
                span(a.low >> b.low, a.high >> b.low)
            }
            Op::Min if is_ordered => span(a.low.min(b.low), a.high.min(b.high)),
            Op::Max if is_ordered => span(a.low.max(b.low), a.high.max(b.high)),
            Op::Select => span(a.low.min(b.low), a.high.max(b.high)),
            _ => return None,
        };
        interval.fits(Scalar::I32).then_some(interval)
    }

    /// The twin of an original value that has an [`Self::interval`].
    fn twin(&self, r: &Rewriter, b: &mut Builder, value: Value) -> Value {
        let inst = self.definitions[value.index()];
        match (
            self.uniformity.variation(value),
            inst.map(|inst| (&inst.kind, &inst.args)),
        ) {
            (Variation::Varying, _) => self.twins.borrow()[&value].0,
            (Variation::Linear(_), Some((InstKind::Op(op), args))) => {
                self.on_twins(r, b, *op, args)
            }
            (Variation::Linear(_), _) | (_, Some((InstKind::Literal(_), _))) => {
                b.cast(r.get(value), Scalar::I32)
            }
            (Variation::Uniform, _) => {
                self.guard(b, r.get(value), guarded(self.function.ty(value)))
            }
        }
    }

    fn on_twins(&self, r: &Rewriter, b: &mut Builder, op: Op, args: &[Value]) -> Value {
        let twin = |arg: &Value| match self.function.ty(*arg) {
            Scalar::Bool => r.get(*arg),
            _ => self.twin(r, b, *arg),
        };
        let twins: Vec<_> = args.iter().map(twin).collect();
        b.op_to(op, &twins, Scalar::I32)
    }

    /// The twin of a varying 64-bit integer that no other is the source of.
    fn source(&self, b: &mut Builder, inst: &Inst, args: &[Value]) -> Option<(Value, Interval)> {
        let (result, ty) = (inst.results[0], self.function.ty(inst.results[0]));
        let is_cast = matches!(inst.kind, InstKind::Op(Op::Cast));
        if is_cast && b.ty(args[0]).is_int() && b.ranges.interval(args[0]).fits(Scalar::I32) {
            return Some((b.cast(args[0], Scalar::I32), b.ranges.interval(args[0])));
        }
        let value = match inst.kind {
            _ if !self.may_guard(result) => return None,
            InstKind::Load(_) => b.value(&inst.kind, args, ty),
            _ if !is_cast => return None,
            _ if b.ty(args[0]).is_int() => args[0],
            _ => {
                let whole = b.cast(args[0], Scalar::I32);
                let raised = b.op_with(Op::Max, whole, ty.range().0.max(i32::MIN.into()));
                // The guard fails all the same, and a cast with two limits is the cheaper one.
                b.op_with(Op::Min, raised, 2 * GUARDED)
            }
        };
        let interval = guarded(if b.ty(value) == Scalar::U32 {
            Scalar::U32
        } else {
            ty
        });
        Some((self.guard(b, value, interval), interval))
    }

    /// A comparison, or a cast to a type of another kind or size.
    fn consumer(&self, r: &Rewriter, b: &mut Builder, op: Op, inst: &Inst) -> Option<Value> {
        let (from, to) = (
            self.function.ty(inst.args[0]),
            self.function.ty(inst.results[0]),
        );
        let intervals: Option<Vec<_>> = inst.args.iter().map(|arg| self.interval(*arg)).collect();
        let is_ordered = from.is_signed() | intervals?.iter().all(|each| each.low >= 0);
        match op {
            Op::Cast if is_ordered || to.is_int() => {}
            Op::Eq | Op::Ne | Op::Lt | Op::Le => {}
            _ => return None,
        }
        // Sign extension keeps the order of unsigned numbers.
        let ty = if is_ordered { Scalar::I32 } else { Scalar::U32 };
        let twins = inst.args.iter().map(|arg| {
            let twin = self.twin(r, b, *arg);
            b.cast(twin, ty)
        });
        let twins: Vec<_> = twins.collect();
        Some(b.op_to(op, &twins, to))
    }
}

impl Rewrite for Narrow<'_> {
    fn inst(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        inst: &Inst,
        args: &[Value],
    ) -> Option<Vec<Value>> {
        if matches!(inst.kind, InstKind::Store(_)) && args.len() == 1 {
            self.has_stored.set(true);
        }
        let &[result] = &inst.results[..] else {
            return None;
        };
        let is_wide = |value: &Value| matches!(self.function.ty(*value), Scalar::I64 | Scalar::U64);
        let narrowed = match inst.kind {
            _ if self.uniformity.variation(result) != Variation::Varying => return None,
            InstKind::Op(op) if inst.args.last().is_some_and(is_wide) => {
                if !is_wide(&result) {
                    return Some(vec![self.consumer(r, b, op, inst)?]);
                }
                let interval = self.interval_of(op, &inst.args)?;
                (self.on_twins(r, b, op, &inst.args), interval)
            }
            _ if is_wide(&result) => self.source(b, inst, args)?,
            _ => return None,
        };
        self.twins.borrow_mut().insert(result, narrowed);
        Some(vec![b.cast(narrowed.0, self.function.ty(result))])
    }
}
