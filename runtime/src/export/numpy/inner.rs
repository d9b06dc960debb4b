//! The function that NumPy calls, with or without the GIL.
//!
//! It uses the raw API, since PyO3 cannot know that NumPy has released a GIL which PyO3 took.

use pyo3::ffi;

use crate::abi::DType;
use crate::error::Error;
use crate::export::convention::{Extras, UfuncLoop};
use crate::export::exception::class_of;
use crate::export::guard::{Fault, c_string, guarded};
use crate::export::view::ByteView;

pub(super) type InnerLoop =
    unsafe extern "C" fn(*const *mut u8, *const isize, *const isize, *const UfuncLoop);

/// NumPy keeps the GIL during a loop of up to this many elements, however long their rows are.
const FEW_ELEMENTS: isize = 500;
/// About a millisecond, in the unit of `Kernel::cost`. Less is not worth a wait for the GIL.
const LONG_WORK: u64 = 1 << 26;

/// # Safety
/// NumPy calls it for the loop that it was registered with.
pub(super) unsafe extern "C" fn inner_loop(
    args: *const *mut u8,
    dimensions: *const isize,
    steps: *const isize,
    data: *const UfuncLoop,
) {
    // SAFETY: the loop was leaked, and NumPy follows its own convention.
    unsafe {
        let inner = &*data;
        let run = || {
            guarded(inner.kernel.name, || {
                let views = inner.views(args, dimensions, steps)?;
                refuse_negative_sizes(inner, &views)?;
                let (seed, index) = Default::default();
                inner.run(
                    &views,
                    &Extras {
                        seed,
                        index,
                        positions: 1,
                    },
                )
            })
        };
        let lengths = std::slice::from_raw_parts(dimensions, 1 + inner.dims.len());
        let outcome = match lengths[0] <= FEW_ELEMENTS && work(inner, lengths) >= LONG_WORK {
            true => without_gil(run),
            false => run(),
        };
        if let Err(fault) = outcome {
            raise(&fault);
        }
    }
}

/// # Safety
/// The inputs may be read.
unsafe fn refuse_negative_sizes(of: &UfuncLoop, views: &[Option<ByteView>]) -> Result<(), Error> {
    for (slot, view) in of.slots.iter().zip(views) {
        let sizes = view
            .as_ref()
            .filter(|_| slot.reads && slot.ty.dtype == DType::Usize);
        // SAFETY: the slot is an input, and so may be read.
        if sizes.is_some_and(|view| isize::from_ne_bytes(unsafe { view.any_bits() }) < 0) {
            let name = of.operand(slot).name;
            return Err(of.kernel.error(
                Error::Argument,
                format_args!("`{name}` must not be negative"),
            ));
        }
    }
    Ok(())
}

fn work(of: &UfuncLoop, lengths: &[isize]) -> u64 {
    let row = lengths[1..].iter().max().map_or(0, |&len| len as usize);
    // Even a row without arithmetic has to be read.
    let each = of
        .kernel
        .cost_at(row)
        .saturating_add((row as u64).saturating_mul(8));
    each.saturating_mul(lengths[0] as u64)
}

/// # Safety
/// The interpreter is running, and `run` neither unwinds nor uses it.
unsafe fn without_gil<R>(run: impl FnOnce() -> R) -> R {
    // SAFETY: each call is paired with its inverse. The stable API can only tell whether this
    // thread has the GIL by taking it.
    unsafe {
        let state = ffi::PyGILState_Ensure();
        if state == ffi::PyGILState_STATE::PyGILState_UNLOCKED {
            ffi::PyGILState_Release(state);
            return run();
        }
        let thread = ffi::PyEval_SaveThread();
        let result = run();
        ffi::PyEval_RestoreThread(thread);
        ffi::PyGILState_Release(state);
        result
    }
}

/// # Safety
/// The interpreter is running.
#[cold]
unsafe fn raise(fault: &Fault) {
    // SAFETY: the built-in classes never change, and the rest is done with the GIL.
    unsafe {
        let (class, text) = match fault {
            Fault::Panic(text) => (ffi::PyExc_RuntimeError, text.clone()),
            // The index is one in this piece of the arrays, which means nothing to the user.
            Fault::Error(Error::Failed {
                kernel,
                cause,
                file,
                line,
                kind,
                ..
            }) => (
                class_of(*kind),
                format!("kernel `{kernel}` failed: {cause} ({file}:{line})"),
            ),
            Fault::Error(error @ Error::OutOfMemory { .. }) => {
                (ffi::PyExc_MemoryError, error.to_string())
            }
            Fault::Error(error) => (ffi::PyExc_ValueError, error.to_string()),
        };
        let state = ffi::PyGILState_Ensure();
        // NumPy goes on to the other pieces, whose failures must not replace the first.
        if ffi::PyErr_Occurred().is_null() {
            ffi::PyErr_SetString(class, c_string(&text).as_ptr());
        }
        ffi::PyGILState_Release(state);
    }
}
