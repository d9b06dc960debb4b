//! Borrows of device memory, which keep cudarc's record of the streams that use it.

use std::marker::PhantomData;
use std::{mem, ptr};

use cudarc::driver::{CudaStream, CudaView, CudaViewMut, DeviceSlice, SyncOnDrop};

use crate::call::{Memory, Sealed};

/// The memory of a GPU.
#[derive(Debug)]
pub enum DeviceMemory {}

impl Sealed for DeviceMemory {}

impl Memory for DeviceMemory {
    type Handle<'a> = Handle<'a>;
}

/// The start of an array's memory.
#[derive(Debug)]
pub struct Handle<'a>(Owner<'a>);

#[derive(Debug)]
enum Owner<'a> {
    Shared(CudaView<'a, u8>),
    Unique(CudaViewMut<'a, u8>),
    /// The user orders its accesses, and keeps it alive.
    Raw(u64, PhantomData<&'a ()>),
}

impl<'a> Handle<'a> {
    pub(super) fn shared<T>(view: &CudaView<'a, T>) -> Self {
        // SAFETY: no bytes are viewed. Only the address and the events are kept.
        let bytes = unsafe { view.transmute(0) };
        Self(Owner::Shared(bytes.expect("nothing fits anywhere")))
    }

    pub(super) fn unique<T>(mut view: CudaViewMut<'a, T>) -> Self {
        // SAFETY: as above.
        let bytes = unsafe { view.transmute_mut::<u8>(0) }.expect("nothing fits anywhere");
        // SAFETY: it holds copies of the references in `view`, which last for `'a`, and none to `view`.
        Self(Owner::Unique(unsafe {
            mem::transmute::<CudaViewMut<'_, u8>, CudaViewMut<'a, u8>>(bytes)
        }))
    }

    pub(super) fn raw(address: u64) -> Self {
        Self(Owner::Raw(address, PhantomData))
    }

    /// Another handle. The views that hold them keep apart what they write.
    pub(crate) fn duplicate(&self) -> Self {
        const { assert!(!mem::needs_drop::<Self>()) };
        // SAFETY: a cudarc view is an address and shared references, and this one has no elements.
        unsafe { ptr::read(self) }
    }

    pub(super) fn is_raw(&self) -> bool {
        matches!(self.0, Owner::Raw(..))
    }

    /// Whether the memory belongs to another context than the stream's.
    pub(super) fn is_foreign(&self, stream: &CudaStream) -> bool {
        let own = match &self.0 {
            Owner::Shared(view) => view.stream(),
            Owner::Unique(view) => view.stream(),
            Owner::Raw(..) => return false,
        };
        own.context() != stream.context()
    }

    /// Makes the stream wait for earlier uses of the memory, and gives its address. Dropping the
    /// guard records the stream's work, up to then, as the latest use.
    pub(super) fn acquire<'s>(&self, stream: &'s CudaStream, writes: bool) -> (u64, SyncOnDrop<'s>)
    where
        'a: 's,
    {
        match self.duplicate().0 {
            Owner::Shared(view) => view.view_ptr(stream),
            Owner::Unique(view) if writes => view.view_ptr_mut(stream),
            Owner::Unique(view) => {
                // cudarc's `view_ptr` of a mutable view would record a write.
                // SAFETY: as in `unique`.
                let view =
                    unsafe { mem::transmute::<CudaView<'_, u8>, CudaView<'a, u8>>(view.as_view()) };
                view.view_ptr(stream)
            }
            Owner::Raw(address, _) => (address, SyncOnDrop::Record(None)),
        }
    }
}
