//! Runs a dense call with no plan: one line, straight from the arguments.

use std::mem::MaybeUninit;
use std::{ptr, slice};

use super::body::{FirstFailure, Line, invoke};
use super::{HostCall, Launched};
use crate::abi::{Frame, FrameView, MAX_LANES};
use crate::buffer::Buffer;
use crate::call::ArgKind;
use crate::cpu::plan::{MAX_DENSE_OPERANDS, PREFETCH_DISTANCE};
use crate::cpu::transfer::Caches;
use crate::simd::{Detected, per_level};

const DISTANCES: &[isize] = &[PREFETCH_DISTANCE as isize; MAX_DENSE_OPERANDS];

/// Room for a copy of a scalar in every lane, whatever its size.
#[repr(align(64))]
struct Lanes(#[expect(dead_code, reason = "used through a pointer")] [u64; MAX_LANES]);

/// Fills [`Lanes`] with the scalar of `size` bytes at `from`.
static SPLAT: [unsafe fn(*mut u8, *const u8, usize); 3] = per_level!([x1, x1, x1] fn(to: *mut u8, from: *const u8, size: usize) {
    match size {
        1 => to.cast::<[u8; MAX_LANES]>().write([*from; MAX_LANES]),
        2 => to.cast::<[u16; MAX_LANES]>().write([*from.cast(); MAX_LANES]),
        4 => to.cast::<[u32; MAX_LANES]>().write([*from.cast(); MAX_LANES]),
        _ => to.cast::<[u64; MAX_LANES]>().write([*from.cast(); MAX_LANES]),
    }
});

/// # Safety
/// [`admit`](crate::cpu::plan::admit) gave `shape` and `count` for this call.
#[inline]
pub(super) unsafe fn run(
    call: &HostCall<'_, '_>,
    shape: &[usize],
    count: usize,
    level: Detected,
) -> Launched {
    // SAFETY: one run moves nothing.
    unsafe { run_series(call, shape, count, level, (&[], 1)) }
}

/// Runs the call so many `times`. After each, its first arguments move on by their `steps`, in bytes.
///
/// # Safety
/// As for [`run`], and the call is valid at each of those positions. An array of one element does not move.
#[inline(always)]
pub(super) unsafe fn run_series(
    call: &HostCall<'_, '_>,
    shape: &[usize],
    count: usize,
    level: Detected,
    (steps, times): (&[isize], usize),
) -> Launched {
    let mut views = [const { MaybeUninit::<FrameView<'_>>::uninit() }; MAX_DENSE_OPERANDS];
    let mut scalars = [const { MaybeUninit::<Lanes>::uninit() }; MAX_DENSE_OPERANDS];
    let mut buffers = Vec::new();
    for (((operand, arg), view), lanes) in call.pairs().zip(&mut views).zip(&mut scalars) {
        let stored = arg.ty().dtype;
        let step = (arg.ty().scalars() * operand.fixed.iter().product::<usize>()) as isize;
        let is_one = || {
            arg.shape()
                .iter()
                .rev()
                .skip(operand.fixed.len())
                .all(|&len| len == 1)
        };
        view.write(match arg.kind() {
            ArgKind::Absent => FrameView::elements(ptr::null_mut(), 0, stored),
            ArgKind::Value | ArgKind::Shared if is_one() && operand.interleaved => {
                FrameView::elements(arg.first().cast_mut(), 0, stored)
            }
            ArgKind::Value | ArgKind::Shared if is_one() => {
                let lanes = lanes.as_mut_ptr().cast();
                // SAFETY: the argument is one scalar of that size, and the lanes have room for any.
                unsafe { level.pick(&SPLAT)(lanes, arg.first(), stored.size()) };
                FrameView::elements(lanes, 0, stored)
            }
            ArgKind::Fresh => {
                // SAFETY: the body writes all of it, or else the call fails and drops it.
                buffers.push(unsafe { Buffer::new(arg.ty(), shape, false) }?);
                FrameView::elements(buffers[buffers.len() - 1].address(), step, stored)
            }
            _ => FrameView::elements(arg.address(), step, stored),
        });
    }
    // SAFETY: the loop has written one for each argument.
    let views: &mut [FrameView<'_>] =
        unsafe { slice::from_raw_parts_mut(views.as_mut_ptr().cast(), call.args.len()) };
    let bytes: usize = views
        .iter()
        .map(|view| view.step as usize * view.stored.size())
        .sum();
    let is_large =
        Caches::exceeded_by(count.saturating_mul(bytes)).is_some_and(|it| !it.streams_unaided);
    let (kernel, failure) = (call.kernel, FirstFailure::new());
    let line = Line::whole(kernel, &failure);
    for _ in 0..times {
        let mut frame = Frame::new(count, views, &line);
        frame.prefetch_distances = if is_large { DISTANCES } else { &[] };
        // SAFETY: every view is `count` adjacent elements of its operand's type, or one for all, with copies if it needs them.
        unsafe { invoke(kernel, level.pick(kernel.elementwise()), &frame) };
        for (view, &step) in views.iter_mut().zip(steps) {
            view.ptr = view.ptr.wrapping_offset(step);
        }
    }
    failure.take().map(|()| buffers)
}
