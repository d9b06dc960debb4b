//! Builds the function that finds a line's interior, from the assumptions made about it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::POSITIONS;
use super::affine::{LARGEST_TERM, Sum};
use crate::analysis::ranges::Def;
use crate::ir::{Function, InstKind, Op, Scalar, Signature, Value};
use crate::rewrite::{Builder, evaluate};

/// Guesses are made for a typical element: well inside long arrays, with small arguments and loop indices.
const TYPICAL_LENGTH: u64 = 1 << 20;
pub(super) const TYPICAL_POSITION: i128 = 1 << 18;
const TYPICAL_ARGUMENT: u64 = 2;

/// A value of the body that is the same along a line.
#[derive(Clone, Copy)]
pub(super) struct Invariant {
    /// Its copy among the bounds.
    copy: Value,
    /// Its bits for a typical element.
    typical: u64,
    from_lengths: bool,
    from_arguments: bool,
}

pub(super) struct Bounds<'s> {
    b: Builder<'s>,
    invariants: HashMap<Value, Option<Invariant>>,
    /// The trip count of each loop, by its index, where that count is invariant.
    loops: HashMap<Value, Invariant>,
    /// For each sum of copies with no constant, the least constant with which it must not be negative.
    needs: BTreeMap<Sum, i128>,
    /// The copies of the conditions without which the interior is empty.
    conditions: Vec<Value>,
    /// The load of the position, once that has been seen.
    pub(super) position: Option<InstKind>,
}

impl<'s> Bounds<'s> {
    pub(super) fn new(signature: &'s Signature) -> Self {
        Self {
            b: Builder::new(signature),
            invariants: HashMap::new(),
            loops: HashMap::new(),
            needs: BTreeMap::new(),
            conditions: Vec::new(),
            position: None,
        }
    }

    /// Notes that an instruction without arguments gives the same `value` along a line, and whether
    /// that is the length of a long array.
    pub(super) fn add_source(
        &mut self,
        value: Value,
        kind: &InstKind,
        ty: Scalar,
        from_lengths: bool,
    ) {
        let typical = match ty {
            _ if from_lengths => TYPICAL_LENGTH,
            Scalar::Bool => 0,
            _ if ty.is_float() => ty.float_bits(TYPICAL_ARGUMENT as f64),
            _ => TYPICAL_ARGUMENT,
        };
        let invariant = Invariant {
            copy: self.b.value(kind, &[], ty),
            typical,
            from_lengths,
            from_arguments: !from_lengths,
        };
        self.invariants.insert(value, Some(invariant));
    }

    /// Notes a loop of the body, so that an assumption can hold in all its iterations.
    pub(super) fn add_loop(&mut self, body: &Builder, index: Value, count: Value) {
        let is_open = body
            .bits(count)
            .is_some_and(|count| count > i32::MAX as u64);
        if let Some(count) = self.invariant(body, count).filter(|_| !is_open) {
            self.loops.insert(index, count);
        }
    }

    pub(super) fn is_loop_index(&self, value: Value) -> bool {
        self.loops.contains_key(&value)
    }

    /// `None` unless a value of the body is arithmetic on literals and sources.
    pub(super) fn invariant(&mut self, body: &Builder, value: Value) -> Option<Invariant> {
        if let Some(known) = self.invariants.get(&value) {
            return *known;
        }
        let ty = body.ty(value);
        let invariant = match body.ranges.def(value) {
            Def::Literal(bits) => Some(Invariant {
                copy: self.b.literal(*bits, ty),
                typical: *bits,
                from_lengths: false,
                from_arguments: false,
            }),
            Def::Op(op, args) => self.operation(body, *op, args, ty),
            Def::Other => None,
        };
        self.invariants.insert(value, invariant);
        invariant
    }

    fn operation(
        &mut self,
        body: &Builder,
        op: Op,
        args: &[Value],
        ty: Scalar,
    ) -> Option<Invariant> {
        let from = body.ty(args[0]);
        let args = args.iter().map(|arg| self.invariant(body, *arg));
        let args: Vec<_> = args.collect::<Option<_>>()?;
        let (copies, bits): (Vec<_>, Vec<_>) =
            args.iter().map(|arg| (arg.copy, arg.typical)).unzip();
        Some(Invariant {
            copy: self.b.op_to(op, &copies, ty),
            typical: match op {
                Op::Select => bits[if bits[0] == 1 { 1 } else { 2 }],
                _ => evaluate(op, &bits, from, ty).unwrap_or(0),
            },
            from_lengths: args.iter().any(|arg| arg.from_lengths),
            from_arguments: args.iter().any(|arg| arg.from_arguments),
        })
    }

    fn terms<'a>(&'a self, sum: &'a Sum) -> impl Iterator<Item = (Invariant, i128)> + Clone + 'a {
        let known =
            |(term, factor): (&Value, &i128)| Some(((*self.invariants.get(term)?)?, *factor));
        sum.terms.iter().filter_map(known)
    }

