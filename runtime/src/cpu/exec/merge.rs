//! Fills and merges dense arrays of totals: the private copies of a shared output, and the running totals of a group of rows.

use half::{bf16, f16};

use crate::abi::{DType, Record, Reducer};
use crate::simd::{Detected, per_level};

/// What is done to dense arrays of one type.
#[derive(Clone, Copy)]
pub(super) struct Merger {
    pub(super) reducer: Reducer,
    /// The type of the scalars, unless they are the bytes of a record.
    pub(super) dtype: DType,
    pub(super) record: Option<&'static Record>,
    pub(super) level: Detected,
}

/// Merges `len` scalars that are `pitch` bytes apart into those at `to`. With a null `from`, it stores identities.
type Apply = unsafe fn(Reducer, *mut u8, *const u8, usize, usize);

impl Merger {
    /// Sets each scalar to the value that changes nothing when it is merged.
    ///
    /// # Safety
    /// The pointer is aligned, and valid for `bytes` of whole elements.
    pub(super) unsafe fn fill(self, copy: *mut u8, bytes: usize) {
        // SAFETY: nothing is read.
        unsafe { self.merge(copy, std::ptr::null(), bytes) }
    }

    /// Combines each scalar of `copy` into its counterpart in `total`.
    ///
    /// # Safety
    /// As for [`Self::fill`], for both arrays, which are initialised and do not overlap.
    pub(super) unsafe fn merge(self, total: *mut u8, copy: *const u8, bytes: usize) {
        let apply = |dtype: DType, offset: usize, pitch: usize| {
            let from = if copy.is_null() {
                copy
            } else {
                copy.wrapping_add(offset)
            };
            // SAFETY: those scalars are inside the arrays.
            unsafe {
                self.level.pick(code(dtype))(
                    self.reducer,
                    total.wrapping_add(offset),
                    from,
                    bytes / pitch,
                    pitch,
                )
            }
        };
        match self.record {
            Some(record) => (record.fields.iter())
                .for_each(|field| apply(field.dtype, field.offset, record.size)),
            None => apply(self.dtype, 0, self.dtype.size()),
        }
    }

    /// Folds `count` arrays that follow each other by halves, into `to`. They are overwritten.
    ///
    /// # Safety
    /// As for [`Self::merge`], where each array has `bytes`. Their count is a power of two, and not 1.
    pub(super) unsafe fn fold(self, to: *mut u8, arrays: *mut u8, mut count: usize, bytes: usize) {
        let in_registers = match (self.reducer, self.dtype, self.record) {
            _ if !(bytes / self.dtype.size()).is_multiple_of(WIDEST_REGISTER) => None,
            (Reducer::Add, DType::F32, None) => Some(&FOLD_F32),
            (Reducer::Add, DType::F64, None) => Some(&FOLD_F64),
            _ => None,
        };
        // SAFETY: each step works on the arrays that are left.
        unsafe {
            while count > in_registers.map_or(1, |_| 16) {
                count /= 2;
                self.merge(arrays, arrays.add(count * bytes), count * bytes);
            }
            match in_registers {
                Some(fold) => self.level.pick(fold)(to, arrays, count, bytes / self.dtype.size()),
                None => to.copy_from_nonoverlapping(arrays, bytes),
            }
        }
    }
}

/// The most lanes in a register, on any level.
const WIDEST_REGISTER: usize = 16;

/// Adds up 2, 4, 8 or 16 arrays by halves, and stores only the last sum. Each has `len` floats, in whole vectors.
type Fold = [unsafe fn(*mut u8, *const u8, usize, usize); 3];

macro_rules! fold {
    ($float:ty, $load:ident $add:ident $store:ident) => {
        per_level!([x1, x1, x1] fn(to: *mut u8, arrays: *const u8, count: usize, len: usize) {
            let load = |at: usize| $load(arrays.cast::<$float>().add(at), LANES);
            let two = |at, apart| $add(load(at), load(at + apart));
            let four = |at, apart| $add(two(at, 2 * apart), two(at + apart, 2 * apart));
            let eight = |at, apart| $add(four(at, 2 * apart), four(at + apart, 2 * apart));
            let store = |at: usize, total| $store(to.cast::<$float>().add(at), LANES, total);
            let vectors = (0..len / LANES).map(|vector| vector * LANES);
            match count {
                2 => for at in vectors { store(at, two(at, len)) },
                4 => for at in vectors { store(at, four(at, len)) },
                8 => for at in vectors { store(at, eight(at, len)) },
                _ => for at in vectors { store(at, $add(eight(at, 2 * len), eight(at + len, 2 * len))) },
            }
        })
    };
}
static FOLD_F32: Fold = fold!(f32, load_f32 add_f32 store_f32);
static FOLD_F64: Fold = fold!(f64, load_f64 add_f64 store_f64);

