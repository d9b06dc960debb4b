//! Decides each comparison, extreme and remainder of the position as it turns out away from the borders.

use std::cell::RefCell;
use std::collections::HashMap;

use super::affine::{Affine, Sum};
use super::bounds::{Bounds, Invariant, TYPICAL_POSITION};
use super::demand::Demand;
use crate::analysis::ranges::Def;
use crate::ir::{Addressing, Function, Inst, InstKind, Op, Scalar, Signature, SystemValue, Value};
use crate::rewrite::{Builder, Rewrite, Rewriter};

/// No affine integer comes near a literal of this size.
const HUGE: i128 = 1 << 60;

pub(super) struct Resolver<'a> {
    demand: &'a Demand,
    state: RefCell<State<'a>>,
}

/// What is known of the new function's values.
struct State<'a> {
    bounds: Bounds<'a>,
    affine: HashMap<Value, Option<Affine>>,
    /// The original index and the new trip count of a loop whose body is about to be copied.
    entered: Option<(Value, Value)>,
    /// The invariant conditions of the branches around this place, and their outcomes here.
    path: Vec<(Invariant, bool)>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(signature: &'a Signature, demand: &'a Demand) -> Self {
        let state = RefCell::new(State {
            bounds: Bounds::new(signature),
            affine: HashMap::new(),
            entered: None,
            path: Vec::new(),
        });
        Self { demand, state }
    }

    pub(super) fn into_bounds(self) -> Function {
        self.state.into_inner().bounds.finish()
    }

    /// Whether an instruction without arguments gives the same along a line.
    fn is_source(&self, kind: &InstKind, signature: &Signature) -> bool {
        match kind {
            InstKind::SystemValue(which) => *which != SystemValue::Index,
            InstKind::Constant(_) => true,
            InstKind::Load(access) => {
                signature.operands[access.operand].addressing == Addressing::Index
                    || self.demand.broadcast.contains(&access.operand)
            }
            _ => false,
        }
    }
}

impl Rewrite for Resolver<'_> {
    fn inst(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        inst: &Inst,
        args: &[Value],
    ) -> Option<Vec<Value>> {
        let mut state = self.state.borrow_mut();
        if let Some((index, count)) = state.entered.take() {
            state.bounds.add_loop(b, r.get(index), count);
        }
        let types = r.types(&inst.results);
        match &inst.kind {
            InstKind::Load(access) if b.signature.is_position(*access) => {
                let value = b.value(&inst.kind, args, types[0]);
                let sum = Sum {
                    position: 1,
                    ..Sum::default()
                };
                state.affine.insert(value, Affine::of(sum));
                state.bounds.position = Some(inst.kind.clone());
                Some(vec![value])
            }
            kind if self.is_source(kind, b.signature) => {
                let value = b.value(kind, args, types[0]);
                let is_long = matches!(kind, InstKind::SystemValue(SystemValue::Dim(dim)) if self.demand.long_dims.contains(dim));
                state.bounds.add_source(value, kind, types[0], is_long);
                Some(vec![value])
            }
            InstKind::Op(op) if self.demand.addressing.contains(&inst.results[0]) => {
                let wanted = self.demand.wanted.get(&inst.results[0]).copied();
                Some(vec![state.resolve(b, *op, args, wanted)?])
            }
            InstKind::Check(_) => {
                let condition = state.bounds.invariant(b, args[0])?;
                let State { bounds, path, .. } = &mut *state;
                bounds.require_that(condition, path);
                b.assume(args[0], true);
                Some(Vec::new())
            }
            InstKind::If(arms) => {
                let condition = state.bounds.invariant(b, args[0]);
                drop(state);
                Some(b.branch(args[0], &mut |b, holds| {
                    let depth = self.state.borrow().path.len();
                    self.state
                        .borrow_mut()
                        .path
                        .extend(condition.map(|it| (it, holds)));
                    let yields = r.block(b, &arms[usize::from(!holds)]);
                    self.state.borrow_mut().path.truncate(depth);
                    yields
                }))
            }
            InstKind::SerialLoop(serial) => {
                state.entered = Some((serial.index, args[0]));
                None
            }
            kind => {
                let mut args = args.to_vec();
                for index in &mut args[..inst.access()?.2.len()] {
                    if let Some(affine) = state.affine(b, *index).filter(Affine::moves) {
                        *index = state.build(b, &affine, Scalar::U64);
                    }
                }
                Some(b.inst(kind, &args, &types))
            }
        }
    }
}

