//! Copies a function through a [`Builder`], inlining the library and unrolling short loops.

use super::builder::{Builder, Key, Stage};
use super::{dependence, registers, relax, sums};
use crate::ir::{
    Block, Call, Failure, Function, Inst, Kind, Location, Loop, Rule, Scalar, Sweep, Value,
};
use crate::signature::Signature;
use crate::{library, limits, ops};

/// A loop this short is unrolled if the copies are no larger than [`SMALL`].
const SHORT: u64 = 16;
const SMALL: usize = 512;
/// The size of a math function, before it is inlined.
const CALL: usize = 32;

pub(super) fn simplify(function: &Function, signature: &Signature, stage: Stage) -> Function {
    copy(function, Builder::new(stage, signature))
}

pub(super) fn copy(function: &Function, mut builder: Builder<'_>) -> Function {
    let mut copier = Copier::new(function);
    let params: Vec<_> = function
        .params
        .iter()
        .map(|param| copier.fresh(&mut builder, *param))
        .collect();
    let yields = copier.block(&mut builder, &function.body);
    builder.finish(params, yields)
}

/// Copies the body of a library function, whose failures then report `location`.
pub(super) fn inline(
    b: &mut Builder<'_>,
    function: &Function,
    args: &[Value],
    location: &Location,
) -> Vec<Value> {
    let mut copier = Copier {
        location: Some(location.clone()),
        ..Copier::new(function)
    };
    copier.define(&function.params, args);
    copier.block(b, &function.body)
}

pub(super) struct Copier<'f> {
    pub(super) function: &'f Function,
    /// The copy of each value.
    copies: Vec<Value>,
    location: Option<Location>,
}

impl<'f> Copier<'f> {
    pub(super) fn new(function: &'f Function) -> Self {
        Self {
            function,
            copies: vec![Value(u32::MAX); function.values.len()],
            location: None,
        }
    }

    pub(super) fn get(&self, original: Value) -> Value {
        self.copies[original.index()]
    }

    pub(super) fn all(&self, originals: &[Value]) -> Vec<Value> {
        originals
            .iter()
            .map(|original| self.get(*original))
            .collect()
    }

    pub(super) fn define(&mut self, originals: &[Value], copies: &[Value]) {
        for (original, copy) in originals.iter().zip(copies) {
            self.copies[original.index()] = *copy;
        }
    }

    fn ty(&self, b: &Builder<'_>, original: Value) -> Scalar {
        let ty = self.function.ty(original);
        if b.stage == Stage::Registers {
            ty.register()
        } else {
            ty
        }
    }

    /// A new parameter or loop state in place of the original.
    pub(super) fn fresh(&mut self, b: &mut Builder<'_>, original: Value) -> Value {
        let copy = b.fresh(self.ty(b, original));
        self.adopt(b, original, copy);
        copy
    }

    fn adopt(&mut self, b: &mut Builder<'_>, original: Value, copy: Value) {
        b.name(copy, &self.function.values[original.index()].name);
        self.copies[original.index()] = copy;
    }

    fn place(&self, own: &Location) -> Location {
        self.location.as_ref().unwrap_or(own).clone()
    }

    pub(super) fn block(&mut self, b: &mut Builder<'_>, block: &Block) -> Vec<Value> {
        block.insts.iter().for_each(|inst| self.inst(b, inst));
        self.all(&block.yields)
    }

    pub(super) fn inst(&mut self, b: &mut Builder<'_>, inst: &Inst) {
        let results = self.results(b, inst, &self.all(&inst.args));
        for (original, copy) in inst.results.iter().zip(results) {
            self.adopt(b, *original, copy);
        }
    }

    fn results(&mut self, b: &mut Builder<'_>, inst: &Inst, args: &[Value]) -> Vec<Value> {
        if b.stage == Stage::Registers
            && let Some(result) = registers::lower(b, self.function, inst, args)
        {
            return vec![result];
        }
        let types: Vec<_> = inst
            .results
            .iter()
            .map(|result| self.ty(b, *result))
            .collect();
        match &inst.kind {
            Kind::Literal(bits) => vec![b.literal(*bits, types[0])],
            Kind::Op(op) => vec![b.op_to(*op, args, types[0])],
            Kind::Accumulate(reducer) if b.stage > Stage::Source => vec![b.op(reducer.op(), args)],
            Kind::Assume => {
                b.assume(args[0], true);
                Vec::new()
            }
            Kind::Check(failure) => {
                b.check(
                    args[0],
                    Failure {
                        location: self.place(&failure.location),
                        ..failure.clone()
                    },
                );
                Vec::new()
            }
            Kind::Combine(access, reducer) if b.stage > Stage::Source => {
                let (term, indices) = args.split_last().expect("a store has a value");
                let ty = b.signature.operands[access.operand].scalar;
                let terms = [b.read(&Kind::Load(*access), indices, ty), b.cast(*term, ty)];
                let total = b.op(reducer.op(), &terms);
                b.add(Inst::store(*access, indices, total));
                Vec::new()
            }
            Kind::Store(_) | Kind::Combine(..) | Kind::Opaque(_) => {
                b.push(inst.kind.clone(), args, &types)
            }
            Kind::Call(call) => self.call(b, call, inst, args, &types),
            Kind::If(arms) => b.branch(args[0], &mut |b, holds| {
                self.block(b, &arms[usize::from(!holds)])
            }),
            Kind::Loop(repeat) => self.repeat(b, repeat, inst, args),
            Kind::Sweep(sweep) => {
                let (index, body) = b.loop_body(args[0], |b, index| {
                    self.define(&[sweep.index], &[index]);
                    self.block(b, &sweep.body)
                });
                b.push_sweep(
                    Sweep {
                        index,
                        body,
                        reducers: sweep.reducers.clone(),
                        location: sweep.location.clone(),
                    },
                    args[0],
                )
            }
            Kind::Rule(_) if !b.differentiates => args[args.len() - types.len()..].to_vec(),
            Kind::Rule(rule) => {
                let cotangents = rule
                    .cotangents
                    .iter()
                    .map(|cotangent| self.fresh(b, *cotangent))
                    .collect();
                let body = b.block(|b| self.block(b, &rule.body));
                b.push(
                    Kind::Rule(Box::new(Rule { cotangents, body })),
                    args,
                    &types,
                )
            }
            other => vec![b.read(other, args, types[0])],
        }
    }

