//! One call on another library's arrays: its checks, the shapes of its results, and its launch.

use super::{Array, Given, Overlap, Passed, Value, Variant, field_count};
use crate::abi::{Addressing, DType, KernelKind, Operand, Role};
use crate::backend::Backend;
use crate::call::{Arg, Call, ElementType, HostMemory, Memory, Seed};
use crate::cpu::{Cpu, Strategy, Threads};
use crate::error::Error;
use crate::shape::{List, ToList, bind};

impl Value<Array> {
    pub(crate) fn given(&self) -> Given {
        match self {
            Self::Number(number) => Given::Number(*number),
            _ => (self.array()).map_or(Given::Nothing, |array| Given::Array(array.ty)),
        }
    }
}

/// A call whose arrays are aligned, and overlap in no way that a back end cannot take.
#[derive(Debug)]
pub(crate) struct Invocation<'v> {
    variant: Variant,
    values: &'v mut [Value<Array>],
    seed: Seed,
    /// The positions of the arrays that were given as `i64`s.
    signed: List<usize>,
}

// SAFETY: the arrays' addresses are used only by the `unsafe` launches, whose callers vouch for the memory.
unsafe impl Send for Invocation<'_> {}

impl<'v> Invocation<'v> {
    /// Checks the arrays. There is a value for each operand, and [`Variant::choose`] has accepted their types.
    /// Each [`Value::Fresh`] gets the variant's type.
    pub(crate) fn new(
        variant: Variant,
        values: &'v mut [Value<Array>],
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

    fn conform(&mut self, position: usize) -> Result<(), Error> {
        let operand = &self.variant.program.operands[position];
        let stored = self.variant.stored(operand);
        let array = match &mut self.values[position] {
            Value::Read(array) | Value::Written(array) => array,
            Value::Fresh(ty) => {
                *ty = stored;
                return Ok(());
            }
            _ => return Ok(()),
        };
        if array.ty.dtype == DType::I64 {
            self.signed.push(position);
        }
        (array.conform(operand, stored)).map_err(|reason| self.variant.refusal(operand, reason))
    }

    fn check_overlaps(&self) -> Result<(), Error> {
        let program = self.variant.program;
        // Such a kernel reads all of an element before it writes any.
        let reads_first = program.kind == KernelKind::Elementwise && !program.is_gradient();
        let is_in_place = |target: &Passed<'_, Array>, source: &Passed<'_, Array>| {
            let operands = [source.operand, target.operand];
            reads_first
                && !source.is_written
                && operands.map(|it| it.addressing) == [Addressing::PerElement; 2]
                && source.operand.fixed == target.operand.fixed
                && (target.array.footprint()).is_same_as(source.array.footprint())
        };
        let arrays = self.variant.arrays(self.values);
        let Some(Overlap { written, other }) = Overlap::find(arrays, Array::footprint, is_in_place)
        else {
            return Ok(());
        };
        let other = other.map_or("itself".to_owned(), |other| {
            format!("`{}`; copy one of them", other.name)
        });
        let reason = format!("is written, but may overlap {other}");
        Err(self.variant.refusal(written, reason))
    }

    /// Checks the shapes, and gives an array to each [`Value::Fresh`]. `allocate` gets its position, type and
    /// shape, and gives a new array of those that overlaps nothing.
    pub(crate) fn allocate<E: From<Error>>(
        &mut self,
        mut allocate: impl FnMut(usize, ElementType, &[usize]) -> Result<Array, E>,
    ) -> Result<(), E> {
        let is_fresh = |position: &usize| matches!(self.values[*position], Value::Fresh(_));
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
                return Err(self.variant.refusal(operand, reason).into());
            }
            self.values[position] = Value::Written(array);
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
        let mut args = self.variant.args(self.values, |it, kind| {
            // SAFETY: the caller's promise, and `new` has checked the alignment and the overlaps.
            place(unsafe { Arg::strided(kind, it.ty, it.address, &it.shape, &it.strides) })
        });
        let (kernel, kind) = (self.variant.kernel, self.variant.kind());
        then(Call::new(kernel, kind, self.seed, &mut args))
    }

    /// Runs it on the CPU. After an error, the allocated results may be uninitialised.
    ///
    /// # Safety
    /// The arrays are on the host, and those of the outputs may be written. Meanwhile nothing else writes
    /// any of them, or reads the outputs.
    pub(crate) unsafe fn run_on_host(&mut self, threads: Threads<'_>) -> Result<(), Error> {
        let is_read = |it: &Operand| it.role != Role::Out && it.record.is_none();
        for it in (self.variant.arrays(self.values)).filter(|it| is_read(it.operand)) {
            // SAFETY: the caller's promise.
            let checked = unsafe { it.array.check_values(self.signed.contains(&it.position)) };
            checked.map_err(|reason| self.variant.refusal(it.operand, reason))?;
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
