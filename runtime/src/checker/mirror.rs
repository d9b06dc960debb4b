//! Runs a call whose arrays are on the host on any back end, with the same strides.

use ndarray::{Array1, ArrayD};

use super::elements::offsets;
use crate::abi::Role;
use crate::args::{Data, DataMut};
use crate::backend::Backend;
use crate::call::{Arg, ArgKind, Call, CallKind, Element, HostMemory, WithElement};
use crate::cpu::Buffer;
use crate::error::Error;
use crate::shape::bind;

/// Uploads the arguments, runs the call on `backend`, and downloads whatever it wrote.
pub fn mirror<B: Backend>(
    backend: B,
    call: &mut Call<'_, '_, HostMemory>,
) -> Result<Vec<Buffer>, Error> {
    bind(call)?;
    let operands = call.program().operands;
    let mut copies = Vec::new();
    for (operand, arg) in operands.iter().zip(&*call.args) {
        let aliased = call.kind == CallKind::Update && operand.role == Role::Out;
        let is_array = matches!(arg.kind(), ArgKind::Shared | ArgKind::Unique) && !aliased;
        copies.push(
            is_array
                .then(|| {
                    arg.ty().with(Upload {
                        backend: &backend,
                        arg,
                    })
                })
                .transpose()?,
        );
    }

    let mut args = Vec::<Arg<'_, B::Memory>>::new();
    let mut updated = (0..operands.len()).filter(|&input| operands[input].role == Role::In);
    for (arg, copy) in call.args.iter().zip(&mut copies) {
        args.push(match copy {
            Some(copy) => copy.arg(arg),
            None if arg.kind() == ArgKind::Unique => {
                let input = updated
                    .next()
                    .expect("an update has an input for each output");
                // SAFETY: it is the output of an update, whose input is that argument.
                unsafe { args[input].alias() }
            }
            None => arg.in_other_memory(),
        });
    }
    let launched = backend.launch(Call {
        kernel: call.kernel,
        kind: call.kind,
        seed: call.seed,
        args: &mut args,
    });
    let values: Vec<_> = args.into_iter().map(|arg| arg.value()).collect();

    if matches!(launched, Ok(_) | Err(Error::Failed { .. })) {
        for (arg, copy) in call
            .args
            .iter()
            .zip(&copies)
            .filter(|(arg, _)| arg.kind() == ArgKind::Unique)
        {
            copy.as_ref().map(|copy| copy.download(arg)).transpose()?;
        }
    }
    drop(copies);
    call.args
        .iter_mut()
        .zip(values)
        .for_each(|(arg, value)| *arg.value_mut() = value);
    let fresh = call.args.iter().filter(|arg| arg.kind() == ArgKind::Fresh);
    fresh
        .zip(launched?)
        .map(|(arg, buffer)| arg.ty().with(Download { backend, buffer }))
        .collect()
}

/// A copy of all the memory that an argument spans.
trait Span<B: Backend> {
    fn arg<'a>(&'a mut self, like: &'a Arg<'_, HostMemory>) -> Arg<'a, B::Memory>;
    fn download(&self, to: &Arg<'_, HostMemory>) -> Result<(), Error>;
}

struct Uploaded<B: Backend, T: Element> {
    backend: B,
    array: B::Array<T>,
    /// Where in it the element at index zero is, in bytes.
    first: isize,
}

impl<B: Backend, T: Element> Span<B> for Uploaded<B, T> {
    fn arg<'a>(&'a mut self, like: &'a Arg<'_, HostMemory>) -> Arg<'a, B::Memory> {
        let whole = if like.kind() == ArgKind::Unique {
            self.array.arg_mut()
        } else {
            self.array.arg()
        };
        // SAFETY: the array spans every element of that layout.
        unsafe { whole.laid_out_like(like, self.first) }
    }

    fn download(&self, to: &Arg<'_, HostMemory>) -> Result<(), Error> {
        let span = self.backend.download(&self.array)?;
        for offset in offsets(to) {
            // SAFETY: the offset is that of an element of `to`, which is unique, and of its copy.
            unsafe {
                to.address()
                    .offset(offset)
                    .cast::<T>()
                    .write(span.as_ptr().byte_offset(self.first + offset).read())
            };
        }
        Ok(())
    }
}

struct Upload<'u, 'a, 'b, B> {
    backend: &'b B,
    arg: &'u Arg<'a, HostMemory>,
}

impl<'b, B: Backend> WithElement for Upload<'_, '_, 'b, B> {
    type Output = Result<Box<dyn Span<B> + 'b>, Error>;

    fn call<T: Element>(self) -> Self::Output {
        let (backend, arg) = (*self.backend, self.arg);
        let lowest = offsets(arg).min().unwrap_or(0);
        let end = offsets(arg)
            .max()
            .map_or(0, |last| last + size_of::<T>() as isize);
        // The copy is as far from a 16-byte boundary, since a back end may choose its code by that.
        let lead =
            arg.address().wrapping_offset(lowest).addr() % 16 / size_of::<T>() * size_of::<T>();
        let first = lead as isize - lowest;
        let mut span = Array1::<T>::default(((first + end) as usize).div_ceil(size_of::<T>()));
        for offset in offsets(arg) {
            // SAFETY: the offset is that of an element of the argument, and the span has room for all.
            unsafe {
                span.as_mut_ptr()
                    .byte_offset(first + offset)
                    .write(arg.address().offset(offset).cast::<T>().read())
            };
        }
        Ok(Box::new(Uploaded::<B, T> {
            backend,
            array: backend.upload(&span)?,
            first,
        }))
    }
}

struct Download<B: Backend> {
    backend: B,
    buffer: B::Buffer,
}

impl<B: Backend> WithElement for Download<B> {
    type Output = Result<Buffer, Error>;

    fn call<T: Element>(self) -> Self::Output {
        let array: ArrayD<T> = self.backend.download(&B::typed::<T>(self.buffer))?;
        // SAFETY: the loop writes every element.
        let buffer = unsafe { Buffer::new(T::TYPE, array.shape(), false) }?;
        for (position, &element) in array.iter().enumerate() {
            // SAFETY: the buffer has as many elements.
            unsafe { buffer.address().cast::<T>().add(position).write(element) };
        }
        Ok(buffer)
    }
}
