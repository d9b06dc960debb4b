//! Structured control flow in SSA form, from branches, loops, `break`, `continue` and `return`.
//!
//! The IR has no jumps. So a jump sets a flag, in a slot of its target. Once a flag may be set, the
//! rest of the enclosing region goes under a guard: an `If` on no flag being set.
//!
//! ```text
//! if a { return x; }        returned = if a { true } else { false }
//! rest                      if !returned { rest }
//! ```

mod block;
mod branch;
mod loops;
mod pattern;
mod row_pattern;

use std::mem::{replace, take};

use syn::Ident;

use super::value::either;
use super::{FALSE, Lower, Lowerer, Res, Slot, Stop, SymValue, Ty};
use crate::ir::{Block, InstKind, Op, Value};
use crate::syntax::limits;

/// Where a jump goes. One that the user writes holds its label, if it has one.
#[derive(Clone)]
pub(super) enum Jump {
    /// Out of a function or closure that has this result type.
    Return(Ty),
    Break(Option<Ident>),
    Continue(Option<Ident>),
    /// Out of a block, which only a labelled `break` leaves.
    Block(Option<Ident>),
    /// Out of the loop over an iterator, when one of the adapters with these states ends it.
    Ended(Vec<Slot>),
}

#[derive(Clone)]
struct Target {
    jump: Jump,
    /// Whether the jump has been taken.
    flag: Slot,
    /// The value that it carries.
    value: Slot,
}

#[derive(Default)]
pub(super) struct Flow {
    /// The enclosing targets, outermost first.
    targets: Vec<Target>,
    /// The condition of each open guard, and the slots from before it.
    guards: Vec<(Value, Vec<SymValue>)>,
}

/// A finished block, with the slots and the value at its end.
#[derive(Default)]
struct Arm {
    block: Block,
    slots: Vec<SymValue>,
    value: SymValue,
}

/// An arm that does nothing.
pub(super) fn skip(_: &mut Lowerer) -> Res<SymValue> {
    Ok(SymValue::unit())
}

impl Lowerer {
    /// Counts one level of inlining or of `else if`, since the passes recurse over those.
    pub(super) fn deeper<T>(&mut self, lower: impl FnOnce(&mut Self) -> Res<T>) -> Res<T> {
        let limit = limits::NESTING;
        if self.depth + self.flow.guards.len() >= limit {
            let problem =
                format!("branches, early exits and calls nest deeper than the limit of {limit}");
            return self.error(problem, "use `match`, or a table");
        }
        self.depth += 1;
        let result = lower(self);
        self.depth -= 1;
        result
    }

    fn close_block(&mut self) -> Block {
        let (insts, yields) = (self.blocks.pop().expect("a block is open"), Vec::new());
        Block { insts, yields }
    }

