//! Recognises an exponential after the library's function has been inlined.

use std::collections::HashSet;

use crate::cuda::schedule::signs::{Definitions, arguments};
use crate::ir::{Inst, InstKind, Op, Scalar, Value};
use crate::passes::library_function;

/// The instructions that take `argument` to its exponential, `result`.
#[derive(Clone)]
pub(in crate::cuda) struct Exponential {
    pub(in crate::cuda) argument: Value,
    pub(in crate::cuda) insts: Vec<Inst>,
    pub(in crate::cuda) result: Value,
}

impl Exponential {
    /// `None` unless `result` is an exponential.
    pub(super) fn of(definitions: &Definitions, result: Value, ty: Scalar) -> Option<Self> {
        let (argument, mut insts) = (exponent(definitions, result, ty)?, Vec::new());
        let mut known = HashSet::from([argument]);
        slice(definitions, result, &mut known, &mut insts);
        Some(Self {
            argument,
            insts,
            result,
        })
    }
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
