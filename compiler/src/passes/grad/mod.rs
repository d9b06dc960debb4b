//! Reverse-mode differentiation, from IR to IR.
//!
//! The gradient runs the kernel again and then goes through it backwards. A branch keeps the values
//! that it computed, as further results. A loop keeps nothing: its iterations must be independent,
//! so each is run again and reversed on the spot, in any order.

mod activity;
mod loops;
mod operands;
mod rules;

use std::collections::{HashMap, HashSet};

use self::activity::Activity;
use self::operands::Plan;
pub(crate) use self::operands::signature;
use self::rules::{Adjoint, Adjoints, wide};
use super::builder::{Builder, Stage};
use super::redirect;
use super::simplify::Copier;
use crate::ir::{
    Access, AccessKind, Block, Context, Function, Inst, Kind, Op, Reducer, Scalar, Value,
};
use crate::ops::{self, Domain, OPERATIONS};
use crate::program::Opaque;
use crate::signature::Signature;

/// Why a kernel cannot be differentiated.
pub(crate) struct Obstacle {
    pub(crate) problem: String,
    pub(crate) help: &'static str,
    /// The words that may be to blame, and the line that they are on, if that is known.
    pub(crate) words: Vec<String>,
    pub(crate) line: Option<u32>,
}

type Res<T> = Result<T, Obstacle>;

/// The gradient by the operands `inputs`, and its signature.
pub(super) fn differentiate(
    function: Function,
    forward: &Signature,
    inputs: &[usize],
    opaques: &[Opaque],
) -> Res<(Function, Signature)> {
    let mut signature = signature(forward, inputs);
    let plans = operands::plans(&function, forward, inputs, &mut signature);
    let mut function = function;
    operands::renumber(&mut function, &plans);
    loops::mark_reproducible(&mut function);
    let snapshots = loops::snapshots(&function, &mut signature);
    let number = |operand: &usize| operands::renumbered(&plans, *operand);
    let mut reverse = Reverse {
        function: &function,
        copier: Copier::new(&function),
        literals: function.literals(),
        activity: Activity::of(&function, inputs.iter().map(number).collect()),
        plans: plans
            .iter()
            .enumerate()
            .map(|(operand, plan)| (number(&operand), *plan))
            .collect(),
        snapshots,
        adjoints: Adjoints::default(),
        elements: Vec::new(),
        opaques,
        obstacle: None,
    };
    let mut b = Builder::new(Stage::Source, &signature);
    reverse.forward(&mut b, &function.body, true);
    for plan in &plans {
        plan.adjoint
            .zip(plan.running)
            .into_iter()
            .for_each(|(cotangent, running)| copy_row(&mut b, cotangent, running));
    }
    reverse.backward(&mut b, &function.body);
    reverse.store_elements(&mut b);
    if let Some(obstacle) = reverse.obstacle {
        return Err(obstacle);
    }
    let mut gradient = b.finish(Vec::new(), Vec::new());
    let kept = signature.operands.len();
    gradient.body.edit(&mut |block| {
        block.insts.retain(|inst| {
            inst.access()
                .is_none_or(|(access, ..)| access.operand < kept)
        })
    });
    Ok((gradient, signature))
}

fn copy_row(b: &mut Builder<'_>, from: usize, to: usize) {
    let mut function = Function::default();
    function.body.insts = redirect::copy_row(&mut function, b.signature, to, [from, to]);
    Copier::new(&function).block(b, &function.body);
}

struct Reverse<'f> {
    function: &'f Function,
    copier: Copier<'f>,
    literals: Vec<Option<u64>>,
    activity: Activity<'f>,
    plans: HashMap<usize, Plan>,
    snapshots: loops::Snapshots,
    /// Those of the block being reversed, and what it adds to those of outer values.
    adjoints: Adjoints,
    /// The scalars of gradients without core dimensions. Each one's adjoint is kept under a value
    /// beyond the function's own.
    elements: Vec<Access>,
    opaques: &'f [Opaque],
    obstacle: Option<Obstacle>,
}

