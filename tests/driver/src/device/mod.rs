//! The driver's state, behind one lock.

mod capture;
mod contexts;
mod dry_run;
mod streams;

pub(crate) use capture::Graph;
pub(crate) use contexts::{Kernel, LoadedModule};
pub(crate) use streams::{Event, Place, Work};

use crate::error::{Result, error};
use crate::machine::Heap;
use std::collections::BTreeMap;

#[derive(Default)]
pub(crate) struct Device {
    pub(crate) is_initialised: bool,
    pub(crate) heap: Heap,
    /// Page-locked host memory, by address.
    pub(crate) pinned: BTreeMap<usize, Vec<u128>>,
    pub(crate) contexts: Table<contexts::Context>,
    pub(crate) modules: Table<LoadedModule>,
    pub(crate) kernels: Table<Kernel>,
    pub(crate) events: Table<Event>,
    pub(crate) graphs: Table<Graph>,
    /// The bytes that each memory pool keeps at a synchronisation.
    pub(crate) pools: Table<u64>,
    streams: Table<streams::Stream>,
    /// The per-thread streams, by context id and thread.
    thread_streams: BTreeMap<(u64, u64), u64>,
    captures: Table<capture::Capture>,
    failures: Vec<streams::Failure>,
}

/// Objects by handle. A handle is never given out twice.
pub(crate) struct Table<T> {
    pub(crate) items: BTreeMap<u64, T>,
    last: u64,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        // Small handles name the default streams.
        Self {
            items: BTreeMap::new(),
            last: 0x100,
        }
    }
}

impl<T> Table<T> {
    pub(crate) fn add(&mut self, item: T) -> u64 {
        self.last += 0x10;
        self.items.insert(self.last, item);
        self.last
    }

    pub(crate) fn get(&mut self, handle: u64) -> Result<&mut T> {
        let kind = std::any::type_name::<T>()
            .rsplit("::")
            .next()
            .unwrap_or_default();
        self.items
            .get_mut(&handle)
            .ok_or_else(|| error!(INVALID_HANDLE, "{handle:#x} is not a live {kind}"))
    }

    pub(crate) fn remove(&mut self, handle: u64) -> Result<T> {
        self.get(handle)?;
        Ok(self.items.remove(&handle).expect("it was just found"))
    }
}

/// Identifies the calling thread, even while its thread-locals are being destroyed.
fn thread() -> u64 {
    use std::sync::atomic::{AtomicU64, Ordering};
    static NEXT: AtomicU64 = AtomicU64::new(0);
    thread_local!(static ID: u64 = NEXT.fetch_add(1, Ordering::Relaxed));
    ID.with(|id| *id)
}
