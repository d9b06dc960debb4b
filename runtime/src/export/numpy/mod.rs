//! Kernels as NumPy's universal functions, in a PyO3 module. It needs the `numpy` feature.

mod api;
mod inner;
mod sizes;

use pyo3::exceptions::{PyAttributeError, PyTypeError};
use pyo3::types::{PyAnyMethods, PyModule, PyModuleMethods};
use pyo3::{Bound, IntoPyObject, IntoPyObjectExt, PyAny, PyResult, Python};

use super::convention::{Dim, Options, UfuncLoop};
use super::{Described, Description};
use crate::abi::{Addressing, Operand, Role};

type Identity = Box<dyn for<'py> FnOnce(Python<'py>) -> PyResult<Bound<'py, PyAny>>>;

/// Makes a kernel a `numpy.ufunc`: a generalised one, if it has rows, whole arrays or `[T; N]` axes.
///
/// It has a loop for each choice of `types(..)`, and one for `storage(f16)`. Its docstring is the
/// doc comment. A `&mut` parameter is an input and also an output, so `out=` updates it in place.
///
/// ```no_run
/// use fused_kernel::numpy::Ufunc;
/// use fused_kernel::prelude::*;
/// use pyo3::prelude::*;
///
/// /// The length of a vector, which `reduce` extends to any number of components.
/// #[fused_kernel(types(Real = [f32, f64]))]
/// fn length(x: Real, y: Real) -> Real {
///     x.hypot(y)
/// }
///
/// // This is the body of a `#[pymodule]`.
/// fn kernels(module: &Bound<'_, PyModule>) -> PyResult<()> {
///     Ufunc::of::<length>().identity(0).add_to(module)
/// }
/// ```
#[must_use = "nothing is exported until `add_to` is called"]
pub struct Ufunc<'a> {
    description: Description,
    name: &'a str,
    identity: Option<Identity>,
    absent: Vec<&'a str>,
}

impl<'a> Ufunc<'a> {
    /// The ufunc of this `#[fused_kernel]` function, under the same name.
    pub fn of<Kernel: Described>() -> Self {
        let description = Kernel::description();
        Self {
            description,
            name: description.variants[0].name,
            identity: None,
            absent: Vec::new(),
        }
    }

    /// Gives it another name.
    pub fn name(mut self, name: &'a str) -> Self {
        self.name = name;
        self
    }

    /// Sets the value from which `reduce` starts. As for any ufunc, this also tells NumPy that the
    /// order of the elements does not matter, so that it may reduce several axes at once.
    pub fn identity(mut self, value: impl for<'py> IntoPyObject<'py> + 'static) -> Self {
        self.identity = Some(Box::new(|py| value.into_bound_py_any(py)));
        self
    }

    /// Leaves out an `Option` parameter. A ufunc has no optional inputs, so the others are required.
    pub fn absent(mut self, parameter: &'a str) -> Self {
        self.absent.push(parameter);
        self
    }

    /// Makes the ufunc, and adds it to the module, through which it is pickled.
    ///
    /// # Errors
    /// An `ImportError` without NumPy. A `TypeError` that gives the reason, if the kernel takes an
    /// `Rng`, an index, a shared output or a struct, needs `bf16`, or has no input or no output, or if an option does not fit it.
    pub fn add_to(self, module: &Bound<'_, PyModule>) -> PyResult<()> {
        let loops = self.loops();
        if let Err(reason) = self.check(&loops) {
            let kernel = self.description.variants[0].name;
            let message = format!("kernel `{kernel}` cannot be a ufunc: {reason}");
            return Err(PyTypeError::new_err(message));
        }
        let (py, first) = (module.py(), &loops[0]);
        let names = first.describe([", ", " -> "], |slot| first.operand(slot).name.to_owned());
        let computed = computed_dims(first);
        let doc = format!(
            "{}\n\nArguments: {names}{computed}",
            self.description.documentation()
        );
        let identity = self.identity.map(|identity| identity(py)).transpose()?;
        let ufunc = api::new_ufunc(py, self.name, doc.trim_start(), identity, loops)?;
        if !computed.is_empty() {
            // SAFETY: the ufunc has just been made.
            unsafe { sizes::install(&ufunc) }?;
        }
        // Otherwise pickle takes any module that has imported it, which a worker may not have.
        match ufunc.setattr("__module__", module.name()?) {
            // Before NumPy 2.2, ufuncs take no attributes.
            Err(error) if error.is_instance_of::<PyAttributeError>(py) => {}
            set => set.and_then(|()| ufunc.setattr("__qualname__", self.name))?,
        }
        module.add(self.name, ufunc)
    }

