//! A result in our own memory, for a library such as JAX that gives out no array to be written.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::Arc;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::dlpack::{DataType, Device, Legacy, Managed, Tensor, VERSION};
use crate::buffer::Allocation;
use crate::call::ElementType;
use crate::error::Error;
use crate::export::dynamic::Array;
use crate::shape::standard_strides;

/// JAX copies an array that is less aligned than this, in bytes.
const ALIGNMENT: usize = 64;

/// An array for a library's `from_dlpack` to take, once all the work on it is done.
#[pyclass(frozen, module = "fused_kernel", name = "Result")]
pub(super) struct Lender(Arc<Storage>);

struct Storage {
    /// It frees the memory.
    _owner: Box<dyn Send + Sync>,
    address: usize,
    device: Device,
    dtype: DataType,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

impl Lender {
    /// Allocates it, and gives the uninitialised array too. The shape's bytes can be addressed.
    pub(super) fn new(
        ty: ElementType,
        shape: &[usize],
        device: Device,
    ) -> Result<(Self, Array), Error> {
        let bytes = shape.iter().product::<usize>() * ty.size();
        let (address, owner): (_, Box<dyn Send + Sync>) = match device {
            #[cfg(feature = "cuda")]
            _ if device != Device::CPU => {
                let memory = super::stream::DeviceAllocation::new(device, bytes)?;
                (memory.address(), Box::new(memory))
            }
            _ => {
                let memory = Allocation::new(bytes, ALIGNMENT, false)?;
                (memory.address(), Box::new(memory))
            }
        };
        let array = Array {
            ty,
            address,
            shape: shape.into(),
            strides: standard_strides(shape),
        };
        let storage = Storage {
            _owner: owner,
            address: address.expose_provenance(),
            device,
            dtype: DataType::of(ty),
            shape: shape.iter().map(|&len| len as i64).collect(),
            strides: array.strides.iter().map(|&it| it as i64).collect(),
        };
        Ok((Self(Arc::new(storage)), array))
    }
}

#[pymethods]
impl Lender {
    fn __dlpack_device__(&self) -> (i32, i32) {
        (self.0.device.kind, self.0.device.id)
    }

    /// No stream has to wait for it, and as its only user the consumer needs no copy.
    #[pyo3(signature = (*, max_version = None, **_others))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        max_version: Option<(u32, u32)>,
        _others: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        match max_version {
            Some((1.., _)) => capsule::<Managed>(py, &self.0),
            _ => capsule::<Legacy>(py, &self.0),
        }
    }
}

/// One of DLPack's two tensors that have a deleter. Ours are boxed, and their context is an `Arc<Storage>`.
trait Deletable: Sized {
    const NAME: &CStr;

    fn new(tensor: Tensor, context: *mut c_void) -> Self;

    fn context(&self) -> *mut c_void;
}

impl Deletable for Managed {
    const NAME: &CStr = Self::CAPSULE;

    fn new(tensor: Tensor, context: *mut c_void) -> Self {
        Self {
            version: VERSION,
            context,
            deleter: Some(delete),
            flags: 0,
            tensor,
        }
    }

    fn context(&self) -> *mut c_void {
        self.context
    }
}

impl Deletable for Legacy {
    const NAME: &CStr = Self::CAPSULE;

    fn new(tensor: Tensor, context: *mut c_void) -> Self {
        Self {
            tensor,
            context,
            deleter: Some(delete),
        }
    }

    fn context(&self) -> *mut c_void {
        self.context
    }
}

/// # Safety
/// [`capsule`] made the tensor, which is not used again.
unsafe extern "C" fn delete<T: Deletable>(tensor: *mut T) {
    // SAFETY: the caller's promise.
    drop(unsafe { Arc::from_raw(Box::from_raw(tensor).context().cast::<Storage>()) });
}

fn capsule<'py, T: Deletable>(
    py: Python<'py>,
    storage: &Arc<Storage>,
) -> PyResult<Bound<'py, PyAny>> {
    unsafe extern "C" fn destroy<T: Deletable>(capsule: *mut ffi::PyObject) {
        // SAFETY: a consumer that takes the tensor renames the capsule.
        unsafe {
            if ffi::PyCapsule_IsValid(capsule, T::NAME.as_ptr()) != 0 {
                delete::<T>(ffi::PyCapsule_GetPointer(capsule, T::NAME.as_ptr()).cast());
            }
        }
    }
    let tensor = Tensor {
        data: ptr::with_exposed_provenance_mut(storage.address),
        device: storage.device,
        ndim: storage.shape.len() as i32,
        dtype: storage.dtype,
        shape: storage.shape.as_ptr(),
        strides: storage.strides.as_ptr(),
        byte_offset: 0,
    };
    let context = Arc::into_raw(Arc::clone(storage)).cast_mut().cast();
    let tensor = Box::into_raw(Box::new(T::new(tensor, context)));
    // SAFETY: the name is static, and the capsule owns the tensor unless it could not be made.
    unsafe {
        let capsule = ffi::PyCapsule_New(tensor.cast(), T::NAME.as_ptr(), Some(destroy::<T>));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete(tensor))
    }
}
