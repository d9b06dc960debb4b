//! The reverse of each instruction other than a loop: it passes its results' adjoints on to its arguments.

use std::collections::BTreeMap;

use super::adjoint::{Adjoint, Adjoints, Variable, adjoint_type};
use super::{Differentiator, NotDifferentiable};
use crate::builtins::operations::{self, Domain, OPERATIONS};
use crate::ir::{
    Access, AccessKind, Block, CustomVjp, Inst, InstKind, Op, Reducer, Scalar, SystemValue, Value,
};
use crate::lower::library;
use crate::rewrite::{Builder, Simplify, inline};

/// The adjoint of each of an instruction's results.
pub(super) type Seeds<'a> = &'a [Option<Adjoint>];

impl Differentiator<'_> {
    pub(super) fn refuse(&mut self, inst: &Inst, problem: String, help: &'static str) {
        let span = inst.span;
        self.error.get_or_insert(NotDifferentiable {
            problem,
            help,
            span,
        });
    }

    /// Adds to the adjoint of one of the kernel's values, if that depends on an input.
    pub(super) fn give(&mut self, b: &mut Builder, to: Value, adjoint: Adjoint) {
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
            let writes_output = |inst: &Inst| {
                let written = inst
                    .access()
                    .filter(|(_, kind, _)| *kind != AccessKind::Read);
                written.is_some_and(|(access, ..)| {
                    self.operands.plans[access.operand].adjoint.is_some()
                })
            };
            if seeds.iter().all(Option::is_none) && !inst.contains(&writes_output) {
                continue;
            }
            let around = std::mem::replace(&mut b.span, inst.span);
            match (&inst.kind, seeds.first().copied().flatten()) {
                (InstKind::If(arms), _) => self.reverse_branch(b, inst, arms, &seeds),
                (InstKind::SerialLoop(serial), _) => self.reverse_loop(b, inst, serial, &seeds),
                (InstKind::Store(access) | InstKind::Combine(access, _), _) => {
                    self.reverse_store(b, inst, *access)
                }
                (InstKind::CustomVjp(rule), _) => self.reverse_custom(b, inst, rule, &seeds),
                (InstKind::Opaque(number), _) => {
                    let problem = format!(
                        "the opaque helper `{}` has no derivative",
                        self.opaques[*number].name
                    );
                    self.refuse(
                        inst,
                        problem,
                        "give it a rule, as in `#[fused_fn(opaque, vjp = rule)]`",
                    );
                }
                (InstKind::Load(access), Some(seed)) => self.reverse_load(b, inst, *access, seed),
                (_, seed) => self.reverse_operation(b, inst, seed.expect("it has one result")),
            }
            b.span = around;
        }
    }

    fn reverse_operation(&mut self, b: &mut Builder, inst: &Inst, g: Adjoint) {
        let (args, result) = (
            self.copies.all(&inst.args),
            self.copies.get(inst.results[0]),
        );
        let from = self.function.ty(inst.args[0]);
        let primitive = |op: Op| {
            OPERATIONS
                .iter()
                .find(|row| row.domain != Domain::Int && row.primitive[0] == Some(op))
        };
        let operation = match &inst.kind {
            InstKind::Op(Op::Cast) if from.is_float() => {
                let value = b.cast(g.value, adjoint_type(from));
                return self.give(b, inst.args[0], Adjoint { value, ..g });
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
            InstKind::Op(op) => primitive(*op),
            InstKind::ReassocOp(reducer) => primitive(reducer.op()),
            InstKind::Call(call) => operations::implemented_by(&call.name),
            _ => None,
        };
        let Some(operation) = operation.filter(|operation| !operation.derivative.is_empty()) else {
            let help =
                "move the bit manipulation into a helper with a rule, `#[fused_fn(vjp = rule)]`";
            return self.refuse(
                inst,
                "a float made from another's bits has no derivative".into(),
                help,
            );
        };
        for (position, arg) in inst.args.iter().enumerate() {
            if self.activity.has(*arg)
                && let Some(rule) = library::derivative(operation, position, b.ty(result))
            {
                let outcome = inline(
                    b,
                    &rule,
                    &[&args[..], &[result, g.value]].concat(),
                    &Simplify,
                );
                let partial = Adjoint {
                    value: outcome[0],
                    ..g
                }
                .only_if(b, outcome[1]);
                self.give(b, *arg, partial);
            }
        }
    }

    fn reverse_custom(&mut self, b: &mut Builder, inst: &Inst, rule: &CustomVjp, seeds: Seeds) {
        let mut reached = b.boolean(false);
        for (cotangent, seed) in rule.cotangents.iter().zip(seeds) {
            let ty = self.function.ty(*cotangent);
            let value = seed
                .map(|seed| seed.masked(b))
                .map(|value| b.cast(value, ty));
            self.copies
                .define(&[*cotangent], &[value.unwrap_or_else(|| b.literal(0, ty))]);
            reached = seed.map_or(reached, |seed| b.op(Op::Or, &[reached, seed.reached]));
        }
        for (input, gradient) in inst.args.iter().zip(self.copies.block(b, &rule.body)) {
            let partial = Adjoint::new(b, gradient, reached);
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
            let (value, reached) = (pair[0], pair[1]);
            self.adjoints.add(b, *of, Adjoint { value, reached });
        }
    }

    fn reverse_store(&mut self, b: &mut Builder, inst: &Inst, access: Access) {
        let (value, indices) = inst.args.split_last().expect("a store has a value");
        let is_running = self.operands.plans[access.operand].running.is_some();
        let access = self
            .operands
            .adjoint_of(access)
            .expect("only stores of floats are reversed");
        let (indices, ty) = (
            self.copies.all(indices),
            b.signature.operands[access.operand].scalar,
        );
        let cotangent = b.value(&InstKind::Load(access), &indices, ty);
        if is_running && matches!(inst.kind, InstKind::Store(_)) {
            // Whatever was stored here before had no part in what follows.
            let zero = b.literal(0, ty);
            b.add(Inst::store(access, &indices, zero));
        }
        // A value that is overwritten or unused gives zero, even where its slope is infinite.
        let cotangent = b.cast(cotangent, adjoint_type(ty));
        let zero = b.float(0.0, b.ty(cotangent));
        let reached = b.op(Op::Ne, &[cotangent, zero]);
        self.give(
            b,
            *value,
            Adjoint {
                value: cotangent,
                reached,
            },
        );
    }

    fn reverse_load(&mut self, b: &mut Builder, inst: &Inst, access: Access, g: Adjoint) {
        match self.operands.adjoint_of(access) {
            Some(access) if inst.args.is_empty() => {
                self.adjoints.add(b, Variable::Element(access), g)
            }
            Some(access) => if_present(b, access.operand, &|b| {
                let args = [self.copies.all(&inst.args), vec![g.masked(b)]].concat();
                b.push(InstKind::Combine(access, Reducer::Add), &args, &[]);
            }),
            None => {}
        }
    }

    /// Stores the gradients that have no core dimensions, whose adjoints were kept in registers.
    pub(super) fn store_elements(&self, b: &mut Builder) {
        let operands = b.signature.operands.iter().enumerate();
        for (operand, info) in
            operands.filter(|(_, info)| info.gradient_of.is_some() && info.core.is_empty())
        {
            if_present(b, operand, &|b| {
                for access in (0..info.components()).map(|component| Access { operand, component })
                {
                    let adjoint = self.adjoints.or_zero(
                        b,
                        Variable::Element(access),
                        adjoint_type(info.scalar),
                    );
                    let value = adjoint.masked(b);
                    let value = b.cast(value, info.scalar);
                    b.add(Inst::store(access, &[], value));
                }
            });
        }
    }
}

fn if_present(b: &mut Builder, operand: usize, build: &dyn Fn(&mut Builder)) {
    let present = match b.signature.operands[operand].optional {
        true => b.value(
            &InstKind::SystemValue(SystemValue::Present(operand)),
            &[],
            Scalar::Bool,
        ),
        false => b.boolean(true),
    };
    b.branch(present, &mut |b, present| {
        if present {
            build(b);
        }
        Vec::new()
    });
}
