//! Structured control flow from `break`, `continue` and `return`.
//!
//! A jump sets its target's flag, in a slot. Once a flag may be set, the rest of the enclosing region
//! goes under a guard: an `If` on no flag being set, which stays open until the region ends.

use syn::Ident;

use super::val::Val;
use super::{Lowerer, Res, Stop};
use crate::ir::{Block, InstKind, Op, Scalar, SerialLoop, Value};
use crate::syntax::shape::Shape;

#[derive(Clone, PartialEq)]
pub(super) enum Jump {
    Return(Shape),
    Break(Option<Ident>),
    Continue(Option<Ident>),
    /// A labelled block, which only a labelled `break` leaves.
    Block(Option<Ident>),
}

#[derive(Clone)]
struct Target {
    jump: Jump,
    flag: usize,
    value: usize,
}

struct Guard {
    running: Value,
    slots: Vec<Val>,
}

#[derive(Default)]
pub(super) struct Flow {
    targets: Vec<Target>,
    guards: Vec<Guard>,
}

impl Flow {
    pub(super) fn open_guards(&self) -> usize {
        self.guards.len()
    }

    /// The type that a `return` here must give.
    pub(super) fn output(&self) -> Option<Shape> {
        self.targets
            .iter()
            .rev()
            .find_map(|target| match &target.jump {
                Jump::Return(shape) => Some(shape.clone()),
                _ => None,
            })
    }
}

/// A finished block, with the slots and the value at its end.
struct Arm {
    block: Block,
    slots: Vec<Val>,
    value: Val,
}

pub(super) type Lower<'a> = &'a mut dyn FnMut(&mut Lowerer) -> Res<Val>;

impl Lowerer {
    pub(super) fn set_slot(&mut self, slot: usize, value: Val) -> Res<()> {
        let value = self.settle(value)?;
        self.unify_vals(&self.slots[slot].clone(), &value)?;
        self.slots[slot] = value;
        Ok(())
    }

    fn close_block(&mut self) -> Block {
        let insts = self.blocks.pop().expect("a block was opened");
        Block {
            insts,
            yields: Vec::new(),
        }
    }

