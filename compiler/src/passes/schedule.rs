//! Turns the loops along a row whose iterations are independent into sweeps.

use super::dependence::{Carry, carry};
use crate::analysis::memory::{Memory, conflicts, loop_variant};
use crate::ir::{Block, Function, Inst, Kind, Loop, Op, Reducer, Scalar, Sweep, Value};
use crate::signature::Signature;

pub(super) fn schedule(mut function: Function, signature: &Signature, fast_math: bool) -> Function {
    if signature.dims.is_empty() {
        return function;
    }
    let literals = function.literals();
    let mut body = std::mem::take(&mut function.body);
    Scheduler {
        function: &mut function,
        signature,
        literals,
        fast_math,
        reproducible: false,
    }
    .block(&mut body, Within::Row);
    Function { body, ..function }
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Row,
    /// A sweep whose iterations go to threads.
    Threads,
    /// A sweep whose iterations go to lanes.
    Lanes,
}

/// How a sweep replaces a part of a loop's state.
#[derive(Clone, Copy)]
enum Part {
    Reduced(Reducer),
    /// It grows by this literal in every iteration.
    Counter(Value),
    /// It is whether this iteration ends the loop.
    Found,
}

struct Scheduler<'a> {
    function: &'a mut Function,
    signature: &'a Signature,
    literals: Vec<Option<u64>>,
    /// Whether any float total may be reordered.
    fast_math: bool,
    /// Whether the current block is inside a loop that is [`Loop::reproducible`].
    reproducible: bool,
}