impl Reverse<'_> {
    /// Copies a block so that all its values stay visible, even those inside its branches.
    fn forward(&mut self, b: &mut Builder<'_>, block: &Block, outermost: bool) {
        for inst in &block.insts {
            match &inst.kind {
                Kind::If(arms) => self.forward_branch(b, inst, arms, outermost),
                Kind::Loop(repeat) if outermost => {
                    self.snapshots
                        .of(repeat)
                        .for_each(|(row, snapshot)| copy_row(b, row, snapshot));
                    self.copier.inst(b, inst);
                }
                _ => self.copier.inst(b, inst),
            }
        }
    }

    fn forward_branch(
        &mut self,
        b: &mut Builder<'_>,
        inst: &Inst,
        arms: &[Block; 2],
        outermost: bool,
    ) {
        let condition = self.copier.get(inst.args[0]);
        let mut copies = [0, 1].map(|side| {
            b.arm(condition, side == 0, |b| {
                self.forward(b, &arms[side], outermost);
                self.copier.all(&arms[side].yields)
            })
        });
        let mut originals = inst.results.clone();
        for side in [0, 1] {
            let inner: HashSet<_> = copies[side]
                .insts
                .iter()
                .flat_map(|inst| inst.results.clone())
                .collect();
            for original in visible(&arms[side]) {
                let copy = self.copier.get(original);
                if inner.contains(&copy) {
                    copies[side].yields.push(copy);
                    copies[1 - side].yields.push(b.literal(0, b.ty(copy)));
                    originals.push(original);
                }
            }
        }
        let results = b.join(condition, copies);
        self.copier.define(&originals, &results);
    }

    fn refuse(&mut self, problem: String, help: &'static str, words: &[&str], line: Option<u32>) {
        let words = words.iter().map(|word| (*word).to_owned()).collect();
        self.obstacle.get_or_insert(Obstacle {
            problem,
            help,
            words,
            line,
        });
    }

    fn give(&mut self, b: &mut Builder<'_>, to: Value, adjoint: Adjoint) {
        if self.activity.has(to) {
            self.adjoints.add(b, to, adjoint);
        }
    }

    /// Reverses a nested block, and gives what it adds to the adjoints of outer values.
    fn isolated(&mut self, reverse: impl FnOnce(&mut Self)) -> Adjoints {
        let outer = std::mem::take(&mut self.adjoints);
        reverse(self);
        std::mem::replace(&mut self.adjoints, outer)
    }

    fn backward(&mut self, b: &mut Builder<'_>, block: &Block) {
        for inst in block.insts.iter().rev() {
            let seeds: Vec<_> = inst
                .results
                .iter()
                .map(|result| self.adjoints.0.remove(result))
                .collect();
            let writes_output = |inst: &Inst| {
                inst.access().is_some_and(|(access, kind, _)| {
                    kind != AccessKind::Read && self.plans[&access.operand].adjoint.is_some()
                })
            };
            if seeds.iter().all(Option::is_none) && !inst.contains(&writes_output) {
                continue;
            }
            match (&inst.kind, seeds.first().copied().flatten()) {
                (Kind::If(arms), _) => self.backward_branch(b, inst, arms, &seeds),
                (Kind::Loop(repeat), _) => self.backward_loop(b, inst, repeat, &seeds),
                (Kind::Store(access) | Kind::Combine(access, _), _) => {
                    self.backward_store(b, *access, inst)
                }
                (Kind::Rule(rule), _) => self.backward_rule(b, inst, rule, &seeds),
                (Kind::Opaque(number), _) => {
                    let name = &self.opaques[*number].name;
                    let help = "give it a rule, as in `#[fused_fn(opaque, vjp = rule)]`";
                    self.refuse(
                        format!("the opaque helper `{name}` has no derivative"),
                        help,
                        &[name],
                        None,
                    );
                }
                (Kind::Load(access), Some(seed)) => {
                    self.backward_load(b, *access, &inst.args, seed)
                }
                (_, seed) => self.backward_operation(b, inst, seed.expect("it has one result")),
            }
        }
    }

    fn backward_operation(&mut self, b: &mut Builder<'_>, inst: &Inst, g: Adjoint) {
        let args = self.copier.all(&inst.args);
        let from = self.function.ty(inst.args[0]);
        let primitive = |op: Op| {
            OPERATIONS.iter().find(|operation| {
                operation.domain != Domain::Int && operation.primitive[0] == Some(op)
            })
        };
        let operation = match &inst.kind {
            Kind::Op(Op::Cast) if from.is_float() => {
                let value = b.cast(g.value, wide(from));
                return self.give(b, inst.args[0], Adjoint { value, ..g });
            }
            Kind::Op(Op::Select) | Kind::Pick => {
                for (position, choice) in inst.args[1..].iter().enumerate() {
                    let chosen = b.op_with(
                        Op::Eq,
                        args[0],
                        if from == Scalar::Bool {
                            1 - position
                        } else {
                            position
                        } as i128,
                    );
                    let share = g.only_if(b, chosen);
                    self.give(b, *choice, share);
                }
                return;
            }
            Kind::Op(op) => primitive(*op),
            Kind::Accumulate(reducer) => primitive(reducer.op()),
            Kind::Call(call) => ops::implemented_by(&call.name),
            _ => None,
        };
        let Some(operation) = operation.filter(|operation| !operation.derivative.is_empty()) else {
            let help =
                "move the bit manipulation into a helper with a rule, `#[fused_fn(vjp = rule)]`";
            return self.refuse(
                "a float made from another's bits has no derivative".into(),
                help,
                &["from_bits", "to_bits"],
                None,
            );
        };
        for (position, arg) in inst.args.iter().enumerate() {
            if self.activity.has(*arg)
                && let Some(share) = rules::share(
                    b,
                    operation,
                    position,
                    &args,
                    self.copier.get(inst.results[0]),
                    g,
                )
            {
                self.give(b, *arg, share);
            }
        }
    }

    fn backward_rule(
        &mut self,
        b: &mut Builder<'_>,
        inst: &Inst,
        rule: &crate::ir::Rule,
        seeds: &[Option<Adjoint>],
    ) {
        let mut reached = b.boolean(false);
        for (cotangent, seed) in rule.cotangents.iter().zip(seeds) {
            let ty = self.function.ty(*cotangent);
            let amount = seed
                .map(|seed| seed.amount(b))
                .map(|amount| b.cast(amount, ty));
            self.copier
                .define(&[*cotangent], &[amount.unwrap_or_else(|| b.literal(0, ty))]);
            reached = seed.map_or(reached, |seed| b.op(Op::Or, &[reached, seed.reached]));
        }
        for (input, gradient) in inst.args.iter().zip(self.copier.block(b, &rule.body)) {
            let share = Adjoint::always(b, gradient).only_if(b, reached);
            self.give(b, *input, share);
        }
    }

    fn backward_branch(
        &mut self,
        b: &mut Builder<'_>,
        inst: &Inst,
        arms: &[Block; 2],
        seeds: &[Option<Adjoint>],
    ) {
        let condition = self.copier.get(inst.args[0]);
        let mut added = Vec::new();
        let mut copies = [0, 1].map(|side| {
            b.arm(condition, side == 0, |b| {
                // An index is cheaper to compute again than to keep, and then still shows its form.
                let is_index = |inst: &&Inst| {
                    matches!(inst.kind, Kind::Op(Op::Add | Op::Sub | Op::Mul))
                        && self.function.ty(inst.results[0]).is_int()
                };
                arms[side]
                    .insts
                    .iter()
                    .filter(is_index)
                    .for_each(|inst| self.copier.inst(b, inst));
                added.push(self.isolated(|this| {
                    for (value, seed) in arms[side].yields.iter().zip(seeds) {
                        seed.iter().for_each(|seed| this.give(b, *value, *seed));
                    }
                    this.backward(b, &arms[side]);
                }));
                Vec::new()
            })
        });
        let outer: std::collections::BTreeMap<_, _> = added
            .iter()
            .flat_map(|each| &each.0)
            .map(|(value, adjoint)| (*value, b.ty(adjoint.value)))
            .collect();
        for (value, ty) in &outer {
            for (copy, added) in copies.iter_mut().zip(&added) {
                let adjoint = added
                    .0
                    .get(value)
                    .copied()
                    .unwrap_or_else(|| Adjoint::never(b, *ty));
                copy.yields.extend([adjoint.value, adjoint.reached]);
            }
        }
        for (of, pair) in outer.keys().zip(b.join(condition, copies).chunks(2)) {
            self.adjoints.add(
                b,
                *of,
                Adjoint {
                    value: pair[0],
                    reached: pair[1],
                },
            );
        }
    }

    fn backward_store(&mut self, b: &mut Builder<'_>, access: Access, inst: &Inst) {
        let (plan, (value, indices)) = (
            self.plans[&access.operand],
            inst.args.split_last().expect("a store has a value"),
        );
        let operand = plan
            .running
            .or(plan.adjoint)
            .expect("only stores of floats are reversed");
        let (access, indices, ty) = (
            Access { operand, ..access },
            self.copier.all(indices),
            b.signature.operands[operand].scalar,
        );
        let cotangent = b.read(&Kind::Load(access), &indices, ty);
        if plan.running.is_some() && matches!(inst.kind, Kind::Store(_)) {
            // Whatever was stored here before had no part in what follows.
            let zero = b.literal(0, ty);
            b.add(Inst::store(access, &indices, zero));
        }
        // A value that is overwritten or unused gives zero, even where its slope is infinite.
        let adjoint = Adjoint::always(b, cotangent);
        let zero = b.float(0.0, b.ty(adjoint.value));
        let used = b.op(Op::Ne, &[adjoint.value, zero]);
        let adjoint = adjoint.only_if(b, used);
        self.give(b, *value, adjoint);
    }

    fn backward_load(
        &mut self,
        b: &mut Builder<'_>,
        access: Access,
        indices: &[Value],
        g: Adjoint,
    ) {
        let plan = self.plans[&access.operand];
        let Some(operand) = plan.running.or(plan.adjoint) else {
            return;
        };
        let access = Access { operand, ..access };
        if indices.is_empty() {
            let key = self.element(access);
            return self.adjoints.add(b, key, g);
        }
        let indices = self.copier.all(indices);
        if_present(b, operand, &mut |b| {
            let args = [&indices[..], &[g.amount(b)]].concat();
            b.push(Kind::Combine(access, Reducer::Add), &args, &[]);
        });
    }

    fn element(&mut self, access: Access) -> Value {
        let position = self
            .elements
            .iter()
            .position(|known| *known == access)
            .unwrap_or(self.elements.len());
        if position == self.elements.len() {
            self.elements.push(access);
        }
        Value((self.function.values.len() + position) as u32)
    }

    fn store_elements(&mut self, b: &mut Builder<'_>) {
        let gradients = b.signature.operands.iter().enumerate();
        for (operand, info) in
            gradients.filter(|(_, info)| info.gradient_of.is_some() && info.core.is_empty())
        {
            if_present(b, operand, &mut |b| {
                for component in 0..info.components() {
                    let access = Access { operand, component };
                    let key = self.element(access);
                    let adjoint = self
                        .adjoints
                        .0
                        .get(&key)
                        .copied()
                        .unwrap_or_else(|| Adjoint::never(b, wide(info.scalar)));
                    let amount = adjoint.amount(b);
                    let amount = b.cast(amount, info.scalar);
                    b.add(Inst::store(access, &[], amount));
                }
            });
        }
    }
}

fn if_present(b: &mut Builder<'_>, operand: usize, build: &mut dyn FnMut(&mut Builder<'_>)) {
    let present = match b.signature.operands[operand].optional {
        true => b.read(&Kind::Context(Context::Present(operand)), &[], Scalar::Bool),
        false => b.boolean(true),
    };
    b.branch(present, &mut |b, present| {
        if present {
            build(b);
        }
        Vec::new()
    });
}

/// The values that the block defines outside its loops.
fn visible(block: &Block) -> Vec<Value> {
    let of = |inst: &Inst| match &inst.kind {
        Kind::If(arms) => [inst.results.clone(), visible(&arms[0]), visible(&arms[1])].concat(),
        _ => inst.results.clone(),
    };
    block.insts.iter().flat_map(of).collect()
}
