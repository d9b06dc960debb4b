//! Tells NumPy the lengths of core dimensions that follow from others, so that it can allocate outputs.

use std::ffi::{c_int, c_void};

use pyo3::{Bound, PyAny, PyResult, ffi};

use super::api;
use crate::export::convention::{Dim, UfuncLoop};
use crate::export::guard::c_string;

type ProcessCoreDims = unsafe extern "C" fn(*mut UfuncObject, *mut isize) -> c_int;

/// `PyUFuncObject`, as NumPy's public header has it since 2.1. Later versions only add fields.
#[repr(C)]
struct UfuncObject {
    head: ffi::PyObject,
    nin_to_identity: [c_int; 4],
    functions: *const c_void,
    data: *const *const UfuncLoop,
    ntypes_to_reserved1: [c_int; 2],
    name_to_userloops: [*const c_void; 6],
    core_enabled_to_core_num_dim_ix: [c_int; 2],
    core_num_dims_to_op_flags: [*const c_void; 9],
    iter_flags: u32,
    core_dim_sizes_to_loops: [*const c_void; 5],
    process_core_dims_func: Option<ProcessCoreDims>,
}

/// Makes the ufunc compute its own dimensions. Before NumPy 2.1 that is not possible, and callers pass `out=`.
///
/// # Safety
/// The ufunc comes from `new_ufunc`, and is not yet in use.
pub(super) unsafe fn install(ufunc: &Bound<'_, PyAny>) -> PyResult<()> {
    if api::version(ufunc.py())? >= [2, 1] {
        // SAFETY: the object has that field in this version, and NumPy lets its maker set it.
        unsafe {
            (*ufunc.as_ptr().cast::<UfuncObject>()).process_core_dims_func = Some(process_core_dims)
        };
    }
    Ok(())
}

/// Fills in the sizes that are -1. The loop checks those that the caller's outputs give.
///
/// # Safety
/// NumPy calls it with the GIL, for a ufunc that [`install`] was given, with a size for each distinct dimension.
unsafe extern "C" fn process_core_dims(ufunc: *mut UfuncObject, sizes: *mut isize) -> c_int {
    // SAFETY: the ufunc has a loop, which was leaked, and all its loops have the same dimensions.
    let (inner, sizes) = unsafe {
        let inner = &**(*ufunc).data;
        (
            inner,
            std::slice::from_raw_parts_mut(sizes, inner.dims.len()),
        )
    };
    let (kernel, mut lens) = (inner.kernel, vec![0; inner.kernel.dims.len()]);
    let is_computed = |dim: usize| kernel.computed_dims.iter().any(|it| it.0 == dim);
    for (dim, &size) in inner.dims.iter().zip(&*sizes) {
        match (*dim, usize::try_from(size)) {
            (Dim::Core(dim), Ok(len)) => lens[dim] = len,
            // NumPy reports that no argument gives it.
            (Dim::Core(dim), Err(_)) if !is_computed(dim) => return 0,
            _ => {}
        }
    }
    for (dim, expr) in kernel.computed_dims {
        let position = inner.dims.iter().position(|it| *it == Dim::Core(*dim));
        let Some(size) = position.map(|at| &mut sizes[at]).filter(|size| **size < 0) else {
            continue;
        };
        let Some(len) = expr
            .evaluate(&lens)
            .and_then(|len| isize::try_from(len).ok())
        else {
            let (kernel, name) = (kernel.name, kernel.dims[*dim]);
            let text = format!(
                "kernel `{kernel}`: core dimension `{name}` is negative, overflows or divides by zero"
            );
            // SAFETY: this thread has the GIL, and the built-in classes never change.
            unsafe { ffi::PyErr_SetString(ffi::PyExc_ValueError, c_string(&text).as_ptr()) };
            return -1;
        };
        *size = len;
    }
    0
}
