//! Loop parallelisation: a loop along a row whose iterations are independent, apart from reductions
//! and counters, becomes a parallel loop. Any other keeps the reason why not, for the dump.
//!
//! ```text
//! y = loop [i; s] n, a {              b = parallel [i] [add] n {
//!     v = load x i                        v = load x i
//!     t = reassoc add s, v    =>          yield v
//!     yield true, t                   }
//! }                                   y = add a, b
//! ```

use std::collections::HashSet;

use crate::analysis::cost::inlined_size;
use crate::analysis::memory::{Memory, Site, conflicts, loop_variant};
use crate::analysis::recurrence::{Recurrence, counter_step, is_search, recurrence};
use crate::ir::{
    Addressing, Block, Function, Inst, InstKind, Op, ParallelLoop, Reducer, Scalar, SerialLoop,
    Signature, SystemValue, Value,
};

/// The most instructions in a loop whose time goes to its accesses.
const CHEAP_BODY: usize = 24;

pub(super) fn parallelize(
    mut function: Function,
    signature: &Signature,
    fast_math: bool,
) -> Function {
    let is_length = |inst: &&Inst| matches!(inst.kind, InstKind::SystemValue(SystemValue::Dim(_)));
    let lengths = function
        .body
        .flatten()
        .into_iter()
        .filter(is_length)
        .map(|inst| inst.results[0])
        .collect();
    let (literals, mut body) = (function.literals(), std::mem::take(&mut function.body));
    Parallelizer {
        function: &mut function,
        signature,
        literals,
        lengths,
        fast_math,
    }
    .block(&mut body, Within::Row, false);
    Function { body, ..function }
}

/// The innermost parallel loop around some code.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    /// There is none.
    Row,
    /// Its iterations go to threads.
    Threads,
    /// Its iterations go to SIMD lanes.
    Lanes,
}

/// How a parallel loop replaces one part of a serial loop's state.
#[derive(Clone, Copy)]
enum Replacement {
    Reduction(Reducer),
    /// The state grows by this literal in every iteration, so it follows from the index.
    Counter(Value),
}

struct Parallelizer<'a> {
    function: &'a mut Function,
    signature: &'a Signature,
    literals: Vec<Option<u64>>,
    /// The values that are core dimensions.
    lengths: HashSet<Value>,
    /// Whether any float total may be reordered.
    fast_math: bool,
}

