//! The reverse of each instruction other than a loop: it passes its results' adjoints on to its arguments.

use std::collections::BTreeMap;

use super::Differentiator;
use super::adjoint::{Adjoints, Seeds, Variable};
use super::operands::Replay;
use crate::autodiff::derivative::{Derivative, operation_of};
use crate::autodiff::{NotDifferentiable, blank, is_present, only_if, rules};
use crate::ir::{Access, Block, CustomRule, Inst, InstKind, Mode, Op, Scalar, Value};
use crate::rewrite::Builder;

impl Differentiator<'_> {
    fn refuse(&mut self, error: NotDifferentiable) {
        self.error.get_or_insert(error);
    }

    /// Adds to the adjoint of one of the kernel's values, if that depends on an input.
    pub(super) fn give(&mut self, b: &mut Builder, to: Value, adjoint: Derivative) {
        if self.activity.has(to) {
            self.adjoints.add(b, Variable::Value(to), adjoint);
        }
    }

    /// Reverses a nested block, and gives what it adds to the adjoints of outer values.
    pub(super) fn isolated(&mut self, reverse: impl FnOnce(&mut Self)) -> Adjoints {
        let outer = std::mem::take(&mut self.adjoints);
        reverse(self);
        std::mem::replace(&mut self.adjoints, outer)
    }

    pub(super) fn reverse(&mut self, b: &mut Builder, block: &Block) {
        for inst in block.insts.iter().rev() {
            let results = inst.results.iter().map(|result| Variable::Value(*result));
            let seeds: Vec<_> = results
                .map(|result| self.adjoints.0.remove(&result))
                .collect();
            let writes_active = |inst: &Inst| match inst.kind {
                InstKind::Store(to) | InstKind::Combine(to, _) => {
                    self.activity.has_operand(to.operand)
                        && self.function.ty(inst.args[inst.args.len() - 1]).is_float()
                }
                _ => false,
            };
            if seeds.iter().all(Option::is_none) && !inst.contains(&writes_active) {
                continue;
            }
            let around = std::mem::replace(&mut b.span, inst.span);
            match (&inst.kind, seeds.first().copied().flatten()) {
                (InstKind::If(arms), _) => self.reverse_branch(b, inst, arms, &seeds),
                (InstKind::SerialLoop(serial), _) => self.reverse_loop(b, inst, serial, &seeds),
                (InstKind::Store(access) | InstKind::Combine(access, _), _) => {
                    self.reverse_store(b, inst, *access)
                }
                (InstKind::CustomRule(rule), _) => self.reverse_custom(b, inst, rule, &seeds),
                (InstKind::Opaque(_), _) => {
                    self.refuse(NotDifferentiable::no_rule(inst, self.opaques))
                }
                (InstKind::Load(access), Some(seed)) => self.reverse_load(b, inst, *access, seed),
                (_, seed) => self.reverse_operation(b, inst, seed.expect("it has one result")),
            }
            b.span = around;
        }
    }

    fn reverse_operation(&mut self, b: &mut Builder, inst: &Inst, g: Derivative) {
        let (args, result) = (
            self.copies.all(&inst.args),
            self.copies.get(inst.results[0]),
        );
        let from = self.function.ty(inst.args[0]);
        match &inst.kind {
            InstKind::Op(Op::Cast) if from.is_float() => {
                let adjoint = g.cast(b, from);
                return self.give(b, inst.args[0], adjoint);
            }
            InstKind::Op(Op::Select) | InstKind::DynamicExtract => {
                for (position, choice) in (0..).zip(&inst.args[1..]) {
                    // A selection takes its first choice if the condition is 1.
                    let index = if from == Scalar::Bool {
                        1 - position
                    } else {
                        position
                    };
                    let chosen = b.op_with(Op::Eq, args[0], index);
                    let partial = g.only_if(b, chosen);
                    self.give(b, *choice, partial);
                }
                return;
            }
            _ => {}
        }
        let Some(operation) = operation_of(inst) else {
            return self.refuse(NotDifferentiable::no_rule(inst, self.opaques));
        };
        // A square passes on one term and not two. In a loop, the doubled factor is often invariant.
        let is_square = matches!(inst.kind, InstKind::Op(Op::Mul)) && inst.args[0] == inst.args[1];
        let (g, distinct) = match is_square {
            true => (g.plus(b, g), &inst.args[..1]),
            false => (g, &inst.args[..]),
        };
        for (position, arg) in distinct.iter().enumerate() {
            if self.activity.has(*arg)
                && let Some(partial) = g.through(b, (operation, position), &args, result)
            {
                self.give(b, *arg, partial);
            }
        }
    }

    fn reverse_custom(&mut self, b: &mut Builder, inst: &Inst, rule: &CustomRule, seeds: Seeds) {
        if let Err(error) = rules::check(inst, rule, Mode::Reverse) {
            return self.refuse(error);
        }
        let mut reached = b.boolean(false);
        for (cotangent, seed) in rule.seeds.iter().zip(seeds) {
            let ty = self.function.ty(*cotangent);
            let value = seed
                .map(|seed| seed.masked(b))
                .map(|value| b.cast(value, ty));
            self.copies
                .define(&[*cotangent], &[value.unwrap_or_else(|| b.literal(0, ty))]);
            reached = seed.map_or(reached, |seed| b.op(Op::Or, &[reached, seed.reached]));
        }
        // The rule runs for the first time here, so all its writes to its own working memory count.
        let gradients = self.replaying(Replay::default(), |this| this.copies.block(b, &rule.body));
        for (input, gradient) in inst.args.iter().zip(gradients) {
            let partial = Derivative::new(b, gradient, reached);
            self.give(b, *input, partial);
        }
    }

    fn reverse_branch(&mut self, b: &mut Builder, inst: &Inst, arms: &[Block; 2], seeds: Seeds) {
        let (condition, function, mut added) =
            (self.copies.get(inst.args[0]), self.function, Vec::new());
        // An index is cheaper to compute again than to keep, and dependence analysis can then still see its form.
        let is_index = |inst: &&Inst| {
            matches!(inst.kind, InstKind::Op(Op::Add | Op::Sub | Op::Mul))
                && function.ty(inst.results[0]).is_int()
        };
        let mut copies = [0, 1].map(|side| {
            b.arm(condition, side == 0, |b| {
                for inst in arms[side].insts.iter().filter(is_index) {
                    self.copies.inst(b, inst);
                }
                added.push(self.isolated(|this| {
                    for (value, seed) in arms[side].yields.iter().zip(seeds) {
                        seed.iter().for_each(|seed| this.give(b, *value, *seed));
                    }
                    this.reverse(b, &arms[side]);
                }));
                Vec::new()
            })
        });
        let adjoints = added.iter().flat_map(|each| &each.0);
        let outer: BTreeMap<_, _> = adjoints
            .map(|(of, adjoint)| (*of, b.ty(adjoint.value)))
            .collect();
        for (of, ty) in &outer {
            for (copy, added) in copies.iter_mut().zip(&added) {
                let adjoint = added.or_zero(b, *of, *ty);
                copy.yields.extend([adjoint.value, adjoint.reached]);
            }
        }
        for (of, pair) in outer.keys().zip(b.join(condition, copies).chunks(2)) {
            let adjoint = Derivative {
                value: pair[0],
                reached: pair[1],
                is_masked: (added.iter()).all(|arm| arm.0.get(of).is_none_or(|it| it.is_masked)),
            };
            self.adjoints.add(b, *of, adjoint);
        }
    }

    fn reverse_store(&mut self, b: &mut Builder, inst: &Inst, access: Access) {
        let (value, indices) = inst.args.split_last().expect("a store has a value");
        let is_running = self.operands.plans[access.operand].running.is_some();
        let Some(access) = self.operands.adjoint_of(access) else {
            return self.refuse(NotDifferentiable::new(
                inst,
                "a shared output that is stored to, or that keeps a `min` or `max`, has no derivative: an element cannot tell whether its value stays",
                "add to it with `+=`, or write it in a kernel without `grad`",
            ));
        };
        let (indices, ty) = (
            self.copies.all(indices),
            b.signature.operands[access.operand].scalar_of(access.component),
        );
        let cotangent = b.value(&InstKind::Load(access), &indices, ty);
        if is_running && matches!(inst.kind, InstKind::Store(_)) {
            // Whatever was stored here before had no part in what follows.
            let zero = b.literal(0, ty);
            b.add(Inst::store(access, &indices, zero));
        }
        // A value that is overwritten or unused gives zero, even where its slope is infinite.
        let adjoint = Derivative::of_number(b, cotangent).cast(b, self.function.ty(*value));
        self.give(b, *value, adjoint);
    }

    /// Stores the gradients that have no core dimensions, whose adjoints were kept in registers.
    pub(super) fn store_elements(&self, b: &mut Builder) {
        let operands = b.signature.operands.iter().enumerate();
        for (operand, info) in
            operands.filter(|(_, info)| info.gradient_of.is_some() && info.core.is_empty())
        {
            let is_wanted = is_present(b, operand);
            only_if(b, is_wanted, &mut |b| {
                for component in 0..info.components() {
                    let access = Access { operand, component };
                    let value = match self.adjoints.0.get(&Variable::Element(access)) {
                        Some(adjoint) => adjoint.masked(b),
                        None => blank(b, info, component),
                    };
                    let value = b.cast(value, info.scalar_of(component));
                    b.add(Inst::store(access, &[], value));
                }
            });
        }
    }
}
