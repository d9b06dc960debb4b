//! A stream, or a [`Deferred`], as a device for `combine`.

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::array::Buffer;
use super::deferred::Scope;
use super::memory::Handle;
use super::{Call, Deferred, DeviceMemory, launch};
use crate::abi::{Operand, Role};
use crate::backend::Backend;
use crate::call::{Arg, ArgKind, Element, ElementType, WithElement};
use crate::combine::{Device, Slab};
use crate::error::Error;

#[derive(Clone, Copy)]
struct Gpu<'g> {
    stream: &'g Arc<CudaStream>,
    deferred: Option<&'g Deferred>,
}

/// Runs a call of kind `Combine`, and returns the arrays of its `Fresh` arguments.
pub(super) fn run(
    stream: &Arc<CudaStream>,
    mut call: Call<'_, '_>,
    deferred: Option<&Deferred>,
) -> Result<Vec<Buffer>, Error> {
    // A total that no element reaches keeps its zero bytes, which only a wait could keep from the caller.
    let may_be_invalid = |result: &Operand| {
        (result.record).is_some_and(|record| record.fields.iter().any(|field| field.zero != 0))
    };
    let waits = (call
        .pairs()
        .filter(|(operand, _)| operand.role == Role::Out))
    .any(|(result, arg)| arg.kind() == ArgKind::Value || may_be_invalid(result));
    let deferred = deferred.filter(|_| !waits);
    crate::combine::run(Gpu { stream, deferred }, &mut call)
}

impl Gpu<'_> {
    fn launch_as(self, call: Call<'_, '_>, scope: Scope) -> Result<(), Error> {
        let deferred = self.deferred.map(|deferred| (deferred, scope));
        launch::launch(self.stream, call, deferred).map(drop)
    }
}

impl Device for Gpu<'_> {
    type Memory = DeviceMemory;
    type Buffer = Buffer;

    /// It fits the L2 cache of a recent GPU, and makes a launch long beside its overhead.
    const SLAB_BYTES: usize = 32 << 20;

    fn zeroed(self, ty: ElementType, shape: &[usize]) -> Result<Buffer, Error> {
        Buffer::zeros(self.stream, ty, shape)
    }

    fn arg(buffer: &mut Buffer) -> Arg<'_, DeviceMemory> {
        let (ty, len) = (buffer.kind, buffer.geometry.len());
        let handle = Handle::unique(buffer.bytes.as_view_mut());
        // SAFETY: the handle borrows that many elements, uniquely.
        unsafe { Arg::dense(ArgKind::Unique, ty, std::ptr::null(), len) }.with_handle(handle)
    }

    fn read(self, buffer: Buffer, ty: ElementType) -> Result<[u64; 2], Error> {
        struct Read<'s>(&'s Arc<CudaStream>, Buffer);

        impl WithElement for Read<'_> {
            type Output = Result<[u64; 2], Error>;

            fn call<T: Element>(self) -> Self::Output {
                let array = self.0.download(&self.1.typed::<T>())?;
                Ok(Arg::<DeviceMemory>::scalar(array[[]]).value())
            }
        }
        ty.with(Read(self.stream, buffer))
    }

    fn launch(self, call: Call<'_, '_>) -> Result<(), Error> {
        self.launch_as(call, Scope::Totals)
    }

    fn launch_on(self, call: Call<'_, '_>, slab: &Slab, shape: &[usize]) -> Result<(), Error> {
        let scope = match slab.iter().map(Range::len).eq(shape.iter().copied()) {
            true => Scope::Whole,
            false => Scope::Slab(Box::new((slab.clone(), shape.into()))),
        };
        self.launch_as(call, scope)
    }
}
