//! Preaccumulation: a recurrence on a few numbers is differentiated forwards, even for a gradient. The
//! loop carries its own small Jacobian, and a rule applies that to the cotangents. It then needs no
//! memory, and runs only once.
//!
//! ```text
//! y = loop [i; s] n, 1.0 {            r, j = loop [i; s, t] n, 1.0, 0.0 {
//!     yield true, s * a       =>          yield true, s * a, t * a + s
//! }                                   }
//!                                     y = custom_vjp [g] a, r { yield g * j }
//! ```

use std::cell::RefCell;
use std::collections::HashSet;

use super::Places;
use super::tangents::{Direction, Tangents};
use crate::analysis::recurrence::recurrence;
use crate::autodiff::activity::{Activity, Flow};
use crate::autodiff::derivative::Derivative;
use crate::autodiff::{NotDifferentiable, rules};
use crate::ir::{CustomRule, Function, Inst, InstKind, Mode, Opaque, OtherMode, Signature, Value};
use crate::rewrite::{Builder, Rewrite, Rewriter, rewrite};

/// The most active values that a loop may depend on. Each costs about as much as the loop itself, and
/// reversing it costs about four times that.
const MOST_INPUTS: usize = 3;

/// Prepares the loops for the gradient by the operands `inputs`.
pub(crate) fn preaccumulate(
    function: Function,
    signature: &Signature,
    inputs: &[usize],
    opaques: &[Opaque],
) -> Result<Function, NotDifferentiable> {
    let activity = Flow::of(&function, signature, &function.body.insts)
        .by_inputs(|access| inputs.contains(&access.operand));
    let rule = Preaccumulate {
        activity,
        opaques,
        outcome: RefCell::new(Ok(())),
    };
    let applies = |inst: &Inst| rule.inputs(&function, inst).is_some();
    if !function.body.contains(&applies) {
        return Ok(function);
    }
    let prepared = rewrite(&function, signature, &rule);
    rule.outcome.into_inner().map(|()| prepared)
}

struct Preaccumulate<'a> {
    activity: Activity,
    opaques: &'a [Opaque],
    outcome: RefCell<Result<(), NotDifferentiable>>,
}

impl Preaccumulate<'_> {
    /// The active values that a loop takes from outside, if it is one to preaccumulate.
    fn inputs(&self, function: &Function, inst: &Inst) -> Option<Vec<Value>> {
        let InstKind::SerialLoop(serial) = &inst.kind else {
            return None;
        };
        let is_active = |value: &Value| self.activity.has(*value);
        let scans = (0..serial.state.len()).any(|at| {
            is_active(&serial.state[at]) && recurrence(function, serial, at).reducer().is_none()
        });
        // A helper's rule need not be linear in its cotangent, so it must get the real one.
        let is_obstacle = |inst: &Inst| match inst.kind {
            InstKind::Load(_) | InstKind::CustomRule(_) => inst.results.iter().any(is_active),
            InstKind::Store(to) | InstKind::Combine(to, _) => self.activity.has_operand(to.operand),
            _ => false,
        };
        if !scans || inst.contains(&is_obstacle) {
            return None;
        }
        let (mut seen, mut inputs) = (HashSet::new(), Vec::new());
        inst.walk(&mut |inst| seen.extend(inst.results.iter().copied().chain(inst.block_params())));
        inst.uses(&mut |value| {
            inputs.extend((is_active(&value) && seen.insert(value)).then_some(value))
        });
        let are_floats = inputs.iter().all(|value| function.ty(*value).is_float());
        (are_floats && inputs.len() <= MOST_INPUTS).then_some(inputs)
    }
}

impl Rewrite for Preaccumulate<'_> {
    fn inst(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        inst: &Inst,
        _: &[Value],
    ) -> Option<Vec<Value>> {
        let inputs = self.inputs(r.function, inst)?;
        let results = inst.results.iter().copied();
        let outputs = Vec::from_iter(results.filter(|value| self.activity.has(*value)));
        let flow = Flow::of(r.function, b.signature, [inst]);
        let directions = inputs.iter().map(|input| {
            let mut direction =
                Direction::new(flow.between(&[*input], &outputs), Places::default());
            let one = Derivative::one(b, r.function.ty(*input));
            direction.tangents.insert(*input, one);
            direction
        });
        let mut tangents = Tangents::new(directions.collect(), self.opaques);
        tangents.inst(r, b, inst);

        let types = r.types(&outputs);
        let seeds = Vec::from_iter(types.iter().map(|ty| b.fresh(*ty)));
        let body = b.block(|b| {
            let columns = tangents.directions.iter().zip(&inputs);
            let gradients = columns.map(|(direction, input)| {
                let slopes = outputs
                    .iter()
                    .map(|it| direction.or_zero(r, b, *it).masked(b));
                let slopes = Vec::from_iter(slopes);
                rules::dot(b, &seeds, &slopes, r.function.ty(*input))
            });
            gradients.collect()
        });
        if let Err(error) = tangents.finish() {
            *self.outcome.borrow_mut() = Err(error);
        }
        let mode = Mode::Reverse;
        let rule = InstKind::CustomRule(Box::new(CustomRule {
            mode,
            seeds,
            body,
            other_mode: OtherMode::Transposed,
        }));
        let renamed = b.push(rule, &[r.all(&inputs), r.all(&outputs)].concat(), &types);
        r.define(&outputs, &renamed);
        Some(r.all(&inst.results))
    }
}
