//! A CUDA driver whose functions succeed at once. It has one GPU, no memory, and runs nothing.

/// Exports functions that write a value through their first argument, if one is given, and ignore the others.
macro_rules! functions {
    ($($($name:ident)+ $(: $ty:ty = $value:expr)?;)*) => {
        $(functions!(@each [$($name)+] ($($ty, $value)?));)*
    };
    (@each [$($name:ident)+] $result:tt) => {
        $(functions!(@one $name $result);)+
    };
    (@one $name:ident ($($ty:ty, $value:expr)?)) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name($(result: &mut std::mem::MaybeUninit<$ty>)?) -> u32 {
            $(result.write($value);)?
            0
        }
    };
}

/// Serves as every handle and every address.
const HANDLE: usize = 1 << 20;

functions! {
    cuInit cuDeviceGetName cuDevicePrimaryCtxRelease_v2 cuCtxSetCurrent cuCtxSynchronize;
    cuStreamSynchronize cuStreamWaitEvent cuStreamDestroy_v2 cuEventRecord cuEventDestroy_v2;
    cuMemFree_v2 cuMemFreeAsync cuMemPoolSetAttribute cuMemsetD8Async cuMemsetD32Async;
    cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuLaunchKernel;
    cuDevicePrimaryCtxRetain cuCtxGetCurrent cuStreamCreate cuEventCreate: usize = HANDLE;
    cuModuleLoadData cuModuleGetFunction cuMemPoolCreate: usize = HANDLE;
    cuMemAlloc_v2 cuMemAllocAsync cuMemAllocFromPoolAsync: usize = HANDLE;
    cuDriverGetVersion: i32 = 13000;
    cuDeviceGet: i32 = 0;
    cuDeviceGetCount: i32 = 1;
    // An H100's multiprocessors. It also says that memory pools are supported.
    cuDeviceGetAttribute: i32 = 132;
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetId(_context: usize, id: &mut u64) -> u32 {
    *id = 1;
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamIsCapturing(_stream: usize, status: &mut std::mem::MaybeUninit<u32>) -> u32 {
    status.write(0);
    0
}
