//! Combines a tile's values into accumulators of 64 bits.
//!
//! Narrower floats are summed in `f64`, so no tree over the tiles is needed for accuracy. The order
//! of the operations depends only on the shape of the tile, never on the SIMD level.

use crate::abi::{DType, Operand, Record};
use crate::call::Reduction;
use crate::cpu::transfer::Axis;
use crate::shape::BoundCall;
use crate::simd::{Detected, per_level};

/// One way to combine values of one type.
#[derive(Clone, Copy)]
pub(super) struct Reducer {
    code: &'static Code,
    /// The bits to invert, so that the order of the values is that of `i64`s and the wanted one is the greatest.
    flip: u64,
    /// What a float sum is divided by.
    divisor: f64,
    /// If the values are records, which are only summed. Each byte of one has an accumulator, and a float field uses that of its first byte.
    record: Option<&'static Record>,
}

type Plane = unsafe fn(*mut u64, *const u8, &Axis, &Axis, u64);

struct Code {
    identity: u64,
    plane: [Plane; 3],
    merge: fn(&mut [u64], &[u64]),
    finish: unsafe fn(*mut u64, usize, u64, f64),
}

impl Reducer {
    /// The reducer of one of a call's outputs. `f16` and `bf16` must be widened before they are combined.
    pub(super) fn new(bound: &BoundCall, operand: &Operand) -> Self {
        let record = operand.record;
        let dtype = record.map_or(operand.dtype.widened(), |_| DType::F64);
        macro_rules! code {
            ($rule:ident) => {
                match (dtype, dtype.size()) {
                    (DType::F32, _) => code!($rule<f32>),
                    (DType::F64, _) => code!($rule<f64>),
                    (_, 1) => code!($rule<u8>),
                    (_, 2) => code!($rule<u16>),
                    (_, 4) => code!($rule<u32>),
                    _ => code!($rule<u64>),
                }
            };
            ($rule:ty) => {{
                static CODE: Code = Code {
                    identity: <$rule>::IDENTITY,
                    plane: per_level!([x1, x1, x1] fn(totals: *mut u64, tile: *const u8, a: &Axis, b: &Axis, flip: u64) {
                        plane::<$rule>(totals.cast(), tile.cast(), *a, *b, flip)
                    }),
                    merge: merge::<$rule>,
                    finish: finish::<$rule>,
                };
                &CODE
            }};
        }
        let order = match dtype {
            DType::F32 | DType::F64 => 0,
            DType::I8 | DType::I16 | DType::I32 | DType::I64 | DType::Isize => {
                1 << 63 ^ 1 << (8 * dtype.size() - 1)
            }
            _ => 1 << 63,
        };
        let (code, flip) = match bound.reduction {
            Some(Reduction::Prod) => (code!(Product), 0),
            Some(reduction @ (Reduction::Min | Reduction::Max)) => (
                code!(Greatest),
                if reduction == Reduction::Min {
                    !order
                } else {
                    order
                },
            ),
            _ => (code!(Sum), 0),
        };
        let is_mean = bound.reduction == Some(Reduction::Mean);
        let divisor = if is_mean {
            bound.reduced_count() as f64
        } else {
            1.0
        };
        Self {
            code,
            flip,
            divisor,
            record,
        }
    }

    /// What an accumulator starts as.
    pub(super) fn identity(self) -> u64 {
        self.code.identity
    }

    /// Combines a plane into `totals`, whose strides are those that the axes give for the array.
    ///
    /// # Safety
    /// Both pointers are valid for every offset of the plane.
    pub(super) unsafe fn plane(
        self,
        level: Detected,
        totals: *mut u64,
        tile: *const u8,
        a: Axis,
        b: Axis,
    ) {
        // SAFETY: the code is for this type, and touches just the plane.
        unsafe {
            match self.record {
                Some(record) => add_records(record, totals.cast(), tile, a, b),
                None => level.pick(&self.code.plane)(totals, tile, &a, &b, self.flip),
            }
        }
    }

