//! Copies instructions, and computes the tangents of their results from those of their arguments.

use std::collections::HashMap;

use super::Places;
use crate::autodiff::activity::Activity;
use crate::autodiff::derivative::{Derivative, operation_of};
use crate::autodiff::{NotDifferentiable, blank, rules};
use crate::ir::{
    Access, Block, CustomRule, Inst, InstKind, Mode, Op, Opaque, Reducer, Role, Scalar, SerialLoop,
    Value,
};
use crate::rewrite::{Builder, Rewriter};

/// The derivatives along one direction of the inputs.
pub(super) struct Direction {
    activity: Activity,
    places: Places,
    /// By the original's values. One without an entry has the tangent zero.
    pub(super) tangents: HashMap<Value, Derivative>,
}

impl Direction {
    pub(super) fn new(activity: Activity, places: Places) -> Self {
        Self {
            activity,
            places,
            tangents: HashMap::new(),
        }
    }

    fn of(&self, value: Value) -> Option<Derivative> {
        self.tangents.get(&value).copied()
    }

    /// The tangent of a value of the original, or zero.
    pub(super) fn or_zero(&self, r: &Rewriter, b: &mut Builder, value: Value) -> Derivative {
        (self.of(value)).unwrap_or_else(|| Derivative::zero(b, r.function.ty(value)))
    }

    fn load(&self, b: &mut Builder, access: Access, indices: &[Value], ty: Scalar) -> Derivative {
        if self.places.unit == Some(access) {
            return Derivative::one(b, ty);
        }
        let place = self.places.at[&access];
        let stored = b.signature.operands[place.operand].scalar_of(place.component);
        let number = b.value(&InstKind::Load(place), indices, stored);
        Derivative::of_number(b, number)
    }

    fn store(&self, r: &Rewriter, b: &mut Builder, inst: &Inst, access: Access) {
        let Some(&place) = self.places.at.get(&access) else {
            return;
        };
        let (value, indices) = inst.args.split_last().expect("a store has a value");
        let info = &b.signature.operands[place.operand];
        let number = match self.of(*value) {
            Some(tangent) => tangent.masked(b),
            None => blank(b, info, place.component),
        };
        let number = b.cast(number, info.scalar_of(place.component));
        b.add(Inst::store(place, &r.all(indices), number));
    }

    /// The tangent of an operation's result: `None` if it is zero, and an error if there is no rule.
    fn operation(
        &self,
        r: &Rewriter,
        b: &mut Builder,
        inst: &Inst,
    ) -> Result<Option<Derivative>, ()> {
        let (args, result) = (r.all(&inst.args), r.get(inst.results[0]));
        let all = |b: &mut Builder, values: &[Value]| {
            Vec::from_iter(values.iter().map(|value| self.or_zero(r, b, *value)))
        };
        Ok(match &inst.kind {
            _ if !b.ty(result).is_float() => return Err(()),
            InstKind::Op(Op::Cast) if b.ty(args[0]).is_float() => {
                self.of(inst.args[0]).map(|it| it.cast(b, b.ty(result)))
            }
            InstKind::Op(Op::Select) | InstKind::DynamicExtract => {
                let choices = all(b, &inst.args[1..]);
                let mut choose = |part: fn(&Derivative) -> Value| {
                    let parts = choices.iter().map(part);
                    let args = Vec::from_iter([args[0]].into_iter().chain(parts));
                    b.value(&inst.kind, &args, b.ty(args[1]))
                };
                Some(Derivative {
                    value: choose(|choice| choice.value),
                    reached: choose(|choice| choice.reached),
                    is_masked: choices.iter().all(|choice| choice.is_masked),
                })
            }
            InstKind::ReassocOp(Reducer::Add) => {
                let terms = Vec::from_iter(all(b, &inst.args).iter().map(|it| it.masked(b)));
                let total = b.value(&inst.kind, &terms, b.ty(terms[0]));
                Some(Derivative::of_number(b, total))
            }
            _ => {
                let (operation, mut sum) = (operation_of(inst).ok_or(())?, None::<Derivative>);
                for (position, arg) in inst.args.iter().enumerate() {
                    let term = self.of(*arg);
                    let term =
                        term.and_then(|it| it.through(b, (operation, position), &args, result));
                    sum = sum
                        .zip(term)
                        .map(|(sum, term)| sum.plus(b, term))
                        .or(sum)
                        .or(term);
                }
                sum
            }
        })
    }

