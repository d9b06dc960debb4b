//! What PyTorch needs beyond DLPack: autograd, tracing, version counters, lazy negation, freed storage and its threads.
//!
//! A call that autograd records, or that a compiler traces, goes through the Python files in this
//! folder. They are loaded when the first tensor arrives.

mod interface;
mod threads;

use std::ffi::CString;

use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyTuple};

pub(super) use self::interface::{interface, result_types};
use super::call::Results;
use super::callable::Callable;
use super::dlpack::{Device, TYPES, type_number};
use super::library::{Class, Library};
use super::signature::{Arguments, present};
use super::{Subject, scalars};
use crate::call::ElementType;
use crate::cpu::Threads;
use crate::export::dynamic::Array;
use crate::shape::footprint::reach;
use crate::shape::standard_strides;

/// The package's modules, each after those that it imports.
const SOURCES: [(&str, &str); 6] = [
    ("interface", include_str!("interface.py")),
    ("state", include_str!("state.py")),
    ("recording", include_str!("recording.py")),
    ("shapes", include_str!("shapes.py")),
    ("overload", include_str!("overload.py")),
    ("operation", include_str!("operation.py")),
];

/// The Python functions that calls need.
pub(super) struct PyTorch {
    current_mode: Py<PyAny>,
    record_call: Py<PyAny>,
    trace_call: Py<PyAny>,
    operation_of: Py<PyAny>,
    increment_version: Py<PyAny>,
    empty_on_cpu: Py<PyAny>,
    /// One for each of [`TYPES`].
    dtypes: Vec<Py<PyAny>>,
}

/// What PyTorch must do about a call. These are the numbers that `current_mode` gives.
const NOTHING: u8 = 0;
const RECORD_IF_REQUIRED: u8 = 1;
const RECORD: u8 = 2;
const TRACE: u8 = 3;

impl PyTorch {
    pub(super) fn get(py: Python<'_>) -> PyResult<&'static Self> {
        static LOADED: PyOnceLock<PyTorch> = PyOnceLock::new();
        // Each extension module has its own copy of this crate, which may be of another version.
        LOADED.get_or_try_init(py, || {
            Self::load(py, &format!("_fused_kernel_{:p}", &LOADED))
        })
    }

    fn load(py: Python<'_>, package: &str) -> PyResult<Self> {
        let torch = py.import("torch")?;
        let execute = |name: String, file: &str, source: &str| {
            let file = CString::new(format!("fused_kernel/pytorch/{file}.py"))?;
            PyModule::from_code(py, &CString::new(source)?, &file, &CString::new(name)?)
        };
        let root = execute(package.to_owned(), "__init__", include_str!("__init__.py"))?;
        for (name, source) in SOURCES {
            root.add(name, execute(format!("{package}.{name}"), name, source)?)?;
        }
        let function = |module: &str, name: &str| root.getattr(module)?.getattr(name);
        let (parallel_for, count) = function("state", "thread_functions")?.call0()?.extract()?;
        // SAFETY: those are the addresses of the two functions, in a library that is never unloaded.
        unsafe { threads::link(parallel_for, count) };
        let dtypes = TYPES.iter().map(|it| Ok(torch.getattr(it.2)?.unbind()));
        let graph = py.import("torch.autograd.graph")?;
        Ok(Self {
            current_mode: function("state", "current_mode")?.unbind(),
            record_call: function("recording", "record_call")?.unbind(),
            trace_call: function("operation", "trace_call")?.unbind(),
            operation_of: function("operation", "operation_of")?.unbind(),
            increment_version: graph.getattr("increment_version")?.unbind(),
            empty_on_cpu: function("state", "empty_on_cpu")?.unbind(),
            dtypes: dtypes.collect::<PyResult<_>>()?,
        })
    }

    /// The threads of PyTorch's own operations.
    pub(super) fn threads(&self) -> Threads<'static> {
        threads::TEAM
    }

    /// A new tensor on the device of `like`, which is `device`.
    pub(super) fn empty<'py>(
        &self,
        like: &Bound<'py, PyAny>,
        (ty, shape, device): (ElementType, &[usize], Device),
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = like.py();
        let (lens, dtype) = (PyTuple::new(py, shape)?, &self.dtypes[type_number(ty)]);
        if device == Device::CPU {
            let strides = PyTuple::new(py, standard_strides(shape))?;
            return self.empty_on_cpu.bind(py).call1((lens, strides, dtype));
        }
        let keywords = [(intern!(py, "dtype"), dtype)].into_py_dict(py)?;
        like.call_method(intern!(py, "new_empty"), (lens,), Some(&keywords))
    }

    /// Bumps a tensor's version counter, by which autograd finds that a saved value has changed.
    pub(super) fn count_update(&self, tensor: &Bound<'_, PyAny>) -> PyResult<()> {
        let increment = self.increment_version.bind(tensor.py());
        increment.call1((tensor,)).map(drop)
    }

    pub(super) fn operation<'py>(
        &self,
        function: &Bound<'py, Callable>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.operation_of.bind(function.py()).call1((function,))
    }
}

