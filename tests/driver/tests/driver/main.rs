//! The driver, under unmodified cudarc, running what nvcc makes of hand-written CUDA C.

mod api;
mod arithmetic;
mod faults;
mod programs;
mod races;

use cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, DevicePtr, DeviceRepr, DriverError, result, sys,
};
use fused_test_driver::TestDriver;
use std::ffi::{CString, c_void};
use std::process::Command;
use std::sync::Arc;

/// A fatbin, aligned.
type Image = Vec<u64>;

/// Compiles a file in this folder, or says that the test is skipped.
fn compile(name: &str, targets: &[&str]) -> Option<Image> {
    let Some(nvcc) = std::env::var_os("NVCC") else {
        assert!(
            std::env::var_os("CI").is_none(),
            "CI needs NVCC to name nvcc"
        );
        eprintln!("skipped: NVCC is not set");
        return None;
    };
    let out = format!(
        "{}/{name}-{}.fatbin",
        env!("CARGO_TARGET_TMPDIR"),
        targets.concat()
    );
    let status = Command::new(nvcc)
        .args(
            "-fatbin --no-compress -fmad=false -ftz=false -prec-div=true -prec-sqrt=true"
                .split(' '),
        )
        .args(targets.iter().map(|code| {
            format!(
                "-gencode=arch=compute_{},code={code}",
                &code[code.len() - 2..]
            )
        }))
        .args([
            &format!("{}/tests/driver/{name}.cu", env!("CARGO_MANIFEST_DIR")),
            "-o",
            &out,
        ])
        .status();
    assert!(status.expect("nvcc starts").success(), "nvcc failed");
    let bytes = std::fs::read(out).unwrap();
    Some(
        bytes
            .as_chunks()
            .0
            .iter()
            .map(|&word| u64::from_le_bytes(word))
            .collect(),
    )
}

/// A module in a context of its own, so that no other test's synchronisation runs its work.
struct Gpu {
    driver: TestDriver,
    stream: Arc<CudaStream>,
    module: sys::CUmodule,
}

impl Gpu {
    fn load<T>(image: &[T]) -> Result<Self, DriverError> {
        let driver = fused_test_driver::install();
        result::init()?;
        // SAFETY: the context is new, the image is whole, and the tests order their streams
        // themselves, or mean not to.
        let (context, module) = unsafe {
            let mut raw = std::ptr::null_mut();
            sys::cuCtxCreate_v4(&mut raw, std::ptr::null_mut(), 0, 0).result()?;
            let context = CudaContext::from_raw_context(0, 0, raw)?;
            context.disable_event_tracking();
            (context, result::module::load_data(image.as_ptr().cast())?)
        };
        Ok(Self {
            driver,
            stream: context.new_stream()?,
            module,
        })
    }

    fn upload<T: DeviceRepr>(&self, values: &[T]) -> CudaSlice<T> {
        self.stream.clone_htod(values).unwrap()
    }

    fn download<T: DeviceRepr>(&self, buffer: &CudaSlice<T>) -> Vec<T> {
        self.stream
            .clone_dtoh(buffer)
            .unwrap_or_else(|_| panic!("{}", self.driver.message()))
    }

    fn address<T>(&self, buffer: &CudaSlice<T>) -> u64 {
        buffer.device_ptr(&self.stream).0
    }

    /// Each argument is given as 64-bit words.
    fn launch_on(
        &self,
        stream: &CudaStream,
        name: &str,
        [blocks, threads]: [u32; 2],
        arguments: &[&[u64]],
    ) -> Result<(), DriverError> {
        let mut pointers: Vec<*mut c_void> = arguments
            .iter()
            .map(|words| words.as_ptr().cast_mut().cast())
            .collect();
        // SAFETY: the tests give each kernel its arguments, and the driver checks what it does.
        unsafe {
            let kernel = result::module::get_function(self.module, CString::new(name).unwrap())?;
            result::launch_kernel(
                kernel,
                (blocks, 1, 1),
                (threads, 1, 1),
                4 * threads,
                stream.cu_stream(),
                &mut pointers,
            )
        }
    }

    fn launch(&self, name: &str, shape: [u32; 2], arguments: &[&[u64]]) {
        self.launch_on(&self.stream, name, shape, arguments)
            .unwrap_or_else(|_| panic!("{}", self.driver.message()));
    }

    #[track_caller]
    fn assert_fails<T>(&self, result: Result<T, DriverError>, code: u32, words: &str) {
        assert_eq!(
            result.err().map(|error| error.0 as u32),
            Some(code),
            "{}",
            self.driver.message()
        );
        assert!(
            self.driver.message().contains(words),
            "{}",
            self.driver.message()
        );
    }
}
