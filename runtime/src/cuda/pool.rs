//! Device memory, from a pool of this crate's own.
//!
//! A device's default pool gives its free memory back to the system at each wait, so a loop of calls
//! would map it anew each time. Other libraries share that pool, so its settings are left alone.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, LazyLock, Mutex};

use cudarc::driver::sys::{CUresult, CUstream};
use cudarc::driver::{CudaContext, CudaStream, result};

use super::allocating;
use super::driver::optional;
use super::order::is_capturing;
use crate::error::{Error, lock};

/// The driver's `CUmemPoolProps`, whose fields in cudarc differ from one version of CUDA to the next.
#[repr(C, align(8))]
struct Properties {
    allocation_type: u32,
    handle_types: u32,
    location_type: u32,
    device: i32,
    unused: [u64; 9],
}

const PINNED: u32 = 1;
const ON_DEVICE: u32 = 1;
const RELEASE_THRESHOLD: u32 = 4;

/// A pool is known by its handle.
struct Functions {
    create: unsafe extern "C" fn(*mut usize, *const Properties) -> CUresult,
    set: unsafe extern "C" fn(usize, u32, *mut c_void) -> CUresult,
    allocate: unsafe extern "C" fn(*mut u64, usize, usize, CUstream) -> CUresult,
}

static FUNCTIONS: LazyLock<Option<Functions>> = LazyLock::new(|| {
    // SAFETY: those are the functions' types.
    unsafe {
        Some(Functions {
            create: optional("cuMemPoolCreate")?,
            set: optional("cuMemPoolSetAttribute")?,
            allocate: optional("cuMemAllocFromPoolAsync")?,
        })
    }
});

/// The pool for the context's device, unless the driver makes none. It lasts as long as the process.
fn pool(context: &CudaContext, functions: &Functions) -> Option<usize> {
    static POOLS: Mutex<BTreeMap<i32, usize>> = Mutex::new(BTreeMap::new());
    let (mut pools, device) = (lock(&POOLS), context.cu_device());
    if let Some(&pool) = pools.get(&device) {
        return Some(pool);
    }
    let properties = Properties {
        allocation_type: PINNED,
        handle_types: 0,
        location_type: ON_DEVICE,
        device,
        unused: [0; 9],
    };
    let (mut pool, mut kept_bytes) = (0, u64::MAX);
    // SAFETY: each function reads or writes one value of the type that it is given.
    unsafe {
        (functions.create)(&raw mut pool, &raw const properties)
            .result()
            .ok()?;
        // If this fails, the pool is no worse than the default one.
        _ = (functions.set)(pool, RELEASE_THRESHOLD, (&raw mut kept_bytes).cast());
    }
    pools.insert(device, pool);
    Some(pool)
}

/// Where a stream's memory comes from at the moment. Its context is current.
#[derive(Clone, Copy)]
pub(super) struct Allocator<'s> {
    pub(super) stream: &'s Arc<CudaStream>,
    pool: Option<(&'static Functions, usize)>,
}

impl<'s> Allocator<'s> {
    pub(super) fn new(stream: &'s Arc<CudaStream>) -> Result<Self, Error> {
        // That also makes the context current.
        Ok(Self::during(stream, is_capturing(stream)?))
    }

    /// For a stream whose context is current already.
    pub(super) fn during(stream: &'s Arc<CudaStream>, capturing: bool) -> Self {
        // A graph has memory of its own, and a pool must not be created while one is captured.
        let context = stream.context();
        let functions = (FUNCTIONS.as_ref()).filter(|_| context.has_async_alloc() && !capturing);
        let pool = functions.and_then(|it| Some((it, pool(context, it)?)));
        Self { stream, pool }
    }

    /// The address of at least one byte, whose contents are arbitrary. It is to be freed as cudarc would free it.
    pub(super) fn allocate(self, bytes: usize) -> Result<u64, Error> {
        let (handle, mut address) = (self.stream.cu_stream(), 0);
        let allocated = match self.pool {
            Some((functions, pool)) => {
                // SAFETY: the pool and the stream are alive, and the function writes one address.
                let status = unsafe { (functions.allocate)(&raw mut address, bytes, pool, handle) };
                status.result().map(|()| address)
            }
            // SAFETY: the stream is alive.
            None if self.stream.context().has_async_alloc() => unsafe {
                result::malloc_async(handle, bytes)
            },
            // SAFETY: the memory is not read before it is written.
            None => unsafe { result::malloc_sync(bytes) },
        };
        allocated.map_err(allocating(bytes))
    }
}

/// The working memory of one call. Only its stream uses it and frees it, so it needs no events.
pub(super) struct Workspace<'s> {
    stream: &'s CudaStream,
    pub(super) address: u64,
}

impl<'s> Workspace<'s> {
    pub(super) fn new(allocator: Allocator<'s>, bytes: u64) -> Result<Self, Error> {
        Ok(Self {
            stream: allocator.stream,
            address: allocator.allocate(usize::try_from(bytes).unwrap_or(usize::MAX))?,
        })
    }
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        // SAFETY: only work that is already on the stream uses the memory.
        unsafe { free(self.stream, self.address) };
    }
}

/// Frees what [`Allocator::allocate`] gave, after the work that is now on the stream.
///
/// # Safety
/// No other work uses the memory, and the stream's context is current.
unsafe fn free(stream: &CudaStream, address: u64) {
    let context = stream.context();
    context.record_err(match context.has_async_alloc() {
        // SAFETY: the caller's promise.
        true => unsafe { result::free_async(address, stream.cu_stream()) },
        // SAFETY: the same, and the stream's work is done.
        false => (stream.synchronize()).and_then(|()| unsafe { result::free_sync(address) }),
    });
}