/// Refuses a tensor that reaches past the end of its storage, which DLPack does not show. A storage
/// can be resized under its tensors, as FSDP does to free a parameter.
pub(super) fn check_storage(
    tensor: &Bound<'_, PyAny>,
    array: &Array,
    subject: Subject<'_>,
) -> PyResult<()> {
    let (py, size) = (tensor.py(), array.ty.size());
    let axes = array.shape.iter().zip(&array.strides);
    let bytes = reach(axes.map(|(&len, &stride)| (len, stride)), size, size);
    if bytes.is_empty() {
        return Ok(());
    }
    let offset: i64 = (tensor.call_method0(intern!(py, "storage_offset"))?).extract()?;
    let storage = tensor.call_method0(intern!(py, "untyped_storage"))?;
    let held: i64 = storage.call_method0(intern!(py, "nbytes"))?.extract()?;
    let needed = i128::from(offset) * size as i128 + bytes.end;
    if needed > held.into() {
        return Err(subject.error::<PyValueError>(format_args!(
            "needs {needed} bytes of its storage, which has been resized to {held}"
        )));
    }
    Ok(())
}

/// A copy of a tensor whose memory lacks a pending negation or conjugation, which DLPack does not show.
pub(super) fn resolved<'py>(
    tensor: &Bound<'py, PyAny>,
    ty: ElementType,
    is_written: bool,
    subject: Subject<'_>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let py = tensor.py();
    let has = |bit| tensor.call_method0(bit)?.is_truthy();
    if !(has(intern!(py, "is_neg"))? || (ty.complex && has(intern!(py, "is_conj"))?)) {
        return Ok(None);
    }
    if is_written {
        return Err(subject.error::<PyValueError>(
            "is written, but has its negative or conjugate bit set; pass a clone",
        ));
    }
    let copy = tensor.call_method0("resolve_conj")?;
    copy.call_method0("resolve_neg").map(Some)
}

/// Hands the call to PyTorch and gives its results, if PyTorch must record or trace it.
pub(super) fn divert<'py>(
    function: &Bound<'py, Callable>,
    arguments: &Arguments<'py>,
) -> PyResult<Option<Results<'py>>> {
    let (py, signature) = (function.py(), &function.get().signature);
    let out = arguments
        .out
        .as_ref()
        .map(scalars::items)
        .unwrap_or_default();
    let objects = arguments
        .like
        .iter()
        .chain(arguments.passed.iter().flatten());
    let (mut mode, mut leads) = (None, None);
    for object in objects.chain(&out) {
        let class = Class::of(object)?;
        leads = leads.or(class.map(Class::is_pytorch));
        let Some(Library::PyTorch { is_subclass }) = class.map(|it| it.library) else {
            continue;
        };
        let before = match mode {
            Some(mode) => mode,
            None => PyTorch::get(py)?.current_mode.bind(py).call0()?.extract()?,
        };
        let is = |attribute| object.getattr(attribute)?.is_truthy();
        mode = Some(match before {
            _ if is_subclass || is(intern!(py, "is_meta"))? => TRACE,
            RECORD_IF_REQUIRED if is(intern!(py, "requires_grad"))? => RECORD,
            _ => before,
        });
    }
    let (route, reason) = match mode.unwrap_or(NOTHING) {
        RECORD => (
            &PyTorch::get(py)?.record_call,
            "records this call's gradient",
        ),
        TRACE => (&PyTorch::get(py)?.trace_call, "traces this call"),
        _ => return Ok(None),
    };
    let option = |number: usize| signature.subject(&signature.names[signature.positional + number]);
    if !out.is_empty() {
        let complaint = format_args!("cannot be given where PyTorch {reason}");
        return Err(option(0).error::<PyRuntimeError>(complaint));
    }
    if leads != Some(true) {
        let complaint = format_args!("or the first array must be a tensor, since PyTorch {reason}");
        return Err(option(1).error::<PyTypeError>(complaint));
    }
    let passed = PyTuple::new(py, &arguments.passed)?;
    let results = (route.bind(py)).call1((function, passed, &arguments.like, &arguments.only))?;
    Ok(Some(
        results.cast::<PyTuple>()?.iter().map(present).collect(),
    ))
}