    /// Combines each of `others` into its counterpart in `totals`.
    pub(super) fn merge(self, totals: &mut [u64], others: &[u64]) {
        (self.code.merge)(totals, others);
    }

    /// Replaces the accumulators with results of the values' type, packed at the start.
    pub(super) fn finish(self, totals: &mut [u64]) {
        if let Some(record) = self.record {
            let (len, totals) = (totals.len(), totals.as_mut_ptr());
            for start in (0..len).step_by(record.size) {
                for field in record.fields {
                    // SAFETY: the results so far end before the accumulators that are still to be read.
                    unsafe {
                        field.set(
                            totals.cast::<u8>().add(start),
                            f64::from_bits(*totals.add(start + field.offset)),
                        )
                    };
                }
            }
            return;
        }
        // SAFETY: no result is larger than an accumulator.
        unsafe { (self.code.finish)(totals.as_mut_ptr(), totals.len(), self.flip, self.divisor) }
    }
}

/// # Safety
/// As for [`Reducer::plane`], where `a` is a run of whole records that is dense on both sides.
unsafe fn add_records(record: &Record, totals: *mut f64, tile: *const u8, a: Axis, b: Axis) {
    for line in 0..b.len as isize {
        for start in (0..a.len).step_by(record.size) {
            // SAFETY: the record and its accumulators are part of the plane.
            unsafe {
                let (totals, values) = (
                    totals.offset(line * b.array).add(start),
                    tile.offset(line * b.tile).add(start),
                );
                for field in record.fields {
                    *totals.add(field.offset) += field.float(values).unwrap_or(0.0);
                }
            }
        }
    }
}

/// A reduction of one type: each value is lifted to a total, totals are combined, and the last is lowered to a value.
trait Combiner {
    type Value: Copy;
    type Total: Bits;
    const IDENTITY: u64;
    fn lift(value: Self::Value, flip: u64) -> Self::Total;
    fn combine(a: Self::Total, b: Self::Total) -> Self::Total;
    fn lower(total: Self::Total, flip: u64, divisor: f64) -> Self::Value;
}

trait Bits: Copy {
    fn from_bits(bits: u64) -> Self;
    fn to_bits(self) -> u64;
}

impl Bits for f64 {
    fn from_bits(bits: u64) -> Self {
        f64::from_bits(bits)
    }

    fn to_bits(self) -> u64 {
        f64::to_bits(self)
    }
}

impl Bits for i64 {
    fn from_bits(bits: u64) -> Self {
        bits as i64
    }

    fn to_bits(self) -> u64 {
        self as u64
    }
}

struct Sum<T>(T);
struct Product<T>(T);
struct Greatest<T>(T);

macro_rules! rule {
    ($rule:ident<$value:ty> in $total:ty, $identity:expr, $lift:expr, $combine:expr, $lower:expr) => {
        impl Combiner for $rule<$value> {
            type Value = $value;
            type Total = $total;
            const IDENTITY: u64 = $identity;

            #[inline(always)]
            fn lift(value: $value, flip: u64) -> $total {
                $lift(value, flip as i64)
            }

            #[inline(always)]
            fn combine(a: $total, b: $total) -> $total {
                $combine(a, b)
            }

            #[inline(always)]
            fn lower(total: $total, flip: u64, divisor: f64) -> $value {
                $lower(total, flip as i64, divisor)
            }
        }
    };
}

macro_rules! floats {
    ($($float:ty: $signed:ty),*) => {$(
        rule!(Sum<$float> in f64, 0, |value, _| value as f64, |a, b| a + b, |total, _, divisor| (total / divisor) as $float);
        rule!(Product<$float> in f64, 1f64.to_bits(), |value, _| value as f64, |a, b| a * b, |total, _, _| total as $float);
        // Floats order as their bits do, once a negative one's magnitude is inverted. NaN is the greatest.
        rule!(Greatest<$float> in i64, i64::MIN as u64,
            |value: $float, flip: i64| {
                let bits = value.to_bits() as $signed;
                let key = i64::from(bits ^ ((bits >> (<$signed>::BITS - 1)) & <$signed>::MAX)) ^ flip;
                if value.is_nan() { i64::MAX } else { key }
            },
            i64::max,
            |total: i64, flip: i64, _| {
                let key = (total ^ flip) as $signed;
                let bits = key ^ ((key >> (<$signed>::BITS - 1)) & <$signed>::MAX);
                if total == i64::MAX { <$float>::NAN } else { <$float>::from_bits(bits.cast_unsigned()) }
            });
    )*};
}
floats!(f32: i32, f64: i64);

