//! Runs a call on the CUDA stream of its arrays' library.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::{panic, ptr, thread};

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaContext, result};
use pyo3::prelude::*;

use super::dlpack::Device;
use super::library::Class;
use crate::error::{Error, lock};
use crate::export::dynamic::Invocation;

/// The streams on which a call's arrays are ready, as handles, with the first array's first.
pub(super) struct Streams {
    device: Device,
    handles: Vec<usize>,
    /// Whether some library will not order its later work after the call's.
    must_wait: bool,
}

impl Streams {
    /// Only the exchange functions tell a library's current stream. Through `__dlpack__`, the others
    /// have made the default stream wait for their arrays.
    pub(super) fn of(
        py: Python<'_>,
        device: Device,
        classes: impl Iterator<Item = Class>,
    ) -> PyResult<Self> {
        let (mut handles, mut has_unknown) = (Vec::new(), false);
        for class in classes {
            let mut handle = ptr::null_mut();
            has_unknown |= class.exchange.is_none();
            if let Some(api) = class.exchange
                // SAFETY: the function writes one pointer.
                && unsafe { (api.current_stream)(device.kind, device.id, &raw mut handle) } != 0
            {
                return Err(PyErr::fetch(py));
            }
            if !handles.contains(&handle.expose_provenance()) {
                handles.push(handle.expose_provenance());
            }
        }
        Ok(Self {
            device,
            must_wait: has_unknown || handles.len() > 1,
            handles,
        })
    }

    /// Queues the call on the first stream.
    ///
    /// # Safety
    /// The arrays are on the device, and their libraries free them only in their streams' order.
    pub(super) unsafe fn run(&self, invocation: &mut Invocation<'_>) -> Result<(), Error> {
        in_context(self.device, |context| {
            let wrap = |&handle: &usize| {
                // SAFETY: a library's current stream is in the primary context, and outlives the call.
                unsafe { context.wrap_borrowed_stream(ptr::with_exposed_provenance_mut(handle)) }
            };
            (self.handles[1..].iter()).try_for_each(|other| wrap(other).synchronize())?;
            let stream = wrap(&self.handles[0]);
            // SAFETY: the caller's promise. An array of any other stream is held until the work is done.
            let outcome = unsafe { invocation.run_on_stream(&stream) };
            if self.must_wait {
                stream.synchronize()?;
            }
            outcome
        })
    }
}

/// Runs `work` in the device's primary context, and then restores the thread's own: other libraries
/// take that as the current device.
fn in_context<R>(
    device: Device,
    work: impl FnOnce(&Arc<CudaContext>) -> Result<R, Error>,
) -> Result<R, Error> {
    let context = primary_context(device)?;
    let before = result::ctx::get_current()?;
    context.bind_to_thread()?;
    let outcome = work(&context);
    if let Some(before) = before.filter(|before| *before != context.cu_ctx()) {
        // SAFETY: that context was current a moment ago.
        unsafe { result::ctx::set_current(before) }?;
    }
    outcome
}

fn primary_context(device: Device) -> Result<Arc<CudaContext>, Error> {
    static CONTEXTS: Mutex<BTreeMap<i32, Arc<CudaContext>>> = Mutex::new(BTreeMap::new());
    let mut contexts = lock(&CONTEXTS);
    if let Some(context) = contexts.get(&device.id) {
        return Ok(context.clone());
    }
    // Opening a device makes its context current, so another thread does it.
    let open = || crate::cuda::stream(device.id as usize);
    let opened = thread::scope(|scope| scope.spawn(open).join());
    let stream = opened.unwrap_or_else(|payload| panic::resume_unwind(payload))?;
    contexts.insert(device.id, stream.context().clone());
    Ok(stream.context().clone())
}

/// Memory that may be used on any stream, since freeing it waits for them all.
pub(super) struct DeviceAllocation {
    device: Device,
    address: u64,
}

impl DeviceAllocation {
    pub(super) fn new(device: Device, bytes: usize) -> Result<Self, Error> {
        // SAFETY: the memory is not read before it is written.
        let allocate = |_: &_| match unsafe { result::malloc_sync(bytes.max(1)) } {
            Err(error) if error.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
                Err(Error::OutOfMemory { bytes })
            }
            address => Ok(address?),
        };
        let address = in_context(device, allocate)?;
        Ok(Self { device, address })
    }

    pub(super) fn address(&self) -> *mut u8 {
        ptr::without_provenance_mut(self.address as usize)
    }
}

impl Drop for DeviceAllocation {
    fn drop(&mut self) {
        // It can fail only where the context is lost, and the memory with it.
        _ = in_context(self.device, |context| {
            context.synchronize()?;
            // SAFETY: `new` allocated it, and no work uses it any more.
            Ok(unsafe { result::free_sync(self.address) }?)
        });
    }
}
