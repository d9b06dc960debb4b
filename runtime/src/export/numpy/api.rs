//! The one function of NumPy's C API that is needed. rust-numpy lacks it, as it lacks identities.

use std::ffi::{c_char, c_int, c_long, c_void};
use std::ptr;

use pyo3::types::{PyAnyMethods, PyCapsule, PyCapsuleMethods};
use pyo3::{Bound, PyAny, PyResult, Python, ffi};

use super::inner::{InnerLoop, inner_loop};
use crate::abi::DType;
use crate::call::ElementType;
use crate::export::convention::UfuncLoop;
use crate::export::guard::c_string;

/// `PyUFunc_FromFuncAndDataAndSignatureAndIdentity`.
type Constructor = unsafe extern "C" fn(
    functions: *const InnerLoop,
    data: *const *const UfuncLoop,
    types: *const c_char,
    loops: c_int,
    inputs: c_int,
    outputs: c_int,
    identity: c_int,
    name: *const c_char,
    doc: *const c_char,
    unused: c_int,
    signature: *const c_char,
    identity_value: *mut ffi::PyObject,
) -> *mut ffi::PyObject;

/// Its place in the table of the API, since NumPy 1.16.
const CONSTRUCTOR: usize = 42;
const NO_IDENTITY: c_int = -1;
const IDENTITY_VALUE: c_int = -3;

/// NumPy's types, each before those that it can be cast to safely.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Type {
    rank: u8,
    number: u8,
}

impl Type {
    fn of(ty: ElementType) -> Option<Self> {
        let int64 = if size_of::<c_long>() == 8 { 7 } else { 9 };
        let (rank, number) = match (ty.dtype, ty.complex) {
            (DType::Bool, _) => (0, 0),
            (DType::I8, _) => (1, 1),
            (DType::U8, _) => (2, 2),
            (DType::I16, _) => (3, 3),
            (DType::U16, _) => (4, 4),
            (DType::I32, _) => (5, 5),
            (DType::U32, _) => (6, 6),
            // NumPy's counts and indices are signed, and it would not cast them to an unsigned type.
            (DType::I64 | DType::Isize | DType::Usize, _) => (7, int64),
            (DType::U64, _) => (8, int64 + 1),
            (DType::F16, _) => (9, 23),
            (DType::F32, false) => (10, 11),
            (DType::F64, false) => (11, 12),
            (DType::F32, true) => (12, 14),
            (DType::F64, true) => (13, 15),
            (DType::Bf16, _) => return None,
        };
        Some(Self { rank, number })
    }
}

/// The type of each argument, if NumPy has them all.
pub(super) fn types(of: &UfuncLoop) -> Option<Vec<Type>> {
    of.slots.iter().map(|slot| Type::of(slot.ty)).collect()
}

/// The major and minor version of the NumPy in use.
pub(super) fn version(py: Python<'_>) -> PyResult<[u32; 2]> {
    let version: String = py.import("numpy")?.getattr("__version__")?.extract()?;
    let mut numbers = version.split('.').map_while(|part| part.parse().ok());
    Ok([(); 2].map(|()| numbers.next().unwrap_or(0)))
}

/// Makes the ufunc. `loops` is not empty, and NumPy has the types of each.
pub(super) fn new_ufunc<'py>(
    py: Python<'py>,
    name: &str,
    doc: &str,
    identity: Option<Bound<'py, PyAny>>,
    loops: Vec<UfuncLoop>,
) -> PyResult<Bound<'py, PyAny>> {
    // NumPy 2 renamed the module, and warns of its old name.
    let umath = match version(py)? {
        [0 | 1, _] => "numpy.core.umath",
        _ => "numpy._core.umath",
    };
    let api = py.import(umath)?.getattr("_UFUNC_API")?;
    let table = api.cast_into::<PyCapsule>()?.pointer_checked(None)?;
    // SAFETY: the table is static data of a library that is never unloaded, and only ever grows.
    let constructor = unsafe {
        let entry = table.cast::<*const c_void>().add(CONSTRUCTOR);
        entry.cast::<Constructor>().read()
    };

    // NumPy keeps all these pointers but the signature's, and an extension module lives for ever.
    let loops = &*loops.leak();
    let functions = vec![inner_loop as InnerLoop; loops.len()].leak();
    let data = Vec::leak(loops.iter().map(ptr::from_ref).collect());
    let numbers = loops.iter().filter_map(types).flatten();
    let numbers = Vec::leak(numbers.map(|ty| ty.number as c_char).collect());
    let [name, doc] = [name, doc].map(|text| c_string(text).into_raw());

    let first = &loops[0];
    let inputs = first.slots.iter().filter(|slot| slot.reads).count();
    let signature = (!first.dims.is_empty()).then(|| c_string(&first.signature()));
    // SAFETY: the lists have an entry for each loop, or for each of its arguments. NumPy takes its
    // own reference to the identity, and returns a new one or sets an exception.
    unsafe {
        let ufunc = constructor(
            functions.as_ptr(),
            data.as_ptr(),
            numbers.as_ptr(),
            loops.len() as c_int,
            inputs as c_int,
            (first.slots.len() - inputs) as c_int,
            identity.as_ref().map_or(NO_IDENTITY, |_| IDENTITY_VALUE),
            name,
            doc,
            0,
            signature.as_ref().map_or(ptr::null(), |text| text.as_ptr()),
            identity.as_ref().map_or(ptr::null_mut(), Bound::as_ptr),
        );
        Bound::from_owned_ptr_or_err(py, ufunc)
    }
}
