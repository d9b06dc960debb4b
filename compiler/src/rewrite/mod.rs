//! The machinery that passes share.
//!
//! A [`Rewriter`] copies a function through a [`Builder`], which simplifies each instruction as it is
//! added. A pass supplies a [`Rewrite`] for the instructions that it changes, and so gets constant
//! folding, common subexpression elimination, the removal of provable checks and of dead code for free.

mod builder;
mod const_eval;
mod control;
mod dce;
mod fold;
mod iteration;
pub(crate) mod rows;
pub(crate) mod scratch;

pub(crate) use self::builder::{Builder, Computation};
pub(crate) use self::const_eval::evaluate;
pub(crate) use self::control::is_cheap;
pub(crate) use self::dce::remove_dead_code;
use crate::ir::{
    Block, CustomRule, Function, Inst, InstKind, ParallelLoop, Scalar, SerialLoop, Signature, Value,
};

/// What one pass does differently from a plain copy.
pub(crate) trait Rewrite {
    /// Builds what replaces `inst`, whose copied arguments are `args`, and gives its results. `None` copies it.
    fn inst(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        inst: &Inst,
        args: &[Value],
    ) -> Option<Vec<Value>>;

    /// The type that values of type `ty` get.
    fn ty(&self, ty: Scalar) -> Scalar {
        ty
    }
}

/// Changes nothing, so that only the builder's own simplifications apply.
pub(crate) struct Simplify;

impl Rewrite for Simplify {
    fn inst(&self, _: &mut Rewriter, _: &mut Builder, _: &Inst, _: &[Value]) -> Option<Vec<Value>> {
        None
    }
}

pub(crate) fn rewrite(function: &Function, signature: &Signature, rule: &dyn Rewrite) -> Function {
    let (mut b, mut r) = (Builder::new(signature), Rewriter::new(function, rule));
    let params = r.fresh(&mut b, &function.params);
    let yields = r.block(&mut b, &function.body);
    b.finish(params, yields)
}

/// Copies the body of `callee` to where the builder stands, and gives its results.
pub(crate) fn inline(
    b: &mut Builder,
    callee: &Function,
    args: &[Value],
    rule: &dyn Rewrite,
) -> Vec<Value> {
    let mut r = Rewriter::new(callee, rule);
    r.define(&callee.params, args);
    r.block(b, &callee.body)
}

pub(crate) struct Rewriter<'f> {
    /// The original.
    pub(crate) function: &'f Function,
    pub(crate) rule: &'f dyn Rewrite,
    /// The copy of each of the original's values.
    copies: Vec<Value>,
}

impl<'f> Rewriter<'f> {
    pub(crate) fn new(function: &'f Function, rule: &'f dyn Rewrite) -> Self {
        let copies = vec![Value(u32::MAX); function.values.len()];
        Self {
            function,
            rule,
            copies,
        }
    }

    pub(crate) fn get(&self, original: Value) -> Value {
        self.copies[original.index()]
    }

    pub(crate) fn all(&self, originals: &[Value]) -> Vec<Value> {
        originals.iter().map(|value| self.get(*value)).collect()
    }

    pub(crate) fn define(&mut self, originals: &[Value], copies: &[Value]) {
        for (original, copy) in originals.iter().zip(copies) {
            self.copies[original.index()] = *copy;
        }
    }

    /// The types that the copies of these values have.
    pub(crate) fn types(&self, originals: &[Value]) -> Vec<Scalar> {
        let ty = |value: &Value| self.rule.ty(self.function.ty(*value));
        originals.iter().map(ty).collect()
    }

    /// New parameters, or a loop's new state, in place of the originals.
    pub(crate) fn fresh(&mut self, b: &mut Builder, originals: &[Value]) -> Vec<Value> {
        let copies: Vec<_> = self
            .types(originals)
            .into_iter()
            .map(|ty| b.fresh(ty))
            .collect();
        self.define_named(b, originals, &copies);
        copies
    }

