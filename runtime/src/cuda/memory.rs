//! Borrows of device memory, which keep cudarc's record of the streams that use it.

use std::marker::PhantomData;
use std::sync::Arc;
use std::{mem, ptr};

use cudarc::driver::{CudaStream, CudaView, CudaViewMut, DeviceSlice, DriverError};

use super::order::Uses;
use crate::call::{Memory, Sealed};

/// The memory of a GPU.
#[derive(Debug)]
pub enum DeviceMemory {}

impl Sealed for DeviceMemory {}

impl Memory for DeviceMemory {
    type Handle<'a> = Handle<'a>;
}

/// Borrows an array's memory: its start address, its home stream, and cudarc's events for it.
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
        Self(Owner::Shared(bytes.expect("zero bytes always fit")))
    }

    pub(super) fn unique<T>(mut view: CudaViewMut<'a, T>) -> Self {
        // SAFETY: no bytes are viewed. Only the address and the events are kept.
        let bytes = unsafe { view.transmute_mut::<u8>(0) }.expect("zero bytes always fit");
        // SAFETY: it holds copies of the references in `view`, which last for `'a`, and none to `view`.
        Self(Owner::Unique(unsafe {
            mem::transmute::<CudaViewMut<'_, u8>, CudaViewMut<'a, u8>>(bytes)
        }))
    }

    pub(crate) fn raw(address: u64) -> Self {
        Self(Owner::Raw(address, PhantomData))
    }

    /// A second handle to the same memory. The views that hold the two must not write the same element.
    pub(crate) fn duplicate(&self) -> Self {
        const { assert!(!mem::needs_drop::<Self>()) };
        // SAFETY: a cudarc view is an address and shared references, and this one has no elements.
        unsafe { ptr::read(self) }
    }

    /// The stream that allocated the memory, unless that is raw.
    pub(super) fn home(&self) -> Option<&Arc<CudaStream>> {
        match &self.0 {
            Owner::Shared(view) => Some(view.stream()),
            Owner::Unique(view) => Some(view.stream()),
            Owner::Raw(..) => None,
        }
    }

    /// Adds the memory to `uses`, and returns its address.
    #[inline]
    pub(super) fn acquire<'s>(
        &'s self,
        uses: &mut Uses<'s>,
        writes: bool,
    ) -> Result<u64, DriverError> {
        let pointer = match self.duplicate().0 {
            Owner::Shared(view) => view.view_ptr(uses.stream),
            Owner::Unique(view) if writes => view.view_ptr_mut(uses.stream),
            Owner::Unique(view) => view.into_view().view_ptr(uses.stream),
            Owner::Raw(address, _) => return Ok(address),
        };
        uses.add(self.home().expect("it is not raw"), pointer)
    }
}
