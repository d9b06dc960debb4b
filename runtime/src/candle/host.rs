//! Storages on the CPU.

use candle_core::{CpuStorage, DType, Storage};

use super::graph::Contents;
use super::launch::Storages;
use super::locks::Locked;
use super::types::tensor_types;
use crate::args::{Readable, Writable};
use crate::buffer::Buffer;
use crate::call::{Arg, Element, HostMemory};
use crate::cpu::Parallel;

pub(super) struct Host;

macro_rules! implement {
    ($($name:ident: $ty:ty),*) => {
        impl Storages for Host {
            type Backend<'b> = Parallel;
            type Memory = HostMemory;
            type Buffer = Buffer;

            fn backend(&self) -> Parallel {
                Parallel
            }

            fn whole(storage: Locked<'_>) -> Option<Arg<'_, HostMemory>> {
                match storage {
                    $(
                        Locked::Cpu(CpuStorage::$name(elements)) => Some(elements.arg()),
                        Locked::CpuMut(CpuStorage::$name(elements)) => Some(elements.arg_mut()),
                    )*
                    _ => None,
                }
            }

            fn contents(&self, buffer: Buffer, dtype: DType) -> Contents {
                let shape = buffer.shape().into();
                let storage = match dtype {
                    $(DType::$name => {
                        // SAFETY: the tensor's type is laid out as the kernel's, and any bits are a value of it.
                        let array = unsafe { buffer.reinterpreted(<$ty>::TYPE) }.typed();
                        CpuStorage::$name(array.into_raw_vec_and_offset().0)
                    })*
                    _ => unreachable!("no kernel gives that type"),
                };
                (Storage::Cpu(storage), shape)
            }
        }
    };
}
tensor_types!(implement);