    /// Runs `lower` in a block of its own.
    pub(super) fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> Res<T>) -> Res<(Block, T)> {
        self.blocks.push(Vec::new());
        let result = lower(self);
        let block = self.close_block();
        Ok((block, result?))
    }

    /// Whether any jump has been taken, unless it is certain that none has.
    fn jumped(&mut self) -> Option<Value> {
        let flags = self
            .flow
            .targets
            .iter()
            .flat_map(|target| self.slots[target.flag].scalars());
        let flags: Vec<_> = flags.filter(|flag| *flag != self.no).collect();
        flags.into_iter().reduce(|a, b| self.op(Op::Or, &[a, b]))
    }

    pub(super) fn guard(&mut self) {
        if let Some(jumped) = self.jumped() {
            let running = self.op(Op::Not, &[jumped]);
            self.flow.guards.push(Guard {
                running,
                slots: self.slots.clone(),
            });
            self.blocks.push(Vec::new());
            for target in &self.flow.targets {
                self.slots[target.flag] = Val::Scalar(self.no);
            }
        }
    }

    /// Runs `lower`, and closes the guards that it opened. The value is unset if it diverged.
    pub(super) fn region(&mut self, lower: Lower) -> Res<Val> {
        let outer = self.flow.guards.len();
        let mut value = match lower(self) {
            Err(Stop::Diverged) => Ok(Val::Unset),
            Ok(value) if self.flow.guards.len() > outer => self.settle(value),
            other => other,
        };
        for guard in self.flow.guards.split_off(outer).into_iter().rev() {
            let block = self.close_block();
            let slots = std::mem::replace(&mut self.slots, guard.slots.clone());
            let skipped = Arm {
                block: Block::default(),
                slots: guard.slots,
                value: Val::Unset,
            };
            value = value.and_then(|value| {
                self.join(
                    guard.running,
                    Arm {
                        block,
                        slots,
                        value,
                    },
                    skipped,
                )
            });
        }
        value
    }

    fn arm(&mut self, lower: Lower) -> Res<Arm> {
        let before = self.slots.clone();
        let lowered = self.nested(|this| {
            let value = this.region(lower)?;
            this.settle(value)
        });
        let slots = std::mem::replace(&mut self.slots, before);
        lowered.map(|(block, value)| Arm {
            block,
            slots,
            value,
        })
    }

    /// Lowers code and discards it, with its errors, keeping only what it shows about types. Gives its
    /// value, and whether it has a side effect.
    pub(super) fn dry_run(&mut self, lower: Lower) -> Option<(Val, bool)> {
        let kept = (self.errors.len(), self.constants.len(), self.opaques.len());
        let (span, expected, outer) = (
            self.span,
            self.expected.take(),
            std::mem::replace(&mut self.types.dry_run, true),
        );
        let arm = self.arm(lower);
        (self.span, self.expected, self.types.dry_run) = (span, expected, outer);
        self.errors.truncate(kept.0);
        self.constants.truncate(kept.1);
        self.opaques.truncate(kept.2);
        let arm = arm.ok()?;
        let assigns = self
            .slots
            .iter()
            .zip(&arm.slots)
            .any(|(before, after)| !before.is(after) && before.scalars() != after.scalars());
        let stores = arm
            .block
            .contains(&|inst| matches!(inst.kind, InstKind::Store(_) | InstKind::Opaque(_)));
        Some((arm.value, assigns || stores))
    }

    /// Emits the `If`, whose results are all that differs between the arms.
    fn join(&mut self, condition: Value, mut then: Arm, mut otherwise: Arm) -> Res<Val> {
        let mut results = Vec::new();
        let mut merge = |this: &mut Self, a: &Val, b: &Val| {
            if a.is(b) {
                return Ok(a.clone());
            }
            this.unify_vals(a, b)?;
            let merged = a.zip(b, &mut |a, b| {
                let like = a.or(b).expect("one side is set");
                if a == b {
                    return like;
                }
                then.block
                    .yields
                    .push(a.unwrap_or_else(|| this.zero_like(like)));
                otherwise
                    .block
                    .yields
                    .push(b.unwrap_or_else(|| this.zero_like(like)));
                results.push(this.renewed(like));
                results[results.len() - 1]
            });
            merged.or_else(|_| this.cannot_vary(if matches!(a, Val::Unset) { b } else { a }))
        };
        for slot in 0..self.slots.len() {
            self.slots[slot] = merge(self, &then.slots[slot], &otherwise.slots[slot])?;
        }
        let value = merge(self, &then.value, &otherwise.value)?;
        self.push(
            InstKind::If(Box::new([then.block, otherwise.block])),
            vec![condition],
            results,
        );
        Ok(value)
    }

    /// A new value with the type and name of another.
    fn renewed(&mut self, like: Value) -> Value {
        let value = self.new_value(self.var(like));
        self.values[value.index()].name = self.values[like.index()].name.clone();
        value
    }

    fn cannot_vary<T>(&self, value: &Val) -> Res<T> {
        let problem = format!(
            "control flow cannot choose {} in a kernel",
            value.describe()
        );
        self.error(
            problem,
            "use it inside each branch, and choose between the numbers that result",
        )
    }

    pub(super) fn branch(&mut self, condition: Value, then: Lower, otherwise: Lower) -> Res<Val> {
        let span = self.span;
        let (then, otherwise) = (self.arm(then)?, self.arm(otherwise)?);
        self.span = span;
        let value = self.join(condition, then, otherwise)?;
        self.go_on(value)
    }

    fn go_on(&mut self, value: Val) -> Res<Val> {
        if matches!(value, Val::Unset) {
            return Err(Stop::Diverged);
        }
        self.guard();
        Ok(value)
    }

    /// Runs `lower` as the target of a jump, and gives the value of whichever way it is left.
    pub(super) fn catch(&mut self, jump: Jump, lower: Lower) -> Res<Val> {
        let target = Target {
            jump,
            flag: self.new_slot(Val::Scalar(self.no)),
            value: self.new_slot(Val::Unset),
        };
        self.flow.targets.push(target.clone());
        let finished = self.region(&mut |this| {
            let value = lower(this)?;
            this.deliver(&target, value).map(|()| Val::Unset)
        });
        self.flow.targets.pop();
        finished?;
        self.slots[target.flag] = Val::Unset;
        let value = std::mem::replace(&mut self.slots[target.value], Val::Unset);
        // Nothing declared inside outlives it, unless the value or a variable refers to it.
        if !value.names_slots() {
            self.slots.truncate(target.flag.max(self.pinned_slots));
        }
        self.go_on(value)
    }

    fn deliver(&mut self, target: &Target, value: Val) -> Res<()> {
        let value = match &target.jump {
            Jump::Return(shape) => self.ascribe(value, shape)?,
            _ => value,
        };
        self.set_slot(target.value, value)
    }

    /// Jumps to the innermost target that passes the test.
    pub(super) fn jump(&mut self, value: Val, matches: impl Fn(&Jump) -> bool) -> Res<Val> {
        let mut reachable = self.flow.targets.iter().rev();
        let found = reachable
            .find(|target| matches(&target.jump) || matches!(target.jump, Jump::Return(_)));
        let Some(target) = found.filter(|target| matches(&target.jump)).cloned() else {
            return self.error("there is no loop for this to leave", "move it into a loop");
        };
        self.deliver(&target, value)?;
        self.slots[target.flag] = Val::Scalar(self.boolean(true));
        Err(Stop::Diverged)
    }

    /// Emits a `SerialLoop` of at most `count` iterations, which any jump out of `body` ends.
    pub(super) fn repeat(
        &mut self,
        count: Value,
        body: &mut dyn FnMut(&mut Self, Value) -> Res<Val>,
    ) -> Res<()> {
        let span = self.span;
        let (before, errors) = (self.slots.clone(), self.errors.len());
        let mut first = std::collections::HashMap::new();
        for (slot, value) in before.iter().enumerate() {
            if self.flow.targets.iter().all(|target| target.flag != slot) {
                let carried = value.map(&mut |initial| {
                    let state = self.renewed(initial);
                    if let Some(name) = self.slot_names.get(&slot) {
                        self.values[state.index()].name = Some(name.clone());
                    }
                    first.insert(state, initial);
                    state
                });
                self.slots[slot] = carried.unwrap_or_else(|_| value.clone());
            }
        }
        let entry = self.slots.clone();
        let index_type = self.var_of(Scalar::Usize);
        let index = self.new_value(index_type);
        let lowered = self.nested(|this| {
            this.region(&mut |this| body(this, index).map(|_| Val::Unset))?;
            let jumped = this.jumped().unwrap_or(this.no);
            Ok(this.op(Op::Not, &[jumped]))
        });
        let exit = std::mem::replace(&mut self.slots, before);
        // A `None` has no content to carry until the body shows its type. Then the body is lowered again.
        let mut grew = false;
        for (slot, exit) in exit.iter().enumerate().take(entry.len()) {
            let before = self.slots[slot].clone();
            if before.holds_none()
                && let Ok(filled) = before.zip(exit, &mut |old, new| {
                    old.unwrap_or_else(|| {
                        grew = true;
                        self.zero_like(new.expect("one side is set"))
                    })
                })
            {
                self.slots[slot] = filled;
            }
        }
        if grew && !self.is_spent() {
            self.errors.truncate(errors);
            self.span = span;
            return self.repeat(count, body);
        }
        let (mut body, again) = lowered?;
        body.yields.push(again);
        self.span = span;

        let (mut args, mut state, mut results) = (vec![count], Vec::new(), Vec::new());
        for (slot, (entry, exit)) in entry.iter().zip(&exit).enumerate() {
            if matches!(exit, Val::Poison) && !matches!(entry, Val::Poison) {
                return Err(Stop::Poisoned);
            }
            if !entry.is(exit) && entry.map(&mut |scalar| scalar).is_err() {
                return self.cannot_vary(exit);
            }
            let after = entry.zip(exit, &mut |carried, next| {
                let like = carried.or(next).expect("one side is set");
                let initial =
                    carried.map(|carried| first.get(&carried).copied().unwrap_or(carried));
                let Some(next) = next.filter(|next| Some(*next) != carried) else {
                    self.values[like.index()].alias = initial.filter(|initial| *initial != like);
                    return initial.unwrap_or(like);
                };
                args.push(initial.unwrap_or_else(|| self.zero_like(like)));
                state.push(
                    carried
                        .filter(|carried| first.contains_key(carried))
                        .unwrap_or_else(|| self.renewed(like)),
                );
                body.yields.push(next);
                results.push(self.renewed(like));
                results[results.len() - 1]
            });
            self.slots[slot] = after.or_else(|_| self.cannot_vary(exit))?;
        }
        let repeat = SerialLoop::new(index, state, body);
        self.push(InstKind::SerialLoop(Box::new(repeat)), args, results);
        self.guard();
        Ok(())
    }
}
