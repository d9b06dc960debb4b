//! Takes elements one by one, as `reduce` and `accumulate` need, without a launch for each.

use std::ptr;

use half::{bf16, f16};

use super::convention::{PerSlot, UfuncLoop};
use super::view::ByteView;
use crate::abi::{DType, Frame, FrameView};
use crate::cpu::{FirstFailure, Line, invoke};
use crate::error::Error;
use crate::simd::Detected;

/// Up to this [`cost`](crate::abi::Kernel::cost), a single element runs faster in the baseline's code than in a wider level's.
const CHEAP: u32 = 24;

/// The level to run at, if each of the loop's elements is one number and a launch would not refuse it.
pub(super) fn level(of: &UfuncLoop) -> Option<Detected> {
    let (kernel, level) = (of.kernel, Detected::current().ok()?);
    let is_simple = of.dims.is_empty()
        && kernel.dims.is_empty()
        && !kernel.random
        && kernel.shadowed_helper().is_none();
    let is_cheap = kernel.cost[0] <= CHEAP;
    is_simple.then_some(if is_cheap { Detected::BASELINE } else { level })
}

/// Moves one argument's elements between its array and the cell in which the body works.
struct Mover {
    element: *mut u8,
    step: isize,
    cell: *mut u8,
    form: Form,
}

#[derive(Clone, Copy)]
enum Form {
    Bytes(usize),
    Bool,
    NarrowF16,
    NarrowBf16,
}

impl Mover {
    /// # Safety
    /// The array has this element, which may be read.
    #[inline(always)]
    unsafe fn load(&self, index: usize) {
        let (from, wide) = (self.at(index), self.cell.cast::<f32>());
        // SAFETY: the caller lets the element be read, and a cell has room for any.
        unsafe {
            match self.form {
                Form::Bytes(bytes) => copy(from, self.cell, bytes),
                Form::Bool => *self.cell = u8::from(*from != 0),
                Form::NarrowF16 => *wide = from.cast::<f16>().read_unaligned().to_f32(),
                Form::NarrowBf16 => *wide = from.cast::<bf16>().read_unaligned().to_f32(),
            }
        }
    }

    /// # Safety
    /// The array has this element, which may be written.
    #[inline(always)]
    unsafe fn store(&self, index: usize) {
        let (to, wide) = (self.at(index), self.cell.cast::<f32>());
        // SAFETY: the caller lets the element be written.
        unsafe {
            match self.form {
                Form::Bytes(bytes) => copy(self.cell, to, bytes),
                Form::Bool => *to = *self.cell,
                Form::NarrowF16 => to.cast::<f16>().write_unaligned(f16::from_f32(*wide)),
                Form::NarrowBf16 => to.cast::<bf16>().write_unaligned(bf16::from_f32(*wide)),
            }
        }
    }

    #[inline(always)]
    fn at(&self, index: usize) -> *mut u8 {
        self.element.wrapping_offset(index as isize * self.step)
    }
}

/// # Safety
/// As for [`UfuncLoop::run`], and [`level`] gave the level.
pub(super) unsafe fn run(
    of: &UfuncLoop,
    views: &[Option<ByteView>],
    count: usize,
    level: Detected,
) -> Result<(), Error> {
    let kernel = of.kernel;
    let mut cells = PerSlot::from_elem([0u64; 2], kernel.operands.len());
    let cells = cells.as_mut_ptr();
    let absent = FrameView::elements(ptr::null_mut(), 0, DType::Bool);
    let mut in_cells = PerSlot::from_elem(absent, kernel.operands.len());
    let (mut loads, mut stores) = (PerSlot::new(), PerSlot::new());
    for (slot, view) in of.slots.iter().zip(views) {
        let Some(view) = view else { continue };
        let cell = cells.wrapping_add(slot.operand).cast();
        in_cells[slot.operand] = FrameView::elements(cell, 1, slot.ty.dtype);
        let mover = || Mover {
            element: view.address,
            step: view.steps[0],
            cell,
            form: match (slot.ty.dtype, of.operand(slot).dtype) {
                (DType::Bool, _) => Form::Bool,
                (DType::F16, DType::F32) => Form::NarrowF16,
                (DType::Bf16, DType::F32) => Form::NarrowBf16,
                _ => Form::Bytes(slot.ty.size()),
            },
        };
        loads.extend(slot.reads.then(mover));
        stores.extend(slot.writes.then(mover));
    }
    let (loads, stores, failure) = (&*loads, &*stores, FirstFailure::new());
    let line = Line::whole(kernel, &failure);
    let (body, frame) = (
        level.pick(kernel.elementwise()),
        Frame::new(1, &in_cells, &line),
    );
    let mut result = Ok(());
    for at in 0..count {
        // SAFETY: each view is a cell with one element of its operand's type, and the arrays have `count`.
        unsafe {
            loads.iter().for_each(|mover| mover.load(at));
            invoke(kernel, body, &frame);
            match failure.take() {
                Ok(()) => stores.iter().for_each(|mover| mover.store(at)),
                Err(error) => result = result.and(Err(error.later_by(at))),
            }
        }
    }
    result
}

/// As `ptr::copy_nonoverlapping`, without a call for the size of one number.
///
/// # Safety
/// As for that function.
#[inline(always)]
unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: each arm copies `bytes`.
    unsafe {
        match bytes {
            1 => ptr::copy_nonoverlapping(from, to, 1),
            2 => ptr::copy_nonoverlapping(from, to, 2),
            4 => ptr::copy_nonoverlapping(from, to, 4),
            8 => ptr::copy_nonoverlapping(from, to, 8),
            _ => ptr::copy_nonoverlapping(from, to, bytes),
        }
    }
}
