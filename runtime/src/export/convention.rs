//! What `args`, `dimensions` and `steps` mean for one kernel.
//!
//! `args` has the inputs and then the outputs. `dimensions` has the number of elements, then each
//! distinct core dimension in order of first use, where the `N` of `[T; N]` is one too. `steps` has
//! the bytes from element to element for each argument, then those along each argument's core axes.

use std::fmt::Display;
use std::iter::once;
use std::{ptr, slice};

use smallvec::SmallVec;

use super::view::ByteView;
use crate::abi::{DType, Kernel, Operand, Role};
use crate::call::ElementType;
use crate::error::Error;
use crate::shape::checked_len;

/// One value for each argument.
pub(super) type PerSlot<T> = SmallVec<[T; 8]>;

/// One kernel, with one type for each of its arrays.
#[derive(Debug)]
pub(super) struct UfuncLoop {
    pub(super) kernel: &'static Kernel,
    /// One for each entry of `args`.
    pub(super) slots: Vec<Slot>,
    /// One for each entry of `dimensions` but the first.
    pub(super) dims: Vec<Dim>,
    /// One for each operand, less the scratch rows.
    pub(super) pairs: Vec<SlotPair>,
}

/// One entry of `args`.
#[derive(Debug)]
pub(super) struct Slot {
    /// An index into the kernel's operands.
    pub(super) operand: usize,
    pub(super) ty: ElementType,
    pub(super) reads: bool,
    pub(super) writes: bool,
    /// Its core axes, as indices into [`UfuncLoop::dims`].
    pub(super) axes: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dim {
    Named(&'static str),
    Fixed(usize),
}

impl Display for Dim {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Named(name) => name.fmt(f),
            Self::Fixed(len) => len.fmt(f),
        }
    }
}

/// The slots from which an operand is read, and to which it is written.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SlotPair {
    pub(super) source: Option<usize>,
    pub(super) target: Option<usize>,
}

/// How a loop's arguments differ from the kernel's own.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Options<'o> {
    /// The type of the arrays that `storage(..)` applies to, unless it is `f32`.
    pub(super) storage: Option<DType>,
    /// Whether a `&mut` parameter is an input and an output, rather than one argument.
    pub(super) splits_updates: bool,
    /// The `Option` parameters that have no argument.
    pub(super) absent: &'o [&'o str],
}

impl UfuncLoop {
    pub(super) fn new(kernel: &'static Kernel, options: Options<'_>) -> Self {
        let visible = kernel.operands.iter().filter(|o| o.role != Role::Scratch);
        let mut this = Self {
            kernel,
            slots: Vec::new(),
            dims: Vec::new(),
            pairs: vec![SlotPair::default(); visible.count()],
        };
        for is_input in [true, false] {
            for (position, operand) in kernel.operands.iter().enumerate() {
                let writes = match (operand.role, is_input) {
                    _ if options.absent.contains(&operand.name) => continue,
                    (Role::In, true) => false,
                    (Role::InOut, true) => !options.splits_updates,
                    (Role::InOut, false) if options.splits_updates => true,
                    (Role::Out, false) => true,
                    _ => continue,
                };
                this.add_slot(position, options.storage, is_input, writes);
            }
        }
        this
    }

    fn add_slot(&mut self, position: usize, storage: Option<DType>, reads: bool, writes: bool) {
        let operand = &self.kernel.operands[position];
        let named = operand.core.iter().map(|&dim| self.kernel.dims[dim]);
        let fixed = operand.fixed.iter().copied().map(Dim::Fixed);
        let axes = named.map(Dim::Named).chain(fixed).map(|dim| {
            let known = self.dims.iter().position(|known| *known == dim);
            known.unwrap_or_else(|| {
                self.dims.push(dim);
                self.dims.len() - 1
            })
        });
        let mut ty = ElementType::of(operand);
        ty.dtype = (storage.filter(|_| operand.narrow && !operand.complex)).unwrap_or(ty.dtype);
        let slot = Slot {
            operand: position,
            ty,
            reads,
            writes,
            axes: axes.collect(),
        };
        let (pair, number) = (&mut self.pairs[position], self.slots.len());
        pair.source = pair.source.or(reads.then_some(number));
        pair.target = pair.target.or(writes.then_some(number));
        self.slots.push(slot);
    }

