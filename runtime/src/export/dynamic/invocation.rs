//! One call on another library's arrays: its checks, the shapes of its results, and its launch.

use super::{Array, Given, Number, Variant, field_count};
use crate::abi::{Addressing, DType, KernelKind, Operand, Role};
use crate::backend::Backend;
use crate::call::{Arg, ArgKind, Call, ElementType, HostMemory, Memory, Ranges, Seed};
use crate::cpu::{Cpu, Strategy, Threads};
use crate::error::Error;
use crate::shape::{List, PerOperand, ToList, bind};

/// The argument for one operand.
#[derive(Debug)]
pub(crate) enum Value {
    Absent,
    Number(Number),
    Array(Array),
    Index(Ranges),
    /// A result that the caller will allocate, once it knows the shape.
    Fresh,
}

impl Value {
    pub(crate) fn given(&self) -> Given {
        match self {
            Self::Number(number) => Given::Number(*number),
            Self::Array(array) => Given::Array(array.ty),
            Self::Absent | Self::Index(_) | Self::Fresh => Given::Nothing,
        }
    }
}

/// A call whose arrays are aligned, and overlap in no way that a back end cannot take.
#[derive(Debug)]
pub(crate) struct Invocation<'v> {
    variant: Variant,
    values: &'v mut [Value],
    seed: Seed,
    /// The positions of the arrays that were given as `i64`s.
    signed: List<usize>,
}

// SAFETY: the arrays' addresses are used only by the `unsafe` launches, whose callers vouch for the memory.
unsafe impl Send for Invocation<'_> {}

impl<'v> Invocation<'v> {
    /// Checks the arrays. There is a value for each operand, and [`Variant::choose`] has accepted their types.
    pub(crate) fn new(
        variant: Variant,
        values: &'v mut [Value],
        seed: Seed,
    ) -> Result<Self, Error> {
        let mut this = Self {
            variant,
            values,
            seed,
            signed: List::new(),
        };
        (0..this.values.len()).try_for_each(|position| this.conform(position))?;
        this.check_overlaps()?;
        Ok(this)
    }

    #[cold]
    fn refuse(&self, position: usize, reason: &str) -> Error {
        let name = self.variant.program.operands[position].name;
        (self.variant.kernel).error(Error::Argument, format_args!("`{name}` {reason}"))
    }

    fn conform(&mut self, position: usize) -> Result<(), Error> {
        let operand = &self.variant.program.operands[position];
        let Value::Array(array) = &mut self.values[position] else {
            return Ok(());
        };
        if array.ty.dtype == DType::I64 {
            self.signed.push(position);
        }
        let conformed = array.conform(operand, self.variant.stored(operand));
        conformed.map_err(|reason| self.refuse(position, &reason))
    }

    fn arrays(&self) -> impl Iterator<Item = (usize, &'static Operand, &Array)> {
        let pairs = self.variant.program.operands.iter().zip(&*self.values);
        (pairs.enumerate()).filter_map(|(position, (operand, value))| match value {
            Value::Array(array) => Some((position, operand, array)),
            _ => None,
        })
    }

    fn check_overlaps(&self) -> Result<(), Error> {
        let program = self.variant.program;
        // Such a kernel reads all of an element before it writes any.
        let reads_first = program.kind == KernelKind::Elementwise && !program.is_gradient();
        for (position, target, array) in self.arrays().filter(|it| it.1.role != Role::In) {
            let written = array.footprint();
            if written.overlaps_itself() {
                return Err(self.refuse(position, "is written, but may overlap itself"));
            }
            for (_, source, other) in self.arrays().filter(|it| it.0 != position) {
                let is_in_place = reads_first
                    && source.role == Role::In
                    && [source.addressing, target.addressing] == [Addressing::PerElement; 2]
                    && source.fixed == target.fixed
                    && written.is_same_as(other.footprint());
                if !is_in_place && written.overlaps(other.footprint()) {
                    let name = source.name;
                    let reason = format!("is written, but may overlap `{name}`; copy one of them");
                    return Err(self.refuse(position, &reason));
                }
            }
        }
        Ok(())
    }

