//! Combines each of a tile's short runs into a total of its own, as a reduction along short rows needs.
//! A long run fills the lanes by itself, but here the lanes must hold several runs.

use std::convert::identity;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use super::reducer::Reducer;
use crate::abi::DType;
use crate::cpu::transfer::{Axis, CACHE_LINE, Conversion, CopyLoops, at};
use crate::simd::Detected;
use crate::simd::baseline::x1::*;
use crate::support::{cold, prefetch_line};

/// The lengths of the runs that are too short to fill the lanes, and too long for the reducer's own shuffles.
pub(super) const SHORT_RUNS: Range<usize> = 5..32;
/// The room for such runs once they are transposed.
const TRANSPOSED_BYTES: usize = 8 << 10;

/// The floats of a run that are added in their own type, before that sum is added in `f64`.
const PIECE: usize = 16;
/// More prefetches than this in a row would wait for each other.
const MOST_PREFETCHES: usize = 16;

/// A float whose runs are added four at a time. Every level uses vectors of four, and so has the same bits.
trait Float: Copy {
    type Vector: Copy;
    fn add(a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn to_array(a: Self::Vector) -> [Self; 4];
    fn from_array(a: [Self; 4]) -> Self::Vector;
    /// The vector with zeros in so many of its first lanes.
    fn without_first(a: Self::Vector, lanes: usize) -> Self::Vector;
    fn widen(a: Self::Vector) -> F64;
}

macro_rules! floats {
    ($($float:ident $vector:ident, $mask:expr, $widen:expr;)*) => { pastey::paste! {$(
        impl Float for $float {
            type Vector = $vector;

            #[inline(always)]
            fn add(a: $vector, b: $vector) -> $vector { [<add_ $float>](a, b) }

            #[inline(always)]
            fn to_array(a: $vector) -> [Self; 4] { [<to_array_ $float>](a) }

            #[inline(always)]
            fn from_array(a: [Self; 4]) -> $vector { [<from_array_ $float>](a) }

            #[inline(always)]
            fn without_first(a: $vector, lanes: usize) -> $vector {
                [<select_ $float>]($mask(first_lanes(lanes)), [<splat_ $float>](0.0), a)
            }

            #[inline(always)]
            fn widen(a: $vector) -> F64 { $widen(a) }
        }
    )*}};
}
floats! {
    f32 F32, identity, cast_f32_f64;
    f64 F64, cast_m32_m64, identity;
}

/// Adds each run `a` of floats to its own total, for a plane whose runs lie along `b`. Memory would be idle
/// meanwhile, so it prefetches half as many bytes from the address `upcoming` on.
///
/// # Safety
/// As for [`Reducer::plane`] of a sum. The runs and the totals are dense, and both lengths are 4 at least.
pub(super) unsafe fn add(
    dtype: DType,
    totals: *mut u64,
    values: *mut u8,
    [a, b]: [Axis; 2],
    upcoming: Option<usize>,
) {
    type Add = unsafe fn(*mut f64, *const u8, usize, Axis, Option<usize>);
    const fn by_vectors<T: Float>() -> [Add; 4] {
        [
            add_runs::<T, 1>,
            add_runs::<T, 2>,
            add_runs::<T, 3>,
            add_runs::<T, 4>,
        ]
    }
    let code = if dtype == DType::F32 {
        by_vectors::<f32>()
    } else {
        by_vectors::<f64>()
    };
    // SAFETY: it reads only the runs, and updates only their totals.
    unsafe { code[(a.len - 1) % PIECE / 4](totals.cast(), values, a.len, b, upcoming) }
}

/// # Safety
/// As for [`add`], where the last piece of a run has `VECTORS`.
unsafe fn add_runs<T: Float, const VECTORS: usize>(
    totals: *mut f64,
    values: *const u8,
    len: usize,
    runs: Axis,
    upcoming: Option<usize>,
) {
    // The last vector of a run overlaps the one before it, and so does the last group of runs.
    let (last_piece, repeated) = ((len - 1) / PIECE * PIECE, len.wrapping_neg() % 4);
    let half = 2 * len * size_of::<T>();
    let (upcoming, lines) = upcoming.map_or((0, 0), |address| (address, half.div_ceil(CACHE_LINE)));
    for group in 0..runs.len.div_ceil(4) {
        for line in 0..lines.min(MOST_PREFETCHES) {
            prefetch_line(ptr::without_provenance(
                upcoming.wrapping_add(group * half + line * CACHE_LINE),
            ));
        }
        let first = (4 * group).min(runs.len - 4);
        // SAFETY: each vector is inside one of these four runs, or is their totals.
        unsafe {
            let starts = [0, 1, 2, 3].map(|run| {
                values
                    .cast::<T>()
                    .offset((first + run) as isize * runs.tile)
            });
            let load =
                |start: *const T, at: usize| T::from_array(start.add(at).cast::<[T; 4]>().read());
            let before = load_f64(totals.add(first), 4);
            let mut total = before;
            for at in (0..last_piece / PIECE).map(|piece| piece * PIECE) {
                let pair = |start, at| T::add(load(start, at), load(start, at + 4));
                let sum = |run: usize| T::add(pair(starts[run], at), pair(starts[run], at + 8));
                total = add_f64(total, sums::<T>([sum(0), sum(1), sum(2), sum(3)]));
            }
            let sum = |run: usize| {
                let last = T::without_first(load(starts[run], len - 4), repeated);
                (0..VECTORS - 1).fold(last, |sum, at| {
                    T::add(sum, load(starts[run], last_piece + 4 * at))
                })
            };
            total = add_f64(total, sums::<T>([sum(0), sum(1), sum(2), sum(3)]));
            if first != 4 * group {
                cold();
                total = select_f64(cast_m32_m64(first_lanes(4 * group - first)), before, total);
            }
            store_f64(totals.add(first), 4, total);
        }
    }
}

/// The sum of each vector's lanes.
#[inline(always)]
fn sums<T: Float>([a, b, c, d]: [T::Vector; 4]) -> F64 {
    let halves = |a, b| {
        let (a, b) = (T::to_array(a), T::to_array(b));
        T::to_array(T::add(
            T::from_array([a[0], b[0], a[1], b[1]]),
            T::from_array([a[2], b[2], a[3], b[3]]),
        ))
    };
    let (a, b) = (halves(a, b), halves(c, d));
    T::widen(T::add(
        T::from_array([a[0], a[1], b[0], b[1]]),
        T::from_array([a[2], a[3], b[2], b[3]]),
    ))
}

/// Combines each short run `a` into its own total, for a plane whose runs lie along `b`. They are
/// transposed first, so that the lanes are the totals.
///
/// # Safety
/// As for [`Reducer::plane`], and `a.len` is in [`SHORT_RUNS`].
#[inline(never)]
pub(super) unsafe fn combine(
    reducer: Reducer,
    level: Detected,
    dtype: DType,
    totals: *mut u64,
    values: *mut u8,
    a: Axis,
    b: Axis,
) {
    let mut buffer = [MaybeUninit::<u64>::uninit(); TRANSPOSED_BYTES / size_of::<u64>()];
    let (buffer, most) = (
        buffer.as_mut_ptr().cast::<u8>(),
        TRANSPOSED_BYTES / dtype.size() / a.len / 16 * 16,
    );
    for first in (0..b.len).step_by(most) {
        let runs = most.min(b.len - first);
        let loops = CopyLoops::for_moving([
            Axis::new(runs, b.tile, 1),
            Axis::new(a.len, 1, runs as isize),
        ]);
        // SAFETY: these runs and their totals are part of the plane, and they fit the buffer.
        unsafe {
            loops.load(
                level,
                Conversion::new(dtype, dtype),
                at(values, first as isize * b.tile, dtype.size()),
                buffer,
            );
            reducer.plane(
                level,
                totals.add(first),
                buffer,
                Axis::new(runs, 1, 1),
                Axis::new(a.len, 0, runs as isize),
            );
        }
    }
}