impl Scheduler<'_> {
    fn literal(&self, value: Value) -> Option<u64> {
        *self.literals.get(value.index())?
    }

    fn block(&mut self, block: &mut Block, within: Within) {
        for mut inst in std::mem::take(&mut block.insts) {
            let plan = match &inst.kind {
                Kind::Loop(repeat) => Some(self.plan(&inst, repeat, within)),
                _ => None,
            };
            let inner = plan
                .as_ref()
                .and_then(|plan| plan.as_ref().ok())
                .map_or(within, |(_, inner)| *inner);
            let around = self.reproducible;
            self.reproducible |= matches!(&inst.kind, Kind::Loop(repeat) if repeat.reproducible);
            inst.blocks_mut()
                .for_each(|nested| self.block(nested, inner));
            self.reproducible = around;
            match (plan, &mut inst.kind) {
                (Some(Ok((parts, _))), _) => self.convert(inst, &parts, &mut block.insts),
                (Some(Err(reason)), Kind::Loop(repeat)) => {
                    repeat.serial_because = Some(reason.into());
                    block.insts.push(inst);
                }
                _ => block.insts.push(inst),
            }
        }
    }

    /// How the loop can be a sweep, or why it cannot.
    fn plan(
        &self,
        inst: &Inst,
        repeat: &Loop,
        within: Within,
    ) -> Result<(Vec<Part>, Within), String> {
        let args = &inst.args;
        if within == Within::Lanes {
            return Err("the loop around it has the lanes".into());
        }
        let exits = self.literal(repeat.body.yields[0]) != Some(1);
        if self
            .literal(args[0])
            .is_some_and(|count| count > i64::MAX as u64)
            || (exits && !self.only_searches(repeat, args))
        {
            return Err("it can end early".into());
        }
        let parts = (0..repeat.state.len()).map(|at| {
            if exits {
                Ok(Part::Found)
            } else {
                self.part(repeat, at)
            }
        });
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        if let Some(&operand) = conflicts(inst, &self.literals).first() {
            return Err(format!(
                "one iteration may write an element of `{}` that another uses",
                self.signature.operands[operand].name
            ));
        }
        if !walks_matrix_rows(inst) {
            return Ok((parts, Within::Lanes));
        }
        if within == Within::Threads || parts.iter().any(|part| !matches!(part, Part::Counter(_))) {
            return Err("the loop inside it has the lanes".into());
        }
        Ok((parts, Within::Threads))
    }

    /// Whether the loop is `any` or `all` of a test that has no effect.
    fn only_searches(&self, repeat: &Loop, args: &[Value]) -> bool {
        let ([again, found], [state]) = (&repeat.body.yields[..], &repeat.state[..]) else {
            return false;
        };
        let defining = |value: &Value| {
            repeat
                .body
                .insts
                .iter()
                .find(|inst| inst.results.contains(value))
        };
        let negates = |a: &Value, b: &Value| match (defining(a), defining(b)) {
            (
                Some(Inst {
                    kind: Kind::Op(Op::Not),
                    args,
                    ..
                }),
                _,
            ) => args[0] == *b,
            (
                Some(Inst {
                    kind: Kind::Op(Op::Eq),
                    args,
                    ..
                }),
                Some(Inst {
                    kind: Kind::Op(Op::Ne),
                    args: others,
                    ..
                }),
            ) => args == others,
            (
                Some(Inst {
                    kind: Kind::Op(Op::Lt),
                    args,
                    ..
                }),
                Some(Inst {
                    kind: Kind::Op(Op::Le),
                    args: others,
                    ..
                }),
            ) => self.function.ty(args[0]).is_int() && args.iter().eq(others.iter().rev()),
            _ => false,
        };
        let mut reads_state = false;
        repeat
            .body
            .uses(&mut |value| reads_state |= value == *state);
        let harmless = !repeat
            .body
            .contains(&|inst| inst.has_effect() || matches!(inst.kind, Kind::Loop(_)));
        let over_a_row = repeat
            .body
            .contains(&|inst| matches!(inst.kind, Kind::Load(_)));
        harmless
            && over_a_row
            && !reads_state
            && self.literal(args[1]) == Some(0)
            && (negates(again, found) || negates(found, again))
    }

    fn part(&self, repeat: &Loop, at: usize) -> Result<Part, String> {
        let (state, next) = (repeat.state[at], repeat.body.yields[at + 1]);
        let step = repeat
            .body
            .insts
            .iter()
            .find(|inst| inst.results == [next] && matches!(inst.kind, Kind::Op(Op::Add)));
        if let Some(step) = step.filter(|add| {
            add.args[0] == state
                && self.literal(add.args[1]).is_some()
                && self.function.ty(state).is_int()
        }) {
            return Ok(Part::Counter(step.args[1]));
        }
        let name = self.function.values[state.index()]
            .name
            .as_ref()
            .map_or("a value".to_owned(), |name| format!("`{name}`"));
        match carry(self.function, repeat, at) {
            Carry::Reduction(Reducer::Add | Reducer::Mul)
            | Carry::Ordered(Reducer::Add | Reducer::Mul)
                if self.reproducible && self.function.ty(state).is_float() =>
            {
                Err(format!(
                    "the gradient of a `min`, `max` or product around it needs {name} in one order"
                ))
            }
            Carry::Reduction(reducer) => Ok(Part::Reduced(reducer)),
            Carry::Ordered(reducer) if self.fast_math && !self.function.ty(state).is_half() => {
                Ok(Part::Reduced(reducer))
            }
            Carry::Ordered(Reducer::Add) => Err(format!(
                "{name} is a float sum in a fixed order; `.sum()` would use lanes"
            )),
            Carry::Ordered(Reducer::Min | Reducer::Max) => Err(format!(
                "{name} is a `min` or `max` that a loop inside it updates too"
            )),
            Carry::Ordered(Reducer::Mul) => Err(format!(
                "{name} is a float product in a fixed order; `.product()` would use lanes"
            )),
            Carry::Scan => Err(format!("it carries {name} from one iteration to the next")),
        }
    }

    /// With the identity in place of a running total, the body computes just this iteration's term.
    fn convert(&mut self, inst: Inst, parts: &[Part], insts: &mut Vec<Inst>) {
        let Kind::Loop(repeat) = inst.kind else {
            unreachable!("only loops are planned");
        };
        let (count, f) = (inst.args[0], &mut *self.function);
        let (mut head, mut after) = (Vec::new(), Vec::new());
        let Block {
            insts: mut body,
            yields,
        } = repeat.body;
        let (mut reducers, mut terms, mut totals) = (Vec::new(), Vec::new(), Vec::new());
        for (at, part) in parts.iter().enumerate() {
            let (state, first, result) = (repeat.state[at], inst.args[at + 1], inst.results[at]);
            let ty = f.ty(state);
            let reducer = match *part {
                Part::Reduced(reducer) => reducer,
                Part::Found => Reducer::Max,
                Part::Counter(step) => {
                    for (insts, steps, value) in [
                        (&mut head, repeat.index, state),
                        (&mut after, count, result),
                    ] {
                        let steps = f.emit(insts, Kind::Op(Op::Cast), &[steps], ty);
                        let grown = f.emit(insts, Kind::Op(Op::Mul), &[steps, step], ty);
                        insts.push(Inst {
                            kind: Kind::Op(Op::Add),
                            args: vec![grown, first],
                            results: vec![value],
                        });
                    }
                    continue;
                }
            };
            head.push(Inst {
                kind: Kind::Literal(reducer.identity(ty)),
                args: Vec::new(),
                results: vec![state],
            });
            // Narrow totals are reduced in a whole register, and wrap only at the end.
            let wide = if ty == Scalar::Bool {
                Scalar::U32
            } else {
                ty.register()
            };
            terms.push(f.emit(&mut body, Kind::Op(Op::Cast), &[yields[at + 1]], wide));
            reducers.push(reducer);
            totals.push(f.new_value(wide));
            let first = f.emit(&mut after, Kind::Op(Op::Cast), &[first], wide);
            let total = f.emit(
                &mut after,
                Kind::Op(reducer.op()),
                &[first, totals[totals.len() - 1]],
                wide,
            );
            let (op, args) = match ty {
                Scalar::Bool => (
                    Op::Ne,
                    vec![total, f.emit(&mut after, Kind::Literal(0), &[], wide)],
                ),
                _ => (Op::Cast, vec![total]),
            };
            after.push(Inst {
                kind: Kind::Op(op),
                args,
                results: vec![result],
            });
        }
        head.append(&mut body);
        let sweep = Sweep {
            index: repeat.index,
            reducers,
            body: Block {
                insts: head,
                yields: terms,
            },
            location: repeat.location,
        };
        insts.push(Inst {
            kind: Kind::Sweep(Box::new(sweep)),
            args: vec![count],
            results: totals,
        });
        insts.append(&mut after);
    }
}

/// Whether each iteration runs an inner loop along its own row of a matrix, where lanes across the
/// iterations would have to gather.
fn walks_matrix_rows(outer: &Inst) -> bool {
    let variant = loop_variant(outer);
    Memory::of([outer]).sites.iter().any(|site| {
        let inner: Vec<_> = site.loops().skip(1).filter_map(Inst::loop_index).collect();
        let mut leading = site.indices.iter().rev().skip(1);
        !inner.is_empty() && leading.any(|index| variant.contains(index) && !inner.contains(index))
    })
}
