//! Checks that the CUDA driver is usable. cudarc panics if the library or a symbol is missing.

use std::sync::LazyLock;

use cudarc::driver::sys::{CUcontext, CUresult, CUstream};
use cudarc::driver::{CudaContext, CudaStream, DriverError};
use libloading::Library;

/// Every function that this crate needs, directly or through cudarc. CUDA 11.2 has them all.
const SYMBOLS: &str = "cuInit cuDriverGetVersion cuDeviceGet cuDeviceGetCount cuDeviceGetName \
    cuDeviceGetAttribute cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuCtxGetCurrent \
    cuCtxSetCurrent cuStreamSynchronize cuStreamWaitEvent cuStreamIsCapturing cuEventCreate \
    cuEventRecord cuEventDestroy_v2 cuMemAlloc_v2 cuMemFree_v2 cuMemAllocAsync cuMemFreeAsync \
    cuMemsetD8Async cuMemsetD32Async cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuModuleLoadData \
    cuModuleGetFunction cuLaunchKernel";

const NAMES: &[&str] = if cfg!(windows) {
    &["nvcuda.dll"]
} else {
    &["libcuda.so", "libcuda.so.1"]
};

fn open() -> Option<Library> {
    // SAFETY: loading the driver runs only its own initialisers.
    NAMES
        .iter()
        .find_map(|name| unsafe { Library::new(*name) }.ok())
}

/// Loads the driver, or says why it cannot be used.
pub(super) fn load() -> Result<Library, String> {
    let missing = || {
        format!(
            "no CUDA driver is installed: cannot load {}",
            NAMES.join(" or ")
        )
    };
    let library = open().ok_or_else(missing)?;
    // SAFETY: the address is not used.
    let lacks = |name: &&str| unsafe { library.get::<*const ()>(*name) }.is_err();
    match SYMBOLS.split(' ').find(lacks) {
        Some(name) => Err(format!(
            "the CUDA driver has no `{name}`; update or reinstall it"
        )),
        None => Ok(library),
    }
}

/// A function that the driver may lack.
///
/// # Safety
/// `F` is its type.
pub(super) unsafe fn optional<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the caller's promise. cudarc keeps the library loaded.
    unsafe { open()?.get(name).ok().map(|symbol| *symbol) }
}

/// A number for the capture that the stream is part of, which no other capture has, if the driver gives one.
pub(super) fn capture_id(stream: &CudaStream) -> Result<Option<u64>, DriverError> {
    type GetInfo = unsafe extern "C" fn(CUstream, *mut u32, *mut u64) -> CUresult;
    // SAFETY: that is the function's type.
    static GET_INFO: LazyLock<Option<GetInfo>> =
        LazyLock::new(|| unsafe { optional("cuStreamGetCaptureInfo") });
    let Some(get_info) = *GET_INFO else {
        return Ok(None);
    };
    let (mut status, mut id) = (0, 0);
    // SAFETY: the stream is alive, and the function writes two integers.
    unsafe { get_info(stream.cu_stream(), &raw mut status, &raw mut id) }.result()?;
    Ok(Some(id))
}

/// A number that no other context of this process ever has. Drivers before CUDA 12 give none.
pub(super) fn context_id(context: &CudaContext) -> Result<Option<u64>, DriverError> {
    type GetId = unsafe extern "C" fn(CUcontext, *mut u64) -> CUresult;
    // SAFETY: that is the function's type.
    static GET_ID: LazyLock<Option<GetId>> = LazyLock::new(|| unsafe { optional("cuCtxGetId") });
    let Some(get_id) = *GET_ID else {
        return Ok(None);
    };
    let mut id = 0;
    // SAFETY: the context is alive, and the function writes one integer.
    unsafe { get_id(context.cu_ctx(), &raw mut id) }.result()?;
    Ok(Some(id))
}
