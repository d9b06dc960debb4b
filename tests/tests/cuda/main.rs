//! What is particular to the GPU. Run it through `tests/with-cuda`.

mod centred_sums;
mod counts;
mod crates;
mod deferred;
mod dense;
mod drivers;
mod elements;
mod gradients;
mod huge;
mod kernels;
mod large;
mod ordering;
mod parameters;
mod rows;
mod sass;
mod scans;
mod scatter;
mod segments;
mod split_rows;
mod stencils;
mod streams;
mod sums;
mod transposes;
mod views;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fused_kernel::cuda::cudarc::driver::{CudaContext, sys};
use fused_kernel_tests::stream;
use fused_test_driver::{Counter, Setting, TestDriver};

/// A new context: nothing is loaded in it, and no other test's wait runs its work.
fn fresh_context() -> Arc<CudaContext> {
    let (device, mut handle) = (stream().context().cu_device(), std::ptr::null_mut());
    // SAFETY: the context is new, and handed over.
    unsafe {
        sys::cuCtxCreate_v4(&raw mut handle, std::ptr::null_mut(), 0, device)
            .result()
            .unwrap();
        CudaContext::from_raw_context(0, device, handle).unwrap()
    }
}

/// The number of a GPU that no other test uses. On a real driver, tests share GPU 0.
fn spare_gpu() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    TestDriver::loaded().map_or(0, |driver| {
        let gpu = NEXT.fetch_add(1, Ordering::Relaxed);
        driver.set(Setting::Devices, gpu as u64 + 1);
        gpu
    })
}

/// The test driver's controls. On a real driver, this says that the caller's checks are skipped.
fn test_driver() -> Option<TestDriver> {
    let driver = TestDriver::loaded();
    if driver.is_none() {
        eprintln!("skipped: this needs the test driver");
    }
    driver
}

/// How many launches, allocations and waits `work` asks of the test driver.
fn costs(driver: TestDriver, work: impl FnOnce()) -> [u64; 3] {
    let counters = [
        Counter::Launches,
        Counter::Allocations,
        Counter::Synchronisations,
    ];
    let before = counters.map(|counter| driver.count(counter));
    work();
    std::array::from_fn(|n| driver.count(counters[n]) - before[n])
}
