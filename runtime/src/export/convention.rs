//! What `args`, `dimensions` and `steps` mean for one kernel.
//!
//! `args` has the inputs and then the outputs. `dimensions` has the number of elements, then each
//! distinct core dimension in order of first use, where the `N` of `[T; N]` is one too. `steps` has
//! the bytes from element to element for each argument, then those along each argument's core axes.
//!
//! A whole array is an argument like any other, all of whose axes are core axes. With an index, one
//! element of the loop is the index's whole shape, whose axes come first among each other array's core axes.

use std::iter::once;
use std::{ptr, slice};

use smallvec::SmallVec;

use super::view::ByteView;
use crate::abi::{Addressing, DType, DimExpr, Kernel, Operand, Role};
use crate::call::{ElementType, Ranges, Seed};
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
    /// The axes of the kernel's index, as indices into [`Self::dims`]. Without an index there are none.
    pub(super) index_axes: Vec<usize>,
}

/// What a launch needs besides arrays.
#[derive(Debug)]
pub(super) struct Extras {
    pub(super) seed: Seed,
    /// The coordinates of the kernel's index, if it has one.
    pub(super) index: Ranges,
    /// How many of the kernel's own elements one element of the loop holds: those of the index, or 1.
    pub(super) positions: usize,
}

/// One entry of `args`.
#[derive(Debug)]
pub(super) struct Slot {
    /// An index into the kernel's operands.
    pub(super) operand: usize,
    pub(super) ty: ElementType,
    pub(super) reads: bool,
    pub(super) writes: bool,
    /// Whether it is a whole array or a shared output.
    pub(super) is_whole: bool,
    /// Its core axes, as indices into [`UfuncLoop::dims`].
    pub(super) axes: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dim {
    /// One of the kernel's core dimensions.
    Core(usize),
    /// An axis of its index.
    Index(usize),
    Fixed(usize),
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
            index_axes: Vec::new(),
        };
        let rank = this.index().map_or(0, Operand::index_rank);
        this.index_axes = (0..rank)
            .map(|axis| this.position_of(Dim::Index(axis)))
            .collect();
        for is_input in [true, false] {
            for (position, operand) in kernel.operands.iter().enumerate() {
                let writes = match (operand.role, is_input) {
                    _ if options.absent.contains(&operand.name) => continue,
                    _ if operand.addressing == Addressing::Index => continue,
                    (Role::In, true) => false,
                    (Role::Shared(_), true) => true,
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
        let (kernel, is_whole) = (self.kernel, operand.addressing == Addressing::Whole);
        let core = operand.core.iter().map(|&dim| {
            match kernel.computed_dims.iter().find(|it| it.0 == dim) {
                Some(&(_, DimExpr::Literal(len))) => Dim::Fixed(len as usize),
                _ => Dim::Core(dim),
            }
        });
        let index = (0..self.index_axes.len())
            .filter(|_| !is_whole)
            .map(Dim::Index);
        let fixed = operand.fixed.iter().copied().map(Dim::Fixed);
        let axes = index
            .chain(core)
            .chain(fixed)
            .map(|dim| self.position_of(dim));
        let mut ty = ElementType::of(operand);
        ty.dtype = (storage.filter(|_| operand.narrow && !operand.complex)).unwrap_or(ty.dtype);
        let slot = Slot {
            operand: position,
            ty,
            reads,
            writes,
            is_whole,
            axes: axes.collect(),
        };
        let (pair, number) = (&mut self.pairs[position], self.slots.len());
        pair.source = pair.source.or(reads.then_some(number));
        pair.target = pair.target.or(writes.then_some(number));
        self.slots.push(slot);
    }

    /// The position of a dimension in [`Self::dims`], to which it is added if it is new.
    fn position_of(&mut self, dim: Dim) -> usize {
        let known = self.dims.iter().position(|known| *known == dim);
        known.unwrap_or_else(|| {
            self.dims.push(dim);
            self.dims.len() - 1
        })
    }

    pub(super) fn index(&self) -> Option<&'static Operand> {
        (self.kernel.operands.iter()).find(|operand| operand.addressing == Addressing::Index)
    }

    /// What the kernel calls one of [`Self::dims`], such as `n`, `n / 2`, `image.0` or `3`.
    pub(super) fn dim_name(&self, position: usize) -> String {
        match self.dims[position] {
            Dim::Core(dim) => self.kernel.dims[dim].to_owned(),
            Dim::Index(axis) => format!("{}.{axis}", self.index().map_or("", |index| index.name)),
            Dim::Fixed(len) => len.to_string(),
        }
    }

    /// The names of [`Self::dims`] in a gufunc's signature, which takes only numbers and ASCII identifiers.
    #[cfg(feature = "numpy")]
    pub(super) fn identifiers(&self) -> Vec<String> {
        let names = Vec::from_iter((0..self.dims.len()).map(|dim| self.dim_name(dim)));
        let mut identifiers = Vec::<String>::new();
        for name in &names {
            let mut identifier = name.replace('.', "_");
            if !identifier
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '_')
            {
                identifier = format!("d{}", identifiers.len());
            }
            while identifier != *name
                && (names.contains(&identifier) || identifiers.contains(&identifier))
            {
                identifier.push('_');
            }
            identifiers.push(identifier);
        }
        identifiers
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
        let names = self.identifiers();
        self.describe([",", "->"], |slot| {
            let axes = slot.axes.iter().map(|&dim| &*names[dim]);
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
