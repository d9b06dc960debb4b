//! The Python object of a kernel, or of its gradient.

use pyo3::exceptions::{PyAttributeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::call::{self, Results};
use super::docstring::docstring;
use super::pytorch::{self, PyTorch};
use super::signature::{Arguments, Signature, present};

/// A compiled kernel, which takes numbers and DLPack arrays.
#[pyclass(frozen, dict, weakref, module = "fused_kernel", name = "Function")]
pub(super) struct Callable {
    /// Its path in its module.
    name: String,
    pub(super) signature: Signature,
    vjp: Option<Py<Self>>,
}

impl Callable {
    pub(super) fn new(
        module: &Bound<'_, PyModule>,
        name: String,
        signature: Signature,
        summary: &str,
        vjp: Option<Py<Self>>,
    ) -> PyResult<Py<Self>> {
        let attributes = [
            ("__doc__", docstring(summary, &signature)),
            ("__module__", module.name()?.to_string()),
            ("__name__", name.rsplit('.').take(1).collect()),
            ("__qualname__", name.clone()),
        ];
        let this = Self {
            name,
            signature,
            vjp,
        };
        let this = Bound::new(module.py(), this)?;
        (attributes.into_iter()).try_for_each(|(name, value)| this.setattr(name, value))?;
        Ok(this.unbind())
    }

    /// The arguments of the hidden methods, which take each cotangent by itself.
    fn flat<'py>(&self, passed: &Bound<'py, PyTuple>) -> PyResult<Arguments<'py>> {
        if passed.len() != self.signature.parameters.len() {
            return Err(PyValueError::new_err("each parameter needs an argument"));
        }
        Ok(Arguments {
            passed: passed.iter().map(present).collect(),
            ..Arguments::default()
        })
    }
}

#[pymethods]
impl Callable {
    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let arguments = this.get().signature.bind(args, kwargs)?;
        let mut results = call::dispatch(this, &arguments)?;
        match results.len() {
            0 | 1 => Ok(results.pop().flatten()),
            _ => Ok(Some(tuple(this.py(), results)?.into_any())),
        }
    }

    /// The function that gives the gradients. It takes the inputs, and then the cotangent.
    #[getter]
    fn vjp(&self, py: Python<'_>) -> PyResult<Py<Self>> {
        let message = || format!("`{}` has no gradient; see the `grad` option", self.name);
        let vjp = self.vjp.as_ref().map(|vjp| vjp.clone_ref(py));
        vjp.ok_or_else(|| PyAttributeError::new_err(message()))
    }

    /// The kernel as a `torch.library` operation, which `torch.compile` and `torch.export` can trace.
    fn torch_op<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        PyTorch::get(this.py())?.operation(this)
    }

    #[getter(__signature__)]
    fn inspected<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.signature.inspected(py)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!("<kernel {}{}>", self.name, self.inspected(py)?))
    }

    /// Pickles it as its name.
    fn __reduce__(&self) -> &str {
        &self.name
    }

    /// For the Python code in `pytorch/`: a call that always gives a tuple.
    fn _dispatch<'py>(
        this: &Bound<'py, Self>,
        passed: &Bound<'py, PyTuple>,
        only: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let arguments = Arguments {
            only,
            ..this.get().flat(passed)?
        };
        tuple(this.py(), call::dispatch(this, &arguments)?)
    }

    /// The same, where PyTorch has no need to see the call.
    fn _run<'py>(
        &self,
        passed: &Bound<'py, PyTuple>,
        out: Option<Bound<'py, PyAny>>,
        like: Option<Bound<'py, PyAny>>,
        only: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let arguments = Arguments {
            out,
            like,
            only,
            ..self.flat(passed)?
        };
        let py = passed.py();
        tuple(py, call::run(py, &self.signature, &arguments)?)
    }

    /// What `pytorch/interface.py` is made from.
    fn _interface<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        pytorch::interface(py, &self.signature)
    }

    /// The names of the results' types, given for each parameter a number, the name of its array's type, or `None`.
    fn _result_types(&self, passed: &Bound<'_, PyTuple>) -> PyResult<Vec<&'static str>> {
        pytorch::result_types(&self.signature, &self.flat(passed)?.passed)
    }
}

fn tuple<'py>(py: Python<'py>, results: Results<'py>) -> PyResult<Bound<'py, PyTuple>> {
    PyTuple::new(py, results)
}
