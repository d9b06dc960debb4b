//! What is particular to the GPU. Run it through `tests/with-cuda`.

mod crates;
mod elements;
mod gradients;
mod huge;
mod kernels;
mod rows;
mod sass;
mod streams;
mod sums;
mod views;

use fused_test_driver::{Counter, TestDriver};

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
