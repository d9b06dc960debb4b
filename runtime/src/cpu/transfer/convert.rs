//! Widens, narrows and adds lines of floats.

use std::mem::MaybeUninit;

use crate::abi::{DType, Record};
use crate::simd::{Detected, per_level};

/// What a copy does to each scalar.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conversion {
    pub(crate) from: DType,
    /// The same, or else another float type. One of them is then `f32` or `f64`.
    pub(crate) to: DType,
    /// Whether it is added to the float that is there.
    pub(crate) add: bool,
    /// The layout of the records that the scalars are the bytes of, if they are. Only their floats are added.
    pub(crate) record: Option<&'static Record>,
}

type PerLevel = [unsafe fn(*mut u8, *const u8, usize); 3];

impl Conversion {
    pub(crate) fn new(from: DType, to: DType) -> Self {
        Self {
            from,
            to,
            add: false,
            record: None,
        }
    }

    pub(super) fn is_copy(self) -> bool {
        self.from == self.to && !self.add
    }

    /// Converts adjacent scalars.
    ///
    /// # Safety
    /// Each pointer is valid for `len` scalars of its type, and they do not overlap. This is not a mere copy.
    pub(crate) unsafe fn line(self, level: Detected, to: *mut u8, from: *const u8, len: usize) {
        let line = match (self.from, self.to, self.add) {
            (DType::F16, DType::F32, false) => &WIDEN_F16,
            (DType::Bf16, DType::F32, false) => &WIDEN_BF16,
            (DType::F32, DType::F16, false) => &NARROW_F16,
            (DType::F32, DType::Bf16, false) => &NARROW_BF16,
            (DType::F32, DType::F32, true) => &ADD_F32,
            (DType::F64, DType::F64, true) => &ADD_F64,
            (DType::F32, DType::F64, false) => &WIDEN_F32,
            (DType::F64, DType::F32, false) => &NARROW_F64,
            (DType::F64, _, false) | (_, DType::F64, false) => {
                // SAFETY: it needs the same of the pointers.
                return unsafe { self.through_f32(level, to, from, len) };
            }
            (_, DType::F16 | DType::Bf16, true) => {
                // SAFETY: it needs the same of the pointers.
                return unsafe { self.add_narrow(level, to, from, len) };
            }
            _ => unreachable!("no call converts like {self:?}"),
        };
        // SAFETY: the function is the one for these types, and touches `len` scalars on each side.
        unsafe { level.pick(line)(to, from, len) }
    }

    /// Converts between `f64` and `f16` or `bf16`.
    ///
    /// # Safety
    /// As for [`Self::line`].
    unsafe fn through_f32(self, level: Detected, to: *mut u8, from: *const u8, len: usize) {
        const PIECE: usize = 256;
        let mut buffer = [MaybeUninit::<f32>::uninit(); PIECE];
        let buffer = buffer.as_mut_ptr().cast::<u8>();
        for start in (0..len).step_by(PIECE) {
            let len = PIECE.min(len - start);
            // SAFETY: the piece is part of both lines, and fits the buffer.
            unsafe {
                Self::new(self.from, DType::F32).line(
                    level,
                    buffer,
                    from.add(start * self.from.size()),
                    len,
                );
                Self::new(DType::F32, self.to).line(
                    level,
                    to.add(start * self.to.size()),
                    buffer,
                    len,
                );
            }
        }
    }

    /// Adds in `f32`, and so rounds once.
    ///
    /// # Safety
    /// As for [`Self::line`].
    unsafe fn add_narrow(self, level: Detected, to: *mut u8, from: *const u8, len: usize) {
        const PIECE: usize = 256;
        let mut buffers = [[MaybeUninit::<f32>::uninit(); PIECE]; 2];
        let [sum, wide] = buffers.each_mut().map(|it| it.as_mut_ptr().cast::<u8>());
        for start in (0..len).step_by(PIECE) {
            let len = PIECE.min(len - start);
            // SAFETY: the piece is part of both lines, and fits the buffers.
            unsafe {
                let to = to.add(start * self.to.size());
                let mut from = from.add(start * self.from.size());
                if self.from != DType::F32 {
                    Self::new(self.from, DType::F32).line(level, wide, from, len);
                    from = wide;
                }
                Self::new(self.to, DType::F32).line(level, sum, to, len);
                level.pick(&ADD_F32)(sum, from, len);
                Self::new(DType::F32, self.to).line(level, to, sum, len);
            }
        }
    }
}

/// A [`PerLevel`] that runs `$step` on each vector of `$count` scalars.
macro_rules! line {
    (|$to:ident: $to_type:ty, $from:ident: $from_type:ty, $count:ident| $step:expr) => {
        per_level!([x1, x1, x2] fn(to: *mut u8, from: *const u8, len: usize) {
            let (mut $to, mut $from) = (to.cast::<$to_type>(), from.cast::<$from_type>());
            for _ in 0..len / LANES {
                let $count = LANES;
                $step;
                ($to, $from) = ($to.add(LANES), $from.add(LANES));
            }
            let $count = len % LANES;
            if $count != 0 {
                $step;
            }
        })
    };
}

static WIDEN_F16: PerLevel =
    line!(|to: f32, from: u16, n| store_f32(to, n, f16_to_f32(load_u16(from, n))));
static NARROW_F16: PerLevel =
    line!(|to: u16, from: f32, n| store_u16(to, n, f32_to_f16(load_f32(from, n))));
static WIDEN_BF16: PerLevel =
    line!(|to: u32, from: u16, n| store_u32(to, n, shl_by_u32(load_u16(from, n), 16)));
static NARROW_BF16: PerLevel = line!(|to: u16, from: f32, n| {
    let value = load_f32(from, n);
    let bits = to_bits_f32(value);
    let odd = and_u32(shr_by_u32(bits, 16), splat_u32(1));
    let rounded = add_u32(add_u32(bits, splat_u32(0x7fff)), odd);
    let quiet_nan = or_u32(bits, splat_u32(0x0040_0000));
    let bits = select_u32(eq_f32(value, value), rounded, quiet_nan);
    store_u16(to, n, shr_by_u32(bits, 16))
});
static WIDEN_F32: PerLevel =
    line!(|to: f64, from: f32, n| store_f64(to, n, cast_f32_f64(load_f32(from, n))));
static NARROW_F64: PerLevel =
    line!(|to: f32, from: f64, n| store_f32(to, n, cast_f64_f32(load_f64(from, n))));
static ADD_F32: PerLevel =
    line!(|to: f32, from: f32, n| store_f32(to, n, add_f32(load_f32(to, n), load_f32(from, n))));
static ADD_F64: PerLevel =
    line!(|to: f64, from: f64, n| store_f64(to, n, add_f64(load_f64(to, n), load_f64(from, n))));