fn code(dtype: DType) -> &'static [Apply; 3] {
    macro_rules! code {
        ($ty:ty) => {{
            static CODE: [Apply; 3] = per_level!([x1, x1, x1] fn(reducer: Reducer, to: *mut u8, from: *const u8, len: usize, pitch: usize) {
                apply::<$ty>(reducer, to.cast(), from.cast(), len, pitch)
            });
            &CODE
        }};
    }
    match dtype {
        DType::Bool | DType::U8 => code!(u8),
        DType::U16 => code!(u16),
        DType::U32 => code!(u32),
        DType::U64 | DType::Usize => code!(u64),
        DType::I8 => code!(i8),
        DType::I16 => code!(i16),
        DType::I32 => code!(i32),
        DType::I64 | DType::Isize => code!(i64),
        DType::F16 => code!(f16),
        DType::Bf16 => code!(bf16),
        DType::F32 => code!(f32),
        DType::F64 => code!(f64),
    }
}

/// # Safety
/// As for [`Apply`], with valid pointers.
#[inline(always)]
unsafe fn apply<T: Mergeable>(
    reducer: Reducer,
    to: *mut T,
    from: *const T,
    len: usize,
    pitch: usize,
) {
    // The loop is written twice, so that the dense one gets vectors.
    macro_rules! each {
        (|$old:ident, $value:ident| $new:expr) => {{
            let step = |offset: usize| {
                // SAFETY: the offset is that of one of the scalars.
                unsafe {
                    let ($old, $value) = (to.byte_add(offset), from.wrapping_byte_add(offset));
                    $old.write_unaligned($new);
                }
            };
            match pitch == size_of::<T>() {
                true => (0..len).for_each(|at| step(at * size_of::<T>())),
                false => (0..len).for_each(|at| step(at * pitch)),
            }
        }};
        ($reducer:ident) => {
            each!(|old, value| T::combine(
                Reducer::$reducer,
                old.read_unaligned(),
                value.read_unaligned()
            ))
        };
    }
    let identity = T::identity(reducer);
    match reducer {
        _ if from.is_null() => each!(|old, _value| identity),
        Reducer::Add => each!(Add),
        Reducer::Mul => each!(Mul),
        Reducer::Min => each!(Min),
        Reducer::Max => each!(Max),
    }
}

trait Mergeable: Copy {
    fn identity(reducer: Reducer) -> Self;
    fn combine(reducer: Reducer, a: Self, b: Self) -> Self;
}

macro_rules! integers {
    ($($int:ty),*) => {$(
        impl Mergeable for $int {
            fn identity(reducer: Reducer) -> Self {
                match reducer {
                    Reducer::Add => 0,
                    Reducer::Mul => 1,
                    Reducer::Min => Self::MAX,
                    Reducer::Max => Self::MIN,
                }
            }

            #[inline(always)]
            fn combine(reducer: Reducer, a: Self, b: Self) -> Self {
                match reducer {
                    Reducer::Add => a.wrapping_add(b),
                    Reducer::Mul => a.wrapping_mul(b),
                    Reducer::Min => a.min(b),
                    Reducer::Max => a.max(b),
                }
            }
        }
    )*};
}
integers!(u8, u16, u32, u64, i8, i16, i32, i64);

macro_rules! floats {
    ($($float:ty: $negative_zero:expr, $one:expr;)*) => {$(
        impl Mergeable for $float {
            fn identity(reducer: Reducer) -> Self {
                match reducer {
                    Reducer::Add => $negative_zero,
                    Reducer::Mul => $one,
                    Reducer::Min | Reducer::Max => Self::NAN,
                }
            }

            /// A NaN loses a minimum or a maximum, and -0 is below +0.
            #[inline(always)]
            fn combine(reducer: Reducer, a: Self, b: Self) -> Self {
                let keeps = |wins: bool, wins_tie: bool| if wins || b.is_nan() || (a == b && wins_tie) { a } else { b };
                match reducer {
                    Reducer::Add => a + b,
                    Reducer::Mul => a * b,
                    Reducer::Min => keeps(a < b, a.is_sign_negative()),
                    Reducer::Max => keeps(a > b, a.is_sign_positive()),
                }
            }
        }
    )*};
}
floats! {
    f16: f16::NEG_ZERO, f16::ONE;
    bf16: bf16::NEG_ZERO, bf16::ONE;
    f32: -0.0, 1.0;
    f64: -0.0, 1.0;
}
