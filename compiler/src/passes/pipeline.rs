//! Runs passes over a function, and at the end lists what the finished program refers to.

use crate::ir::{Function, Inst, InstKind, IrLevel, Program, Signature};
use crate::lower::library;
use crate::rewrite::{Rewrite, rewrite};

/// Is shown the function after each pass, with the pass's name.
pub(crate) type Observer<'a> = &'a dyn Fn(&str, &Function, &Signature);

/// A function on its way through the passes.
#[derive(Clone)]
pub(super) struct Pipeline<'a> {
    pub(super) function: Function,
    pub(super) signature: Signature,
    /// The rules that the verifier holds the next pass's result to.
    pub(super) level: IrLevel,
    pub(super) observer: Observer<'a>,
    /// Follows each pass's name, to tell a fork's passes from the original's.
    suffix: &'a str,
}

impl<'a> Pipeline<'a> {
    pub(super) fn new(function: Function, signature: Signature, observer: Observer<'a>) -> Self {
        let mut p = Self::resume(function, signature, observer, "");
        p.run("lower", |function, _| function);
        p
    }

    /// For a function that the observer has seen.
    pub(super) fn resume(
        function: Function,
        signature: Signature,
        observer: Observer<'a>,
        suffix: &'a str,
    ) -> Self {
        Self {
            function,
            signature,
            level: IrLevel::High,
            observer,
            suffix,
        }
    }

    pub(super) fn fork(&self, suffix: &'a str) -> Self {
        Self {
            suffix,
            ..self.clone()
        }
    }

    pub(super) fn try_run<E>(
        &mut self,
        name: &str,
        pass: impl FnOnce(Function, &mut Signature) -> Result<Function, E>,
    ) -> Result<(), E> {
        self.function = pass(std::mem::take(&mut self.function), &mut self.signature)?;
        (self.observer)(
            &[name, self.suffix].concat(),
            &self.function,
            &self.signature,
        );
        #[cfg(feature = "testing")]
        if let Err(problem) = crate::ir::verify(&self.function, &self.signature, self.level) {
            panic!("invalid IR after `{name}`: {problem}");
        }
        Ok(())
    }

    pub(super) fn run(
        &mut self,
        name: &str,
        pass: impl FnOnce(Function, &mut Signature) -> Function,
    ) {
        let Ok(()) = self.try_run::<std::convert::Infallible>(name, |f, s| Ok(pass(f, s)));
    }

    pub(super) fn rewrite(&mut self, name: &str, rule: &dyn Rewrite) {
        self.run(name, |f, signature| rewrite(&f, signature, rule));
    }

    /// Skips the pass, which would copy the whole function, unless it `applies` to some instruction.
    pub(super) fn rewrite_if(
        &mut self,
        applies: fn(&Inst) -> bool,
        name: &str,
        rule: &dyn Rewrite,
    ) {
        if self.function.body.contains(&applies) {
            self.rewrite(name, rule);
        }
    }
}

/// Numbers the program's failures, and adds the library functions that it still calls, each taken through `compile`.
pub(super) fn link(mut program: Program, compile: fn(Pipeline) -> Function) -> Program {
    for function in [&mut program.function].into_iter().chain(&mut program.cpu) {
        function.replace_each(&mut |function, insts, mut inst| {
            match &mut inst.kind {
                InstKind::Check(failure) => {
                    failure.code = program.failures.len() as u32 + 1;
                    program.failures.push((failure.clone(), inst.span));
                }
                InstKind::Call(call)
                    if program.outlined.iter().all(|(name, _)| *name != call.name) =>
                {
                    let callee =
                        Function::clone(&library::lowered(&call.name, function.ty(inst.args[0])));
                    let p = Pipeline::new(callee, Signature::default(), &|_, _, _| {});
                    program.outlined.push((call.name.clone(), compile(p)));
                }
                _ => {}
            }
            insts.push(inst);
        });
    }
    let mut functions = Vec::from_iter([&mut program.function].into_iter().chain(&mut program.cpu));
    program.signature.arrange_scratch(&mut functions);
    program
}
