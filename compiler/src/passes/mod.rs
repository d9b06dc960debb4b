//! The passes, from the front end's IR to what the back ends emit.

mod bounds;
mod builder;
mod control;
mod dependence;
mod evaluate;
mod fill;
mod fold;
mod fuse;
mod gather;
mod grad;
mod keep;
mod prune;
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
use crate::ir::{Function, Kind};
use crate::library;
use crate::lower::Lowered;
use crate::program::Program;
use crate::signature::Signature;

pub(crate) fn forward(lowered: &Lowered) -> Program {
    let function = simplify(&lowered.function, &lowered.signature, Stage::Source);
    finish(function, lowered.signature.clone(), lowered)
}

/// The gradient by the operands `inputs`.
pub(crate) fn backward(lowered: &Lowered, inputs: &[usize]) -> Result<Program, Obstacle> {
    let prepare = |function: &Function| {
        let mut builder = Builder::new(Stage::Source, &lowered.signature);
        builder.differentiates = true;
        simplify::copy(function, builder)
    };
    // A loop is judged by its simplified body, so those to unroll are found in a second round.
    let function = prepare(&prepare(&lowered.function));
    let (function, signature) =
        grad::differentiate(function, &lowered.signature, inputs, &lowered.opaques)?;
    Ok(Program {
        is_summed: true,
        ..finish(prune::prune(function), signature, lowered)
    })
}

fn finish(function: Function, mut signature: Signature, lowered: &Lowered) -> Program {
    let if_fast = |pass: fn(Function) -> Function, function| {
        if lowered.fast_math {
            pass(function)
        } else {
            function
        }
    };
    let function = simplify(&function, &signature, Stage::Source);
    let function = if_fast(relax::rearrange, function);
    let function = fill::fill_outputs(function, &signature);
    let function = stage::stage_narrow_rows(function, &mut signature);
    let function = sink::sink(function);
    let function = schedule::schedule(function, &signature, lowered.fast_math);
    let gathered = gather::gather(&function, &signature);
    let function = gathered.map_or(function, |all| simplify(&all, &signature, Stage::Source));
    let function = fuse::fuse(function);
    let function = if_fast(relax::approximate, function);
    let cpu = keep::keep_results(&function, &signature)
        .or_else(|| lowered.fast_math.then(|| function.clone()));
    let mut program = Program {
        function: for_back_end(&function, &signature, true),
        cpu: cpu.map(|function| for_back_end(&function, &signature, false)),
        signature,
        constants: lowered.constants.clone(),
        opaques: lowered.opaques.clone(),
        ..Program::default()
    };
    list_failures_and_calls(&mut program);
    program
}

fn for_back_end(function: &Function, signature: &Signature, on_gpu: bool) -> Function {
    let mut builder = Builder::new(Stage::Expanded, signature);
    builder.on_gpu = on_gpu;
    simplify(
        &simplify::copy(function, builder),
        signature,
        Stage::Registers,
    )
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
                        cold.push((call.name.clone(), for_back_end(&callee, signature, true)));
                    }
                    _ => {}
                }
            }
        });
    }
}
