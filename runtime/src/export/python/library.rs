//! Tells which library an array is of, and allocates results in it.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::Mutex;

use pyo3::exceptions::{PyMemoryError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyFloat, PyInt, PyTuple, PyType};

use super::Subject;
use super::dlpack::{DataType, Device, ExchangeApi, TYPES, Tensor, VERSION, type_number};
use super::import::contents;
use super::pytorch::PyTorch;
use crate::call::ElementType;
use crate::error::lock;

/// The libraries that need more than DLPack says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Library {
    NumPy,
    /// A subclass, such as a fake or a distributed tensor, must see each operation on it.
    PyTorch {
        is_subclass: bool,
    },
    Jax,
    Other,
}

/// What is known of a class of arrays.
#[derive(Clone, Copy)]
pub(super) struct Class {
    pub(super) library: Library,
    pub(super) exchange: Option<&'static ExchangeApi>,
}

impl Class {
    pub(super) const NUMPY: Self = Self {
        library: Library::NumPy,
        exchange: None,
    };

    /// The object's class, if it is an array.
    pub(super) fn of(object: &Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        static KNOWN: Mutex<Vec<(Py<PyType>, Class)>> = Mutex::new(Vec::new());
        if object.is_instance_of::<PyFloat>() || object.is_instance_of::<PyInt>() {
            return Ok(None);
        }
        let address = object.get_type_ptr().cast();
        if let Some((_, class)) = lock(&KNOWN).iter().find(|it| it.0.as_ptr() == address) {
            return Ok(Some(*class));
        }
        let ty = object.get_type();
        if !ty.hasattr(intern!(object.py(), "__dlpack__"))? {
            return Ok(None);
        }
        let class = Self {
            library: library_of(&ty)?,
            exchange: exchange_api(&ty)?,
        };
        lock(&KNOWN).push((ty.unbind(), class));
        Ok(Some(class))
    }

    pub(super) fn is_pytorch(self) -> bool {
        matches!(self.library, Library::PyTorch { .. })
    }

    /// A new array of this class's library, unless that has no way to give one that may be written.
    /// `like` is an array of the class, which only NumPy can do without.
    pub(super) fn empty<'py>(
        self,
        py: Python<'py>,
        like: Option<&Bound<'py, PyAny>>,
        (ty, shape, device): (ElementType, &[usize], Device),
        subject: Subject<'_>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        match (self.library, like, self.exchange) {
            (Library::PyTorch { .. }, Some(like), _) => {
                PyTorch::get(py)?.empty(like, (ty, shape, device)).map(Some)
            }
            (Library::NumPy, ..) => numpy_empty(py, ty, shape, subject).map(Some),
            (Library::Other, _, Some(api)) => allocate(py, api, ty, shape, device).map(Some),
            _ => Ok(None),
        }
    }
}

/// It looks only at modules that are imported already, as any array's own is.
fn library_of(ty: &Bound<'_, PyType>) -> PyResult<Library> {
    let modules = ty.py().import("sys")?.getattr("modules")?;
    let named = |module: &str, name: &str| modules.get_item(module).ok()?.getattr(name).ok();
    let is_a = |module, name| named(module, name).map_or(Ok(false), |base| ty.is_subclass(&base));
    Ok(if is_a("numpy", "ndarray")? {
        Library::NumPy
    } else if is_a("torch", "Tensor")? {
        let plain = [named("torch", "Tensor"), named("torch.nn", "Parameter")];
        let is_subclass = !plain.iter().flatten().any(|class| class.is(ty));
        Library::PyTorch { is_subclass }
    } else if matches!(&*package_of(ty)?, "jax" | "jaxlib") {
        Library::Jax
    } else {
        Library::Other
    })
}

/// The top-level package that defines a class.
fn package_of(ty: &Bound<'_, PyType>) -> PyResult<String> {
    let module = ty.module()?.to_string();
    Ok(module.split('.').next().unwrap_or_default().to_owned())
}