    /// Runs `lower` in a block of its own.
    pub(super) fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> Res<T>) -> Res<(Block, T)> {
        self.blocks.push(Vec::new());
        let result = lower(self);
        let block = self.close_block();
        Ok((block, result?))
    }

    /// Whether any jump has been taken. `None` if certainly none has.
    fn jumped(&mut self) -> Option<Value> {
        let flags = self
            .flow
            .targets
            .iter()
            .flat_map(|target| self.slots[target.flag].scalars());
        let flags: Vec<_> = flags.filter(|flag| *flag != FALSE).collect();
        flags.into_iter().reduce(|a, b| self.op(Op::Or, &[a, b]))
    }

    /// Puts what follows under a guard, if a jump may have been taken.
    fn guard(&mut self) {
        if let Some(jumped) = self.jumped() {
            let running = self.op(Op::Not, &[jumped]);
            self.flow.guards.push((running, self.slots.values.clone()));
            self.blocks.push(Vec::new());
            for target in &self.flow.targets {
                self.slots[target.flag] = FALSE.into();
            }
        }
    }

    /// Runs `lower`, and closes the guards that it opened. The value is unset if it diverged.
    fn region(&mut self, lower: Lower) -> Res<SymValue> {
        let outer = self.flow.guards.len();
        let mut result = match lower(self) {
            Err(Stop::Diverged) => Ok(SymValue::Unset),
            Ok(value) if self.flow.guards.len() > outer => self.materialize(value),
            other => other,
        };
        for (running, before) in self.flow.guards.split_off(outer).into_iter().rev() {
            let (block, slots) = (
                self.close_block(),
                replace(&mut self.slots.values, before.clone()),
            );
            let skipped = Arm {
                slots: before,
                ..Arm::default()
            };
            let guarded = result.map(|value| Arm {
                block,
                slots,
                value,
            });
            result = guarded.and_then(|guarded| self.join(running, guarded, skipped));
        }
        result
    }

    /// Lowers one arm of a branch, and restores the slots for the other.
    fn arm(&mut self, lower: Lower) -> Res<Arm> {
        let before = self.slots.values.clone();
        let lowered =
            self.nested(|this| this.region(lower).and_then(|value| this.materialize(value)));
        let (slots, (block, value)) = (replace(&mut self.slots.values, before), lowered?);
        Ok(Arm {
            block,
            slots,
            value,
        })
    }

    /// Lowers code and discards it, with its errors, keeping only what it shows about types. Gives its
    /// value, and whether it has a side effect.
    pub(super) fn dry_run(&mut self, lower: Lower) -> Option<(SymValue, bool)> {
        let kept = (self.errors.len(), self.constants.len(), self.opaques.len());
        let (span, outer) = (self.span, replace(&mut self.types.dry_run, true));
        let arm = self.arm(lower).ok();
        (self.span, self.types.dry_run) = (span, outer);
        self.errors.truncate(kept.0);
        self.constants.truncate(kept.1);
        self.opaques.truncate(kept.2);
        let arm = arm?;
        let mut slots = self.slots.values.iter().zip(&arm.slots);
        let assigns = slots.any(|(old, new)| !old.is(new) && old.scalars() != new.scalars());
        let stores = arm
            .block
            .contains(&|inst| matches!(inst.kind, InstKind::Store(_) | InstKind::Opaque(_)));
        Some((arm.value, assigns || stores))
    }

    /// Emits the `If`, whose results are all that differs between the arms.
    fn join(&mut self, condition: Value, mut then: Arm, mut otherwise: Arm) -> Res<SymValue> {
        let mut results = Vec::new();
        let mut merge = |this: &mut Self, a: SymValue, b: SymValue| {
            if a.is(&b) {
                return Ok(a);
            }
            this.unify_values(&a, &b)?;
            let merged = a.zip(&b, &mut |a, b| {
                let like = either(a, b);
                if a == b {
                    return like;
                }
                for (block, value) in [(&mut then.block, a), (&mut otherwise.block, b)] {
                    block
                        .yields
                        .push(value.unwrap_or_else(|| this.zero(this.var(like))));
                }
                results.push(this.value_like(like));
                results[results.len() - 1]
            });
            merged.map_or_else(
                || this.cannot_choose(if a.is_unset() { &b } else { &a }),
                Ok,
            )
        };
        for slot in 0..self.slots.values.len() {
            let (a, b) = (
                take(&mut then.slots[slot]),
                take(&mut otherwise.slots[slot]),
            );
            self.slots.values[slot] = merge(self, a, b)?;
        }
        let value = merge(self, then.value, otherwise.value)?;
        let arms = Box::new([then.block, otherwise.block]);
        self.push(InstKind::If(arms), vec![condition], results);
        Ok(value)
    }

    /// A new SSA value with the type and name of another.
    fn value_like(&mut self, like: Value) -> Value {
        let value = self.new_value(self.var(like));
        self.values[value.index()].name = self.values[like.index()].name.clone();
        value
    }

    fn cannot_choose<T>(&self, value: &SymValue) -> Res<T> {
        let problem = format!(
            "control flow cannot choose {} in a kernel",
            value.describe()
        );
        let help = "use it inside each branch, and choose between the numbers that result";
        self.error(problem, help)
    }

    pub(super) fn branch(
        &mut self,
        condition: Value,
        then: Lower,
        otherwise: Lower,
    ) -> Res<SymValue> {
        let span = self.span;
        let (then, otherwise) = (self.arm(then)?, self.arm(otherwise)?);
        self.span = span;
        let value = self.join(condition, then, otherwise)?;
        self.continue_with(value)
    }

    /// Goes on after a construct that has this value, unless every path through it jumped away.
    fn continue_with(&mut self, value: SymValue) -> Res<SymValue> {
        if value.is_unset() {
            return Err(Stop::Diverged);
        }
        self.guard();
        Ok(value)
    }

    /// Runs `lower` as the target of a jump, and gives the value of whichever way it is left.
    pub(super) fn catch(&mut self, jump: Jump, lower: Lower) -> Res<SymValue> {
        let (flag, value) = (self.slots.add(FALSE), self.slots.add(SymValue::Unset));
        let target = Target { jump, flag, value };
        self.flow.targets.push(target.clone());
        let finished = self.region(&mut |this| {
            let value = lower(this)?;
            this.deliver(&target, value).map(|_| SymValue::Unset)
        });
        self.flow.targets.pop();
        finished?;
        let [_, value] = [flag, value].map(|slot| self.slots.take(slot));
        // Nothing declared inside outlives it, unless the value or a variable refers to it.
        if !value.names_slots() {
            self.slots
                .values
                .truncate(flag.index.max(self.slots.pinned));
        }
        self.continue_with(value)
    }

    fn deliver(&mut self, target: &Target, mut value: SymValue) -> Res<SymValue> {
        if let Jump::Return(ty) = &target.jump {
            value = self.ascribe(value, ty)?;
        }
        self.set_slot(target.value, value)
    }

    /// Jumps to the innermost target in this function that passes the test.
    pub(super) fn jump(&mut self, value: SymValue, test: impl Fn(&Jump) -> bool) -> Res<SymValue> {
        let stops = |target: &&Target| test(&target.jump) || matches!(target.jump, Jump::Return(_));
        let found = self.flow.targets.iter().rfind(stops);
        let Some(target) = found.filter(|target| test(&target.jump)).cloned() else {
            return self.error("there is no loop for this to leave", "move it into a loop");
        };
        self.deliver(&target, value)?;
        self.slots[target.flag] = self.boolean(true).into();
        Err(Stop::Diverged)
    }

    pub(super) fn return_expr(&mut self, exit: &syn::ExprReturn) -> Res<SymValue> {
        let output = self
            .flow
            .targets
            .iter()
            .rev()
            .find_map(|target| match &target.jump {
                Jump::Return(ty) => Some(ty.clone()),
                _ => None,
            });
        let value = self.optional_expr(exit.expr.as_deref(), &output.unwrap_or(Ty::Infer))?;
        self.blame(exit.return_token.span);
        self.jump(value, |jump| matches!(jump, Jump::Return(_)))
    }
}