    /// The sum's value for a typical element.
    pub(super) fn typical(&self, sum: &Sum) -> i128 {
        let terms = self.terms(sum).map(|(term, factor)| {
            let ty = self.b.ty(term.copy);
            let ty = if ty.bits() == 64 { Scalar::I64 } else { ty };
            ty.integer(term.typical) * factor
        });
        terms.sum::<i128>() + sum.position * TYPICAL_POSITION + sum.constant
    }

    /// Whether nothing tells how large the sum is. An argument alone may be a radius, or a width.
    pub(super) fn has_unknown_size(&self, sum: &Sum) -> bool {
        let mut terms = self.terms(sum).map(|(term, _)| term);
        sum.position == 0
            && terms.clone().any(|term| term.from_arguments)
            && !terms.any(|term| term.from_lengths)
    }

    /// Keeps the interior to the positions where the sum is not negative, in any iteration.
    pub(super) fn require(&mut self, sum: &Sum) {
        let mut least = Sum {
            terms: BTreeMap::new(),
            ..*sum
        };
        for (term, &factor) in &sum.terms {
            let worst = match (self.loops.get(term), self.invariants.get(term)) {
                (Some(count), _) => {
                    let count = Sum::term(count.copy);
                    let known = self.needs.entry(count.clone()).or_insert(0);
                    *known = 0.min(*known);
                    if factor > 0 {
                        Sum::default()
                    } else {
                        count.offset(-1)
                    }
                }
                (None, known) => Sum::term(known.copied().flatten().expect("it is a term").copy),
            };
            least = least.plus(&worst, factor);
        }
        let constant = std::mem::take(&mut least.constant);
        let known = self.needs.entry(least).or_insert(constant);
        *known = constant.min(*known);
    }

    /// Leaves no interior unless an invariant condition holds, or one on the `path` has the other outcome.
    pub(super) fn require_that(&mut self, condition: Invariant, path: &[(Invariant, bool)]) {
        let mut holds = condition.copy;
        for (branch, outcome) in path {
            let outcome = self.b.boolean(*outcome);
            let is_skipped = self.b.op(Op::Xor, &[branch.copy, outcome]);
            holds = self.b.op(Op::Or, &[holds, is_skipped]);
        }
        self.conditions.push(holds);
    }

    /// The function. It yields the interior's start and end as `i64`s, counted from the line's first element.
    pub(super) fn finish(mut self) -> Function {
        let (b, ty) = (&mut self.b, Scalar::I64);
        let terms = self.needs.keys().flat_map(|sum| sum.terms.keys());
        for &term in BTreeSet::from_iter(terms) {
            let term = b.cast(term, Scalar::U64);
            let shifted = b.op_with(Op::Add, term, LARGEST_TERM);
            self.conditions
                .push(b.op_with(Op::Le, shifted, 2 * LARGEST_TERM));
        }
        let (zero, end) = (b.integer(0, ty), self.position.as_ref().map(|_| POSITIONS));
        let (mut start, mut end) = (zero, b.integer(end.unwrap_or(i64::MAX.into()), ty));
        for (sum, &constant) in &self.needs {
            let mut rest = b.integer(constant, ty);
            for (&term, &factor) in &sum.terms {
                let term = b.cast(term, ty);
                let product = b.op_with(Op::Mul, term, factor);
                rest = b.op(Op::Add, &[rest, product]);
            }
            // A quotient that is negative is rounded the wrong way, and still lies at or below 0.
            match sum.position {
                0 => self.conditions.push(b.op(Op::Le, &[zero, rest])),
                rate @ 1.. => {
                    let missing = b.op(Op::Neg, &[rest]);
                    let rounded = b.op_with(Op::Add, missing, rate - 1);
                    let first = b.op_with(Op::Div, rounded, rate);
                    start = b.op(Op::Max, &[start, first]);
                }
                rate => {
                    let rounded = b.op_with(Op::Add, rest, -rate);
                    let beyond = b.op_with(Op::Div, rounded, -rate);
                    end = b.op(Op::Min, &[end, beyond]);
                }
            }
        }
        if let Some(load) = &self.position {
            let first = b.value(load, &[], Scalar::U64);
            self.conditions.push(b.op_with(Op::Lt, first, POSITIONS));
            let first = b.cast(first, ty);
            [start, end] = [start, end].map(|bound| b.op(Op::Sub, &[bound, first]));
        }
        self.conditions.sort_unstable();
        self.conditions.dedup();
        let always = b.boolean(true);
        let holds = (self.conditions.iter()).fold(always, |all, each| b.op(Op::And, &[all, *each]));
        let end = b.select(holds, end, zero);
        self.b.finish(Vec::new(), vec![start, end])
    }
}