fn exchange_api(ty: &Bound<'_, PyType>) -> PyResult<Option<&'static ExchangeApi>> {
    let capsule = ty.getattr_opt("__dlpack_c_exchange_api__")?;
    let first = capsule.and_then(|it| contents::<ExchangeApi>(&it, ExchangeApi::CAPSULE));
    let mut api = first.map_or(ptr::null(), <*mut _>::cast_const);
    // SAFETY: the tables last as long as the process, and every version starts with these two fields.
    unsafe {
        while !api.is_null() && (*api).version.major != VERSION.major {
            api = (*api).previous;
        }
        Ok(api.as_ref())
    }
}

/// The function `from_dlpack` of an array's library.
pub(super) fn from_dlpack<'py>(
    like: &Bound<'py, PyAny>,
    subject: Subject<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = like.py();
    let namespace = match like.getattr_opt(intern!(py, "__array_namespace__"))? {
        Some(method) => method.call0()?,
        None => py.import(package_of(&like.get_type())?)?.into_any(),
    };
    (namespace.getattr_opt(intern!(py, "from_dlpack"))?).ok_or_else(|| {
        subject.error::<PyTypeError>(
            "cannot be allocated, since the first array's library has no `from_dlpack`; pass `out`",
        )
    })
}

fn numpy_empty<'py>(
    py: Python<'py>,
    ty: ElementType,
    shape: &[usize],
    subject: Subject<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    static DTYPES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let (empty, number) = (EMPTY.import(py, "numpy", "empty")?, type_number(ty));
    let dtypes = DTYPES.get_or_try_init(py, || {
        let (dtype, dtypes) = (py.import("numpy")?.getattr("dtype")?, PyDict::new(py));
        for (number, it) in (TYPES.iter().enumerate()).filter(|it| it.1.2 != "bfloat16") {
            dtypes.set_item(number, dtype.call1((it.2,))?)?;
        }
        PyResult::Ok(dtypes.unbind())
    })?;
    match dtypes.bind(py).get_item(number)? {
        Some(dtype) => empty.call1((PyTuple::new(py, shape)?, dtype)),
        None => Err(subject.error::<PyTypeError>(format_args!(
            "has the type `{ty}`, which NumPy lacks; pass an array of another library as `like`"
        ))),
    }
}

/// A new array from the allocator of a class's exchange functions.
fn allocate<'py>(
    py: Python<'py>,
    api: &ExchangeApi,
    ty: ElementType,
    shape: &[usize],
    device: Device,
) -> PyResult<Bound<'py, PyAny>> {
    unsafe extern "C" fn keep(text: *mut c_void, class: *const c_char, message: *const c_char) {
        // SAFETY: the context is the string below, and the others are C strings.
        unsafe {
            let [class, message] = [class, message].map(|it| CStr::from_ptr(it).to_string_lossy());
            *text.cast::<String>() = format!("{class}: {message}");
        }
    }
    let lens = Vec::from_iter(shape.iter().map(|&len| len as i64));
    let mut prototype = Tensor {
        data: ptr::null_mut(),
        device,
        ndim: lens.len() as i32,
        dtype: DataType::of(ty),
        shape: lens.as_ptr(),
        strides: ptr::null(),
        byte_offset: 0,
    };
    let (mut managed, mut object, mut text) = (ptr::null_mut(), ptr::null_mut(), String::new());
    // SAFETY: the prototype has all that the allocator reads, and the object takes over what that gives.
    unsafe {
        let context = (&raw mut text).cast();
        if (api.allocate)(&raw mut prototype, &raw mut managed, context, keep) != 0 {
            return Err(PyMemoryError::new_err(text));
        }
        match (api.to_object)(managed, &raw mut object) {
            0 => Bound::from_owned_ptr_or_err(py, object),
            _ => Err(PyErr::fetch(py)),
        }
    }
}