macro_rules! integers {
    ($($int:ty),*) => {$(
        rule!(Sum<$int> in i64, 0, |value, _| value as i64, i64::wrapping_add, |total, _, _| total as $int);
        rule!(Product<$int> in i64, 1, |value, _| value as i64, i64::wrapping_mul, |total, _, _| total as $int);
        rule!(Greatest<$int> in i64, i64::MIN as u64, |value, flip: i64| value as i64 ^ flip, i64::max, |total: i64, flip: i64, _| (total ^ flip) as $int);
    )*};
}
integers!(u8, u16, u32, u64);

/// How many independent running totals a long run is split among.
const LANES: usize = 32;

/// # Safety
/// As for [`Reducer::plane`].
#[inline(always)]
unsafe fn plane<R: Combiner>(
    totals: *mut R::Total,
    tile: *const R::Value,
    a: Axis,
    b: Axis,
    flip: u64,
) {
    const MOST: usize = 4 * LANES;
    // SAFETY: the offsets are those of the plane, and `lanes` has room for `width` totals.
    unsafe {
        // Short runs into the same totals form one dependency chain, so several are joined into a wider run.
        if (a.array, a.tile, b.array, b.tile) == (1, 1, 0, a.len as isize)
            && a.len < LANES
            && b.len >= LANES
        {
            let (len, width) = (a.len * b.len, MOST / a.len * a.len);
            let mut lanes = [R::Total::from_bits(R::IDENTITY); MOST];
            for start in (0..len).step_by(width) {
                let len = width.min(len - start);
                each::<R>(lanes.as_mut_ptr(), tile.add(start), len, flip);
            }
            for line in lanes[..width].chunks_exact(a.len) {
                for (i, &lane) in line.iter().enumerate() {
                    *totals.add(i) = R::combine(*totals.add(i), lane);
                }
            }
            return;
        }
        match (a.array, a.tile, a.len, b.array, b.tile) {
            (0, 1, 2, 1, 2) => return groups::<R, 2>(totals, tile, b.len, flip),
            (0, 1, 3, 1, 3) => return groups::<R, 3>(totals, tile, b.len, flip),
            (0, 1, 4, 1, 4) => return groups::<R, 4>(totals, tile, b.len, flip),
            _ => {}
        }
        // Four lines at a time go into the same totals, which are then loaded and stored less often.
        let joined = if (a.array, a.tile, b.array) == (1, 1, 0) {
            b.len / 4 * 4
        } else {
            0
        };
        for first in (0..joined as isize).step_by(4) {
            let lines = [0, 1, 2, 3].map(|line| tile.offset((first + line) * b.tile));
            for i in 0..a.len {
                let add =
                    |total, line: &*const R::Value| R::combine(total, R::lift(*line.add(i), flip));
                *totals.add(i) = lines.iter().fold(*totals.add(i), add);
            }
        }
        for line in joined as isize..b.len as isize {
            let (totals, tile) = (totals.offset(line * b.array), tile.offset(line * b.tile));
            match (a.array, a.tile) {
                (0, 1) => *totals = R::combine(*totals, all::<R>(tile, a.len, flip)),
                (1, 1) => each::<R>(totals, tile, a.len, flip),
                _ => (0..a.len as isize).for_each(|i| {
                    each::<R>(totals.offset(i * a.array), tile.offset(i * a.tile), 1, flip)
                }),
            }
        }
    }
}

