//! The passes, from the front end's IR to what the back ends emit.

mod bounds;
mod builder;
mod control;
mod dependence;
mod evaluate;
mod fill;
mod fold;
mod prune;
mod registers;
mod schedule;
mod simplify;
mod stage;
mod sums;

use std::sync::Arc;

use self::builder::Stage;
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

fn finish(function: Function, mut signature: Signature, lowered: &Lowered) -> Program {
    let function = simplify(&function, &signature, Stage::Source);
    let function = fill::fill_outputs(function, &signature);
    let function = stage::stage_narrow_rows(function, &mut signature);
    let function = schedule::schedule(function, &signature);
    let function = for_back_ends(&function, &signature);
    package(function, signature, lowered)
}

fn for_back_ends(function: &Function, signature: &Signature) -> Function {
    let function = simplify(function, signature, Stage::Expanded);
    simplify(&function, signature, Stage::Registers)
}

/// Numbers the failures, and gathers the library functions that are still called.
fn package(mut function: Function, signature: Signature, lowered: &Lowered) -> Program {
    let (mut failures, mut cold) = (Vec::new(), Vec::<(Arc<str>, Function)>::new());
    function.body.edit(&mut |block| {
        for inst in &mut block.insts {
            match &mut inst.kind {
                Kind::Check(failure) => {
                    failure.code = failures.len() as u32 + 1;
                    failures.push(failure.clone());
                }
                Kind::Call(call) if cold.iter().all(|(name, _)| *name != call.name) => {
                    let callee =
                        library::lowered(&call.name, function.values[inst.args[0].index()].ty);
                    cold.push((call.name.clone(), for_back_ends(&callee, &signature)));
                }
                _ => {}
            }
        }
    });
    Program {
        signature,
        function,
        failures,
        constants: lowered.constants.clone(),
        opaques: lowered.opaques.clone(),
        cold,
    }
}
