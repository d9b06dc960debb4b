//! A [`Var`] as a shared output. The call updates its elements in place, and it then stands for the call's result.

use std::ptr;

use super::graph::Tensor;
use super::{Taped, Var};
use crate::abi::{Kernel, Operand};
use crate::args::{ArrayMemory, SharedOutput};
use crate::call::{Arg, ArgKind, Storable};
use crate::error::Error;

impl<T: Storable, M: ArrayMemory> SharedOutput<Taped<M>, T> for &mut Var<T, M> {
    fn output(&mut self) -> Arg<'_, Taped<M>> {
        let tensor = ptr::from_mut(&mut self.tensor).cast();
        // SAFETY: a tape reads only the address, which is that of a tensor that it may change.
        unsafe { Arg::dense(ArgKind::Unique, T::ERASED, tensor, 0) }
    }
}

/// The tensor behind an argument, if that is a shared output.
///
/// # Safety
/// This is called once for the argument.
pub(super) unsafe fn tensor<'a, M: ArrayMemory>(
    arg: &Arg<'a, Taped<M>>,
) -> Option<&'a mut Tensor<M>> {
    // SAFETY: only `output` makes a unique argument in a tape's memory, from a tensor that it borrows for `'a`.
    (arg.kind() == ArgKind::Unique).then(|| unsafe { &mut *arg.address().cast() })
}

/// Readies a shared output for writing.
pub(super) fn claim<M: ArrayMemory>(
    kernel: &Kernel,
    operand: &Operand,
    tensor: &mut Tensor<M>,
) -> Result<(), Error> {
    let is_variable = tensor
        .source
        .as_ref()
        .is_some_and(|source| source.node.is_variable());
    let problem = if is_variable {
        "is a variable, whose gradient would be lost; add it to the result instead"
    } else if !tensor.elements.is_whole() || !tensor.elements.end_leases() {
        "is a view, or has a clone or a view; give the call an array of its own"
    } else {
        return Ok(());
    };
    let message = format_args!("the shared output `{}` {problem}", operand.name);
    Err(kernel.error(Error::Argument, message))
}
