//! Runs the instructions.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::arithmetic::{apply, decode, encode, resize};
use super::memory::Memory;
use super::{Arguments, Executable, Finished, OpaqueHelpers, Stop};
use crate::ir::{
    Access, Block, Call, Function, Inst, InstKind, Operand, ParallelLoop, Reducer, Scalar,
    SerialLoop, SourceSpan, SystemValue, Value,
};
use crate::lower::library;

struct Machine<'a> {
    executable: &'a Executable,
    dims: &'a [usize],
    memory: Memory<'a>,
    helpers: OpaqueHelpers,
    library: HashMap<(Arc<str>, Scalar), Rc<Function>>,
    steps_left: u64,
    may_reorder: bool,
    peak: f64,
}

/// One call of a function.
struct Frame<'f> {
    function: &'f Function,
    /// The bits of each value.
    values: Vec<u64>,
    /// Whether each value is computed from literals alone.
    is_constant: Vec<bool>,
}

impl<'f> Frame<'f> {
    fn new(function: &'f Function, args: &[u64]) -> Self {
        let mut frame = Self {
            function,
            values: vec![0; function.values.len()],
            is_constant: vec![false; function.values.len()],
        };
        frame.define(&function.params, args);
        frame
    }

    fn define(&mut self, values: &[Value], bits: &[u64]) {
        for (value, bits) in values.iter().zip(bits) {
            self.values[value.index()] = *bits;
        }
    }
}

pub(super) fn run(
    executable: &Executable,
    dims: &[usize],
    arguments: &Arguments,
    helpers: OpaqueHelpers,
    steps: u64,
) -> Result<Finished, Stop> {
    let is_final = executable.outlined.is_some();
    let mut machine = Machine {
        executable,
        dims,
        memory: Memory::new(&executable.signature, dims, arguments, !is_final),
        helpers,
        library: HashMap::new(),
        steps_left: steps,
        may_reorder: false,
        peak: 0.0,
    };
    let function = &executable.function;
    if let Some(bounds) = &executable.bounds
        && !machine.is_interior(bounds, arguments)?
    {
        return Err(Stop::NotInterior);
    }
    match machine.block(&mut Frame::new(function, &[]), &function.body) {
        Err(Stop::Failed { .. }) if executable.bounds.is_some() => Err(Stop::NotInterior),
        outcome => outcome,
    }?;
    Ok(Finished {
        arguments: machine.memory.into_arguments()?,
        may_reorder: machine.may_reorder,
        peak: machine.peak,
    })
}

fn fault<T>(problem: &str) -> Result<T, Stop> {
    Err(Stop::Fault(problem.to_owned()))
}