    /// Runs a helper's own rule. Each direction has its own copy of the rule's working memory.
    fn custom(&mut self, r: &mut Rewriter, b: &mut Builder, inst: &Inst, rule: &CustomRule) {
        let mut reached = b.boolean(false);
        for (seed, input) in rule.seeds.iter().zip(&inst.args) {
            let tangent = self.or_zero(r, b, *input);
            let number = tangent.masked(b);
            r.define(&[*seed], &[b.cast(number, r.function.ty(*seed))]);
            reached = b.op(Op::Or, &[reached, tangent.reached]);
        }
        let mut body = rule.body.clone();
        body.edit(&mut |block| {
            for inst in &mut block.insts {
                if let InstKind::Load(access) | InstKind::Store(access) = &mut inst.kind
                    && b.signature.operands[access.operand].role == Role::Scratch
                {
                    *access = *self.places.at.get(access).unwrap_or(access);
                }
            }
        });
        for (result, tangent) in inst.results.iter().zip(r.block(b, &body)) {
            if self.activity.has(*result) {
                let tangent = Derivative::new(b, tangent, reached);
                self.tangents.insert(*result, tangent);
            }
        }
    }
}

pub(super) struct Tangents<'a> {
    pub(super) directions: Vec<Direction>,
    opaques: &'a [Opaque],
    /// The first reason to refuse the kernel.
    error: Option<NotDifferentiable>,
}

impl<'a> Tangents<'a> {
    pub(super) fn new(directions: Vec<Direction>, opaques: &'a [Opaque]) -> Self {
        Self {
            directions,
            opaques,
            error: None,
        }
    }

    pub(super) fn finish(self) -> Result<(), NotDifferentiable> {
        self.error.map_or(Ok(()), Err)
    }

    pub(super) fn block(&mut self, r: &mut Rewriter, b: &mut Builder, block: &Block) {
        block.insts.iter().for_each(|inst| self.inst(r, b, inst));
    }

    pub(super) fn inst(&mut self, r: &mut Rewriter, b: &mut Builder, inst: &Inst) {
        let around = b.span;
        b.span = inst.span.or(around);
        match &inst.kind {
            InstKind::If(arms) => self.branch(r, b, inst, arms),
            InstKind::SerialLoop(serial) => self.serial_loop(r, b, inst, serial),
            _ => self.simple(r, b, inst),
        }
        b.span = around;
    }

    fn simple(&mut self, r: &mut Rewriter, b: &mut Builder, inst: &Inst) {
        let is_active = |it: &Direction| inst.results.iter().any(|value| it.activity.has(*value));
        match inst.kind {
            InstKind::CustomRule(_) => {
                let outputs = r.all(&inst.args[inst.args.len() - inst.results.len()..]);
                r.define(&inst.results, &outputs);
            }
            // The tangent reads the running total, so the terms must not be regrouped.
            InstKind::ReassocOp(reducer)
                if reducer != Reducer::Add && self.directions.iter().any(is_active) =>
            {
                let kind = InstKind::Op(reducer.op());
                r.inst(b, &Inst::new(kind, &inst.args, &inst.results));
            }
            _ => r.inst(b, inst),
        }
        for direction in &mut self.directions {
            let tangent = match &inst.kind {
                InstKind::Store(access) => {
                    direction.store(r, b, inst, *access);
                    continue;
                }
                _ if !is_active(direction) => continue,
                InstKind::CustomRule(rule) => {
                    match rules::check(inst, rule, Mode::Forward) {
                        Ok(()) => direction.custom(r, b, inst, rule),
                        Err(error) => _ = self.error.get_or_insert(error),
                    }
                    continue;
                }
                InstKind::Load(access) if r.function.ty(inst.results[0]).is_float() => {
                    let ty = r.function.ty(inst.results[0]);
                    Ok(Some(direction.load(b, *access, &r.all(&inst.args), ty)))
                }
                _ => direction.operation(r, b, inst),
            };
            match tangent {
                Ok(tangent) => (direction.tangents).extend(tangent.map(|it| (inst.results[0], it))),
                Err(()) => {
                    let error = NotDifferentiable::no_rule(inst, self.opaques);
                    self.error.get_or_insert(error);
                }
            }
        }
    }

