//! The short way, for calls that need no plan: one thread, and arrays of one shape with no gaps.

use std::mem::MaybeUninit;
use std::{ptr, slice};

use super::backends::Cpu;
use super::buffer::Buffer;
use super::large::LEAD;
use super::line::Lowest;
use super::threads::Threads;
use super::{CACHE_BYTES, THREADED_WORK, aligned};
use crate::abi::{Frame, FrameView, Launcher, MAX_LANES, Role};
use crate::call::{ArgKind, Call, CallKind, HostMemory};
use crate::error::Error;
use crate::shape::MAX_RANK;
use crate::simd::{Level, per_level};

const MOST_OPERANDS: usize = 16;
const LEADS: [isize; MOST_OPERANDS] = [LEAD as isize; _];

/// Copies of a scalar for every lane, whatever its size.
#[repr(align(64))]
struct Lanes(#[expect(dead_code, reason = "used through a pointer")] [u64; MAX_LANES]);

impl Launcher for Lowest {
    fn fail(&self, position: usize, code: u32) {
        self.report(position, code);
    }

    fn spread(&self, tasks: usize, _: u64, task: &(dyn Fn(usize) + Sync)) {
        (0..tasks).for_each(task);
    }
}

/// The shape of the call and its number of elements, if it is valid and can go this way.
#[inline]
pub(super) fn admit<'c>(
    cpu: &Cpu<'_>,
    call: &'c Call<'_, '_, HostMemory>,
) -> Option<(&'c [usize], usize)> {
    let (kernel, args) = (call.kernel, &*call.args);
    let simple = matches!(call.kind, CallKind::Map | CallKind::Update)
        && kernel.dims.is_empty()
        && !kernel.random
        && !cpu.reference
        && !cpu.eager;
    if !simple
        || args.len() != kernel.operands.len()
        || args.len() > MOST_OPERANDS
        || kernel.shadowed.get() != Some(&None)
    {
        return None;
    }
    // The first array that is written, or has several elements, decides the shape.
    let (mut decided, mut rank, mut cost) = (None, 0, u64::from(kernel.cost[0]));
    for (operand, arg) in kernel.operands.iter().zip(args) {
        let fits = match arg.kind() {
            ArgKind::Absent if operand.optional => continue,
            ArgKind::Absent => false,
            ArgKind::Value | ArgKind::Shared => operand.role == Role::In,
            ArgKind::Fresh => operand.role == Role::Out,
            ArgKind::Unique => true,
        };
        if !fits
            || arg.ty().dtype != operand.dtype
            || arg.ty().complex
            || operand.complex
            || !operand.fixed.is_empty()
        {
            return None;
        }
        cost += operand.dtype.size() as u64;
        if matches!(arg.kind(), ArgKind::Value | ArgKind::Fresh) {
            continue;
        }
        let (shape, mut count) = (arg.shape(), 1);
        for (&len, &stride) in shape.iter().zip(arg.strides()).rev() {
            if len != 1 && stride != count as isize {
                return None;
            }
            count *= len;
        }
        match decided {
            _ if count == 1 && arg.kind() == ArgKind::Shared => rank = rank.max(shape.len()),
            None => decided = Some((shape, count)),
            Some((first, all)) => {
                // Only leading axes of length 1 may be missing, and only from what is read.
                let same_rank = shape.len() == first.len()
                    || (shape.len() < first.len() && arg.kind() == ArgKind::Shared);
                if !same_rank
                    || count != all
                    || first
                        .iter()
                        .rev()
                        .zip(shape.iter().rev())
                        .any(|(a, b)| a != b)
                {
                    return None;
                }
            }
        }
    }
    let (shape, count) = decided?;
    let alone =
        cost.saturating_mul(count as u64) < THREADED_WORK || matches!(cpu.threads, Threads::One);
    (alone && count != 0 && rank <= shape.len() && shape.len() <= MAX_RANK)
        .then_some((shape, count))
}

/// # Safety
/// [`admit`] gave `shape` and `count` for this call, and the machine has `level`.
#[inline]
pub(super) unsafe fn run(
    call: &Call<'_, '_, HostMemory>,
    shape: &[usize],
    count: usize,
    level: Level,
) -> Result<Vec<Buffer>, Error> {
    static SPLAT: [unsafe fn(*mut u64, *const u8, usize); 3] = per_level!([x1, x1, x1] fn(to: *mut u64, from: *const u8, size: usize) {
        match size {
            1 => to.cast::<[u8; MAX_LANES]>().write([*from; MAX_LANES]),
            2 => to.cast::<[u16; MAX_LANES]>().write([*from.cast(); MAX_LANES]),
            4 => to.cast::<[u32; MAX_LANES]>().write([*from.cast(); MAX_LANES]),
            _ => to.cast::<[u64; MAX_LANES]>().write([*from.cast(); MAX_LANES]),
        }
    });
    let mut streams = [const { MaybeUninit::<FrameView>::uninit() }; MOST_OPERANDS];
    let mut scalars = [const { MaybeUninit::<Lanes>::uninit() }; MOST_OPERANDS];
    let mut buffers = Vec::new();
    for ((arg, stream), lanes) in call.args.iter().zip(&mut streams).zip(&mut scalars) {
        let mut splat = |from: *const u8| {
            let lanes = lanes.as_mut_ptr().cast::<u64>();
            // SAFETY: `from` is a scalar of that size, and the lanes have room for any.
            unsafe { SPLAT[level as usize](lanes, from, arg.ty().dtype.size()) };
            (lanes.cast(), 0)
        };
        let (ptr, step) = match arg.kind() {
            ArgKind::Absent => (ptr::null_mut(), 0),
            ArgKind::Value => splat(arg.first()),
            ArgKind::Shared if arg.shape().iter().all(|&len| len == 1) => splat(arg.address()),
            ArgKind::Shared | ArgKind::Unique => (arg.address(), 1),
            ArgKind::Fresh => {
                // SAFETY: the body writes all of it, or else the call fails and drops it.
                let buffer = unsafe { Buffer::new(arg.ty(), shape, false) }?;
                let address = buffer.address();
                buffers.push(buffer);
                (address, 1)
            }
        };
        stream.write(FrameView::elements(ptr, step));
    }
    let lowest = Lowest::new();
    // SAFETY: one was written for each argument.
    let streams =
        unsafe { slice::from_raw_parts_mut(streams.as_mut_ptr().cast(), call.args.len()) };
    let is_large = count.saturating_mul(streams.len()) >= CACHE_BYTES / size_of::<f32>();
    let body = |streams: &[FrameView<'_>], count| {
        let frame = Frame {
            prefetch_distances: if is_large { &LEADS } else { &[] },
            ..Frame::new(count, streams, &lowest)
        };
        // SAFETY: every stream is `count` scalars of its operand's type, or copies of one.
        unsafe { call.kernel.across[level as usize](&frame) };
    };
    aligned::split(call.kernel, streams, count, body);
    lowest.result(call.kernel).map(|()| buffers)
}
