//! Readies a loop's whole arrays and shared outputs, which every element of a launch must see alike.

use super::convention::{Extras, PerSlot, UfuncLoop};
use super::run::buffer;
use super::view::ByteView;
use crate::abi::DType;
use crate::error::Error;

impl UfuncLoop {
    /// Runs the loop.
    ///
    /// # Safety
    /// The views are this loop's. Nothing else writes to them, or reads those that it writes.
    pub(super) unsafe fn run(
        &self,
        views: &[Option<ByteView>],
        extras: &Extras,
    ) -> Result<(), Error> {
        let Some(count) = views.iter().flatten().map(|view| view.shape[0]).next() else {
            return Ok(());
        };
        if !self.slots.iter().any(|slot| slot.is_whole) {
            // SAFETY: the caller's promise.
            return unsafe { self.run_elements(views, count, extras) };
        }
        self.refuse_overlaps(views)?;
        let present = || {
            (self.slots.iter().zip(views)).filter_map(|(slot, view)| Some((slot, view.as_ref()?)))
        };
        let whole_moves = present().any(|(slot, view)| slot.is_whole && view.steps[0] != 0);
        // A launch takes its number of elements from the arrays that are not repeated.
        let has_count =
            present().any(|(slot, view)| !slot.is_whole && (slot.writes || view.steps[0] != 0));
        if count == 1 || (has_count && !whole_moves) {
            // SAFETY: the caller's promise, and every element has the same whole arrays.
            return unsafe { self.run_with_valid_wholes(views, count, extras) };
        }
        if self.kernel.random {
            let message = "it draws random numbers, so its whole arrays need a step of 0, and some other array a step that is not";
            return Err(self.kernel.error(Error::Argument, message));
        }
        let mut result = Ok(());
        for at in 0..count {
            let one = PerSlot::from_iter(views.iter().map(|view| Some(view.as_ref()?.part(at, 1))));
            // SAFETY: those are parts of the views, with one element.
            match unsafe { self.run_with_valid_wholes(&one, 1, extras) } {
                Err(error @ Error::Failed { .. }) => {
                    result = result.and(Err(error.later_by(at * extras.positions)))
                }
                other => other?,
            }
        }
        result
    }

    /// A copy for each element would be the only way to keep such a loop's order.
    fn refuse_overlaps(&self, views: &[Option<ByteView>]) -> Result<(), Error> {
        let present = || {
            (self.slots.iter().zip(views)).filter_map(|(slot, view)| Some((slot, view.as_ref()?)))
        };
        for (slot, view) in present().filter(|(slot, _)| slot.is_whole) {
            let name = self.operand(slot).name;
            if slot.writes && view.footprint().first().overlaps_itself() {
                return Err(self
                    .kernel
                    .error(Error::Argument, format_args!("`{name}` overlaps itself")));
            }
            let mut others = present().filter(|(other, _)| {
                other.operand != slot.operand && (slot.writes || other.writes)
            });
            if let Some((other, _)) =
                others.find(|(_, other)| view.footprint().overlaps(other.footprint()))
            {
                let other = self.operand(other).name;
                let message = format_args!(
                    "`{name}` overlaps `{other}`, but every element sees all of `{name}`; copy one of them"
                );
                return Err(self.kernel.error(Error::Argument, message));
            }
        }
        Ok(())
    }

    /// Puts a copy in place of each whole array that the back end could not take where it lies.
    ///
    /// # Safety
    /// As for [`Self::run`]. No whole array has a step, or overlaps what is written.
    unsafe fn run_with_valid_wholes(
        &self,
        views: &[Option<ByteView>],
        count: usize,
        extras: &Extras,
    ) -> Result<(), Error> {
        let (mut valid, mut copies) = (PerSlot::from(views), Vec::new());
        for (slot, view) in self.slots.iter().zip(&mut valid) {
            let Some(view) = view.as_mut().filter(|_| slot.is_whole) else {
                continue;
            };
            *view = view.part(0, 1);
            // SAFETY: the caller lets it be read.
            let has_odd_bool = slot.ty.dtype == DType::Bool && unsafe { view.any_bits() > [1] };
            if has_odd_bool || !view.is_aligned() {
                let (mut memory, given) = (buffer(view.element_bytes())?, view.clone());
                // SAFETY: the buffer has room for the array.
                *view = unsafe { self.stage(slot.operand, &given, memory.as_mut_ptr().cast()) };
                copies.push((memory, slot.writes.then(|| (view.clone(), given))));
            }
        }
        // SAFETY: the views are the caller's, or copies of them.
        let result = unsafe { self.run_elements(&valid, count, extras) };
        if matches!(result, Ok(()) | Err(Error::Failed { .. })) {
            for (copy, given) in copies.iter().filter_map(|(_, written)| written.as_ref()) {
                // SAFETY: the copy is this call's own, and the array may be written.
                unsafe { copy.copy_to(given) };
            }
        }
        result
    }
}
