//! Kernels as Python functions on any DLPack array, in a PyO3 module. It needs the `python` feature.

mod call;
mod callable;
mod dlpack;
mod docstring;
mod import;
mod lend;
mod library;
mod pytorch;
mod scalars;
mod signature;
#[cfg(feature = "cuda")]
mod stream;

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyType;

use self::callable::Callable;
use self::signature::Signature;
use super::dynamic::{Variant, field_count};
use super::exception::class_of;
use super::{Described, Description};
use crate::abi::Kernel;
use crate::error::Error;

/// Makes a kernel a Python function, which takes the arrays of NumPy, PyTorch, JAX or any other
/// library that has DLPack, and copies none of them.
///
/// It takes the kernel's parameters by position or name, and gives results of the first array's
/// library, on that array's device. With `grad` it has the method `vjp`, and PyTorch's autograd goes
/// through it. Its method `torch_op` gives an operation that `torch.compile` can trace.
///
/// ```no_run
/// use fused_kernel::prelude::*;
/// use fused_kernel::python::Function;
/// use pyo3::prelude::*;
///
/// /// A gated activation.
/// #[fused_kernel(grad, storage(f16, bf16))]
/// fn swiglu(gate: f32, up: f32) -> f32 {
///     gate * sigmoid(gate) * up
/// }
///
/// // This is the body of a `#[pymodule]`.
/// fn kernels(module: &Bound<'_, PyModule>) -> PyResult<()> {
///     Function::of::<swiglu>().add_to(module)
/// }
/// ```
#[derive(Debug)]
#[must_use = "nothing is exported until `add_to` is called"]
pub struct Function<'a> {
    description: Description,
    name: &'a str,
}

impl<'a> Function<'a> {
    /// The function of this `#[fused_kernel]`, under the same name.
    pub fn of<Kernel: Described>() -> Self {
        let description = Kernel::description();
        let name = description.variants[0].name;
        Self { description, name }
    }

    /// Gives it another name.
    pub fn name(mut self, name: &'a str) -> Self {
        self.name = name;
        self
    }

    /// Makes the function, and adds it to the module, through which it is pickled. This imports no array library.
    ///
    /// # Errors
    /// A `TypeError` if the kernel takes or gives an enum, or a struct whose fields are not all floats of one type.
    pub fn add_to(self, module: &Bound<'_, PyModule>) -> PyResult<()> {
        let (description, variants) = (&self.description, Variant::all(&self.description));
        variants.iter().try_for_each(refuse_records)?;
        let gradients = Variant::gradients(&variants);
        let vjp = (!gradients.is_empty()).then(|| {
            let (name, signature) = (self.name, Signature::new(gradients, description.rng));
            let summary = format!(
                "The gradients of `{name}`, given a cotangent for each of its float outputs."
            );
            Callable::new(module, format!("{name}.vjp"), signature, &summary, None)
        });
        let (name, signature) = (self.name.into(), Signature::new(variants, description.rng));
        let summary = description.documentation();
        let function = Callable::new(module, name, signature, &summary, vjp.transpose()?)?;
        module.add(self.name, function)
    }
}

fn refuse_records(variant: &Variant) -> PyResult<()> {
    for operand in variant.operands() {
        if let Some(record) = operand.record.filter(|it| field_count(it).is_none()) {
            let (kernel, name, ty) = (variant.kernel.name, operand.name, record.name);
            return Err(PyTypeError::new_err(format!(
                "kernel `{kernel}` cannot be a Python function: `{name}` has the type `{ty}`, and an array of numbers can hold only a struct of floats of one type, with no padding and an alignment of at most 16 bytes; export a kernel that takes the fields, and calls this one"
            )));
        }
    }
    Ok(())
}

/// A failure is the exception that Python raises for the same mistake, and a bad argument a `ValueError`.
impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let text = error.to_string();
        match error {
            Error::Failed { kind, .. } => Python::attach(|py| {
                // SAFETY: that is a built-in class.
                let class = unsafe { PyType::from_borrowed_type_ptr(py, class_of(kind).cast()) };
                Self::from_type(class, text)
            }),
            Error::Shape(_) | Error::Argument(_) | Error::Limit(_) => PyValueError::new_err(text),
            Error::OutOfMemory { .. } => PyMemoryError::new_err(text),
            _ => PyRuntimeError::new_err(text),
        }
    }
}

/// A parameter, as an exception names it.
#[derive(Clone, Copy)]
struct Subject<'n> {
    kernel: &'static Kernel,
    name: &'n str,
}

impl Subject<'_> {
    /// An exception of class `E`. The complaint continues a sentence that starts with the name.
    #[cold]
    fn error<E: pyo3::PyTypeInfo>(self, complaint: impl std::fmt::Display) -> PyErr {
        let (kernel, name) = (self.kernel.name, self.name);
        PyErr::new::<E, _>(format!("kernel `{kernel}`: `{name}` {complaint}"))
    }

    /// The `TypeError` for an argument of the wrong class.
    #[cold]
    fn expected(self, wanted: &str, found: &Bound<'_, PyAny>) -> PyErr {
        match found.get_type().name() {
            Ok(class) => self.error::<PyTypeError>(format_args!("takes {wanted}, not `{class}`")),
            Err(error) => error,
        }
    }
}
