//! Finds the sums of a split row that need no pass over memory of their own.
//!
//! ```text
//! top = parallel [i] [max] n { yield x[i] }                     sum = parallel [i] [add] n { yield x[i] }
//! total = parallel [j] [add] n { yield exp(x[j] - top) }        squares = parallel [j] [add] n { yield (x[j] - mean)^2 }
//! ```
//!
//! A part can take either second sum about a centre of its own, and have it corrected once the row's is known.

use std::collections::HashSet;

use super::loops::vector_loop;
use super::numbering::Numbering;
use crate::ir::{Function, Inst, InstKind, Op, ParallelLoop, Reducer, Scalar, Value};
use crate::passes::library_function;

pub(in crate::cuda) struct CentredSum {
    /// The index of the earlier loop, its terms, and their maximum or sum.
    pub(in crate::cuda) host: Value,
    pub(in crate::cuda) term: Value,
    pub(in crate::cuda) total: Value,
    pub(in crate::cuda) centre: Value,
    /// `None` for a sum of squares.
    pub(in crate::cuda) exponential: Option<Exponential>,
}

/// The instructions that take `argument` to its exponential, `result`.
pub(in crate::cuda) struct Exponential {
    pub(in crate::cuda) argument: Value,
    pub(in crate::cuda) insts: Vec<Inst>,
    pub(in crate::cuda) result: Value,
}

type Definitions<'f> = [Option<&'f Inst>];

impl CentredSum {
    /// `hosts` are the earlier loops over the same indices.
    pub(super) fn of(
        function: &Function,
        parallel: &ParallelLoop,
        hosts: &[&Inst],
        numbering: &Numbering,
    ) -> Option<Self> {
        let ([Reducer::Add], &[result]) = (&parallel.reducers[..], &parallel.body.yields[..])
        else {
            return None;
        };
        let (definitions, ty) = (
            function.definitions(),
            Some(function.ty(result)).filter(|ty| ty.is_float())?,
        );
        let (difference, reducer) = match arguments(&definitions, result, Op::Mul) {
            Some(&[a, b]) if a == b => (a, Reducer::Add),
            _ => (exponent(&definitions, result, ty)?, Reducer::Max),
        };
        let &[own, centre] = arguments(&definitions, difference, Op::Sub)? else {
            return None;
        };
        if parallel
            .body
            .contains(&|inst| inst.results.contains(&centre))
        {
            return None;
        }
        let mut reductions = hosts.iter().flat_map(|host| {
            let earlier = vector_loop(host).expect("a host is a vector loop");
            let terms = earlier
                .reducers
                .iter()
                .zip(&earlier.body.yields)
                .zip(&host.results);
            terms.map(|((&how, &term), &total)| (earlier.index, how, term, total))
        });
        let (host, _, term, total) = reductions
            .find(|&(_, how, term, _)| how == reducer && numbering.are_equal(term, own))?;
        let exponential = (reducer == Reducer::Max).then(|| {
            let mut insts = Vec::new();
            slice(
                &definitions,
                result,
                &mut HashSet::from([difference]),
                &mut insts,
            );
            Exponential {
                argument: difference,
                insts,
                result,
            }
        });
        Some(Self {
            host,
            term,
            total,
            centre,
            exponential,
        })
    }

    /// The numbers that a part publishes for it.
    pub(super) fn words(&self) -> usize {
        if self.exponential.is_some() { 2 } else { 3 }
    }
}

/// The arguments of the operation that gives the value, if that is `op`.
fn arguments<'f>(definitions: &Definitions<'f>, value: Value, op: Op) -> Option<&'f [Value]> {
    let inst = definitions[value.index()]?;
    matches!(inst.kind, InstKind::Op(own) if own == op).then_some(&inst.args)
}

/// `x`, if the value is `exp(x)`: the library's, inlined, or the GPU's approximation.
fn exponent(definitions: &Definitions, value: Value, ty: Scalar) -> Option<Value> {
    if let Some(&[product]) = arguments(definitions, value, Op::ApproxExp2) {
        let &[a, b] = arguments(definitions, product, Op::Mul)? else {
            return None;
        };
        let is_log2_e = |factor: Value| {
            let log2_e = std::f32::consts::LOG2_E.to_bits().into();
            definitions[factor.index()]
                .is_some_and(|inst| matches!(inst.kind, InstKind::Literal(bits) if bits == log2_e))
        };
        return [(a, b), (b, a)]
            .into_iter()
            .find_map(|(x, factor)| is_log2_e(factor).then_some(x));
    }
    arguments(definitions, value, Op::Scale)?;
    let exp = library_function(&format!("exp_{ty}"), ty);
    matched(
        (&exp.definitions(), exp.body.yields[0]),
        (definitions, value),
        None,
    )?
}

/// Whether the value is computed as the pattern is from its one parameter. `bound` and the result
/// are the value that stands for that parameter, once one is known.
fn matched(
    pattern: (&Definitions, Value),
    value: (&Definitions, Value),
    bound: Option<Value>,
) -> Option<Option<Value>> {
    let Some(expected) = pattern.0[pattern.1.index()] else {
        return bound
            .is_none_or(|bound| bound == value.1)
            .then_some(Some(value.1));
    };
    let found = value.0[value.1.index()]?;
    let in_order = |args: &[Value]| {
        let mut pairs = expected.args.iter().zip(args);
        pairs.try_fold(bound, |bound, (&expected, &found)| {
            matched((pattern.0, expected), (value.0, found), bound)
        })
    };
    match (&expected.kind, &found.kind) {
        (InstKind::Literal(a), InstKind::Literal(b)) if a == b => Some(bound),
        (InstKind::Op(a), InstKind::Op(b)) if a == b => in_order(&found.args).or_else(|| {
            let mut swapped = found.args.clone();
            (a.is_commutative() || *a == Op::MulAdd).then(|| swapped.swap(0, 1))?;
            in_order(&swapped)
        }),
        _ => None,
    }
}

/// Appends the instructions that compute the value from those that are `known`.
fn slice(
    definitions: &Definitions,
    value: Value,
    known: &mut HashSet<Value>,
    insts: &mut Vec<Inst>,
) {
    if known.insert(value) {
        let inst = definitions[value.index()].expect("it has matched the pattern");
        (inst.args.iter()).for_each(|&arg| slice(definitions, arg, known, insts));
        insts.push(inst.clone());
    }
}
