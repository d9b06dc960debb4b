//! Orders the uses of an array among streams.
//!
//! cudarc's events are not enough for that. It keeps only the last read of an array, and it ignores
//! its events unless the `CudaContext` at hand has a live stream from `new_stream`. That misses
//! per-thread streams, streams that have been dropped, and those of another handle to the context.
//!
//! So every use is ordered as if it ran on the array's *home stream*, which allocated the array and
//! will free it: the work first waits for the home stream, which then waits for the work. With a
//! single stream this makes no call to the driver.

use std::{mem, ptr};

use cudarc::driver::sys::{CUevent_wait_flags, CUstream, CUstreamCaptureStatus};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtrMut, DriverError, SyncOnDrop, result};
use smallvec::SmallVec;

/// `CU_STREAM_PER_THREAD`, a handle that names a different stream on each thread.
const PER_THREAD: usize = 2;

/// The arrays that some work uses. Create it before the work is queued, and drop it afterwards.
pub(super) struct Uses<'s> {
    pub(super) stream: &'s CudaStream,
    /// Whether the stream is being captured, once the driver has been asked.
    capturing: Option<bool>,
    /// The other streams that the work has waited for, and that must wait for it.
    homes: SmallVec<[CUstream; 2]>,
    /// These record the work in cudarc's events, for cudarc's own functions.
    events: SmallVec<[SyncOnDrop<'s>; 8]>,
}

impl<'s> Uses<'s> {
    pub(super) fn new(stream: &'s CudaStream) -> Self {
        Self {
            stream,
            capturing: None,
            homes: SmallVec::new(),
            events: SmallVec::new(),
        }
    }

    pub(super) fn is_capturing(&mut self) -> Result<bool, DriverError> {
        let known = self.capturing.map_or_else(|| is_capturing(self.stream), Ok);
        Ok(*self.capturing.insert(known?))
    }

    /// Adds an array that the stream has just allocated, which nothing has used. Returns its address.
    pub(super) fn add_new(&mut self, bytes: &'s mut CudaSlice<u8>) -> Result<u64, DriverError> {
        let (address, event) = bytes.device_ptr_mut(self.stream);
        if self.stream.cu_stream().addr() == PER_THREAD {
            return self.add(self.stream, (address, event));
        }
        self.events.push(event);
        Ok(address)
    }

    /// Adds an array, given its home stream and what cudarc's `device_ptr` gave. Returns its address.
    #[inline]
    pub(super) fn add(
        &mut self,
        home: &CudaStream,
        (address, event): (u64, SyncOnDrop<'s>),
    ) -> Result<u64, DriverError> {
        let (stream, context) = (self.stream, home.context());
        let is_per_thread = home.cu_stream().addr() == PER_THREAD;
        let is_away = is_per_thread || home.cu_stream() != stream.cu_stream();
        // Turning tracking off is `unsafe`, and leaves the ordering to the user. A graph that is
        // being captured cannot wait for work outside it.
        if (is_away || context.is_in_multi_stream_mode())
            && context.is_event_tracking()
            && !self.is_capturing()?
        {
            // The event is about to be overwritten, and may stand for a read on a third stream.
            if let SyncOnDrop::Record(Some((earlier, _))) = event {
                stream.wait(earlier)?;
            }
            // The legacy default stream is ordered with the per-thread stream of every thread.
            let handle = if is_per_thread {
                ptr::null_mut()
            } else {
                home.cu_stream()
            };
            if is_away && !self.homes.contains(&handle) && !is_capturing(home)? {
                self.join(stream.cu_stream(), handle)?;
                self.homes.push(handle);
            }
        }
        self.events.push(event);
        Ok(address)
    }

    /// Makes later work on `waiter` wait for the work that is now queued on `other`.
    fn join(&self, waiter: CUstream, other: CUstream) -> Result<(), DriverError> {
        let event = self.stream.context().new_event(None)?;
        let flags = CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
        // SAFETY: the event's context is current, and the borrowed arrays keep the streams alive.
        unsafe {
            result::event::record(event.cu_event(), other)?;
            result::stream::wait_event(waiter, event.cu_event(), flags)
        }
    }
}

impl Drop for Uses<'_> {
    fn drop(&mut self) {
        for &home in &self.homes {
            let joined = self.join(home, self.stream.cu_stream());
            self.stream.context().record_err(joined);
        }
        // Each event would find this out for itself, and do nothing.
        if !self.stream.context().is_managing_stream_synchronization() {
            self.events.drain(..).for_each(mem::forget);
        }
    }
}

pub(super) fn is_capturing(stream: &CudaStream) -> Result<bool, DriverError> {
    Ok(stream.capture_status()? != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}