/// Combines each value into its own total.
///
/// # Safety
/// There are `len` totals and `len` values.
#[inline(always)]
unsafe fn each<R: Combiner>(totals: *mut R::Total, values: *const R::Value, len: usize, flip: u64) {
    for i in 0..len {
        // SAFETY: `i` is below `len`.
        unsafe { *totals.add(i) = R::combine(*totals.add(i), R::lift(*values.add(i), flip)) };
    }
}

/// Combines all the values: in many lanes while they last, then in a few, then one by one.
///
/// # Safety
/// There are `len` values.
#[inline(always)]
unsafe fn all<R: Combiner>(values: *const R::Value, len: usize, flip: u64) -> R::Total {
    const FEW: usize = LANES / 4;
    let mut few = [R::Total::from_bits(R::IDENTITY); FEW];
    let mut done = 0;
    // SAFETY: the caller has `len` values, and `done` stays within them.
    unsafe {
        if len >= 4 * LANES {
            let mut lanes = [few[0]; LANES];
            while len - done >= LANES {
                each::<R>(lanes.as_mut_ptr(), values.add(done), LANES, flip);
                done += LANES;
            }
            // Hides the pairwise tree below, which would make the optimiser use 2-lane vectors in the loop above.
            let lanes = std::hint::black_box(&lanes);
            let pair = |lane| R::combine(lanes[lane], lanes[lane + 2 * FEW]);
            few = std::array::from_fn(|lane| R::combine(pair(lane), pair(lane + FEW)));
        }
        if len >= FEW {
            while len - done >= FEW {
                each::<R>(few.as_mut_ptr(), values.add(done), FEW, flip);
                done += FEW;
            }
            for half in [4, 2, 1] {
                for lane in 0..half {
                    few[lane] = R::combine(few[lane], few[lane + half]);
                }
            }
        }
        (done..len).fold(few[0], |total, i| {
            R::combine(total, R::lift(*values.add(i), flip))
        })
    }
}

/// Combines each group of `K` values into its own total.
///
/// # Safety
/// There are `len` totals and `len` groups.
#[inline(always)]
unsafe fn groups<R: Combiner, const K: usize>(
    totals: *mut R::Total,
    values: *const R::Value,
    len: usize,
    flip: u64,
) {
    for i in 0..len {
        // SAFETY: `i` is below `len`.
        unsafe {
            *totals.add(i) = (0..K).fold(*totals.add(i), |total, k| {
                R::combine(total, R::lift(*values.add(i * K + k), flip))
            })
        };
    }
}

fn merge<R: Combiner>(totals: &mut [u64], others: &[u64]) {
    for (total, &other) in totals.iter_mut().zip(others) {
        *total = R::combine(Bits::from_bits(*total), Bits::from_bits(other)).to_bits();
    }
}

/// # Safety
/// There are `len` totals.
unsafe fn finish<R: Combiner>(totals: *mut u64, len: usize, flip: u64, divisor: f64) {
    // With a constant divisor, the optimiser drops the division.
    // SAFETY: it needs the same totals.
    unsafe {
        match divisor == 1.0 {
            true => lower_all::<R>(totals, len, flip, 1.0),
            false => lower_all::<R>(totals, len, flip, divisor),
        }
    }
}

/// # Safety
/// There are `len` totals.
#[inline(always)]
unsafe fn lower_all<R: Combiner>(totals: *mut u64, len: usize, flip: u64, divisor: f64) {
    // A piece is read before it is written over, so that the loop can use vectors.
    const PIECE: usize = 16;
    let (whole, results) = (len / PIECE * PIECE, totals.cast::<R::Value>());
    // SAFETY: the results so far end before the accumulators that are still to be read.
    unsafe {
        for start in (0..whole).step_by(PIECE) {
            let piece = totals.add(start).cast::<[u64; PIECE]>().read();
            for (at, &total) in piece.iter().enumerate() {
                *results.add(start + at) = R::lower(Bits::from_bits(total), flip, divisor);
            }
        }
        for at in whole..len {
            *results.add(at) = R::lower(Bits::from_bits(*totals.add(at)), flip, divisor);
        }
    }
}
