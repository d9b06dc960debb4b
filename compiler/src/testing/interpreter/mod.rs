//! An interpreter for the IR, with which tests run a kernel without rustc.
//!
//! It runs the front end's IR and the final IR alike, for one element or row, and stops at whatever
//! breaks a rule of the IR: see [`Stop::Fault`]. It shares no arithmetic with the passes.

mod arithmetic;
mod machine;
mod memory;
#[cfg(test)]
mod tests;
mod widen;

use std::sync::Arc;

use super::last_function;
use crate::ir::{
    Addressing, Constant, Function, Opaque, Program, Reducer, Role, Scalar, Signature,
};

/// A kernel's functions, for one choice of its `types(..)`.
pub struct Variant {
    /// The function as the front end left it.
    pub reference: Executable,
    /// The same with every float in `f64`, for finite differences.
    pub widened: Executable,
    /// Whether the kernel has a float that is narrower than `f64`.
    pub has_narrow_floats: bool,
    /// The final function, and any that the CPU has of its own.
    pub forward: Vec<Executable>,
    /// The same for the gradient. Empty without the `grad` option.
    pub gradient: Vec<Executable>,
    /// The same for the `jvp` option.
    pub jvp: Vec<Executable>,
    /// The same for the `jacobian` option.
    pub jacobian: Vec<Executable>,
    /// The same for the `combine` option.
    pub combiner: Vec<Executable>,
    /// Whether the kernel has that option.
    pub fast_math: bool,
}

/// A function that the interpreter can run.
#[derive(Clone)]
pub struct Executable {
    /// Which of a kernel's functions this is, for messages.
    pub name: String,
    function: Function,
    /// For the CPU's interior function, what finds the elements that it may run.
    bounds: Option<Function>,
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
    /// The name of the type of each scalar in one element.
    pub scalars: Vec<&'static str>,
    /// For a struct or an enum, the bits of each of those scalars in a gradient that is zero.
    pub record_zero: Option<Vec<u64>>,
    /// Whether it holds the element's coordinates.
    pub is_index: bool,
    /// Whether it is an output that keeps what it held, and that other elements may write too.
    pub is_shared: bool,
    /// Whether it is such an output that is added to.
    pub is_summed: bool,
    /// Whether each two scalars are a complex number.
    pub is_complex: bool,
    /// The number of scalars.
    pub len: usize,
    /// Whether the function reads the values that it starts with.
    pub is_input: bool,
    /// Whether the function writes it.
    pub is_output: bool,
    /// Whether it may be absent.
    pub is_optional: bool,
    /// For a gradient, the position of the parameter that it is the gradient of.
    pub gradient_of: Option<usize>,
    /// For a tangent, that of its parameter; for a part of a Jacobian, that of its input.
    pub tangent_of: Option<usize>,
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
    /// It is an interior function, and leaves this element to the whole one.
    NotInterior,
}

impl Variant {
    /// Sets whether this thread's gradients keep so few states that short loops need checkpoints.
    pub fn use_tiny_storage(is_tiny: bool) {
        crate::autodiff::reverse::IS_STORAGE_TINY.set(is_tiny);
    }

    /// Compiles the last marked function in `text`. Helpers come before their callers.
    pub fn compile(text: &str) -> syn::Result<Vec<Self>> {
        let (kernel, lowered) = crate::driver::kernel(&last_function(text)?)?;
        let variants = kernel.variants.into_iter().zip(lowered);
        let variants = variants.map(|(variant, lowered)| {
            let reference = Executable {
                name: "the front end's function".to_owned(),
                function: lowered.function,
                bounds: None,
                signature: lowered.signature,
                constants: lowered.constants,
                opaques: lowered.opaques,
                outlined: None,
            };
            let mut types = reference.function.values.iter().map(|value| value.ty);
            Self {
                forward: Executable::each_of(Some(variant.forward), "function"),
                gradient: Executable::each_of(variant.vjp, "gradient"),
                jvp: Executable::each_of(variant.jvp, "jvp"),
                jacobian: Executable::each_of(variant.jacobian, "Jacobian"),
                combiner: Executable::each_of(variant.combiner, "combiner"),
                fast_math: lowered.fast_math,
                has_narrow_floats: types.any(|ty| ty.is_float() && ty != Scalar::F64),
                widened: widen::widened(reference.clone()),
                reference,
            }
        });
        Ok(variants.collect())
    }
}

impl Executable {
    fn each_of(program: Option<Program>, noun: &str) -> Vec<Self> {
        let Some(program) = program else {
            return Vec::new();
        };
        let (interior, bounds) = program.interior.map(|it| (it.function, it.bounds)).unzip();
        let functions = [
            ("final", Some(program.function), None),
            ("CPU's", program.cpu, None),
            ("interior", interior, bounds),
        ];
        let executables = functions
            .into_iter()
            .filter_map(|(adjective, function, bounds)| {
                Some(Self {
                    name: format!("the {adjective} {noun}"),
                    function: function?,
                    bounds,
                    signature: program.signature.clone(),
                    constants: program.constants.clone(),
                    opaques: program.opaques.clone(),
                    outlined: Some(program.outlined.clone()),
                })
            });
        executables.collect()
    }

    /// The number of core dimensions. The lengths that are given for computed ones are ignored.
    pub fn dims(&self) -> usize {
        self.signature.dims.len()
    }

    /// The length of every core dimension. `None` if a computed one overflows or divides by zero.
    fn lengths(&self, given: &[usize]) -> Option<Vec<usize>> {
        let dims = &self.signature.dims;
        let mut known = Vec::from_iter(given.iter().map(|len| *len as u64));
        // A derivative has the kernel's dimensions, and then computed ones of its own.
        known.resize(dims.len(), 0);
        let lengths = dims.iter().zip(&known).map(|(dim, len)| match &dim.expr {
            Some(expr) => expr.evaluate(&known).map(|len| len as usize),
            None => Some(*len as usize),
        });
        lengths.collect()
    }

    /// The parameters, when the [`dims`](Self::dims) have these lengths. `None` if the call is then an error.
    pub fn parameters(&self, dims: &[usize]) -> Option<Vec<Parameter>> {
        let lengths = self.lengths(dims)?;
        let operands = self.signature.operands.iter();
        let passed = operands.filter(|operand| operand.role != Role::Scratch);
        Some(Vec::from_iter(passed.map(|operand| {
            let fields = operand.record.as_ref().map(|record| &record.fields);
            let parts = 0..fields.map_or(1, Vec::len);
            Parameter {
                name: operand.name.clone(),
                scalars: parts.map(|part| operand.scalar_of(part).name()).collect(),
                record_zero: fields.map(|fields| fields.iter().map(|field| field.zero).collect()),
                is_index: operand.addressing == Addressing::Index,
                is_shared: operand.is_shared(),
                is_summed: operand.role == Role::Shared(Some(Reducer::Add)),
                is_complex: operand.complex,
                len: memory::scalars_in(operand, &lengths),
                is_input: matches!(operand.role, Role::In | Role::InOut),
                is_output: operand.role != Role::In,
                is_optional: operand.optional,
                gradient_of: operand.gradient_of,
                tangent_of: operand.tangent_of,
            }
        })))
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
        let invalid = || Stop::Fault("the length of a dimension overflows".to_owned());
        let lengths = self.lengths(dims).ok_or_else(invalid)?;
        machine::run(self, &lengths, arguments, helpers, steps)
    }
}
