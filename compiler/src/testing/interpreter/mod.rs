//! An interpreter for the IR, with which tests run a kernel without rustc.
//!
//! It runs the front end's IR and the final IR alike, for one element or row, and stops at whatever
//! breaks a rule of the IR: see [`Stop::Fault`]. It shares no arithmetic with the passes.

mod arithmetic;
mod machine;
mod memory;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use super::last_function;
use crate::ir::{Constant, Function, Opaque, Program, Role, Signature};

/// A kernel's functions, for one choice of its `types(..)`.
pub struct Variant {
    /// The function as the front end left it.
    pub reference: Executable,
    /// The final function, and the CPU's own if it has one.
    pub forward: Vec<Executable>,
    /// The same for the gradient. Empty without the `grad` option.
    pub gradient: Vec<Executable>,
    /// Whether the kernel has that option.
    pub fast_math: bool,
}

/// A function that the interpreter can run.
pub struct Executable {
    /// Which of a kernel's functions this is, for messages.
    pub name: String,
    function: Function,
    signature: Signature,
    constants: Vec<Constant>,
    opaques: Vec<Opaque>,
    /// The library functions that final IR calls. `None` for the front end's IR, which may call any.
    outlined: Option<Vec<(Arc<str>, Function)>>,
}

/// An operand that the caller passes.
pub struct Parameter {
    /// Its name in the kernel.
    pub name: String,
    /// The name of the type of each scalar in it.
    pub scalar: &'static str,
    /// Whether each two scalars are a complex number.
    pub is_complex: bool,
    /// The number of scalars.
    pub len: usize,
    /// Whether the function uses the values that it starts with.
    pub is_input: bool,
    /// Whether the function writes it.
    pub is_output: bool,
    /// Whether it may be absent.
    pub is_optional: bool,
    /// For a gradient, the position of the parameter that it is the gradient of.
    pub gradient_of: Option<usize>,
}

/// The bits of each parameter's scalars, zero-extended and in row-major order. `None` if it is absent.
pub type Arguments = Vec<Option<Vec<u64>>>;

/// Stands in for the opaque helpers: from a helper's name and arguments to its results.
pub type OpaqueHelpers = fn(&str, &[f64]) -> Vec<f64>;

/// What a function that ran to its end leaves.
pub struct Finished {
    /// The arguments, with the outputs written.
    pub arguments: Arguments,
    /// Whether it took a float sum or product whose order is the compiler's choice.
    pub may_reorder: bool,
    /// The largest magnitude of a finite float that it computed from data, outside library calls.
    pub peak: f64,
}

/// Why a function did not run to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The kernel failed, as its Rust would panic.
    Failed {
        /// The message.
        cause: String,
        /// The line in the kernel's source.
        line: u32,
    },
    /// The IR is wrong. It reads unwritten memory, goes out of range, touches an absent operand,
    /// writes an input, leaves an output unwritten, assumes what is false, or has a parallel loop
    /// whose iterations depend on each other.
    Fault(String),
    /// It ran more instructions than it was allowed.
    OutOfSteps,
}

impl Variant {
    /// Compiles the last marked function in `text`. Helpers come before their callers.
    pub fn compile(text: &str) -> syn::Result<Vec<Self>> {
        let (kernel, lowered) = crate::driver::kernel(&last_function(text)?)?;
        let variants = kernel.variants.into_iter().zip(lowered);
        let variants = variants.map(|(variant, lowered)| Self {
            forward: Executable::each_of(variant.forward, "function"),
            gradient: Vec::from_iter(
                (variant.vjp.into_iter()).flat_map(|vjp| Executable::each_of(vjp, "gradient")),
            ),
            fast_math: lowered.fast_math,
            reference: Executable {
                name: "the front end's function".to_owned(),
                function: lowered.function,
                signature: lowered.signature,
                constants: lowered.constants,
                opaques: lowered.opaques,
                outlined: None,
            },
        });
        Ok(variants.collect())
    }
}

impl Executable {
    fn each_of(program: Program, noun: &str) -> Vec<Self> {
        let functions = [("final", Some(program.function)), ("CPU's", program.cpu)];
        let executables = functions.into_iter().filter_map(|(adjective, function)| {
            Some(Self {
                name: format!("the {adjective} {noun}"),
                function: function?,
                signature: program.signature.clone(),
                constants: program.constants.clone(),
                opaques: program.opaques.clone(),
                outlined: Some(program.outlined.clone()),
            })
        });
        executables.collect()
    }

    /// The number of core dimensions.
    pub fn dims(&self) -> usize {
        self.signature.dims.len()
    }

    /// The parameters, when the core dimensions have these lengths.
    pub fn parameters(&self, dims: &[usize]) -> Vec<Parameter> {
        let operands = self.signature.operands.iter();
        let passed = operands.filter(|operand| operand.role != Role::Scratch);
        Vec::from_iter(passed.map(|operand| Parameter {
            name: operand.name.clone(),
            scalar: operand.scalar.name(),
            is_complex: operand.complex,
            len: memory::scalars_in(operand, dims),
            is_input: operand.role != Role::Out,
            is_output: operand.role != Role::In,
            is_optional: operand.optional,
            gradient_of: operand.gradient_of,
        }))
    }

    /// Runs at most `steps` instructions. The contents of a pure output's argument are ignored.
    ///
    /// The compiler never sees the value of a named constant, so each gets an arbitrary one.
    pub fn run(
        &self,
        dims: &[usize],
        arguments: &Arguments,
        helpers: OpaqueHelpers,
        steps: u64,
    ) -> Result<Finished, Stop> {
        machine::run(self, dims, arguments, helpers, steps)
    }
}
