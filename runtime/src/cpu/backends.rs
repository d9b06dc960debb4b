//! The back ends that run on the CPU.

use std::sync::Arc;

use rayon::ThreadPool;

use super::transfer::Caches;
use super::{Strategy, Threads, exec};
use crate::abi::Kernel;
use crate::backend::Backend;
use crate::buffer::Buffer;
use crate::call::{Call, HostMemory, Sealed, explains};
use crate::error::Error;

/// The default back end: SIMD code on the calling thread and, for enough work, on rayon's current
/// pool. That is the global one, whose size `RAYON_NUM_THREADS` sets, unless the caller is in another.
/// If the system cannot start the pool's threads, the caller does all the work.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parallel;

/// SIMD code on the calling thread alone. It takes no lock, and for dense arguments allocates
/// nothing but the results of `map`, so it suits an audio callback. Call the kernel's `preload`
/// beforehand: the first call reads the environment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Serial;

/// The plain function in a plain loop: slow, and the meaning of every other back end.
///
/// A panic of the function is reported by the panic hook as usual, and becomes [`Error::Failed`].
/// It has no gradients.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reference;

/// A CPU back end with any threads and any strategy, for tests.
#[derive(Clone, Copy, Debug)]
pub struct Cpu<'p>(pub Threads<'p>, pub Strategy);

/// The items of a [`Backend`] whose arrays are on the host, but for `launch`.
#[doc(hidden)]
#[macro_export]
macro_rules! __fused_kernel_host_arrays {
    () => {
        type Memory = $crate::HostMemory;
        type Array<T: $crate::bounds::Storable> = $crate::ndarray::ArrayD<T>;
        type Buffer = $crate::__private::Buffer;

        fn zeros<T: $crate::Element>(
            self,
            shape: &[usize],
        ) -> Result<Self::Array<T>, $crate::Error> {
            Self::Buffer::zeros(shape)
        }

        fn upload<T: $crate::bounds::Storable, D: $crate::ndarray::Dimension>(
            self,
            array: &$crate::ndarray::ArrayRef<T, D>,
        ) -> Result<Self::Array<T>, $crate::Error> {
            Self::Buffer::copy_of(array)
        }

        fn download<T: $crate::bounds::Storable>(
            self,
            array: &Self::Array<T>,
        ) -> Result<Self::Array<T>, $crate::Error> {
            self.upload(array)
        }

        fn typed<T: $crate::bounds::Storable>(buffer: Self::Buffer) -> Self::Array<T> {
            buffer.typed()
        }
    };
}

macro_rules! backends {
    ($($ty:ty: |$this:pat_param| $cpu:expr;)*) => {$(
        impl Sealed for $ty {}

        impl Backend for $ty {
            crate::__fused_kernel_host_arrays!();

            #[inline]
            fn launch(self, mut call: Call<'_, '_, HostMemory>) -> Result<Vec<Buffer>, Error> {
                let $this = self;
                let Cpu(threads, strategy) = $cpu;
                exec::launch(&mut call, threads, strategy)
            }

            fn preload(self, kernel: &'static Kernel) -> Result<(), Error> {
                kernel.shadowed_helper();
                explains();
                Caches::get();
                exec::level().map(drop)
            }
        }
    )*};
}

backends! {
    Parallel: |_| Cpu(Threads::Current, Strategy::Fast);
    Serial: |_| Cpu(Threads::One, Strategy::Fast);
    Reference: |_| Cpu(Threads::One, Strategy::Reference);
    &ThreadPool: |pool| Cpu(Threads::Pool(pool), Strategy::Fast);
    &Arc<ThreadPool>: |pool| Cpu(Threads::Pool(pool), Strategy::Fast);
    Cpu<'_>: |cpu| cpu;
}
