//! Finds the sums of a split row that need no pass over memory of their own.
//!
//! ```text
//! top = parallel [i] [max] n { yield x[i] }                     sum = parallel [i] [add] n { yield x[i] }
//! total = parallel [j] [add] n { yield exp(x[j] - top) }        moment = parallel [j] [add] n { yield w[j] * (x[j] - mean) }
//! ```
//!
//! The first loop is a *host*. In its phase, a part runs the loops that follow it too, with a *stand-in* for each
//! value that it cannot know yet, such as its own mean for the row's. Their totals are corrected when they are collected.

mod exponential;
mod monomial;

use std::collections::{BTreeMap, HashSet};

use self::exponential::Exponential;
use self::monomial::{Centred, Factor, Monomial, Monomials};
use super::loops::{reductions, vector_loop};
use super::numbering::Numbering;
use super::signs::{Definitions, arguments, maximum_below};
use crate::ir::{Function, Inst, InstKind, Op, ParallelLoop, Reducer, Value};

/// The most differences in a term. Each doubles the sums that correct it.
const MAX_DIFFERENCES: usize = 2;

/// What a part uses in place of a value that follows from the row's totals.
#[derive(Clone)]
pub(in crate::cuda) enum StandIn {
    /// The part's own mean, from this sum of the host's.
    Mean(Value),
    /// The part's own value of this maximum of the host's, made finite. The correction needs the exponential.
    Greatest(Value, Exponential),
    /// For a sum of exponentials, or its reciprocal, which is only a factor.
    One,
}

/// A comparison of a term with the row's maximum, `centre`. A part compares with its own `total`.
#[derive(Clone, Copy)]
pub(in crate::cuda) struct Tie {
    pub(in crate::cuda) term: Value,
    pub(in crate::cuda) centre: Value,
    pub(in crate::cuda) total: Value,
}

/// A part's sum, times the distances from its stand-ins to these centres.
pub(in crate::cuda) struct Shifted {
    /// A position in [`CentredSums::terms`], or `None` for the number of elements.
    pub(in crate::cuda) sum: Option<usize>,
    pub(in crate::cuda) centres: Vec<Value>,
    pub(in crate::cuda) is_negative: bool,
}

/// What takes a part's total with stand-ins to its share of the row's total.
#[derive(Default)]
pub(in crate::cuda) struct Correction {
    /// These are added to it.
    pub(in crate::cuda) shifts: Vec<Shifted>,
    /// It is then multiplied by the exponential of the distance to each of these centres, and by these factors.
    pub(in crate::cuda) exponentials: Vec<Value>,
    pub(in crate::cuda) factors: Vec<Value>,
    pub(in crate::cuda) divisors: Vec<Value>,
    /// It is zero unless the part has the row's maximum.
    pub(in crate::cuda) ties: Vec<Tie>,
    /// Whether a condition may zero the terms, so that no infinity or NaN among those factors reaches the total.
    pub(in crate::cuda) is_guarded: bool,
    /// Whether the term is the square of one difference.
    pub(in crate::cuda) is_square: bool,
}

/// A loop that runs in the phase of its host.
pub(in crate::cuda) struct CentredSums {
    /// Its own reductions, and then any sums that only the corrections need.
    pub(in crate::cuda) terms: Vec<(Reducer, Value)>,
    /// One for each of its own.
    pub(in crate::cuda) corrections: Vec<Correction>,
    /// By the comparison's result.
    pub(in crate::cuda) ties: BTreeMap<Value, Tie>,
}

/// A host, and what is known of the code that has followed it.
pub(super) struct Chain<'f> {
    function: &'f Function,
    definitions: &'f Definitions<'f>,
    numbering: &'f Numbering,
    host: &'f Inst,
    /// The values that a part does not have in the host's phase.
    unknown: HashSet<Value>,
    /// The totals whose terms are exponentials.
    normalisers: HashSet<Value>,
    pub(super) stand_ins: BTreeMap<Value, StandIn>,
}

