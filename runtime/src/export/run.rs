//! Runs a loop as if its elements were taken in order, and each read all its inputs before it wrote.
//!
//! Most calls go to the back end whole. An array that the back end could not take where it lies is
//! staged: it passes through a buffer, a block of elements at a time.

use std::mem::MaybeUninit;

use super::convention::{Extras, PerSlot, UfuncLoop};
use super::sequence;
use super::view::{ByteView, PerAxis};
use crate::abi::{Addressing, DType, KernelKind, Role};
use crate::backend::Backend;
use crate::call::{Arg, ArgKind, Call, CallKind};
use crate::cpu::Parallel;
use crate::error::Error;

/// The bytes that the staged arrays of a block share: enough work for several threads.
const BLOCK_BYTES: usize = 2 << 20;
/// For fewer elements than this, a launch costs more than taking them one by one.
const SHORT_BLOCK: usize = 16;

struct Staging {
    /// The most consecutive elements of which none needs another's result.
    independent: usize,
    /// For each operand, whether it passes through a buffer.
    staged: PerSlot<bool>,
}

impl UfuncLoop {
    /// # Safety
    /// As for [`Self::run`]. Each whole array has one element along the loop's axis, is aligned and valid,
    /// and overlaps nothing that is written. The other arrays have `count`.
    pub(super) unsafe fn run_elements(
        &self,
        views: &[Option<ByteView>],
        count: usize,
        extras: &Extras,
    ) -> Result<(), Error> {
        // SAFETY: the views may be read.
        let plan = unsafe { self.plan(views, count) };
        if plan.independent == count && !plan.staged.contains(&true) {
            let arrays = (0..self.pairs.len()).map(|operand| self.array(views, operand));
            // SAFETY: the plan found nothing that the back end cannot take.
            return unsafe { self.launch(arrays, extras) };
        }
        if self.kernel.random && plan.independent < count {
            let message =
                "it draws random numbers, so no element may depend on what another writes";
            return Err(self.kernel.error(Error::Argument, message));
        }
        // SAFETY: both ways need only what this function does, since they copy whatever overlaps.
        unsafe {
            match sequence::level(self).filter(|_| plan.independent < SHORT_BLOCK) {
                Some(level) => sequence::run(self, views, count, level),
                None => self.run_blocks(views, count, &plan, extras),
            }
        }
    }