    pub(super) fn operand(&self, slot: &Slot) -> &'static Operand {
        &self.kernel.operands[slot.operand]
    }

    /// Describes each input and each output, as in `a, b -> c`.
    #[cfg(feature = "numpy")]
    pub(super) fn describe(&self, separators: [&str; 2], slot: impl Fn(&Slot) -> String) -> String {
        let side = |reads: bool| {
            let slots = self.slots.iter().filter(|slot| slot.reads == reads);
            slots.map(&slot).collect::<Vec<_>>().join(separators[0])
        };
        [side(true), side(false)].join(separators[1])
    }

    /// As in `(n),(),(4)->(n)`.
    #[cfg(feature = "numpy")]
    pub(super) fn signature(&self) -> String {
        self.describe([",", "->"], |slot| {
            let axes = slot.axes.iter().map(|&dim| self.dims[dim].to_string());
            format!("({})", axes.collect::<Vec<_>>().join(","))
        })
    }

    /// The array in each slot, unless it is absent. There are none if there are no elements.
    ///
    /// # Safety
    /// Each list is as long as the convention says.
    pub(super) unsafe fn views(
        &self,
        args: *const *mut u8,
        dimensions: *const isize,
        steps: *const isize,
    ) -> Result<PerSlot<Option<ByteView>>, Error> {
        let core_axes: usize = self.slots.iter().map(|slot| slot.axes.len()).sum();
        // SAFETY: the caller vouches for the lengths.
        let (args, dimensions, steps) = unsafe {
            (
                slice::from_raw_parts(args, self.slots.len()),
                slice::from_raw_parts(dimensions, 1 + self.dims.len()),
                slice::from_raw_parts(steps, self.slots.len() + core_axes),
            )
        };
        self.check_dimensions(dimensions)?;
        let mut views = PerSlot::new();
        if dimensions[0] == 0 {
            return Ok(views);
        }
        let (outer_steps, core_steps) = steps.split_at(self.slots.len());
        let mut core_steps = core_steps.iter();
        for ((slot, &address), step) in self.slots.iter().zip(args).zip(outer_steps) {
            let core = slot.axes.iter().map(|&dim| dimensions[1 + dim]);
            let axes = once((dimensions[0], step)).chain(core.zip(core_steps.by_ref()));
            let axes = axes.map(|(len, &step)| (len as usize, step));
            let mut view = ByteView::new(address, slot.ty, axes);
            let operand = self.operand(slot);
            if address.is_null() && operand.optional {
                views.push(None);
                continue;
            }
            let len = checked_len(&view.shape, slot.ty.size());
            if len.map_err(|error| self.kernel.error(Error::Limit, error))? == 0 {
                // To a body, null means absent.
                view.address = ptr::dangling_mut::<u64>().cast();
                view.steps.fill(0);
            } else if address.is_null() {
                let message = format_args!("`{}` is a null pointer", operand.name);
                return Err(self.kernel.error(Error::Argument, message));
            }
            views.push(Some(view));
        }
        Ok(views)
    }

    fn check_dimensions(&self, dimensions: &[isize]) -> Result<(), Error> {
        for (position, &len) in dimensions.iter().enumerate() {
            let wanted = match position.checked_sub(1).map(|dim| self.dims[dim]) {
                Some(Dim::Fixed(fixed)) if len != fixed as isize => fixed.to_string(),
                _ if len < 0 => "at least 0".to_owned(),
                _ => continue,
            };
            let message = format_args!("`dimensions[{position}]` is {len}, but must be {wanted}");
            return Err(self.kernel.error(Error::Shape, message));
        }
        Ok(())
    }
}
