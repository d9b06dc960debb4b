//! The Python exception for each way in which a kernel can fail.

use pyo3::ffi;

use crate::abi::FailureKind;

/// The exception that Python raises for the same mistake.
pub(super) fn class_of(kind: FailureKind) -> *mut ffi::PyObject {
    // SAFETY: the built-in classes never change.
    unsafe {
        match kind {
            FailureKind::DivisionByZero => ffi::PyExc_ZeroDivisionError,
            FailureKind::Overflow => ffi::PyExc_OverflowError,
            FailureKind::OutOfBounds => ffi::PyExc_IndexError,
            FailureKind::Other => ffi::PyExc_ValueError,
        }
    }
}
