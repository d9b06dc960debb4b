//! The helpers' own derivatives. A helper that has a rule for only one mode gets the other by transposition:
//! the rule runs once for each unit vector, which gives the helper's Jacobian.
//!
//! ```text
//! y = custom_jvp [t] x, r {           y = custom_vjp [g] x, r {
//!     yield f(x, t)           =>          yield g * f(x, 1.0)
//! }                                   }
//! ```

use std::collections::HashSet;

use super::NotDifferentiable;
use super::derivative::{Derivative, derivative_type};
use crate::analysis::memory::{Memory, Site};
use crate::ir::{
    CustomRule, Function, Inst, InstKind, Mode, Op, OtherMode, Role, Scalar, Signature, Value,
};
use crate::rewrite::{Builder, Rewrite, Rewriter, rewrite};

/// Turns the rules into ones for `mode`. Those that take rows cannot be turned, and stay.
pub(super) fn orient(function: Function, signature: &Signature, mode: Mode) -> Function {
    let is_opposite =
        |inst: &Inst| matches!(&inst.kind, InstKind::CustomRule(rule) if rule.mode != mode);
    if !function.body.contains(&is_opposite) {
        return function;
    }
    rewrite(&function, signature, &Orient { mode })
}

struct Orient {
    mode: Mode,
}

impl Rewrite for Orient {
    fn inst(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        inst: &Inst,
        args: &[Value],
    ) -> Option<Vec<Value>> {
        let rule = match &inst.kind {
            InstKind::CustomRule(rule) if rule.mode != self.mode => rule,
            _ => return None,
        };
        let split = args.len() - inst.results.len();
        let (inputs, outputs) = inst.args.split_at(split);
        match rule.other_mode {
            OtherMode::Transposed => {}
            OtherMode::OwnRule => return Some(args[split..].to_vec()),
            OtherMode::Missing => return None,
        }
        let seeded = r.types(if self.mode == Mode::Forward {
            inputs
        } else {
            outputs
        });
        let seeds = Vec::from_iter(seeded.iter().map(|ty| b.fresh(*ty)));
        let body = b.block(|b| {
            let units = rule.seeds.iter().map(|unit| {
                let ty = r.function.ty(*unit);
                if !ty.is_float() {
                    return b.literal(0, ty);
                }
                for seed in &rule.seeds {
                    let number = b.float(f64::from(seed == unit), Scalar::F64);
                    let number = match r.function.ty(*seed) {
                        ty if ty.is_float() => b.cast(number, ty),
                        ty => b.literal(0, ty),
                    };
                    r.define(&[*seed], &[number]);
                }
                let slopes = r.block(b, &rule.body);
                dot(b, &seeds, &slopes, ty)
            });
            units.collect()
        });
        let turned = CustomRule {
            mode: self.mode,
            seeds,
            body,
            ..**rule
        };
        let types = r.types(&inst.results);
        Some(b.push(InstKind::CustomRule(Box::new(turned)), args, &types))
    }
}

/// The sum of the products of the floats among `seeds` and their slopes, as a `ty`. A factor of zero gives zero.
pub(super) fn dot(b: &mut Builder, seeds: &[Value], slopes: &[Value], ty: Scalar) -> Value {
    let mut sum = None::<Derivative>;
    for (seed, slope) in seeds.iter().zip(slopes) {
        if b.ty(*seed).is_float() {
            let [seed, slope] = [seed, slope].map(|factor| {
                let factor = b.cast(*factor, derivative_type(ty));
                Derivative::of_number(b, factor)
            });
            let product = b.op(Op::Mul, &[seed.value, slope.value]);
            let term = Derivative::new(b, product, seed.reached).only_if(b, slope.reached);
            sum = Some(sum.map_or(term, |sum| sum.plus(b, term)));
        }
    }
    let sum = sum.unwrap_or_else(|| Derivative::zero(b, ty)).masked(b);
    b.cast(sum, ty)
}

pub(super) fn is_in_rule(site: &Site) -> bool {
    (site.path.iter()).any(|(inst, _)| matches!(inst.kind, InstKind::CustomRule(_)))
}

/// The working memory that rules write, which nothing else touches.
pub(super) fn private_rows(function: &Function, signature: &Signature) -> HashSet<usize> {
    let memory = Memory::of(&function.body.insts);
    let is_private = |row: &usize| {
        signature.operands[*row].role == Role::Scratch && memory.to(*row).all(is_in_rule)
    };
    (0..signature.operands.len()).filter(is_private).collect()
}

/// Refuses a rule that [`orient`] could not turn.
pub(super) fn check(inst: &Inst, rule: &CustomRule, mode: Mode) -> Result<(), NotDifferentiable> {
    let help = match mode {
        _ if rule.mode == mode => return Ok(()),
        Mode::Forward => {
            "give it a rule for forward mode too, as in `#[fused_fn(vjp = a, jvp = b)]`"
        }
        Mode::Reverse => {
            "give it a rule for reverse mode too, as in `#[fused_fn(vjp = a, jvp = b)]`"
        }
    };
    let problem = "this helper takes a row, so its rule for one mode cannot serve the other";
    Err(NotDifferentiable::new(inst, problem, help))
}
