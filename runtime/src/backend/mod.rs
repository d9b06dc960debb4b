//! Where a kernel runs.

mod axes;

use ndarray::{ArrayD, ArrayRef, Dimension};

pub use self::axes::Axes;
use crate::abi::Kernel;
use crate::args::{ArrayMemory, Split, SplitMut};
use crate::call::{Arg, Call, CallKind, Element, Memory, Sealed, Seed, Storable};
use crate::error::Error;

/// Something that runs kernels: [`Parallel`](crate::Parallel), [`Serial`](crate::Serial), a
/// `&rayon::ThreadPool`, [`Reference`](crate::Reference), or a reference to a cudarc stream.
///
/// Other crates cannot implement it, but can be generic over it:
///
/// ```
/// use fused_kernel::ndarray::array;
/// use fused_kernel::{Error, prelude::*};
///
/// #[fused_kernel]
/// fn scale(x: f32, by: f32) -> f32 {
///     x * by
/// }
///
/// fn double<B: Backend>(backend: B, x: &B::Array<f32>) -> Result<B::Array<f32>, Error> {
///     scale::on(backend).map(x, 2.0)
/// }
///
/// let doubled = double(Serial, &Serial.upload(&array![1.0, 2.0])?)?;
/// assert_eq!(Serial.download(&doubled)?[1], 4.0);
/// # Ok::<(), Error>(())
/// ```
pub trait Backend: Copy + Sealed {
    /// Where its arrays are.
    type Memory: ArrayMemory;

    /// An array that owns its elements: `ndarray::ArrayD` on the CPU.
    type Array<T: Storable>: Split<StoredIn = Self::Memory, Stored = T>
        + SplitMut
        + Send
        + Sync
        + 'static;

    /// An array of zeros, in standard layout.
    fn zeros<T: Element>(self, shape: &[usize]) -> Result<Self::Array<T>, Error>;

    /// A copy of a host array, in standard layout.
    fn upload<T: Storable, D: Dimension>(
        self,
        array: &ArrayRef<T, D>,
    ) -> Result<Self::Array<T>, Error>;

    /// A copy on the host. This waits for the calls that write the array.
    fn download<T: Storable>(self, array: &Self::Array<T>) -> Result<ArrayD<T>, Error>;

    /// An array whose element type is erased.
    #[doc(hidden)]
    type Buffer;

    /// Runs the call, and gives a buffer for each of its `Fresh` arguments, in order.
    #[doc(hidden)]
    fn launch(self, call: Call<'_, '_, Self::Memory>) -> Result<Vec<Self::Buffer>, Error>;

    /// Panics unless the buffer holds `T`.
    #[doc(hidden)]
    fn typed<T: Storable>(buffer: Self::Buffer) -> Self::Array<T>;

    /// Does now what the first launch of the kernel or its gradient would have to do.
    #[doc(hidden)]
    fn preload(self, _kernel: &'static Kernel) -> Result<(), Error> {
        Ok(())
    }
}

/// What a kernel's `on` takes: any [`Backend`], or a [`Tape`](crate::tape::Tape) that records the calls of one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot run a kernel",
    note = "use `Parallel`, `Serial`, `Reference`, or a reference to a thread pool, a CUDA stream or a tape"
)]
pub trait Target: Copy + Sealed {
    /// Where its arrays are.
    type Memory: Memory;

    /// What `map` gives.
    type Array<T: Storable>;

    /// What a reduction over `..` gives. For a back end it is `T`.
    type Scalar<T: Storable>;

    #[doc(hidden)]
    type Buffer;

    #[doc(hidden)]
    fn run(self, call: Call<'_, '_, Self::Memory>) -> Result<Vec<Self::Buffer>, Error>;

    #[doc(hidden)]
    fn array<T: Storable>(buffer: Self::Buffer) -> Self::Array<T>;

    /// The result for an output that is an `ArgKind::Value`.
    #[doc(hidden)]
    fn scalar<T: Element>(
        results: &mut Results<Self>,
        slot: &Arg<'_, Self::Memory>,
    ) -> Self::Scalar<T>;

    /// The result for an output that is an array of no axes.
    #[doc(hidden)]
    fn only_element<T: Storable>(self, array: Self::Array<T>) -> Result<Self::Scalar<T>, Error>;

    #[doc(hidden)]
    fn prepare(self, kernel: &'static Kernel) -> Result<(), Error>;
}

#[diagnostic::do_not_recommend]
impl<B: Backend> Target for B {
    type Memory = B::Memory;
    type Array<T: Storable> = B::Array<T>;
    type Scalar<T: Storable> = T;
    type Buffer = B::Buffer;

    #[inline]
    fn run(self, call: Call<'_, '_, B::Memory>) -> Result<Vec<B::Buffer>, Error> {
        self.launch(call)
    }

    fn array<T: Storable>(buffer: B::Buffer) -> B::Array<T> {
        B::typed(buffer)
    }

    fn scalar<T: Element>(_: &mut Results<Self>, slot: &Arg<'_, B::Memory>) -> T {
        slot.get()
    }

    fn only_element<T: Storable>(self, array: B::Array<T>) -> Result<T, Error> {
        Ok(self.download(&array)?[[]])
    }

    fn prepare(self, kernel: &'static Kernel) -> Result<(), Error> {
        self.preload(kernel)
    }
}

/// What a kernel's `on` accepts: a [`Target`], or what stands for candle's tensors, which have calls of their own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot run a kernel",
    note = "use `Parallel`, `Serial`, `Reference`, or a reference to a thread pool, a CUDA stream or a tape"
)]
pub trait AnyTarget: Copy + Sealed {}

#[diagnostic::do_not_recommend]
impl<B: Target> AnyTarget for B {}

/// Drops a kernel's calls on tensors, which only the `candle` feature needs.
#[cfg(not(feature = "candle"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __fused_kernel_tensor_calls {
    ($($calls:tt)*) => {};
}

/// The arrays that a call allocated.
pub struct Results<B: Target>(std::vec::IntoIter<B::Buffer>);

impl<B: Target> Results<B> {
    /// The next of them, in the order of the arguments.
    pub fn array<T: Storable>(&mut self) -> B::Array<T> {
        B::array(self.0.next().expect("each fresh argument has a buffer"))
    }
}

/// The entry to the runtime from every generated call.
#[inline]
pub fn launch<B: Target>(
    target: B,
    kernel: &'static Kernel,
    kind: CallKind<'_>,
    seed: Seed,
    args: &mut [Arg<'_, B::Memory>],
) -> Result<Results<B>, Error> {
    let call = Call::new(kernel, kind, seed, args);
    Ok(Results(target.run(call)?.into_iter()))
}

/// A kernel has code for these types: those of its `types(..)`, then those in which its arrays are stored.
#[diagnostic::on_unimplemented(
    message = "kernel `{Self}` is not compiled for `{Types}`",
    note = "its `types(..)` and `storage(..)` list what it takes; narrow arrays all have one type"
)]
pub trait Variant<Types> {
    #[doc(hidden)]
    fn kernel() -> &'static Kernel;
}
