//! Writes the values of a loop as products, so as to show how they depend on totals that a part does not know yet.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::exponential::Exponential;
use crate::cuda::schedule::signs::{Definitions, arguments};
use crate::ir::{Function, Inst, InstKind, Op, ParallelLoop, Value};

/// The most factors in a product. Repeated squaring would otherwise double the list at each step.
const MAX_FACTORS: usize = 12;

/// An element's `term`, which a part knows, and a `centre` for the whole row, which it does not.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cuda) struct Centred {
    pub(in crate::cuda) term: Value,
    pub(in crate::cuda) centre: Value,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Factor {
    /// A value that a part knows, or its reciprocal.
    Known(Value),
    OverKnown(Value),
    /// The product is zero unless this condition, which a part knows, has this value.
    Guard(Value, bool),
    /// A value for the whole row that a part does not know, or its reciprocal.
    Unknown(Value),
    OverUnknown(Value),
    /// `term - centre`.
    Difference(Centred),
    /// `exp(term - centre)`.
    Exponential(Centred),
    /// The product is zero unless `term == centre`.
    Tie(Centred),
}

#[derive(Clone, Default)]
pub(super) struct Monomial {
    /// Sorted, so that equal products have equal lists.
    pub(super) factors: Vec<Factor>,
    pub(super) is_negative: bool,
}

impl From<Factor> for Monomial {
    fn from(factor: Factor) -> Self {
        Self {
            factors: vec![factor],
            is_negative: false,
        }
    }
}

impl Monomial {
    fn times(mut self, other: Self) -> Self {
        self.factors.extend(other.factors);
        self.factors.sort();
        self.is_negative ^= other.is_negative;
        self
    }

    fn negated(mut self) -> Self {
        self.is_negative ^= true;
        self
    }
}

/// The values of one loop.
pub(super) struct Monomials<'f> {
    function: &'f Function,
    definitions: &'f Definitions<'f>,
    /// The values outside the loop that a part does not know.
    unknown: &'f HashSet<Value>,
    /// The loop's own values that follow from those.
    dependent: HashSet<Value>,
    /// The loop's own values that are products, and the floats that those are made of.
    pub(super) products: BTreeMap<Value, Monomial>,
    /// The comparisons of a term with a centre.
    pub(super) ties: BTreeMap<Value, Centred>,
    pub(super) exponentials: HashMap<Value, Exponential>,
}

impl<'f> Monomials<'f> {
    /// `is_unknown` says which loads give what a part does not know.
    pub(super) fn of(
        (function, definitions): (&'f Function, &'f Definitions<'f>),
        parallel: &ParallelLoop,
        unknown: &'f HashSet<Value>,
        is_unknown: impl Fn(&Inst) -> bool,
    ) -> Self {
        let mut this = Self {
            function,
            definitions,
            unknown,
            dependent: HashSet::new(),
            products: BTreeMap::new(),
            ties: BTreeMap::new(),
            exponentials: HashMap::new(),
        };
        for inst in &parallel.body.insts {
            let mut is_dependent = inst.contains(&is_unknown);
            inst.uses(&mut |value| is_dependent |= !this.is_known(value));
            if is_dependent {
                this.dependent.extend(&inst.results);
            }
            if let (InstKind::Op(op), &[result]) = (&inst.kind, &inst.results[..]) {
                let product = this.decompose(*op, &inst.args, result);
                let product = product.filter(|it| it.factors.len() <= MAX_FACTORS);
                this.products.extend(product.map(|it| (result, it)));
            }
        }
        this
    }

    pub(super) fn is_known(&self, value: Value) -> bool {
        !self.unknown.contains(&value) && !self.dependent.contains(&value)
    }

    /// `None` if it depends on what a part does not know in some other way.
    pub(super) fn get(&mut self, value: Value) -> Option<Monomial> {
        if self.is_known(value) {
            let whole = || Factor::Known(value).into();
            return Some(self.products.entry(value).or_insert_with(whole).clone());
        }
        let is_uniform = self.unknown.contains(&value);
        let uniform = is_uniform.then(|| Factor::Unknown(value).into());
        self.products.get(&value).cloned().or(uniform)
    }

    /// The term and the centre, if those are the two values in this order.
    fn centred(&self, term: Value, centre: Value) -> Option<Centred> {
        (self.is_known(term) && self.unknown.contains(&centre)).then_some(Centred { term, centre })
    }

    fn is_zero(&self, value: Value) -> bool {
        self.definitions[value.index()].is_some_and(|it| matches!(it.kind, InstKind::Literal(0)))
    }

    fn decompose(&mut self, op: Op, args: &[Value], result: Value) -> Option<Monomial> {
        if let (Op::Eq, &[a, b]) = (op, args) {
            let tie = self.centred(a, b).or(self.centred(b, a));
            self.ties.extend(tie.map(|tie| (result, tie)));
        }
        let ty = Some(self.function.ty(result)).filter(|ty| ty.is_float())?;
        match (op, args) {
            (Op::Neg, &[a]) => Some(self.get(a)?.negated()),
            (Op::Mul, &[a, b]) => Some(self.get(a)?.times(self.get(b)?)),
            (Op::Div | Op::ApproxDiv, &[a, b]) => {
                let over = match () {
                    _ if self.is_known(b) => Factor::OverKnown(b),
                    _ if self.unknown.contains(&b) => Factor::OverUnknown(b),
                    _ => return None,
                };
                Some(self.get(a)?.times(over.into()))
            }
            (Op::Sub, &[a, b]) => match self.centred(a, b) {
                Some(centred) => Some(Factor::Difference(centred).into()),
                None => Some(Monomial::from(Factor::Difference(self.centred(b, a)?)).negated()),
            },
            (Op::Select, &[condition, a, b]) if self.is_zero(a) || self.is_zero(b) => {
                let holds = self.is_zero(b);
                let guard = match self.ties.get(&condition) {
                    Some(&tie) if holds => Factor::Tie(tie),
                    _ if self.is_known(condition) => Factor::Guard(condition, holds),
                    _ => return None,
                };
                Some(self.get(if holds { a } else { b })?.times(guard.into()))
            }
            _ if self.is_known(result) => None,
            _ => {
                let exp = Exponential::of(self.definitions, result, ty)?;
                let &[term, centre] = arguments(self.definitions, exp.argument, Op::Sub)? else {
                    return None;
                };
                let centred = self.centred(term, centre)?;
                self.exponentials.insert(centre, exp);
                Some(Factor::Exponential(centred).into())
            }
        }
    }
}
