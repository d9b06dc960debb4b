//! The CPU as a device for `combine`, whose chains are tasks for threads.

use super::{HostCall, Threads, dense, level};
use crate::buffer::Buffer;
use crate::call::{Arg, ArgKind, ElementType, HostMemory};
use crate::combine::Device;
use crate::cpu::plan::{Strategy, THREADED_WORK, admit};
use crate::error::Error;

#[derive(Clone, Copy)]
pub(super) struct Host<'p>(pub(super) Threads<'p>, pub(super) Strategy);

impl Device for Host<'_> {
    type Memory = HostMemory;
    type Buffer = Buffer;

    /// It fits the L2 cache, and makes a launch long beside its overhead.
    const SLAB_BYTES: usize = 96 << 10;
    /// A series has little overhead for each slab, and smaller totals are quicker to fold.
    const SERIES_SLAB_BYTES: usize = 32 << 10;

    fn zeroed(self, ty: ElementType, shape: &[usize]) -> Result<Buffer, Error> {
        // SAFETY: `combine` writes every element of a result, or else fails and drops it.
        unsafe { Buffer::new(ty, shape, true) }
    }

    fn arg(buffer: &mut Buffer) -> Arg<'_, HostMemory> {
        let ty = buffer.ty();
        // SAFETY: the buffer holds that many elements, and is borrowed uniquely.
        unsafe {
            Arg::dense(
                ArgKind::Unique,
                ty,
                buffer.address(),
                buffer.bytes() / ty.size(),
            )
        }
    }

    fn read(self, buffer: Buffer, _: ElementType) -> Result<[u64; 2], Error> {
        let mut value = [0; 2];
        let bytes = buffer.bytes().min(size_of_val(&value));
        // SAFETY: both have that many bytes.
        unsafe { buffer.address().copy_to(value.as_mut_ptr().cast(), bytes) };
        Ok(value)
    }

    fn launch(self, mut call: HostCall<'_, '_>) -> Result<(), Error> {
        super::launch(&mut call, self.0, self.1).map(drop)
    }

    unsafe fn launch_series(
        self,
        mut call: HostCall<'_, '_>,
        steps: &[isize],
        times: usize,
    ) -> Result<usize, Error> {
        let is_fast = self.1 == Strategy::Fast && times > 1;
        // In a slab of one element, each input would be copied as a scalar is.
        if let Some((shape, count @ 2..)) = admit(&call, false).filter(|_| is_fast) {
            // SAFETY: `admit` gave the shape and the count, and the caller vouches for each position.
            unsafe { dense::run_series(&call, shape, count, level()?, (steps, times)) }?;
            return Ok(times);
        }
        for _ in 0..times {
            super::launch(&mut call, self.0, self.1)?;
            for (arg, &step) in call.args.iter_mut().zip(steps) {
                // SAFETY: the caller vouches for each position at which the call runs.
                unsafe { arg.advance(step) };
            }
        }
        Ok(times)
    }

    fn share(self, tasks: usize, work: u64, task: &(dyn Fn(usize) + Sync)) {
        let pays = work >= THREADED_WORK || self.1 == Strategy::ForceAllPaths;
        let threads = if pays { self.0.count() } else { 1 };
        (self.0).share(threads, tasks, work, &|claims| {
            claims.flatten().for_each(task)
        });
    }
}
