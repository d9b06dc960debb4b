//! Keeps from a foreign caller what it must not see: panics, and floating-point flags.

use std::any::Any;
use std::ffi::c_int;
use std::panic::{self, AssertUnwindSafe};

use crate::error::{Error, panic_message};

/// Why a loop did not succeed.
pub(super) enum Fault {
    Error(Error),
    /// An opaque helper panicked. This is the text to show.
    Panic(String),
}

unsafe extern "C" {
    safe fn fetestexcept(flags: c_int) -> c_int;
    safe fn feclearexcept(flags: c_int) -> c_int;
}

/// `FE_ALL_EXCEPT` differs between platforms, whose C libraries all mask with it.
const ALL_FLAGS: c_int = -1;

/// Miri and WebAssembly have no flags, and `wasm32-unknown-unknown` has no C library to link those functions from.
const HAS_FLAGS: bool = !cfg!(any(miri, target_family = "wasm"));

/// The floating-point flags that are raised.
fn flags() -> c_int {
    if HAS_FLAGS {
        fetestexcept(ALL_FLAGS)
    } else {
        0
    }
}

pub(super) fn guarded(kernel: &str, run: impl FnOnce() -> Result<(), Error>) -> Result<(), Fault> {
    let before = flags();
    let outcome = panic::catch_unwind(AssertUnwindSafe(run));
    // Padding and untaken branches raise flags that the function itself would not.
    let raised = flags() & !before;
    if HAS_FLAGS && raised != 0 {
        feclearexcept(raised);
    }
    match outcome {
        Ok(result) => result.map_err(Fault::Error),
        Err(payload) => Err(Fault::Panic(describe(kernel, payload))),
    }
}

#[cold]
fn describe(kernel: &str, payload: Box<dyn Any + Send>) -> String {
    match panic_message(&*payload) {
        Some(message) => format!("kernel `{kernel}` panicked: {message}"),
        None => {
            // Dropping a value of an unknown type could panic again.
            std::mem::forget(payload);
            format!("kernel `{kernel}` panicked")
        }
    }
}

/// The text for a C caller, who would stop at a NUL.
pub(super) fn c_string(text: &str) -> std::ffi::CString {
    std::ffi::CString::new(text.replace('\0', " ")).unwrap_or_default()
}