    /// Those whose types NumPy has, narrowest first: it takes the first that the inputs fit.
    fn loops(&self) -> Vec<UfuncLoop> {
        let Description {
            variants, storage, ..
        } = self.description;
        let storages = [None].into_iter().chain(storage.iter().copied().map(Some));
        let loops = storages.flat_map(|storage| {
            let options = Options {
                storage,
                splits_updates: true,
                absent: &self.absent,
            };
            variants
                .iter()
                .map(move |kernel| UfuncLoop::new(kernel, options))
        });
        let mut loops: Vec<_> = loops.filter(|each| api::types(each).is_some()).collect();
        loops.sort_by_cached_key(api::types);
        loops.dedup_by_key(|each| api::types(each));
        loops
    }

    fn check(&self, loops: &[UfuncLoop]) -> Result<(), String> {
        let kernel = self.description.variants[0];
        let is_optional = |name: &str| kernel.operands.iter().any(|o| o.optional && o.name == name);
        if let Some(name) = self.absent.iter().find(|name| !is_optional(name)) {
            return Err(format!("it has no `Option` parameter named `{name}`"));
        }
        kernel.operands.iter().try_for_each(check_operand)?;
        let Some(first) = loops.first() else {
            return Err("NumPy has no `bf16`; use `f32` with `storage(f16, bf16)`".to_owned());
        };
        let inputs = first.slots.iter().filter(|slot| slot.reads).count();
        let outputs = first.slots.len() - inputs;
        let reason = if kernel.random {
            "its random numbers depend on each element's index, which NumPy does not tell a loop; take them as an input"
        } else if inputs == 0 || outputs == 0 {
            "a ufunc needs an input and an output"
        } else if self.identity.is_some() && (inputs, outputs, first.dims.len()) != (2, 1, 0) {
            "an identity is for `reduce`, which needs two inputs, one output and no core dimension"
        } else {
            return Ok(());
        };
        Err(reason.to_owned())
    }
}

fn check_operand(operand: &Operand) -> Result<(), String> {
    let name = operand.name;
    Err(match (operand.addressing, operand.role, operand.record) {
        (_, Role::Scratch, _) => return Ok(()),
        (Addressing::Index, ..) => format!(
            "`{name}` is an index, and NumPy does not tell a loop where its elements lie; take the coordinates as inputs, or loop over core dimensions"
        ),
        (_, Role::Shared(_), _) => format!(
            "every element writes `{name}`, but a ufunc's outputs have a part for each element; take the elements as a row, and make `{name}` an `#[out]` row"
        ),
        (.., Some(record)) => format!(
            "`{name}` has the type `{}`, and a ufunc's arrays hold only numbers; export a kernel that takes the fields, and calls this one",
            record.name
        ),
        _ => return Ok(()),
    })
}

/// A line of the docstring for each core dimension whose length follows from the others.
fn computed_dims(of: &UfuncLoop) -> String {
    let is_computed = |dim: &Dim| {
        of.kernel
            .computed_dims
            .iter()
            .any(|it| *dim == Dim::Core(it.0))
    };
    let named = of.identifiers().into_iter().enumerate();
    let computed = named.filter(|(position, _)| is_computed(&of.dims[*position]));
    let lines = computed.map(|(position, name)| {
        format!("\nThe core dimension {name} is {}.", of.dim_name(position))
    });
    lines.collect()
}

impl std::fmt::Debug for Ufunc<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Ufunc")
            .field("name", &self.name)
            .field("absent", &self.absent)
            .finish_non_exhaustive()
    }
}
