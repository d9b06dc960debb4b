//! A back end whose calls do not wait to learn whether they failed.
//!
//! The device keeps two words, which are all ones until a call fails: the failure, and the *ticket* of
//! the call that claimed them. Only that call may still replace the failure, by one with a lower index.
//! A replayed graph has the same tickets again, so it starts by setting the ticket's low byte, which ends the claim.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::{fmt, ptr};

use cudarc::driver::{CudaStream, result};
use ndarray::{ArrayD, ArrayRef, Dimension};

use super::array::Buffer;
use super::driver::capture_id;
use super::order::is_capturing;
use super::plan::Limit;
use super::{Call, DeviceArray, DeviceMemory, allocating, combine, launch, refuse_capture};
use crate::abi::Kernel;
use crate::backend::Backend;
use crate::call::{CallKind, Element, Sealed, Storable};
use crate::combine::{Slab, index_in};
use crate::error::{Error, lock};
use crate::shape::List;

const RECORD_BYTES: usize = 16;
/// Above its low byte, a ticket has a position in [`State::origins`], and then the number of the call.
const ORIGIN_BITS: u32 = 24;

/// A stream on which kernels that can fail do not wait, so that they may be captured in a graph.
///
/// `&Deferred` is a [`Backend`], which takes the stream's own arrays. An element that fails touches no
/// memory out of range, and leaves its results unspecified. Later calls still run. [`Self::check`] gives the failure.
///
/// `upload`, `download`, and a `reduce` or `combine` to a number on the host still wait. So does a `combine`
/// that can fail and gives an enum whose first variant is not 0. Those return their own failures.
///
/// ```no_run
/// use fused_kernel::cuda::Deferred;
/// use fused_kernel::prelude::*;
///
/// #[fused_kernel]
/// fn share(total: u32, people: u32) -> u32 {
///     total / people
/// }
///
/// let gpu = Deferred::new(&fused_kernel::cuda::stream(0)?)?;
/// let shares = share::on(&gpu).map(12, 0)?;
/// assert!(gpu.check().is_err());
/// # Ok::<(), fused_kernel::Error>(())
/// ```
pub struct Deferred {
    stream: Arc<CudaStream>,
    /// The address of the two words.
    record: u64,
    state: Mutex<State>,
}

/// Which of its call's elements a launch covers.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Scope {
    Whole,
    /// A slab of a `combine`, and the call's broadcast shape.
    Slab(Box<(Slab, List<usize>)>),
    /// None: it combines totals, and a failure counts as the first element's.
    Totals,
}

#[derive(Default)]
struct State {
    /// What a failure's code and index may refer to.
    origins: Vec<(&'static Kernel, Scope)>,
    /// The position of each of those, by the program's address.
    positions: HashMap<(usize, Scope), usize>,
    calls: u64,
    /// Whether some graph holds the record's address.
    was_captured: bool,
    /// The latest capture, if the driver tells them apart.
    capture: Option<u64>,
}

/// One call's right to report a failure. No check can come between its launches.
pub(super) struct Ticket<'d> {
    pub(super) address: u64,
    pub(super) number: u64,
    _exclusive: MutexGuard<'d, State>,
}

impl Scope {
    /// The error that a failure's word stands for, unless that is all ones.
    pub(super) fn failure(&self, program: &Kernel, word: u64) -> Result<(), Error> {
        let codes = 1 << Limit::FailureCodeBits as u32;
        let (code, index) = ((word % codes) as u32, (word / codes) as usize);
        let index = match self {
            _ if word == u64::MAX => return Ok(()),
            Self::Whole => index,
            Self::Slab(slab) => index_in(&slab.1, &slab.0, index),
            Self::Totals => 0,
        };
        Err(Error::failed(program, code, index))
    }
}

impl Deferred {
    /// A back end that queues its work on this stream. It cannot be made during graph capture.
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self, Error> {
        stream.context().bind_to_thread()?;
        refuse_capture(stream, || "`Deferred::new` allocates memory".to_owned())?;
        // SAFETY: it is filled before it is read.
        let record = unsafe { result::malloc_sync(RECORD_BYTES) };
        let this = Self {
            stream: stream.clone(),
            record: record.map_err(allocating(RECORD_BYTES))?,
            state: Mutex::default(),
        };
        this.reset()?;
        Ok(this)
    }