    /// The array that an operand is read from, or else written to.
    fn array<'v>(&self, views: &'v [Option<ByteView>], operand: usize) -> Option<&'v ByteView> {
        let pair = self.pairs[operand];
        views[pair.source.or(pair.target)?].as_ref()
    }

    /// Finds which arrays must be staged, and how many elements may run at once.
    ///
    /// # Safety
    /// The views may be read.
    unsafe fn plan(&self, views: &[Option<ByteView>], count: usize) -> Staging {
        let mut independent = count;
        let mut staged = PerSlot::from_elem(false, self.pairs.len());
        let present = || {
            let slots = self
                .slots
                .iter()
                .zip(views)
                .filter(|(slot, _)| !slot.is_whole);
            slots.filter_map(|(slot, view)| Some((slot, view.as_ref()?)))
        };
        for (slot, view) in present() {
            let is_read_bool = slot.reads && slot.ty.dtype == DType::Bool;
            // SAFETY: the caller lets it be read.
            let is_invalid = is_read_bool && unsafe { view.any_bits() > [1] };
            staged[slot.operand] |= is_invalid || !view.is_aligned();
            if !slot.writes {
                continue;
            }
            staged[slot.operand] |= self.array(views, slot.operand) != Some(view);
            let written = view.footprint();
            if written.overlaps_itself() {
                independent = 1;
                staged[slot.operand] |= written.first().overlaps_itself();
            }
            for (other, other_view) in present().filter(|(other, _)| !std::ptr::eq(*other, slot)) {
                let Some(distances) = written.dependence_distances(other_view.footprint()) else {
                    continue;
                };
                if *distances.end() > 0 {
                    independent = independent.min(*distances.start().max(&1) as usize);
                }
                let roles = (self.operand(slot).role, self.operand(other).role);
                let may_coincide = other.operand == slot.operand
                    || (roles == (Role::Out, Role::In)
                        && self.kernel.kind == KernelKind::Elementwise);
                staged[other.operand] |= !(may_coincide && view == other_view);
            }
        }
        Staging {
            independent,
            staged,
        }
    }

    /// # Safety
    /// As for [`Self::run`], and the plan is for these views.
    unsafe fn run_blocks(
        &self,
        views: &[Option<ByteView>],
        count: usize,
        plan: &Staging,
        extras: &Extras,
    ) -> Result<(), Error> {
        let staged_bytes = |operand: usize| {
            let array = self.array(views, operand).filter(|_| plan.staged[operand]);
            array.map_or(0, ByteView::element_bytes)
        };
        let operands = 0..self.pairs.len();
        let bytes = operands.clone().map(staged_bytes);
        let fitting = BLOCK_BYTES / bytes.fold(0, usize::saturating_add).max(1);
        // An element's random numbers depend on its index in the launch.
        let block = match self.kernel.random {
            true => count,
            false => fitting.clamp(1, plan.independent),
        };
        let mut buffers = operands
            .map(|operand| buffer(staged_bytes(operand) * block))
            .collect::<Result<PerSlot<_>, _>>()?;

        let mut result = Ok(());
        for start in (0..count).step_by(block) {
            let len = block.min(count - start);
            let arrays = buffers.iter_mut().enumerate().map(|(operand, buffer)| {
                let array = self.array(views, operand)?;
                if self.kernel.operands[operand].addressing == Addressing::Whole {
                    return Some(array.clone());
                }
                let repeats = array.steps[0] == 0 && self.pairs[operand].target.is_none();
                let part = array.part(start, if repeats { 1 } else { len });
                Some(match plan.staged[operand] {
                    // SAFETY: the buffer has room for a block.
                    true => unsafe { self.stage(operand, &part, buffer.as_mut_ptr().cast()) },
                    false => part,
                })
            });
            let arrays: PerSlot<_> = arrays.collect();
            // SAFETY: all that the back end cannot take is staged, and the block is independent.
            match unsafe { self.launch(arrays.iter().map(Option::as_ref), extras) } {
                Err(error @ Error::Failed { .. }) => {
                    result = result.and(Err(error.later_by(start * extras.positions)))
                }
                other => other?,
            }
            for (slot, view) in self.slots.iter().zip(views) {
                if let (Some(target), Some(staged)) = (view, &arrays[slot.operand])
                    && slot.writes
                    && plan.staged[slot.operand]
                {
                    // SAFETY: the buffer is this call's own, and the target may be written.
                    unsafe { staged.copy_to(&target.part(start, len)) };
                }
            }
        }
        result
    }

    /// Gives an operand's part of a block a place in `buffer`, and copies there what is needed of it.
    ///
    /// # Safety
    /// The part may be read, and the buffer has room for it.
    pub(super) unsafe fn stage(
        &self,
        operand: usize,
        part: &ByteView,
        buffer: *mut u8,
    ) -> ByteView {
        let (staged, is_read) = (part.packed_at(buffer), self.pairs[operand].source.is_some());
        // SAFETY: the caller lets the part be read, and the buffer has room for it.
        unsafe {
            // A failing element leaves its outputs as they were.
            if is_read || self.kernel.can_fail() {
                part.copy_to(&staged);
            }
            if is_read && part.ty.dtype == DType::Bool {
                let len = part.shape.iter().product();
                for byte in std::slice::from_raw_parts_mut(buffer, len) {
                    *byte = u8::from(*byte != 0);
                }
            }
        }
        staged
    }

    /// # Safety
    /// The arrays, one for each operand, are aligned and valid. One that is written overlaps nothing,
    /// except that an output of a kernel without rows may be exactly an input.
    unsafe fn launch<'v>(
        &self,
        arrays: impl Iterator<Item = Option<&'v ByteView>> + Clone,
        extras: &Extras,
    ) -> Result<(), Error> {
        let mut layouts = PerSlot::<(PerAxis<usize>, PerAxis<isize>)>::new();
        for ((array, pair), operand) in arrays.clone().zip(&self.pairs).zip(self.kernel.operands) {
            layouts.push(array.map_or_else(Default::default, |array| {
                let (mut shape, mut strides) = (array.shape.clone(), array.steps.clone());
                // The dense path recognises a broadcast input by its shape, and not by its stride.
                if operand.addressing == Addressing::Whole {
                    shape.remove(0);
                    strides.remove(0);
                } else if strides[0] == 0 && pair.target.is_none() {
                    shape[0] = 1;
                }
                let shift = array.ty.dtype.size().ilog2();
                strides.iter_mut().for_each(|stride| *stride >>= shift);
                (shape, strides)
            }));
        }
        let mut args = PerSlot::new();
        for ((array, pair), (shape, strides)) in arrays.zip(&self.pairs).zip(&layouts) {
            args.push(array.map_or_else(Arg::absent, |array| {
                let kind = pair.target.map_or(ArgKind::Shared, |_| ArgKind::Unique);
                // SAFETY: the array is valid and aligned, overlaps nothing if written, and the strides count scalars.
                unsafe {
                    Arg::strided(kind, array.ty, array.address, shape, strides)
                        .with_scalar_strides()
                }
            }));
        }
        if let Some(index) =
            (self.kernel.operands.iter()).position(|it| it.addressing == Addressing::Index)
        {
            args[index] = Arg::index(&extras.index);
        }
        let call = Call::new(self.kernel, CallKind::Map, extras.seed, &mut args);
        Parallel.launch(call).map(drop)
    }
}

pub(super) fn buffer(bytes: usize) -> Result<Vec<MaybeUninit<u64>>, Error> {
    let mut buffer = Vec::new();
    let reserved = buffer.try_reserve_exact(bytes.div_ceil(size_of::<u64>()));
    reserved.map_err(|_| Error::OutOfMemory { bytes })?;
    Ok(buffer)
}
