//! The back ends that run on the CPU.

use std::sync::Arc;

use ndarray::{ArrayD, ArrayRef, Dimension};
use rayon::ThreadPool;

use super::buffer::Buffer;
use crate::backend::{Backend, HostMemory, Sealed};
use crate::call::Call;
use crate::element::Element;
use crate::error::Error;

/// The default back end: SIMD code on the calling thread and, for enough work, on rayon's current
/// pool. That is the global one, whose size `RAYON_NUM_THREADS` sets, unless the caller is in another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parallel;

/// SIMD code on the calling thread alone. It takes no lock, and for dense arguments allocates
/// nothing but the results of `map`, so it suits an audio callback.
#[derive(Clone, Copy, Debug, Default)]
pub struct Serial;

/// The plain function in a plain loop: slow, and the meaning of every other back end.
///
/// A panic of the function is reported by the panic hook as usual, and becomes [`Error::Failed`].
/// It has no gradients.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reference;

/// The threads that a call may use.
#[derive(Clone, Copy, Debug)]
pub enum Threads<'p> {
    /// Only the caller.
    One,
    /// Those of rayon's current pool.
    Current,
    /// Those of this pool.
    Pool(&'p ThreadPool),
}

/// A CPU back end with every choice in the open, for tests.
#[derive(Clone, Copy, Debug)]
pub struct Cpu<'p> {
    /// The threads.
    pub threads: Threads<'p>,
    /// Whether to run the plain function.
    pub reference: bool,
    /// Caps the SIMD level, given as an index into a kernel's bodies.
    pub level: usize,
    /// Whether to use threads even for little work.
    pub eager: bool,
}

impl<'p> Cpu<'p> {
    /// The best code on these threads.
    pub const fn new(threads: Threads<'p>) -> Self {
        Self {
            threads,
            reference: false,
            level: usize::MAX,
            eager: false,
        }
    }
}

macro_rules! backends {
    ($($ty:ty: |$this:pat_param| $cpu:expr;)*) => {$(
        impl Sealed for $ty {}

        impl Backend for $ty {
            type Memory = HostMemory;
            type Array<T: Element> = ArrayD<T>;
            type Buffer = Buffer;

            fn zeros<T: Element>(self, shape: &[usize]) -> Result<ArrayD<T>, Error> {
                zeros(shape)
            }

            fn upload<T: Element, D: Dimension>(self, array: &ArrayRef<T, D>) -> Result<ArrayD<T>, Error> {
                copy(array)
            }

            fn download<T: Element>(self, array: &ArrayD<T>) -> Result<ArrayD<T>, Error> {
                copy(array)
            }

            #[inline]
            fn launch(self, mut call: Call<'_, '_, HostMemory>) -> Result<Vec<Buffer>, Error> {
                let $this = self;
                super::launch(&$cpu, &mut call)
            }

            fn typed<T: Element>(buffer: Buffer) -> ArrayD<T> {
                buffer.typed()
            }
        }
    )*};
}

backends! {
    Parallel: |_| Cpu::new(Threads::Current);
    Serial: |_| Cpu::new(Threads::One);
    Reference: |_| Cpu { reference: true, ..Cpu::new(Threads::One) };
    &ThreadPool: |pool| Cpu::new(Threads::Pool(pool));
    &Arc<ThreadPool>: |pool| Cpu::new(Threads::Pool(pool));
    Cpu<'_>: |cpu| cpu;
}

fn zeros<T: Element>(shape: &[usize]) -> Result<ArrayD<T>, Error> {
    // SAFETY: it is zeroed, and that is a value of every element type.
    Ok(unsafe { Buffer::new(T::KIND, shape, true) }?.typed())
}

fn copy<T: Element, D: Dimension>(array: &ArrayRef<T, D>) -> Result<ArrayD<T>, Error> {
    let mut copy = zeros(array.shape())?;
    copy.assign(array);
    Ok(copy)
}
