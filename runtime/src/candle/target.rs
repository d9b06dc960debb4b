//! What `on(Candle)` gives: the calls of a kernel whose types are left open.
//!
//! rustc must know the type parameters of a kernel's usual calls, and a `Tensor` cannot tell it those. So the
//! compiler writes each call once more, with [`AnyType`](super::AnyType) for them. [`Candle`] is not a [`Target`],
//! so rustc passes over the usual calls, and finds these through `Deref`.

use std::marker::PhantomData;

use candle_core::{Device, Tensor};

use super::args::Tensors;
use super::call::TensorCall;
use super::{Candle, Programs, record};
use crate::abi::Kernel;
use crate::backend::{AnyTarget, Backend, Results, Target};
use crate::call::{Arg, Call, Element, Sealed, Storable};
use crate::cpu::Parallel;
use crate::error::Error;

/// Defines the type that has a kernel's calls on tensors, given its `impl`.
#[doc(hidden)]
#[macro_export]
macro_rules! __fused_kernel_tensor_calls {
    ($calls:item) => {
        /// A kernel that runs on candle's tensors.
        #[derive(::core::clone::Clone, ::core::marker::Copy)]
        #[repr(transparent)]
        pub struct __OnTensors<__B>(__B);

        // The kernel's own type may be private, and so cannot be named in `Deref`.
        impl $crate::candle::Variants for __On<()> {
            fn programs() -> &'static $crate::candle::Programs {
                static PROGRAMS: ::std::sync::OnceLock<$crate::candle::Programs> =
                    ::std::sync::OnceLock::new();
                PROGRAMS.get_or_init(|| {
                    let description = <__Kernel as $crate::__private::Described>::description();
                    $crate::candle::Programs::new(&description)
                })
            }
        }

        impl<__T: $crate::candle::TensorTarget> ::core::ops::Deref for __On<__T> {
            type Target = __OnTensors<$crate::candle::OnTensors<__T, __On<()>>>;

            fn deref(&self) -> &Self::Target {
                // SAFETY: both wrappers are transparent.
                unsafe { &*::core::ptr::from_ref(&self.0).cast() }
            }
        }

        $calls
    };
}

/// [`Candle`], or a `&Device`.
pub trait TensorTarget: Copy + Sealed {
    /// The device, unless the tensors decide it.
    fn device(&self) -> Option<&Device>;
}

impl Sealed for Candle {}
impl AnyTarget for Candle {}

impl TensorTarget for Candle {
    fn device(&self) -> Option<&Device> {
        None
    }
}

impl Sealed for &Device {}
impl AnyTarget for &Device {}

impl TensorTarget for &Device {
    fn device(&self) -> Option<&Device> {
        Some(self)
    }
}

/// Stands for one kernel.
pub trait Variants: Copy {
    /// All that was compiled from it.
    fn programs() -> &'static Programs;
}

/// Runs the variant of kernel `K` that fits the tensors.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct OnTensors<T, K>(T, PhantomData<K>);

impl<T, K> Sealed for OnTensors<T, K> {}

impl<T: TensorTarget, K: Variants> Target for OnTensors<T, K> {
    type Memory = Tensors;
    type Array<E: Storable> = Tensor;
    type Scalar<E: Storable> = Tensor;
    type Buffer = Tensor;

    fn run(self, call: Call<'_, '_, Tensors>) -> Result<Vec<Tensor>, Error> {
        run(K::programs(), self.0.device(), call)
    }

    fn array<E: Storable>(tensor: Tensor) -> Tensor {
        tensor
    }

    fn scalar<E: Element>(results: &mut Results<Self>, _: &Arg<'_, Tensors>) -> Tensor {
        results.array::<E>()
    }

    fn only_element<E: Storable>(self, tensor: Tensor) -> Result<Tensor, Error> {
        Ok(tensor)
    }

    fn prepare(self, kernel: &'static Kernel) -> Result<(), Error> {
        match self.0.device() {
            #[cfg(feature = "cuda")]
            Some(Device::Cuda(device)) => super::gpu::stream(device).preload(kernel),
            _ => Parallel.preload(kernel),
        }
    }
}

fn run(
    programs: &Programs,
    device: Option<&Device>,
    call: Call<'_, '_, Tensors>,
) -> Result<Vec<Tensor>, Error> {
    let kind = call.kind;
    let (call, written) = TensorCall::new(programs, device, call)?;
    record::run(call, kind, written)
}
