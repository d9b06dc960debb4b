//! Runs a call whose arrays are on the host on any back end, with the same strides.

use std::mem::MaybeUninit;

use ndarray::{Array1, ArrayD};

use crate::args::{Readable, Writable};
use crate::backend::Backend;
use crate::buffer::Buffer;
use crate::call::{Arg, ArgKind, Call, Element, Fused, HostMemory, Storable, WithElement};
use crate::cpu::{Axis, copy_strided};
use crate::error::Error;
use crate::shape::footprint::Footprint;
use crate::shape::{Usage, bind, standard_strides};

/// Uploads the arguments, runs the call on `backend`, and downloads whatever it wrote.
pub fn mirror<B: Backend>(
    backend: B,
    call: &mut Call<'_, '_, HostMemory>,
) -> Result<Vec<Buffer>, Error> {
    let bound = bind(call)?;
    // A back end's buffer gives its elements only to code that knows their type. So a fresh array of
    // structs is allocated here, and the back end is given it to write.
    let mut records = Vec::new();
    for (position, arg) in call.args.iter().enumerate() {
        let allocate = || {
            let shape = bound.result_shape(call, position);
            // SAFETY: the call writes every element, or else fails, and the buffer is dropped.
            let buffer = unsafe { Buffer::new(arg.ty(), &shape, true) }?;
            Ok::<_, Error>((buffer, standard_strides(&shape)))
        };
        records.push(
            (arg.kind() == ArgKind::Fresh && arg.ty().is_record())
                .then(allocate)
                .transpose()?,
        );
    }
    let mut args = Vec::from_iter(call.args.iter().zip(&records).map(
        |(arg, record)| match record {
            // SAFETY: the buffer has that shape, in standard layout, and is used only here.
            Some((buffer, strides)) => unsafe {
                Arg::strided(
                    ArgKind::Unique,
                    arg.ty(),
                    buffer.address(),
                    buffer.shape(),
                    strides,
                )
            },
            // SAFETY: the original is not used while this is.
            None => unsafe { arg.alias() },
        },
    ));
    let launched = run_on_copies(backend, &mut call.with_args(&mut args), &bound.usages);
    let values = Vec::from_iter(args.into_iter().map(|arg| arg.value()));
    let (mut numbers, mut buffers) = (launched?.into_iter(), Vec::new());
    for ((arg, value), record) in call.args.iter_mut().zip(values).zip(records) {
        *arg.value_mut() = value;
        if arg.kind() == ArgKind::Fresh {
            buffers.extend(record.map(|(buffer, _)| buffer).or_else(|| numbers.next()));
        }
    }
    Ok(buffers)
}

/// As [`mirror`], for a call whose fresh arrays hold numbers.
fn run_on_copies<B: Backend>(
    backend: B,
    call: &mut Call<'_, '_, HostMemory>,
    usages: &[Usage],
) -> Result<Vec<Buffer>, Error> {
    let mut copies = Vec::new();
    for (arg, usage) in call.args.iter().zip(usages) {
        let is_array = matches!(arg.kind(), ArgKind::Shared | ArgKind::Unique);
        let has_copy = is_array && !matches!(usage, Usage::Replace { .. });
        let upload = || match arg.ty().is_record() {
            true => Upload(&backend, arg).in_array_of(Bytes(MaybeUninit::uninit())),
            false => arg.ty().with(Upload(&backend, arg)),
        };
        copies.push(has_copy.then(upload).transpose()?);
    }

    let mut args = Vec::<Arg<'_, B::Memory>>::new();
    for ((arg, copy), &usage) in call.args.iter().zip(&mut copies).zip(usages) {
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

/// What an array of structs is sent as. It may hold their padding.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Bytes(MaybeUninit<[u8; 16]>);

// SAFETY: no kernel takes this type.
unsafe impl Fused for Bytes {}

struct Uploaded<B: Backend, T: Storable> {
    backend: B,
    array: B::Array<T>,
    /// The offset in `array` of the element at index zero, in bytes.
    first: isize,
}

impl<B: Backend, T: Storable> Mirrored<B> for Uploaded<B, T> {
    fn arg<'a>(&'a mut self, like: &'a Arg<'_, HostMemory>) -> Arg<'a, B::Memory> {
        let whole = match like.kind() {
            ArgKind::Unique => self.array.arg_mut(),
            _ => self.array.arg(),
        };
        // SAFETY: the array spans every element of that layout.
        unsafe { whole.retyped(like.ty(), 0).laid_out_like(like, self.first) }
    }

    fn download(&self, to: &Arg<'_, HostMemory>) -> Result<(), Error> {
        let copy = self.backend.download(&self.array)?;
        let from = copy.as_ptr().wrapping_byte_offset(self.first).cast();
        // SAFETY: the copy spans the argument's layout, and the argument is unique.
        unsafe { copy_strided(to.address(), from, to.ty().size(), axes(to)) };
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
        self.in_array_of(T::default())
    }
}

impl<'b, B: Backend> Upload<'_, '_, 'b, B> {
    /// Sends the argument's memory in an array whose other elements are `filler`.
    fn in_array_of<T: Storable>(self, filler: T) -> Result<Box<dyn Mirrored<B> + 'b>, Error> {
        let (backend, arg) = (*self.0, self.1);
        let unit = if arg.ty().is_record() {
            1
        } else {
            size_of::<T>()
        };
        let extent = Footprint::of(arg, 0).extent();
        let (lowest, end) = (extent.start as isize, extent.end as isize);
        // The copy is as far from a 16-byte boundary, since a back end may choose its code by that.
        let padding = arg.address().wrapping_offset(lowest).addr() % 16 / unit * unit;
        let first = padding as isize - lowest;
        let mut copy = Array1::from_elem(((first + end) as usize).div_ceil(size_of::<T>()), filler);
        let to = copy.as_mut_ptr().wrapping_byte_offset(first).cast();
        // SAFETY: the argument may be read, and the copy has room for its whole extent.
        unsafe { copy_strided(to, arg.address(), arg.ty().size(), axes(arg)) };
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