impl Parallelizer<'_> {
    /// `reproducible` says that a loop around the block is [`SerialLoop::reproducible`].
    fn block(&mut self, block: &mut Block, within: Within, reproducible: bool) {
        for mut inst in std::mem::take(&mut block.insts) {
            let InstKind::SerialLoop(serial) = &inst.kind else {
                inst.blocks_mut()
                    .for_each(|nested| self.block(nested, within, reproducible));
                block.insts.push(inst);
                continue;
            };
            let plan = self.plan(&inst, serial, within, reproducible);
            let (inner, reproducible) = (
                plan.as_ref().map_or(within, |plan| plan.1),
                reproducible || serial.reproducible,
            );
            inst.blocks_mut()
                .for_each(|body| self.block(body, inner, reproducible));
            match (plan, &mut inst.kind) {
                (Ok((replacements, _)), _) => self.convert(inst, &replacements, &mut block.insts),
                (Err(reason), kind) => {
                    if let InstKind::SerialLoop(serial) = kind {
                        serial.serial_because = Some(reason.into());
                    }
                    block.insts.push(inst);
                }
            }
        }
    }

    /// How the loop can be parallel, or why it cannot.
    fn plan(
        &self,
        inst: &Inst,
        serial: &SerialLoop,
        within: Within,
        reproducible: bool,
    ) -> Result<(Vec<Replacement>, Within), String> {
        if within == Within::Lanes {
            return Err("the loop around it has the lanes".into());
        }
        let literal = |value: Value| self.literals[value.index()];
        let exits = literal(serial.goes_on()) != Some(1);
        let is_open = literal(inst.trip_count()).is_some_and(|count| count > i64::MAX as u64);
        if is_open || (exits && !is_search(self.function, inst, serial, &self.literals)) {
            return Err("it can end early".into());
        }
        let mut operands = self.signature.operands.iter().enumerate();
        if operands.any(|(at, info)| info.addressing == Addressing::Local && inst.touches(at)) {
            return Err("it uses a local array, which one thread keeps".into());
        }
        if let Some(&operand) = conflicts(inst, &self.literals)
            .first()
            .filter(|_| !serial.is_independent)
        {
            let name = &self.signature.operands[operand].name;
            return Err(format!(
                "one iteration may write an element of `{name}` that another uses"
            ));
        }
        if self.is_sparse(inst, serial) {
            return Err(
                "it does little but look up what it reads, so lanes would only gather".into(),
            );
        }
        // The advice about a total in a fixed order is true only if nothing else keeps the loop serial.
        let is_ordered = |at: &usize| {
            matches!(
                recurrence(self.function, serial, *at),
                Recurrence::Ordered(_)
            )
        };
        let replacement = |at| match exits {
            true => Ok(Replacement::Reduction(Reducer::Max)),
            false => self.replacement(serial, at, reproducible),
        };
        let parts = 0..serial.state.len();
        parts
            .clone()
            .filter(|at| !is_ordered(at))
            .try_for_each(|at| replacement(at).map(drop))?;
        let walks_rows = walks_matrix_rows(inst);
        if walks_rows && parts.clone().any(|at| is_ordered(&at)) {
            return Err("the loop inside it has the lanes".into());
        }
        let replacements = parts.map(replacement).collect::<Result<Vec<_>, _>>()?;
        if !walks_rows {
            return Ok((replacements, Within::Lanes));
        }
        if within == Within::Threads
            || replacements
                .iter()
                .any(|each| matches!(each, Replacement::Reduction(_)))
        {
            return Err("the loop inside it has the lanes".into());
        }
        Ok((replacements, Within::Threads))
    }

    /// Whether the loop is a cheap one over a run that data picks, and looks up what it finds there, as a
    /// sparse matrix's row does. Such runs are short as a rule.
    fn is_sparse(&self, inst: &Inst, serial: &SerialLoop) -> bool {
        let (memory, mut loaded) = (Memory::of([inst]), HashSet::<Value>::new());
        let mut gathers = false;
        for inst in serial.body.flatten() {
            let depends = inst.args.iter().any(|arg| loaded.contains(arg));
            let is_load = matches!(inst.kind, InstKind::Load(_));
            gathers |= is_load && depends;
            if is_load || depends {
                loaded.extend(&inst.results);
            }
        }
        let is_in_place = |site: &Site| self.signature.operands[site.access.operand].in_place;
        gathers
            && !self.lengths.contains(&inst.trip_count())
            && inlined_size(&serial.body) <= CHEAP_BODY
            && memory.sites.iter().all(is_in_place)
    }

    fn replacement(
        &self,
        serial: &SerialLoop,
        at: usize,
        reproducible: bool,
    ) -> Result<Replacement, String> {
        use Recurrence::{Ordered, Reduction, Scan};
        use Reducer::{Add, Max, Min, Mul};
        let (ty, name) = (
            self.function.ty(serial.state[at]),
            self.function.describe(serial.state[at]),
        );
        if let Some(step) = counter_step(serial, at, &self.literals).filter(|_| ty.is_int()) {
            return Ok(Replacement::Counter(step));
        }
        Err(match recurrence(self.function, serial, at) {
            Reduction(Add | Mul) | Ordered(Add | Mul) if reproducible && ty.is_float() => {
                format!(
                    "the gradient of a `min`, `max` or product around it needs {name} in one order"
                )
            }
            Reduction(reducer) => return Ok(Replacement::Reduction(reducer)),
            Ordered(reducer) if self.fast_math && !ty.is_half() => {
                return Ok(Replacement::Reduction(reducer));
            }
            Ordered(Add) => {
                format!("{name} is a float sum in a fixed order; `.sum()` would use lanes")
            }
            Ordered(Mul) => {
                format!("{name} is a float product in a fixed order; `.product()` would use lanes")
            }
            Ordered(Min | Max) => {
                format!("{name} is a `min` or `max` that a loop inside it updates too")
            }
            Scan => format!("it carries {name} from one iteration to the next"),
        })
    }

    /// Appends the parallel loop. With the identity in place of a running total, the body computes just this iteration's term.
    fn convert(&mut self, inst: Inst, replacements: &[Replacement], insts: &mut Vec<Inst>) {
        let InstKind::SerialLoop(serial) = &inst.kind else {
            unreachable!("only serial loops are planned");
        };
        let (count, f, op) = (inst.trip_count(), &mut *self.function, InstKind::Op);
        let (mut head, mut tail, mut after) = (Block::default(), Vec::new(), Vec::new());
        let (mut reducers, mut totals) = (Vec::new(), Vec::new());
        for (at, replacement) in replacements.iter().enumerate() {
            let (state, initial, result) =
                (serial.state[at], inst.initial_state()[at], inst.results[at]);
            let ty = f.ty(state);
            let reducer = match *replacement {
                Replacement::Reduction(reducer) => reducer,
                Replacement::Counter(step) => {
                    for (insts, steps, value) in [
                        (&mut head.insts, serial.index, state),
                        (&mut after, count, result),
                    ] {
                        let steps = f.cast(insts, steps, ty);
                        let grown = f.emit(insts, op(Op::Mul), &[steps, step], ty);
                        insts.push(Inst::new(op(Op::Add), &[grown, initial], &[value]));
                    }
                    continue;
                }
            };
            head.insts.push(Inst::new(
                InstKind::Literal(reducer.identity(ty)),
                &[],
                &[state],
            ));
            // Narrow totals are reduced in a whole register, and wrap only at the end.
            let wide = if ty == Scalar::Bool {
                Scalar::U32
            } else {
                ty.register()
            };
            head.yields
                .push(f.emit(&mut tail, op(Op::Cast), &[serial.next_state()[at]], wide));
            let terms = [
                f.emit(&mut after, op(Op::Cast), &[initial], wide),
                f.new_value(wide),
            ];
            let total = f.emit(&mut after, op(reducer.op()), &terms, wide);
            let (narrow, args) = match ty {
                Scalar::Bool => (
                    Op::Ne,
                    vec![total, f.emit(&mut after, InstKind::Literal(0), &[], wide)],
                ),
                _ => (Op::Cast, vec![total]),
            };
            after.push(Inst::new(op(narrow), &args, &[result]));
            reducers.push(reducer);
            totals.push(terms[1]);
        }
        head.insts
            .extend(serial.body.insts.iter().cloned().chain(tail));
        let kind = InstKind::ParallelLoop(Box::new(ParallelLoop {
            index: serial.index,
            reducers,
            body: head,
        }));
        insts.push(Inst {
            span: inst.span,
            ..Inst::new(kind, &[count], &totals)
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