impl<'f> Chain<'f> {
    pub(super) fn new(
        (function, definitions): (&'f Function, &'f Definitions<'f>),
        numbering: &'f Numbering,
        host: &'f Inst,
    ) -> Self {
        Self {
            function,
            definitions,
            numbering,
            host,
            unknown: host.results.iter().copied().collect(),
            normalisers: HashSet::new(),
            stand_ins: BTreeMap::new(),
        }
    }

    /// Notes an instruction between two loops. The host's phase skips it.
    pub(super) fn skip(&mut self, inst: &Inst) {
        if !matches!(inst.kind, InstKind::Literal(_)) {
            self.unknown.extend(&inst.results);
        }
    }

    /// Adds the next loop, if all its totals can be corrected.
    pub(super) fn follow(&mut self, inst: &Inst, parallel: &ParallelLoop) -> Option<CentredSums> {
        let reloads = |inst: &Inst| self.numbering.is_reload(inst);
        let code = (self.function, self.definitions);
        let mut monomials = Monomials::of(code, parallel, &self.unknown, reloads);
        let is_tie = |(&test, &centred): (&Value, &Centred)| Some((test, self.tie(centred)?));
        let mut sums = CentredSums {
            terms: reductions(parallel).collect(),
            corrections: Vec::new(),
            ties: monomials.ties.iter().filter_map(is_tie).collect(),
        };
        let (mut stand_ins, mut normalisers) = (self.stand_ins.clone(), Vec::new());
        for ((how, term), &total) in reductions(parallel).zip(&inst.results) {
            if monomials.is_known(term) {
                sums.corrections.push(Correction::default());
                continue;
            }
            let is_sum = how == Reducer::Add && self.function.ty(term).is_float();
            let product = monomials.get(term).filter(|_| is_sum)?;
            for &factor in &product.factors {
                let needed = self.stand_in(factor, &product, &monomials)?;
                if let Some((value, stand_in)) = needed {
                    let known = stand_ins.entry(value).or_insert(stand_in.clone());
                    known.serves_as(&stand_in).then_some(())?;
                }
            }
            normalisers
                .extend(matches!(product.factors[..], [Factor::Exponential(_)]).then_some(total));
            let correction = self.correction(&product, &monomials, &mut sums.terms)?;
            sums.corrections.push(correction);
        }
        self.stand_ins = stand_ins;
        self.normalisers.extend(normalisers);
        self.unknown.extend(&inst.results);
        Some(sums)
    }

    /// The host's total of these terms.
    fn host_total(&self, how: Reducer, term: Value) -> Option<Value> {
        let parallel = vector_loop(self.host).expect("a host is a vector loop");
        let mut totals = reductions(parallel).zip(&self.host.results);
        let found = totals
            .find(|&((own, earlier), _)| own == how && self.numbering.are_equal(earlier, term));
        found.map(|(_, &total)| total)
    }

    /// `None` unless the centre is certainly no less than the host's maximum of the terms.
    fn tie(&self, Centred { term, centre }: Centred) -> Option<Tie> {
        let total = maximum_below(self.definitions, self.numbering, term, centre)?;
        self.host.results.contains(&total).then_some(Tie {
            term,
            centre,
            total,
        })
    }

    /// The stand-in, if any, that a factor of the product needs. `None` if no value would keep the sum accurate.
    fn stand_in(
        &self,
        factor: Factor,
        product: &Monomial,
        monomials: &Monomials,
    ) -> Option<Option<(Value, StandIn)>> {
        let is_literal = |value: Value| {
            self.definitions[value.index()]
                .is_some_and(|it| matches!(it.kind, InstKind::Literal(_)))
        };
        let is_reciprocal = |value| {
            let args = [Op::Div, Op::ApproxDiv].map(|op| arguments(self.definitions, value, op));
            matches!(args[0].or(args[1]), Some(&[a, b]) if is_literal(a) && self.normalisers.contains(&b))
        };
        Some(match factor {
            Factor::Known(_) | Factor::OverKnown(_) | Factor::Guard(..) | Factor::Tie(_) => None,
            Factor::Unknown(value) | Factor::OverUnknown(value) => {
                // Any other factor may be there to keep the terms from overflowing.
                (self.normalisers.contains(&value) || is_reciprocal(value)).then_some(())?;
                Some((value, StandIn::One))
            }
            Factor::Difference(it) if product.factors.contains(&Factor::Exponential(it)) => None,
            Factor::Difference(it) => Some((
                it.centre,
                StandIn::Mean(self.host_total(Reducer::Add, it.term)?),
            )),
            Factor::Exponential(it) => {
                let total = self.host_total(Reducer::Max, it.term)?;
                Some((
                    it.centre,
                    StandIn::Greatest(total, monomials.exponentials[&it.centre].clone()),
                ))
            }
        })
    }

    /// Appends to `terms` those whose sums it needs, which must be values of the loop.
    fn correction(
        &self,
        product: &Monomial,
        monomials: &Monomials,
        terms: &mut Vec<(Reducer, Value)>,
    ) -> Option<Correction> {
        let (mut correction, mut differences) = (Correction::default(), Vec::new());
        for (position, &factor) in product.factors.iter().enumerate() {
            match factor {
                Factor::Known(_) | Factor::OverKnown(_) => {}
                Factor::Guard(..) => correction.is_guarded = true,
                Factor::Unknown(value) => correction.factors.push(value),
                Factor::OverUnknown(value) => correction.divisors.push(value),
                Factor::Difference(it) => differences.push((position, it.centre)),
                Factor::Exponential(it) => correction.exponentials.push(it.centre),
                Factor::Tie(it) => correction.ties.push(self.tie(it)?),
            }
        }
        if differences.len() > MAX_DIFFERENCES {
            return None;
        }
        correction.is_square = !product.is_negative
            && matches!(product.factors[..], [a @ Factor::Difference(_), b] if a == b);
        // `term - centre` is the part's own difference plus a distance. Each subset takes the distance for some of them.
        for subset in 1..1 << differences.len() {
            let chosen = (differences.iter().enumerate()).filter(|(n, _)| subset >> n & 1 == 1);
            let (positions, centres): (Vec<usize>, Vec<Value>) = chosen.map(|(_, it)| *it).unzip();
            let rest =
                (product.factors.iter().enumerate()).filter(|(at, _)| !positions.contains(at));
            let rest = Vec::from_iter(rest.map(|(_, &factor)| factor));
            let (mut sum, mut is_negative) = (None, product.is_negative);
            if !rest.is_empty() {
                let (position, lower) = sum_of(&rest, monomials, terms)?;
                (sum, is_negative) = (Some(position), is_negative ^ lower.is_negative);
            }
            correction.shifts.push(Shifted {
                sum,
                centres,
                is_negative,
            });
        }
        Some(correction)
    }
}

/// The position in `terms` of the sum of a value with these factors, which is appended if it is new.
fn sum_of<'m>(
    factors: &[Factor],
    monomials: &'m Monomials,
    terms: &mut Vec<(Reducer, Value)>,
) -> Option<(usize, &'m Monomial)> {
    let mut matching = monomials
        .products
        .iter()
        .filter(|(_, it)| it.factors == factors);
    let position = |value: Value| terms.iter().position(|&term| term == (Reducer::Add, value));
    let summed = matching
        .clone()
        .find_map(|(&value, it)| Some((position(value)?, it)));
    summed.or_else(|| {
        let (&value, product) = matching.next()?;
        terms.push((Reducer::Add, value));
        Some((terms.len() - 1, product))
    })
}

impl StandIn {
    fn serves_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Mean(a), Self::Mean(b)) | (Self::Greatest(a, _), Self::Greatest(b, _)) => a == b,
            (Self::One, Self::One) => true,
            _ => false,
        }
    }
}