impl State<'_> {
    fn affine(&mut self, b: &Builder, value: Value) -> Option<Affine> {
        if let Some(known) = self.affine.get(&value) {
            return known.clone();
        }
        let ty = b.ty(value);
        let affine = match b.ranges.def(value) {
            _ if !ty.is_int() => None,
            Def::Literal(bits) => Affine::of(Sum::constant(ty.signed().integer(*bits))),
            // Terms must be the same to cancel, as `n` does in `(i + (n - 1)) % n`.
            Def::Op(op @ (Op::Add | Op::Sub), args)
                if self.bounds.invariant(b, value).is_some() =>
            {
                let sum = self.affine_operation(b, *op, args, ty);
                sum.or_else(|| Affine::of(Sum::term(value)))
            }
            _ if self.bounds.is_loop_index(value) || self.bounds.invariant(b, value).is_some() => {
                Affine::of(Sum::term(value))
            }
            Def::Op(op, args) => self.affine_operation(b, *op, args, ty),
            Def::Other => None,
        };
        self.affine.insert(value, affine.clone());
        affine
    }

    fn affine_operation(
        &mut self,
        b: &Builder,
        op: Op,
        args: &[Value],
        ty: Scalar,
    ) -> Option<Affine> {
        let (from, first) = (b.ty(args[0]), self.affine(b, args[0])?);
        let literal = || Some(ty.signed().integer(b.bits(args[1])?));
        let factor = match op {
            Op::Add => return first.plus(&self.affine(b, args[1])?, 1),
            Op::Sub => return first.plus(&self.affine(b, args[1])?, -1),
            Op::Cast if ty.bits() > from.bits() => return Some(first.exact(from)),
            Op::Cast => 1,
            Op::Neg => -1,
            Op::Mul => literal()?,
            Op::Shl => 1 << literal().filter(|count| (0..32).contains(count))?,
            _ => return None,
        };
        Affine::default().plus(&first, factor)
    }

    /// The operation's result in the interior. `wanted` is the outcome that a check needs of a comparison.
    fn resolve(
        &mut self,
        b: &mut Builder,
        op: Op,
        args: &[Value],
        wanted: Option<bool>,
    ) -> Option<Value> {
        let ty = b.ty(args[0]);
        let first = self.affine(b, args[0])?;
        if op == Op::Abs && first.moves() && ty.is_signed() {
            let sign = self.bounds.typical(&first.sum).signum() | 1;
            let size = Affine::default().plus(&first.exact(ty), sign)?;
            self.bounds.require(&size.sum);
            return Some(self.build(b, &size, ty));
        }
        let &[_, other] = args else {
            return None;
        };
        let limit = b.bits(other).map(|bits| ty.integer(bits));
        if matches!(op, Op::Eq | Op::Ne)
            && first.moves()
            && limit.is_some_and(|it| it.abs() >= HUGE)
        {
            self.require_needs(&first.exact(ty));
            return Some(b.boolean(op == Op::Ne));
        }
        let second = self
            .affine(b, other)
            .filter(|it| it.moves() || first.moves())?;
        match op {
            Op::Add | Op::Sub => {
                let result = first.plus(&second, if op == Op::Add { 1 } else { -1 })?;
                (!result.moves()).then(|| self.build(b, &result, ty))
            }
            Op::Rem if !second.moves() => {
                // The multiple of the divisor that keeps the dividend from going negative is taken off again.
                let [dividend, divisor] =
                    [&first.sum, &second.sum].map(|sum| self.bounds.typical(sum));
                let multiple = match self.bounds.has_unknown_size(&second.sum) {
                    true => first.sum.terms.get(&other).copied().unwrap_or(0),
                    false => dividend.checked_div(divisor)?,
                };
                (multiple >= 0).then_some(())?;
                let (first, second) = (first.exact(ty), second.exact(ty));
                let rest = first.plus(&second, -multiple)?;
                self.bounds.require(&rest.sum);
                self.bounds
                    .require(&second.sum.plus(&rest.sum, -1).offset(-1));
                Some(self.build(b, &rest, ty))
            }
            Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Min | Op::Max => {
                self.compare(b, op, [args[0], other], [first, second], wanted)
            }
            _ => None,
        }
    }

    fn compare(
        &mut self,
        b: &mut Builder,
        op: Op,
        args: [Value; 2],
        sides: [Affine; 2],
        wanted: Option<bool>,
    ) -> Option<Value> {
        let (ty, is_extreme) = (b.ty(args[0]), matches!(op, Op::Min | Op::Max));
        let [first, second] = sides.map(|side| side.exact(ty));
        let gap = second.plus(&first, -1)?;
        if !gap.moves() && !is_extreme {
            let (zero, gap) = (b.integer(0, Scalar::I64), self.build(b, &gap, Scalar::I64));
            return Some(b.op(op, &[zero, gap]));
        }
        let sums = [&first.sum, &second.sum];
        let typical = self.bounds.typical(&gap.sum);
        let is_clear = typical.abs() >= TYPICAL_POSITION / 4
            && !sums.iter().any(|sum| self.bounds.has_unknown_size(sum));
        let wraps = !ty.is_signed() && sums.iter().any(|sum| self.bounds.typical(sum) < 0);
        let is_below = match (op, wanted) {
            (Op::Lt | Op::Le, Some(holds)) => holds,
            _ if is_clear && !wraps => typical > 0,
            // A limit of unknown size is taken to be a border.
            _ if is_extreme && first.moves() != second.moves() => first.moves() == (op == Op::Min),
            _ => return None,
        };
        let is_strict = match op {
            Op::Lt => is_below,
            Op::Le => !is_below,
            _ => !is_extreme,
        };
        self.require_needs(&gap);
        let margin = gap.sum.times(if is_below { 1 } else { -1 });
        self.bounds.require(&margin.offset(-i128::from(is_strict)));
        Some(match op {
            Op::Min | Op::Max => args[usize::from(is_below != (op == Op::Min))],
            Op::Lt | Op::Le => b.boolean(is_below),
            _ => b.boolean(op == Op::Ne),
        })
    }

    fn require_needs(&mut self, affine: &Affine) {
        affine
            .needs
            .iter()
            .for_each(|need| self.bounds.require(need));
    }

    /// Computes the integer as a scalar, plus a multiple of the position, plus a literal.
    fn build(&mut self, b: &mut Builder, affine: &Affine, ty: Scalar) -> Value {
        self.require_needs(affine);
        let mut terms = Vec::from_iter(affine.sum.terms.iter().map(|(term, by)| (*term, *by)));
        if let Some(load) = self.bounds.position.as_ref().filter(|_| affine.moves()) {
            terms.push((b.value(load, &[], Scalar::U64), affine.sum.position));
        }
        let mut total = b.integer(0, Scalar::U64);
        for (term, factor) in terms {
            let term = b.cast(term, Scalar::U64);
            let product = b.op_with(Op::Mul, term, factor);
            total = b.op(Op::Add, &[total, product]);
        }
        let total = b.op_with(Op::Add, total, affine.sum.constant);
        b.cast(total, ty)
    }
}