    fn define_named(&mut self, b: &mut Builder, originals: &[Value], copies: &[Value]) {
        for (original, copy) in originals.iter().zip(copies) {
            b.name(*copy, &self.function.values[original.index()].name);
        }
        self.define(originals, copies);
    }

    /// Copies a block's instructions, and gives the copies of its yields.
    pub(crate) fn block(&mut self, b: &mut Builder, block: &Block) -> Vec<Value> {
        block.insts.iter().for_each(|inst| self.inst(b, inst));
        self.all(&block.yields)
    }

    pub(crate) fn inst(&mut self, b: &mut Builder, inst: &Inst) {
        // Library code has no span of its own, so its failures report the call.
        let (args, around, rule) = (self.all(&inst.args), b.span, self.rule);
        b.span = inst.span.or(around);
        let results = rule.inst(self, b, inst, &args);
        let results = results.unwrap_or_else(|| self.copy(b, inst, &args));
        self.define_named(b, &inst.results, &results);
        b.span = around;
    }

    fn copy(&mut self, b: &mut Builder, inst: &Inst, args: &[Value]) -> Vec<Value> {
        match &inst.kind {
            InstKind::If(arms) => b.branch(args[0], &mut |b, holds| {
                self.block(b, &arms[usize::from(!holds)])
            }),
            InstKind::SerialLoop(serial) => {
                self.serial_loop(b, inst, serial, args, &|_, _, next, _| next)
            }
            InstKind::ParallelLoop(parallel) => {
                let (index, body) = b.loop_body(args[0], |b, index| {
                    self.define(&[parallel.index], &[index]);
                    self.block(b, &parallel.body)
                });
                let reducers = parallel.reducers.clone();
                let kind = InstKind::ParallelLoop(Box::new(ParallelLoop {
                    index,
                    reducers,
                    body,
                }));
                b.push(kind, args, &self.types(&inst.results))
            }
            InstKind::CustomRule(rule) => {
                let seeds = self.fresh(b, &rule.seeds);
                let body = b.block(|b| self.block(b, &rule.body));
                let kind = InstKind::CustomRule(Box::new(CustomRule {
                    seeds,
                    body,
                    ..**rule
                }));
                b.push(kind, args, &self.types(&inst.results))
            }
            simple => b.inst(simple, args, &self.types(&inst.results)),
        }
    }

    /// Copies a serial loop. `args` may go on with the initial values of further state. `finish` then
    /// gets the index, the original state's next values and the further state, and gives the whole next state.
    pub(crate) fn serial_loop(
        &mut self,
        b: &mut Builder,
        inst: &Inst,
        serial: &SerialLoop,
        args: &[Value],
        finish: FinishIteration,
    ) -> Vec<Value> {
        let (count, initial, mut state) = (args[0], &args[1..], self.fresh(b, &serial.state));
        state.extend(
            initial[state.len()..]
                .iter()
                .map(|value| b.fresh(b.ty(*value))),
        );
        for (at, next) in serial.next_state().iter().enumerate() {
            if [serial.state[at], inst.initial_state()[at]].contains(next) {
                self.define(&[serial.state[at]], &[initial[at]]);
            }
        }
        let (index, body) = b.loop_body(count, |b, index| {
            self.define(&[serial.index], &[index]);
            let mut yields = self.block(b, &serial.body);
            let next = finish(b, index, yields.split_off(1), &state[serial.state.len()..]);
            [yields, next].concat()
        });
        let copy = SerialLoop {
            serial_because: serial.serial_because.clone(),
            reproducible: serial.reproducible,
            is_fallback: serial.is_fallback,
            is_independent: serial.is_independent,
            ..SerialLoop::new(index, state, body)
        };
        b.push_loop(copy, count, initial)
    }
}

type FinishIteration<'a> = &'a dyn Fn(&mut Builder, Value, Vec<Value>, &[Value]) -> Vec<Value>;
