//! The passes, from the front end's IR to what the back ends emit.

mod bounds;
mod builder;
mod control;
mod dependence;
mod evaluate;
mod fill;
mod fold;
mod form_combines;
mod fuse;
mod gather;
mod grad;
mod keep;
mod prune;
mod redirect;
mod registers;
mod relax;
mod schedule;
mod simplify;
mod sink;
mod stage;
mod sums;

use self::builder::{Builder, Stage};
pub(crate) use self::grad::{Obstacle, signature as gradient_signature};
use self::simplify::simplify;
use crate::ir::{Function, Kind, Level};
use crate::library;
use crate::lower::Lowered;
use crate::program::Program;
use crate::signature::Signature;

/// Is shown the function after each pass, with the pass's name.
pub(crate) type Observer<'a> = &'a dyn Fn(&str, &Function, &Signature);

/// A function on its way through the passes.
#[derive(Clone)]
struct Pipeline<'a> {
    function: Function,
    signature: Signature,
    #[cfg_attr(
        not(feature = "testing"),
        expect(dead_code, reason = "the verifier reads it")
    )]
    level: Level,
    observer: Observer<'a>,
}

impl<'a> Pipeline<'a> {
    fn new(function: &Function, signature: &Signature, observer: Observer<'a>) -> Self {
        let pipeline = Self {
            function: function.clone(),
            signature: signature.clone(),
            level: Level::High,
            observer,
        };
        pipeline.passed("lower");
        pipeline
    }

    fn run(&mut self, name: &str, pass: impl FnOnce(Function, &mut Signature) -> Function) {
        self.function = pass(std::mem::take(&mut self.function), &mut self.signature);
        self.passed(name);
    }

    fn passed(&self, name: &str) {
        (self.observer)(name, &self.function, &self.signature);
        #[cfg(feature = "testing")]
        if let Err(problem) = crate::ir::verify(&self.function, &self.signature, self.level) {
            panic!("invalid IR after `{name}`: {problem}");
        }
    }

    fn for_back_end(mut self, on_gpu: bool) -> Function {
        self.level = Level::Inlined;
        self.run("inline", |function, signature| {
            let mut builder = Builder::new(Stage::Expanded, signature);
            builder.on_gpu = on_gpu;
            simplify::copy(&function, builder)
        });
        self.level = Level::Legal;
        self.run("legalize", |f, s| simplify(&f, s, Stage::Registers));
        self.function
    }
}

pub(crate) fn forward(lowered: &Lowered, observer: Observer) -> Program {
    let mut pipeline = Pipeline::new(&lowered.function, &lowered.signature, observer);
    pipeline.run("simplify", |f, s| simplify(&f, s, Stage::Source));
    finish(pipeline, lowered)
}

/// The gradient by the operands `inputs`.
pub(crate) fn backward(
    lowered: &Lowered,
    inputs: &[usize],
    observer: Observer,
) -> Result<Program, Obstacle> {
    let mut pipeline = Pipeline::new(&lowered.function, &lowered.signature, observer);
    // A loop is judged by its simplified body, so those to unroll are found in a second round.
    for _ in 0..2 {
        pipeline.run("simplify", |function, signature| {
            let mut builder = Builder::new(Stage::Source, signature);
            builder.differentiates = true;
            simplify::copy(&function, builder)
        });
    }
    pipeline.run("form_combines", |f, _| form_combines::form_combines(f));
    let (function, signature) = grad::differentiate(
        pipeline.function,
        &lowered.signature,
        inputs,
        &lowered.opaques,
    )?;
    (pipeline.function, pipeline.signature) = (prune::prune(function), signature);
    pipeline.passed("differentiate");
    Ok(Program {
        is_summed: true,
        ..finish(pipeline, lowered)
    })
}

fn finish(mut p: Pipeline, lowered: &Lowered) -> Program {
    let fast_math = lowered.fast_math;
    p.run("simplify", |f, s| simplify(&f, s, Stage::Source));
    if fast_math {
        p.run("contract", |f, _| relax::rearrange(f));
    }
    p.run("zero_init", |f, s| fill::zero_init(f, s));
    p.run("promote_narrow", stage::promote_narrow);
    p.run("sink", |f, _| sink::sink(f));
    p.run("parallelize", |f, s| schedule::schedule(f, s, fast_math));
    p.run("merge_accumulates", |f, s| {
        gather::gather(&f, s).map_or(f, |all| simplify(&all, s, Stage::Source))
    });
    p.run("fuse_loops", |f, _| fuse::fuse(f));
    if fast_math {
        p.run("approximate", |f, _| relax::approximate(f));
    }
    let (signature, gpu) = (p.signature.clone(), p.clone());
    let function = gpu.for_back_end(true);
    let mut differs = fast_math;
    p.run("reuse_across_loops", |f, s| {
        keep::keep_results(&f, s)
            .inspect(|_| differs = true)
            .unwrap_or(f)
    });
    let mut program = Program {
        function,
        cpu: differs.then(|| p.for_back_end(false)),
        signature,
        constants: lowered.constants.clone(),
        opaques: lowered.opaques.clone(),
        ..Program::default()
    };
    list_failures_and_calls(&mut program);
    program
}

/// Numbers the failures, and gathers the library functions that are still called.
fn list_failures_and_calls(
    Program {
        signature,
        function,
        cpu,
        failures,
        cold,
        ..
    }: &mut Program,
) {
    for Function { values, body, .. } in [function].into_iter().chain(cpu) {
        body.edit(&mut |block| {
            for inst in &mut block.insts {
                match &mut inst.kind {
                    Kind::Check(failure) => {
                        failure.code = failures.len() as u32 + 1;
                        failures.push(failure.clone());
                    }
                    Kind::Call(call) if cold.iter().all(|(name, _)| *name != call.name) => {
                        let callee = library::lowered(&call.name, values[inst.args[0].index()].ty);
                        let pipeline = Pipeline::new(&callee, signature, &|_, _, _| {});
                        cold.push((call.name.clone(), pipeline.for_back_end(true)));
                    }
                    _ => {}
                }
            }
        });
    }
}
