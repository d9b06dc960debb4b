//! Settings, counters and the last message. All are per thread, so that parallel tests stay apart.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_char};
use std::path::PathBuf;

/// Something about the pretended machine. The environment gives each thread's first value.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum Setting {
    /// `FUSED_TEST_DRIVER_REVERSE`: 1 runs blocks, warps and lanes from last to first.
    Reverse,
    /// `FUSED_TEST_DRIVER_CAPABILITY`: the compute capability, 90 by default.
    Capability,
    /// `FUSED_TEST_DRIVER_VERSION`: the driver's version, 13000 by default.
    Version,
    /// `FUSED_TEST_DRIVER_DEVICES`: the number of devices, 1 by default.
    Devices,
    /// `FUSED_TEST_DRIVER_MEMORY`: the largest allocation that succeeds, 8 GiB by default.
    Memory,
    /// `FUSED_TEST_DRIVER_MULTIPROCESSORS`: 4 by default.
    Multiprocessors,
    /// `FUSED_TEST_DRIVER_POOLS`: 0 for a device without stream-ordered allocation.
    Pools,
    /// `FUSED_TEST_DRIVER_LOAD_ERROR`: a `CUresult` with which loading a module fails.
    LoadError,
    /// `FUSED_TEST_DRIVER_LAST_BLOCKS`: unless 0, only so many blocks at the end of a grid run.
    LastBlocks,
    /// `FUSED_TEST_DRIVER_RACES`: 0 lets a launch with a data race run on.
    Races,
    /// `FUSED_TEST_DRIVER_DRY_RUN`: 1 describes a stream's work in the file of counts, and does not do it.
    DryRun,
}

const SETTINGS: [(&str, u64); 11] = [
    ("REVERSE", 0),
    ("CAPABILITY", 90),
    ("VERSION", 13000),
    ("DEVICES", 1),
    ("MEMORY", 8 << 30),
    ("MULTIPROCESSORS", 4),
    ("POOLS", 1),
    ("LOAD_ERROR", 0),
    ("LAST_BLOCKS", 0),
    ("RACES", 1),
    ("DRY_RUN", 0),
];

/// A kind of call that the driver counts.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum Counter {
    /// Kernel launches, captured ones included.
    Launches,
    /// Modules loaded.
    ModuleLoads,
    /// Device allocations.
    Allocations,
    /// Device allocations freed.
    Frees,
    /// Calls that make the host wait for the device.
    Synchronisations,
    /// Copies in any direction.
    Copies,
    /// Allocations from a pool that would give the memory back to the system at the next wait.
    TransientAllocations,
}

thread_local! {
    static VALUES: [Cell<u64>; SETTINGS.len()] = SETTINGS.map(initial).map(Cell::new);
    static COUNTS: [Cell<u64>; Counter::TransientAllocations as usize + 1] = Default::default();
    pub(crate) static COUNTS_FILE: RefCell<Option<PathBuf>> =
        RefCell::new(std::env::var_os("FUSED_TEST_DRIVER_COUNTS").map(PathBuf::from));
    static MESSAGE: RefCell<CString> = RefCell::default();
}

fn initial((name, default): (&str, u64)) -> u64 {
    let name = format!("FUSED_TEST_DRIVER_{name}");
    std::env::var(&name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number, not `{text}`"))
    })
}

impl Setting {
    pub(crate) fn get(self) -> u64 {
        VALUES.with(|values| values[self as usize].get())
    }
}

impl Counter {
    pub(crate) fn bump(self) {
        COUNTS.with(|counts| counts[self as usize].update(|count| count + 1));
    }
}

pub(crate) fn set_message(message: &str) {
    // A destructor of another thread-local may call the driver after this one is gone.
    _ = MESSAGE.try_with(|last| last.replace(CString::new(message).unwrap_or_default()));
}

#[unsafe(export_name = "fusedTestDriverSet")]
extern "C" fn set(setting: Setting, value: u64) -> u64 {
    VALUES.with(|values| values[setting as usize].replace(value))
}

#[unsafe(export_name = "fusedTestDriverCount")]
extern "C" fn count(counter: Counter) -> u64 {
    COUNTS.with(|counts| counts[counter as usize].get())
}

/// # Safety
/// The path is null or terminated.
#[unsafe(export_name = "fusedTestDriverCountInto")]
unsafe extern "C" fn count_into(path: *const c_char) {
    // SAFETY: the caller's promise.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) });
    COUNTS_FILE.set(path.map(|path| path.to_string_lossy().into_owned().into()));
}

#[unsafe(export_name = "fusedTestDriverMessage")]
extern "C" fn message() -> *const c_char {
    MESSAGE.with_borrow(|last| last.as_ptr())
}
