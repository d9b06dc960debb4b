//! The variants of a kernel and of its derivatives, which are listed once for all its calls.

#![forbid(unsafe_code)]

use super::args::Tensors;
use crate::abi::{Kernel, ProgramKind};
use crate::call::{Call, CallKind};
use crate::export::Description;
use crate::export::dynamic::Variant;

/// The variants of each program that was compiled from one function.
#[derive(Debug)]
pub struct Programs {
    forward: Vec<Variant>,
    vjp: Vec<Variant>,
    jvp: Vec<Variant>,
    jacobian: Vec<Variant>,
}

impl Programs {
    /// Those of the described kernel.
    pub fn new(description: &Description) -> Self {
        let forward = Variant::all(description);
        let derived = |program: fn(&Kernel) -> Option<&'static Kernel>| {
            let mut variants = forward.clone();
            for variant in &mut variants {
                variant.kernel = program(variant.kernel).unwrap_or(variant.kernel);
                variant.program = variant.kernel;
            }
            variants
        };
        Self {
            vjp: Variant::gradients(&forward),
            jvp: derived(|kernel| kernel.jvp),
            jacobian: derived(|kernel| kernel.jacobian),
            forward,
        }
    }

    /// The variants of the program that the call asks for.
    pub(super) fn variants(&self, call: &Call<'_, '_, Tensors>) -> &[Variant] {
        match (call.kind, call.kernel.program) {
            (CallKind::Vjp { .. }, _) => &self.vjp,
            (_, ProgramKind::Jvp) => &self.jvp,
            (_, ProgramKind::Jacobian) => &self.jacobian,
            _ => &self.forward,
        }
    }
}
