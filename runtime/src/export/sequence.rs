//! Takes elements one by one, as `reduce` and `accumulate` need, without a launch for each.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use half::{bf16, f16};

use super::convention::{PerSlot, UfuncLoop};
use super::view::{View, copy};
use crate::abi::{DType, Frame, FrameView, Launcher};
use crate::error::Error;
use crate::simd::Level;

/// Up to this [`cost`](crate::abi::Kernel::cost), the baseline's code beats one lane of a vector.
const CHEAP: u32 = 24;

/// The code of the failure in the current element, or 0.
struct Failed(AtomicU32);

impl Launcher for Failed {
    fn fail(&self, _: usize, code: u32) {
        self.0.store(code, Relaxed);
    }

    fn spread(&self, tasks: usize, _: u64, task: &(dyn Fn(usize) + Sync)) {
        (0..tasks).for_each(task);
    }
}

/// The level to run at, if each of the loop's elements is one number and a launch would not refuse it.
pub(super) fn level(of: &UfuncLoop) -> Option<Level> {
    let kernel = of.kernel;
    let level = Level::try_current().ok()?;
    let is_simple = of.dims.is_empty() && kernel.dims.is_empty() && !kernel.random;
    let shadowed = kernel.shadowed.get_or_init(|| kernel.item.shadowed());
    (is_simple && shadowed.is_none()).then_some(if kernel.cost[0] <= CHEAP {
        Level::Baseline
    } else {
        level
    })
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
    views: &[Option<View>],
    count: usize,
    level: Level,
) -> Result<(), Error> {
    let kernel = of.kernel;
    let mut cells = PerSlot::from_elem([0u64; 2], kernel.operands.len());
    let cells = cells.as_mut_ptr();
    let mut streams = PerSlot::from_elem(
        FrameView::elements(std::ptr::null_mut(), 0),
        kernel.operands.len(),
    );
    let (mut loads, mut stores) = (PerSlot::new(), PerSlot::new());
    for (slot, view) in of.slots.iter().zip(views) {
        let Some(view) = view else { continue };
        let cell = cells.wrapping_add(slot.operand).cast();
        streams[slot.operand] = FrameView::elements(cell, 1);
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
    let (loads, stores, failed) = (&*loads, &*stores, Failed(AtomicU32::new(0)));
    let frame = Frame::new(1, &streams, &failed);
    let (body, mut first_failure) = (kernel.across[level as usize], None);
    for index in 0..count {
        // SAFETY: each stream is one element of its operand's type, and the machine has the level.
        unsafe {
            loads.iter().for_each(|mover| mover.load(index));
            body(&frame);
            match failed.0.load(Relaxed) {
                0 => stores.iter().for_each(|mover| mover.store(index)),
                code => {
                    first_failure.get_or_insert((code, index));
                    failed.0.store(0, Relaxed);
                }
            }
        }
    }
    first_failure.map_or(Ok(()), |(code, index)| {
        Err(Error::failed(kernel, code, index))
    })
}