    /// Each direction and position for which one of these lists has an active float.
    fn active(&self, r: &Rewriter, lists: &[&[Value]]) -> Vec<(usize, usize)> {
        let pairs = (0..self.directions.len())
            .flat_map(|direction| (0..lists[0].len()).map(move |at| (direction, at)));
        let is_active = |&(direction, at): &(usize, usize)| {
            let activity = &self.directions[direction].activity;
            r.function.ty(lists[0][at]).is_float() && lists.iter().any(|it| activity.has(it[at]))
        };
        pairs.filter(is_active).collect()
    }

    fn branch(&mut self, r: &mut Rewriter, b: &mut Builder, inst: &Inst, arms: &[Block; 2]) {
        let active = self.active(r, &[&inst.results]);
        let mut is_masked = vec![true; active.len()];
        let results = b.branch(r.get(inst.args[0]), &mut |b, holds| {
            let arm = &arms[usize::from(!holds)];
            self.block(r, b, arm);
            let mut yields = r.all(&arm.yields);
            for (&(direction, at), is_masked) in active.iter().zip(&mut is_masked) {
                let tangent = self.directions[direction].or_zero(r, b, arm.yields[at]);
                yields.extend([tangent.value, tangent.reached]);
                *is_masked &= tangent.is_masked;
            }
            yields
        });
        r.define(&inst.results, &results);
        let pairs = results[inst.results.len()..].chunks(2).zip(is_masked);
        for (&(direction, at), (pair, is_masked)) in active.iter().zip(pairs) {
            let tangent = Derivative {
                value: pair[0],
                reached: pair[1],
                is_masked,
            };
            (self.directions[direction].tangents).insert(inst.results[at], tangent);
        }
    }

    fn serial_loop(&mut self, r: &mut Rewriter, b: &mut Builder, inst: &Inst, serial: &SerialLoop) {
        let active = self.active(r, &[&serial.state, &inst.results]);
        let numbers = |this: &Self, r: &Rewriter, b: &mut Builder, values: &[Value]| {
            let tangents = active.iter().map(|&(direction, at)| {
                let tangent = this.directions[direction].or_zero(r, b, values[at]);
                tangent.masked(b)
            });
            [r.all(values), tangents.collect()].concat()
        };
        let define = |this: &mut Self, b: &mut Builder, originals: &[Value], copies: &[Value]| {
            for (&(direction, at), number) in active.iter().zip(&copies[originals.len()..]) {
                let tangent = Derivative::of_number(b, *number);
                (this.directions[direction].tangents).insert(originals[at], tangent);
            }
        };
        let (count, initial) = (
            r.get(inst.trip_count()),
            numbers(self, r, b, inst.initial_state()),
        );
        let mut state = r.fresh(b, &serial.state);
        state.extend((initial[state.len()..].iter()).map(|value| b.fresh(b.ty(*value))));
        let (index, body) = b.loop_body(count, |b, index| {
            r.define(&[serial.index], &[index]);
            define(self, b, &serial.state, &state);
            self.block(r, b, &serial.body);
            let next = numbers(self, r, b, serial.next_state());
            [vec![r.get(serial.goes_on())], next].concat()
        });
        let results = b.push_loop(SerialLoop::new(index, state, body), count, &initial);
        r.define(&inst.results, &results);
        define(self, b, &inst.results, &results);
    }
}