    /// The stream that its calls run on.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// Waits for the stream, and gives the first failure since the last check, as [`Error::Failed`].
    ///
    /// That is the lowest index in the earliest call that failed, in a replayed graph too. A `combine` takes
    /// 32 MiB of results at a time, and gives the lowest index in the first such part that failed.
    pub fn check(&self) -> Result<(), Error> {
        self.stream.context().bind_to_thread()?;
        refuse_capture(&self.stream, || "`check` waits for the GPU".to_owned())?;
        let (state, mut words) = (lock(&self.state), [0u64; 2]);
        // SAFETY: the record has two words, and the copy is waited for.
        unsafe { result::memcpy_dtoh_async(&mut words, self.record, self.stream.cu_stream()) }?;
        self.stream.synchronize()?;
        let [word, ticket] = words;
        if word == u64::MAX {
            return Ok(());
        }
        self.reset()?;
        let (program, scope) = &state.origins[(ticket >> 8) as usize % (1 << ORIGIN_BITS)];
        scope.failure(program, word)
    }

    /// Clears the record. It waits, since a graph may be launched on another stream.
    fn reset(&self) -> Result<(), Error> {
        // SAFETY: the record has that size.
        unsafe {
            result::memset_d8_async(self.record, 0xff, RECORD_BYTES, self.stream.cu_stream())
        }?;
        Ok(self.stream.synchronize()?)
    }

    pub(super) fn ticket(
        &self,
        program: &'static Kernel,
        scope: Scope,
    ) -> Result<Ticket<'_>, Error> {
        let mut state = lock(&self.state);
        if is_capturing(&self.stream)? {
            let capture = capture_id(&self.stream)?;
            if capture.is_none() || capture != state.capture {
                // SAFETY: that is the low byte of the record's second word.
                unsafe {
                    result::memset_d8_async(self.record + 8, 0xff, 1, self.stream.cu_stream())
                }?;
            }
            (state.was_captured, state.capture) = (true, capture);
        }
        let key = (ptr::from_ref(program).addr(), scope);
        let known = state.positions.get(&key).copied();
        let position = known.unwrap_or(state.origins.len());
        if position >> ORIGIN_BITS != 0 {
            let message = format!("one `Deferred` tells at most {position} kinds of launch apart");
            return Err(program.error(Error::Limit, message));
        } else if known.is_none() {
            state.origins.push((program, key.1.clone()));
            state.positions.insert(key, position);
        }
        state.calls += 1;
        Ok(Ticket {
            address: self.record,
            number: (state.calls << ORIGIN_BITS | position as u64) << 8,
            _exclusive: state,
        })
    }
}

impl Drop for Deferred {
    fn drop(&mut self) {
        // A graph may outlive it, and freeing would spoil a capture. The record then stays until the context ends.
        let (stream, context) = (&self.stream, self.stream.context());
        if !lock(&self.state).was_captured
            && context.bind_to_thread().is_ok()
            && is_capturing(stream) == Ok(false)
        {
            // SAFETY: only the stream's work uses the record, and that is done.
            let free = |()| unsafe { result::free_sync(self.record) };
            context.record_err(stream.synchronize().and_then(free));
        }
    }
}

impl fmt::Debug for Deferred {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Deferred").field("stream", &self.stream)).finish_non_exhaustive()
    }
}

impl Sealed for &Deferred {}

impl Backend for &Deferred {
    type Memory = DeviceMemory;
    type Array<T: Storable> = DeviceArray<T>;
    type Buffer = Buffer;

    fn zeros<T: Element>(self, shape: &[usize]) -> Result<DeviceArray<T>, Error> {
        self.stream().zeros(shape)
    }

    fn upload<T: Storable, D: Dimension>(
        self,
        array: &ArrayRef<T, D>,
    ) -> Result<DeviceArray<T>, Error> {
        self.stream().upload(array)
    }

    fn download<T: Storable>(self, array: &DeviceArray<T>) -> Result<ArrayD<T>, Error> {
        self.stream().download(array)
    }

    fn launch(self, call: Call<'_, '_>) -> Result<Vec<Buffer>, Error> {
        match call.kind {
            CallKind::Combine(_) => combine::run(&self.stream, call, Some(self)),
            _ => launch::launch(&self.stream, call, Some((self, Scope::Whole))),
        }
    }

    fn typed<T: Storable>(buffer: Buffer) -> DeviceArray<T> {
        buffer.typed()
    }

    fn preload(self, kernel: &'static Kernel) -> Result<(), Error> {
        self.stream().preload(kernel)
    }
}
