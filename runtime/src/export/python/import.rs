//! Borrows the memory of a Python array, through DLPack.

use std::mem::MaybeUninit;
use std::{ptr, slice};

use pyo3::exceptions::{PyBufferError, PyException, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;
use pyo3::{ffi, intern};

use super::Subject;
use super::dlpack::{Device, Legacy, Managed, Tensor, VERSION};
use super::library::{Class, Library};
use crate::export::dynamic::Array;
use crate::shape::{List, ToList, checked_len, standard_strides};

/// Keeps an array's memory alive.
pub(super) enum Loan<'py> {
    /// The array itself; or a capsule that is never marked as taken, so that its own destructor releases the tensor.
    Object(#[expect(dead_code, reason = "it is only dropped")] Bound<'py, PyAny>),
    Managed(*mut Managed),
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        if let Self::Managed(managed) = *self {
            // SAFETY: the loan owns the tensor, and every version has its deleter in this place.
            unsafe { (*managed).deleter.map(|delete| delete(managed)) };
        }
    }
}

/// An array, and where it lies.
pub(super) struct Imported<'py> {
    pub(super) array: Array,
    pub(super) device: Device,
    pub(super) loan: Loan<'py>,
}

/// Borrows an array of this class. If it `is_written`, its library must say that it may be.
pub(super) fn import<'py>(
    object: &Bound<'py, PyAny>,
    class: Class,
    is_written: bool,
    subject: Subject<'_>,
) -> PyResult<Imported<'py>> {
    let (py, mut view) = (object.py(), MaybeUninit::uninit());
    let (loan, tensor, flags) = borrow(object, class, &mut view).map_err(|cause| {
        if !cause.is_instance_of::<PyException>(py) {
            return cause;
        }
        let reason = cause.value(py).to_string();
        let reason = reason.lines().next().unwrap_or_default();
        let error =
            subject.error::<PyTypeError>(format_args!("cannot be taken through DLPack: {reason}"));
        error.set_cause(py, Some(cause));
        error
    })?;
    let hindrance = match flags {
        _ if !is_written => None,
        _ if class.library == Library::Jax => Some("JAX's arrays are immutable"),
        None => Some("its library has no DLPack 1.0, and so cannot say that it may be"),
        Some(flags) if flags & Managed::READ_ONLY != 0 => Some("it is read-only"),
        Some(flags) if flags & Managed::IS_COPIED != 0 => Some("its library lends only a copy"),
        Some(_) => None,
    };
    if let Some(hindrance) = hindrance {
        return Err(subject.error::<PyValueError>(format_args!("is written, but {hindrance}")));
    }
    // SAFETY: the loan keeps the tensor alive, and its library vouches for it.
    let (array, device) = unsafe { describe(&*tensor, subject) }?;
    Ok(Imported {
        array,
        device,
        loan,
    })
}

/// The loan, its tensor, which may be in `view`, and its flags if its version has any.
fn borrow<'py>(
    object: &Bound<'py, PyAny>,
    class: Class,
    view: &mut MaybeUninit<Tensor>,
) -> PyResult<(Loan<'py>, *const Tensor, Option<u64>)> {
    // A view is cheaper, but has no flags and keeps nothing alive. PyTorch's tensors need neither.
    let view_of = class.exchange.and_then(|api| api.view_of_object);
    if let Some(view_of) = view_of.filter(|_| class.is_pytorch()) {
        // SAFETY: the function is that of the object's class.
        return match unsafe { view_of(object.as_ptr(), view.as_mut_ptr()) } {
            0 => Ok((Loan::Object(object.clone()), view.as_ptr(), Some(0))),
            _ => Err(PyErr::fetch(object.py())),
        };
    }
    let mut managed = ptr::null_mut::<Managed>();
    let loan = if let Some(api) = class.exchange {
        // SAFETY: the functions are those of the object's class.
        if unsafe { (api.from_object)(object.as_ptr(), &raw mut managed) } != 0 {
            return Err(PyErr::fetch(object.py()));
        }
        Loan::Managed(managed)
    } else {
        let capsule = capsule_of(object)?;
        if let Some(legacy) = contents::<Legacy>(&capsule, Legacy::CAPSULE) {
            // SAFETY: a capsule of that name holds such a tensor.
            let tensor = unsafe { &raw const (*legacy).tensor };
            return Ok((Loan::Object(capsule), tensor, None));
        }
        managed = contents(&capsule, Managed::CAPSULE)
            .ok_or_else(|| PyBufferError::new_err("`__dlpack__` gave no unused capsule"))?;
        Loan::Object(capsule)
    };
    // SAFETY: the loan keeps it alive. Every version starts with its number.
    unsafe {
        match (*managed).version.major {
            major if major == VERSION.major => {
                Ok((loan, &raw const (*managed).tensor, Some((*managed).flags)))
            }
            major => Err(PyBufferError::new_err(format!(
                "its version {major} is unknown"
            ))),
        }
    }
}

/// Calls `__dlpack__`. With no stream given, a GPU's library orders its work before the default stream's.
fn capsule_of<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    static KEYWORDS: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = object.py();
    let keywords = KEYWORDS.get_or_try_init(py, || {
        let keywords = PyDict::new(py);
        keywords.set_item(intern!(py, "stream"), py.None())?;
        keywords.set_item(intern!(py, "max_version"), (VERSION.major, VERSION.minor))?;
        PyResult::Ok(keywords.unbind())
    })?;
    let method = intern!(py, "__dlpack__");
    match object.call_method(method, (), Some(keywords.bind(py))) {
        // That is how the protocol recognises a library from before version 1.0.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => object.call_method0(method),
        capsule => capsule,
    }
}

/// The pointer in an object, if that is a capsule of this name.
pub(super) fn contents<T>(object: &Bound<'_, PyAny>, name: &std::ffi::CStr) -> Option<*mut T> {
    let (object, name) = (object.as_ptr(), name.as_ptr());
    // SAFETY: the first function takes any object, and the second cannot fail after it.
    unsafe {
        (ffi::PyCapsule_IsValid(object, name) != 0)
            .then(|| ffi::PyCapsule_GetPointer(object, name).cast())
    }
}

/// # Safety
/// The shape, and the strides unless they are null, have an entry for each axis.
unsafe fn describe(tensor: &Tensor, subject: Subject<'_>) -> PyResult<(Array, Device)> {
    let Some(ty) = tensor.dtype.element() else {
        let complaint = format_args!("has a type that no kernel takes: {:?}", tensor.dtype);
        return Err(subject.error::<PyTypeError>(complaint));
    };
    let Some(device) = tensor.device.processor() else {
        let complaint = format_args!("is on {}, where kernels do not run", tensor.device);
        return Err(subject.error::<PyValueError>(complaint));
    };
    let entries = |first: *const i64| match tensor.ndim {
        ..=0 => &[],
        // SAFETY: the caller's promise.
        rank => unsafe { slice::from_raw_parts(first, rank as usize) },
    };
    let lens = entries(tensor.shape).iter();
    let shape: List<_> = (lens.map(|&len| usize::try_from(len).unwrap_or(usize::MAX))).to_list();
    let strides = if tensor.strides.is_null() {
        checked_len(&shape, ty.size())?;
        standard_strides(&shape)
    } else {
        (entries(tensor.strides).iter().map(|&it| it as isize)).to_list()
    };
    let array = Array {
        ty,
        address: tensor.data.wrapping_add(tensor.byte_offset as usize),
        shape,
        strides,
    };
    Ok((array, device))
}
