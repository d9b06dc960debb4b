//! The GPU that tests run on: a real one, or the driver in `tests/driver`.

use std::sync::{Arc, LazyLock};

use fused_kernel::__private::{Buffer, Call, mirror};
use fused_kernel::cuda::cudarc::driver::{CudaContext, CudaStream};
use fused_kernel::{Error, HostMemory};
use fused_test_driver::{Setting, TestDriver};

static CONTEXT: LazyLock<Arc<CudaContext>> =
    LazyLock::new(|| match fused_kernel::cuda::stream(0) {
        Ok(stream) => stream.context().clone(),
        Err(why) => panic!("{why}; run tests with the `cuda` feature through tests/with-cuda"),
    });

/// A stream of the calling thread's own.
pub fn stream() -> Arc<CudaStream> {
    thread_local!(static STREAM: Arc<CudaStream> = CONTEXT.new_stream().unwrap());
    STREAM.with(Arc::clone)
}

pub(crate) fn is_interpreted() -> bool {
    TestDriver::loaded().is_some()
}

pub(crate) fn launch(
    call: &mut Call<'_, '_, HostMemory>,
    reversed: bool,
) -> Result<Vec<Buffer>, Error> {
    let driver = TestDriver::loaded().filter(|_| reversed);
    let before = driver.map(|driver| (driver, driver.set(Setting::Reverse, 1)));
    let launched = mirror(&stream(), call);
    if let Some((driver, order)) = before {
        driver.set(Setting::Reverse, order);
    }
    launched
}
