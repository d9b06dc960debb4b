//! Runs a call whose arrays are on the host on any back end, with the same strides.

use ndarray::{Array1, ArrayD};

use crate::args::{Data, DataMut};
use crate::backend::Backend;
use crate::buffer::Buffer;
use crate::call::{Arg, ArgKind, Call, Element, HostMemory, WithElement};
use crate::cpu::{Axis, copy_strided};
use crate::error::Error;
use crate::shape::footprint::Footprint;
use crate::shape::{Usage, bind};

/// Uploads the arguments, runs the call on `backend`, and downloads whatever it wrote.
pub fn mirror<B: Backend>(
    backend: B,
    call: &mut Call<'_, '_, HostMemory>,
) -> Result<Vec<Buffer>, Error> {
    let usages = bind(call)?.usages;
    let mut copies = Vec::new();
    for (arg, usage) in call.args.iter().zip(&usages) {
        let is_array = matches!(arg.kind(), ArgKind::Shared | ArgKind::Unique);
        let has_copy = is_array && !matches!(usage, Usage::Replace { .. });
        let upload = || arg.ty().with(Upload(&backend, arg));
        copies.push(has_copy.then(upload).transpose()?);
    }

    let mut args = Vec::<Arg<'_, B::Memory>>::new();
    for ((arg, copy), &usage) in call.args.iter().zip(&mut copies).zip(&usages) {
        args.push(match (copy, usage) {
            (Some(copy), _) => copy.arg(arg),
            // SAFETY: it is the output of an update, whose input is that argument.
            (_, Usage::Replace { input }) => unsafe { args[input as usize].alias() },
            _ => arg.in_other_memory(),
        });
    }
    let launched = backend.launch(call.with_args(&mut args));
    let values: Vec<_> = args.into_iter().map(|arg| arg.value()).collect();

    let has_run = matches!(launched, Ok(_) | Err(Error::Failed { .. }));
    for ((arg, copy), value) in call.args.iter_mut().zip(copies).zip(values) {
        *arg.value_mut() = value;
        if let Some(copy) = copy.filter(|_| has_run && arg.kind() == ArgKind::Unique) {
            copy.download(arg)?;
        }
    }
    let fresh = call.args.iter().filter(|arg| arg.kind() == ArgKind::Fresh);
    let download = |(arg, buffer): (&Arg<'_, _>, _)| arg.ty().with(Download(backend, buffer));
    fresh.zip(launched?).map(download).collect()
}

/// A back end's copy of all the memory that an argument spans.
trait Mirrored<B: Backend> {
    fn arg<'a>(&'a mut self, like: &'a Arg<'_, HostMemory>) -> Arg<'a, B::Memory>;
    fn download(&self, to: &Arg<'_, HostMemory>) -> Result<(), Error>;
}

struct Uploaded<B: Backend, T: Element> {
    backend: B,
    array: B::Array<T>,
    /// The offset in `array` of the element at index zero, in bytes.
    first: isize,
}

impl<B: Backend, T: Element> Mirrored<B> for Uploaded<B, T> {
    fn arg<'a>(&'a mut self, like: &'a Arg<'_, HostMemory>) -> Arg<'a, B::Memory> {
        let whole = match like.kind() {
            ArgKind::Unique => self.array.arg_mut(),
            _ => self.array.arg(),
        };
        // SAFETY: the array spans every element of that layout.
        unsafe { whole.laid_out_like(like, self.first) }
    }

    fn download(&self, to: &Arg<'_, HostMemory>) -> Result<(), Error> {
        let copy = self.backend.download(&self.array)?;
        let from = copy.as_ptr().wrapping_byte_offset(self.first).cast();
        // SAFETY: the copy spans the argument's layout, and the argument is unique.
        unsafe { copy_strided(to.address(), from, size_of::<T>(), axes(to)) };
        Ok(())
    }
}

/// The axes of a copy between two arrays that are both laid out like the argument.
fn axes<'a>(arg: &'a Arg<'_, HostMemory>) -> impl Iterator<Item = Axis> + use<'a> {
    let axes = Footprint::of(arg, 0).axes();
    axes.map(|(len, stride)| Axis::new(len, stride, stride))
}

struct Upload<'u, 'a, 'b, B>(&'b B, &'u Arg<'a, HostMemory>);

impl<'b, B: Backend> WithElement for Upload<'_, '_, 'b, B> {
    type Output = Result<Box<dyn Mirrored<B> + 'b>, Error>;

    fn call<T: Element>(self) -> Self::Output {
        let (backend, arg, size) = (*self.0, self.1, size_of::<T>());
        let extent = Footprint::of(arg, 0).extent();
        let (lowest, end) = (extent.start as isize, extent.end as isize);
        // The copy is as far from a 16-byte boundary, since a back end may choose its code by that.
        let padding = arg.address().wrapping_offset(lowest).addr() % 16 / size * size;
        let first = padding as isize - lowest;
        let mut copy = Array1::<T>::default(((first + end) as usize).div_ceil(size));
        let to = copy.as_mut_ptr().wrapping_byte_offset(first).cast();
        // SAFETY: the argument may be read, and the copy has room for its whole extent.
        unsafe { copy_strided(to, arg.address(), size, axes(arg)) };
        let array = backend.upload(&copy)?;
        Ok(Box::new(Uploaded::<B, T> {
            backend,
            array,
            first,
        }))
    }
}

struct Download<B: Backend>(B, B::Buffer);

impl<B: Backend> WithElement for Download<B> {
    type Output = Result<Buffer, Error>;

    fn call<T: Element>(self) -> Self::Output {
        let array: ArrayD<T> = self.0.download(&B::typed::<T>(self.1))?;
        let elements = array.as_slice().expect("a download has standard layout");
        // SAFETY: the buffer is new, and the copy writes all of it.
        unsafe {
            let buffer = Buffer::new(T::TYPE, array.shape(), false)?;
            elements
                .as_ptr()
                .copy_to(buffer.address().cast(), elements.len());
            Ok(buffer)
        }
    }
}