impl Machine<'_> {
    /// Whether the element is in the interior of a line that starts halfway to it.
    fn is_interior(&mut self, bounds: &Function, arguments: &Arguments) -> Result<bool, Stop> {
        let (signature, mut first) = (&self.executable.signature, arguments.clone());
        let index = signature.operands.iter().position(Operand::is_index);
        let position = index.and_then(|at| first[at].as_mut()?.last_mut());
        let distance = position.map_or(0, |at| std::mem::replace(at, *at / 2).div_ceil(2)) as i64;
        let own = std::mem::replace(
            &mut self.memory,
            Memory::new(signature, self.dims, &first, false),
        );
        let run = self.block(&mut Frame::new(bounds, &[]), &bounds.body)?;
        self.memory = own;
        Ok((run[0] as i64..run[1] as i64).contains(&distance))
    }

    /// Gives the block's yields.
    fn block(&mut self, frame: &mut Frame<'_>, block: &Block) -> Result<Vec<u64>, Stop> {
        let steps = block.insts.len() as u64 + 1;
        self.steps_left = self.steps_left.checked_sub(steps).ok_or(Stop::OutOfSteps)?;
        let mut args = Vec::new();
        for inst in &block.insts {
            args.clear();
            for arg in &inst.args {
                args.push(frame.values[arg.index()]);
            }
            self.inst(frame, inst, &args)?;
        }
        let yields = block.yields.iter();
        Ok(yields.map(|value| frame.values[value.index()]).collect())
    }

    fn inst(&mut self, frame: &mut Frame<'_>, inst: &Inst, args: &[u64]) -> Result<(), Stop> {
        let function = frame.function;
        let arg_type = |at: usize| function.ty(inst.args[at]);
        let result_type = || function.ty(inst.results[0]);
        let operands = &self.executable.signature.operands;
        let stored_type = |access: &Access| operands[access.operand].scalar_of(access.component);
        let mut give = |bits| frame.values[inst.results[0].index()] = bits;
        match &inst.kind {
            InstKind::Literal(bits) => {
                give(*bits);
                frame.is_constant[inst.results[0].index()] = true;
            }
            InstKind::Op(op) => {
                let bits = apply(*op, args, arg_type(0), result_type());
                give(bits);
                // A threshold such as `MAX / 4.0` says nothing about the size of the data.
                if inst.args.iter().all(|arg| frame.is_constant[arg.index()]) {
                    frame.is_constant[inst.results[0].index()] = true;
                } else {
                    self.observe(bits, result_type());
                }
            }
            InstKind::ReassocOp(reducer) => {
                let ty = result_type();
                self.may_reorder |= ty.is_float() && matches!(reducer, Reducer::Add | Reducer::Mul);
                give(self.observe(apply(reducer.op(), args, ty, ty), ty));
            }
            InstKind::SystemValue(context) => give(self.context(*context)),
            InstKind::Constant(number) => give(self.constant(*number, 0, result_type())?),
            InstKind::LoadConst(number) => give(self.constant(*number, args[0], result_type())?),
            InstKind::LiteralTable(table) => give(table[args[0] as usize % table.len()]),
            InstKind::DynamicExtract => match args[1..].get(args[0] as usize) {
                Some(bits) => give(*bits),
                None => return fault("the index of a `pick` is out of range"),
            },
            InstKind::Load(access) => {
                let bits = self.memory.load(*access, args)?;
                give(resize(bits, stored_type(access), result_type()));
            }
            InstKind::Store(access) => {
                let last = args.len() - 1;
                let bits = resize(args[last], arg_type(last), stored_type(access));
                self.memory.store(*access, &args[..last], bits)?;
            }
            InstKind::Combine(access, by) => {
                let (last, ty) = (args.len() - 1, stored_type(access));
                let term = match arg_type(last) {
                    from if from.is_float() => encode(decode(args[last], from), ty),
                    from => resize(args[last], from, ty),
                };
                self.may_reorder |= ty.is_float() && *by == Reducer::Add;
                let update = |held| apply(by.op(), &[held, term], ty, ty);
                let total = self.memory.combine(*access, &args[..last], update)?;
                self.observe(total, ty);
            }
            InstKind::Check(_) | InstKind::Assume if args[0] == 1 => {}
            InstKind::Check(failure) => {
                return Err(Stop::Failed {
                    cause: failure.cause.to_string(),
                    line: inst.span.map_or(0, |span| span.start().line as u32),
                });
            }
            InstKind::Assume => return fault("an assumption is false"),
            InstKind::CustomRule(_) => {
                frame.define(&inst.results, &args[args.len() - inst.results.len()..])
            }
            InstKind::Opaque(number) => frame.define(&inst.results, &self.opaque(*number, args)),
            InstKind::Call(call) => {
                let results = self.call(call, inst.span, arg_type(0), args)?;
                for (result, bits) in inst.results.iter().zip(results) {
                    frame.values[result.index()] = self.observe(bits, function.ty(*result));
                }
            }
            InstKind::If(arms) => {
                let yields = self.block(frame, &arms[usize::from(args[0] != 1)])?;
                frame.define(&inst.results, &yields);
            }
            InstKind::SerialLoop(repeat) => {
                let state = self.serial_loop(frame, repeat, args)?;
                frame.define(&inst.results, &state);
            }
            InstKind::ParallelLoop(sweep) => {
                let totals = self.parallel_loop(frame, sweep, args[0], &inst.results)?;
                frame.define(&inst.results, &totals);
            }
        }
        Ok(())
    }

    /// Takes a computed value into account in `peak`, and gives it back.
    fn observe(&mut self, bits: u64, ty: Scalar) -> u64 {
        if ty.is_float() {
            let magnitude = decode(bits, ty).abs();
            if magnitude > self.peak && magnitude.is_finite() {
                self.peak = magnitude;
            }
        }
        bits
    }

    fn context(&self, context: SystemValue) -> u64 {
        match context {
            SystemValue::Dim(dim) => self.dims[dim] as u64,
            SystemValue::Present(operand) => self.memory.is_present(operand).into(),
            // Any values will do, if they differ and have bits in both words.
            SystemValue::Index => 0x1_0000_0005,
            SystemValue::SeedKey => 0x0123_4567_89AB_CDEF,
            SystemValue::SeedOffset => 0x2_0000_0003,
        }
    }

    /// A small number that depends on the constant and the index.
    fn constant(&self, number: usize, index: u64, to: Scalar) -> Result<u64, Stop> {
        let constant = &self.executable.constants[number];
        if index >= constant.len.unwrap_or(1) as u64 {
            return fault("an index into a constant is out of range");
        }
        let small = (constant.key % 13 + 5 * index) % 13;
        let bits = match constant.scalar {
            Scalar::Bool => small % 2,
            ty if ty.is_float() => encode(small as f64 / 4.0 - 1.0, ty),
            ty => ty.wrap(i128::from(small) - 3),
        };
        Ok(resize(bits, constant.scalar, to))
    }

    fn opaque(&self, number: usize, args: &[u64]) -> Vec<u64> {
        let opaque = &self.executable.opaques[number];
        let params = opaque.params.iter().map(|(_, ty)| *ty);
        let mut types = params.clone().chain(opaque.results.iter().copied());
        assert!(
            types.all(Scalar::is_float),
            "the interpreter's opaque helpers take and give floats"
        );
        let args = Vec::from_iter(args.iter().zip(params).map(|(bits, ty)| decode(*bits, ty)));
        let results = (self.helpers)(&opaque.name, &args).into_iter();
        let results = results.zip(&opaque.results);
        results.map(|(x, ty)| encode(x, *ty)).collect()
    }

    fn call(
        &mut self,
        call: &Call,
        span: SourceSpan,
        ty: Scalar,
        args: &[u64],
    ) -> Result<Vec<u64>, Stop> {
        let lowered;
        let callee = match &self.executable.outlined {
            Some(cold) => match cold.iter().find(|(name, _)| *name == call.name) {
                Some((_, callee)) => callee,
                None => return fault("a library function is neither inlined nor listed as cold"),
            },
            None => {
                let entry = self.library.entry((call.name.clone(), ty));
                lowered = Rc::clone(entry.or_insert_with(|| library::lowered(&call.name, ty)));
                &*lowered
            }
        };
        let peak = self.peak;
        let mut outcome = self.block(&mut Frame::new(callee, args), &callee.body);
        self.peak = peak;
        if let Err(Stop::Failed { line, .. }) = &mut outcome {
            *line = span.map_or(0, |span| span.start().line as u32);
        }
        outcome
    }

    fn serial_loop(
        &mut self,
        frame: &mut Frame<'_>,
        repeat: &SerialLoop,
        args: &[u64],
    ) -> Result<Vec<u64>, Stop> {
        let mut state = args[1..].to_vec();
        for index in 0..args[0] {
            frame.values[repeat.index.index()] = index;
            frame.define(&repeat.state, &state);
            state = self.block(frame, &repeat.body)?;
            if state.remove(0) != 1 {
                break;
            }
        }
        Ok(state)
    }

    /// Runs a short loop's iterations backwards, so that a sum is rounded otherwise than by a serial loop, as
    /// it is on every back end.
    fn parallel_loop(
        &mut self,
        frame: &mut Frame<'_>,
        sweep: &ParallelLoop,
        count: u64,
        results: &[Value],
    ) -> Result<Vec<u64>, Stop> {
        let types = results.iter().map(|result| frame.function.ty(*result));
        let reducers = Vec::from_iter(sweep.reducers.iter().zip(types));
        let mut totals = Vec::from_iter(reducers.iter().map(|(by, ty)| by.identity(*ty)));
        let mut lowest_failure = None;
        self.memory.begin_parallel_loop();
        // A count from wild data may be huge, and then only an early failure ends the loop in time.
        let is_short = count <= 1000;
        for step in 0..count {
            if !is_short && lowest_failure.is_some() {
                break;
            }
            let index = if is_short { count - 1 - step } else { step };
            self.memory.begin_iteration();
            frame.values[sweep.index.index()] = index;
            match self.block(frame, &sweep.body) {
                Ok(terms) => {
                    for ((total, term), (by, ty)) in totals.iter_mut().zip(terms).zip(&reducers) {
                        *total = apply(by.op(), &[*total, term], *ty, *ty);
                    }
                }
                Err(failure @ Stop::Failed { .. }) => lowest_failure = Some(failure),
                Err(stop) => return Err(stop),
            }
        }
        self.memory.end_parallel_loop();
        lowest_failure.map_or(Ok(totals), Err)
    }
}