    /// Checks the shapes, and gives an array to each [`Value::Fresh`]. `allocate` gets its position, type and
    /// shape, and gives a new array of those that overlaps nothing.
    pub(crate) fn allocate<E: From<Error>>(
        &mut self,
        mut allocate: impl FnMut(usize, ElementType, &[usize]) -> Result<Array, E>,
    ) -> Result<(), E> {
        let is_fresh = |position: &usize| matches!(self.values[*position], Value::Fresh);
        let fresh: List<_> = (0..self.values.len()).filter(is_fresh).to_list();
        if fresh.is_empty() {
            return Ok(());
        }
        let mut shapes = smallvec::SmallVec::<[_; 4]>::new();
        // SAFETY: `bind` reads no array.
        unsafe {
            self.with_call::<HostMemory>(std::convert::identity, |call| {
                let bound = bind(&call)?;
                (fresh.iter()).for_each(|&at| shapes.push(bound.result_shape(&call, at)));
                Ok(())
            })
        }?;
        for (&position, shape) in fresh.iter().zip(&mut shapes) {
            let operand = &self.variant.program.operands[position];
            shape.extend(operand.record.and_then(field_count));
            let ty = self.variant.foreign(operand);
            let array = allocate(position, ty, shape)?;
            if (array.ty, &array.shape) != (ty, shape) {
                let reason = "was allocated with another type or shape than was asked for";
                return Err(self.refuse(position, reason).into());
            }
            self.values[position] = Value::Array(array);
            self.conform(position)?;
        }
        Ok(())
    }

    /// Gives the call to `then`. `place` moves each array's argument to the memory `M`.
    ///
    /// # Safety
    /// If `then` runs the call, the arrays are as [`Self::run_on_host`] says, in that memory.
    unsafe fn with_call<'s, M: Memory>(
        &'s self,
        place: impl Fn(Arg<'s, HostMemory>) -> Arg<'s, M>,
        then: impl FnOnce(Call<'_, 's, M>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (variant, mut args) = (self.variant, PerOperand::new());
        for (operand, value) in variant.program.operands.iter().zip(&*self.values) {
            args.push(match value {
                Value::Absent => Arg::absent(),
                Value::Fresh => Arg::fresh(variant.stored(operand)),
                Value::Index(ranges) => Arg::index(ranges),
                Value::Number(number) => (number.arg(ElementType::of(operand)))
                    .expect("the variant was chosen to take the number"),
                Value::Array(it) => {
                    let kind = match operand.role {
                        Role::In => ArgKind::Shared,
                        _ => ArgKind::Unique,
                    };
                    // SAFETY: the caller's promise, and `new` has checked the alignment and the overlaps.
                    place(unsafe { Arg::strided(kind, it.ty, it.address, &it.shape, &it.strides) })
                }
            });
        }
        let (kernel, kind) = (variant.kernel, variant.kind());
        then(Call::new(kernel, kind, self.seed, &mut args))
    }

    /// Runs it on the CPU. After an error, the allocated results may be uninitialised.
    ///
    /// # Safety
    /// The arrays are on the host, and those of the outputs may be written. Meanwhile nothing else writes
    /// any of them, or reads the outputs.
    pub(crate) unsafe fn run_on_host(&mut self, threads: Threads<'_>) -> Result<(), Error> {
        let is_read = |it: &Operand| it.role != Role::Out && it.record.is_none();
        for (position, _, array) in self.arrays().filter(|it| is_read(it.1)) {
            // SAFETY: the caller's promise.
            let checked = unsafe { array.check_values(self.signed.contains(&position)) };
            checked.map_err(|reason| self.refuse(position, reason))?;
        }
        // SAFETY: the caller's promise, and the values are valid.
        unsafe {
            self.with_call(std::convert::identity, |call| {
                Cpu(threads, Strategy::Fast).launch(call).map(drop)
            })
        }
    }

    /// Queues it on a GPU, and waits if the kernel can fail.
    ///
    /// # Safety
    /// As for [`Self::run_on_host`], with arrays in the stream's context, until the stream has done the work.
    #[cfg(feature = "cuda")]
    pub(crate) unsafe fn run_on_stream(
        &mut self,
        stream: &std::sync::Arc<cudarc::driver::CudaStream>,
    ) -> Result<(), Error> {
        type Handle<'a> = <crate::cuda::DeviceMemory as Memory>::Handle<'a>;
        // SAFETY: the caller's promise. With a handle at address 0, an array's offset is its address.
        unsafe {
            self.with_call(
                |arg| arg.in_other_memory().with_handle(Handle::raw(0)),
                |call| stream.launch(call).map(drop),
            )
        }
    }
}