    fn call(
        &self,
        b: &mut Builder<'_>,
        call: &Call,
        inst: &Inst,
        args: &[Value],
        types: &[Scalar],
    ) -> Vec<Value> {
        let (ty, location) = (self.function.ty(inst.args[0]), self.place(&call.location));
        if let Some((_, op)) = relax::ON_GPU
            .iter()
            .find(|(name, _)| b.on_gpu && **name == *call.name)
        {
            return vec![b.op(*op, args)];
        }
        let has_rule = ops::implemented_by(&call.name)
            .is_some_and(|operation| !operation.derivative.is_empty());
        let stays = library::is_cold(&call.name)
            || (b.stage == Stage::Source && has_rule && matches!(ty, Scalar::F32 | Scalar::F64));
        b.shared(
            (Key::Call(call.name.clone()), ty, args.to_vec()),
            |b| match stays {
                true => b.push(
                    Kind::Call(Call {
                        name: call.name.clone(),
                        location,
                    }),
                    args,
                    types,
                ),
                false => inline(b, &library::lowered(&call.name, ty), args, &location),
            },
        )
    }

    fn repeat(
        &mut self,
        b: &mut Builder<'_>,
        repeat: &Loop,
        inst: &Inst,
        args: &[Value],
    ) -> Vec<Value> {
        let (count, first) = (args[0], &args[1..]);
        if let Some(count) = b
            .bits(count)
            .filter(|count| self.unrolls(b, inst, repeat, *count))
        {
            return self.unrolled(b, repeat, count, first);
        }
        let next = &repeat.body.yields[1..];
        let state: Vec<_> = repeat
            .state
            .iter()
            .map(|state| self.fresh(b, *state))
            .collect();
        for at in (0..state.len())
            .filter(|at| [repeat.state[*at], inst.args[at + 1]].contains(&next[*at]))
        {
            self.define(&[repeat.state[at]], &[first[at]]);
        }
        let mut carried = sums::Carried::new(b, repeat, state, first);
        let (index, body) = b.loop_body(count, |b, index| {
            self.define(&[repeat.index], &[index]);
            let yields = self.block(b, &repeat.body);
            carried.next(b, index, yields)
        });
        let (state, location) = (carried.state.clone(), self.place(&repeat.location));
        let copy = Loop {
            index,
            state,
            body,
            location,
            serial_because: repeat.serial_because.clone(),
            reproducible: repeat.reproducible,
        };
        let results = b.push_loop(copy, count, &carried.first);
        carried.totals(b, results)
    }

    fn unrolls(&self, b: &Builder<'_>, inst: &Inst, repeat: &Loop, count: u64) -> bool {
        let mut size = 1;
        repeat.body.walk(&mut |inst| {
            size += match &inst.kind {
                Kind::Literal(_) | Kind::Assume => 0,
                Kind::Call(call) if call.name.ends_with("_f32") || call.name.ends_with("_f64") => {
                    CALL
                }
                Kind::Loop(_) | Kind::Sweep(_) => SMALL / 4,
                _ => 1,
            }
        });
        let total = (count as usize).saturating_mul(size);
        let picks = || {
            repeat
                .body
                .contains(&|inst| matches!(inst.kind, Kind::Pick))
        };
        let scans = || b.differentiates && dependence::carries_floats(self.function, inst, repeat);
        let fits = !repeat.reproducible && b.size().saturating_add(total) <= 4 * limits::OPERATIONS;
        count <= 1 || (fits && ((count <= SHORT && (total <= SMALL || picks())) || scans()))
    }

    fn unrolled(
        &mut self,
        b: &mut Builder<'_>,
        repeat: &Loop,
        count: u64,
        first: &[Value],
    ) -> Vec<Value> {
        let mut carried = [&[b.boolean(true)], first].concat();
        for index in 0..count {
            let (index, before) = (b.literal(index, self.ty(b, repeat.index)), carried.clone());
            carried = b.branch(before[0], &mut |b, running| {
                if !running {
                    return before.clone();
                }
                self.define(&[repeat.index], &[index]);
                self.define(&repeat.state, &before[1..]);
                for inst in &repeat.body.insts {
                    match inst.kind {
                        Kind::Accumulate(reducer) => self.inst(
                            b,
                            &Inst {
                                kind: Kind::Op(reducer.op()),
                                ..inst.clone()
                            },
                        ),
                        _ => self.inst(b, inst),
                    }
                }
                self.all(&repeat.body.yields)
            });
        }
        carried.split_off(1)
    }
}
