//! Tells where a plain function panicked, without printing it.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    /// `Some` while a panic is expected.
    static LINE: Cell<Option<Option<u32>>> = const { Cell::new(None) };
}

pub(crate) fn install_hook() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| match LINE.get() {
        Some(_) => LINE.set(Some(
            info.location()
                .filter(|at| at.file().ends_with("plain.rs"))
                .map(|at| at.line()),
        )),
        None => usual(info),
    }));
}

/// Catches a panic. The error has its line if that is in the kernel's file, and not in a library.
pub(crate) fn line_of(run: impl FnOnce()) -> Result<(), Option<u32>> {
    LINE.set(Some(None));
    let result = panic::catch_unwind(AssertUnwindSafe(run));
    let line = LINE.take().flatten();
    result.map_err(|_| line)
}
