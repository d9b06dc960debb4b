//! What a test calls to steer the loaded driver.

use crate::{Counter, Setting};
use libloading::Library;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::{CStr, CString, c_char};

/// Makes this driver the process's `libcuda.so`, whatever the library path holds.
///
/// Call it before anything else opens a driver.
///
/// # Panics
/// If the shared library is neither beside the running executable nor in `deps` below it.
pub fn install() -> TestDriver {
    let exe = std::env::current_exe().expect("the executable has a path");
    let name = format!("{DLL_PREFIX}fused_test_driver{DLL_SUFFIX}");
    let path = [
        exe.with_file_name("deps").join(&name),
        exe.with_file_name(&name),
    ]
    .into_iter()
    .find(|path| path.exists())
    .unwrap_or_else(|| panic!("{name} is not beside {}", exe.display()));
    // SAFETY: the library is this crate, which has no initialisers.
    let _library = unsafe { Library::new(&path) }.expect("the test driver loads");
    TestDriver::loaded().expect("another CUDA driver was loaded first")
}

/// The controls of the loaded test driver. Each acts on the calling thread alone.
#[derive(Clone, Copy, Debug)]
pub struct TestDriver {
    set: extern "C" fn(Setting, u64) -> u64,
    count: extern "C" fn(Counter) -> u64,
    count_into: unsafe extern "C" fn(*const c_char),
    message: extern "C" fn() -> *const c_char,
}

impl TestDriver {
    /// `None` if `libcuda.so` is a real driver, or absent.
    pub fn loaded() -> Option<Self> {
        // SAFETY: a driver's initialisers are harmless. Only this crate exports these symbols,
        // with these types, and it is linked never to be unloaded.
        unsafe {
            let library = Library::new("libcuda.so").ok()?;
            Some(Self {
                set: *library.get(b"fusedTestDriverSet").ok()?,
                count: *library.get(b"fusedTestDriverCount").ok()?,
                count_into: *library.get(b"fusedTestDriverCountInto").ok()?,
                message: *library.get(b"fusedTestDriverMessage").ok()?,
            })
        }
    }

    /// Changes a setting, and returns its previous value.
    pub fn set(self, setting: Setting, value: u64) -> u64 {
        (self.set)(setting, value)
    }

    /// How often this thread has done something.
    pub fn count(self, counter: Counter) -> u64 {
        (self.count)(counter)
    }

    /// Makes this thread's later launches append their counts to a file, as `FUSED_TEST_DRIVER_COUNTS` does, or to none.
    ///
    /// # Panics
    /// If the path has a zero byte.
    pub fn count_into(self, file: Option<&str>) {
        let file = file.map(|path| CString::new(path).expect("a path has no zero byte"));
        // SAFETY: the string is terminated.
        unsafe { (self.count_into)(file.as_deref().map_or(std::ptr::null(), CStr::as_ptr)) }
    }

    /// The explanation of the last error that this thread was given.
    pub fn message(self) -> String {
        // SAFETY: the string is terminated, and lives until this thread's next driver call.
        unsafe { CStr::from_ptr((self.message)()) }
            .to_string_lossy()
            .into_owned()
    }
}
