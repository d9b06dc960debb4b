//! Reads the elements of a host argument whose type is erased.

use half::{bf16, f16};

use crate::abi::DType;
use crate::call::{Arg, Element, ElementType, HostMemory, WithElement};
use crate::cpu::{Axis, copy_strided};
use crate::shape::footprint::Footprint;
use crate::shape::standard_strides;

/// A copy of an argument's elements, in row-major order.
pub(super) struct Snapshot {
    pub(super) ty: ElementType,
    pub(super) shape: Vec<usize>,
    /// The bytes, held as words so that they are aligned for any scalar.
    words: Vec<u64>,
}

impl Snapshot {
    /// Copies an argument that is neither absent nor fresh.
    pub(super) fn new(arg: &Arg<'_, HostMemory>) -> Self {
        let (size, len) = (arg.ty().size(), arg.shape().iter().product::<usize>());
        let mut words = vec![0u64; (len * size).div_ceil(8)];
        let packed = standard_strides(arg.shape());
        let (mut to, from) = (Footprint::of(arg, 0), Footprint::of(arg, 0));
        (to.unit, to.strides) = (size, &packed);
        let axes = to.axes().zip(from.axes());
        let axes = axes.map(|((len, to), (_, from))| Axis::new(len, to, from));
        // SAFETY: the axes are those of the argument, and `words` has room for all its elements.
        unsafe { copy_strided(words.as_mut_ptr().cast(), arg.first(), size, axes) };
        Self {
            ty: arg.ty(),
            shape: arg.shape().to_vec(),
            words,
        }
    }

    pub(super) fn address(&mut self) -> *mut u8 {
        self.words.as_mut_ptr().cast()
    }

    /// The number of scalars.
    pub(super) fn len(&self) -> usize {
        self.shape.iter().product::<usize>() * self.ty.scalars()
    }

    pub(super) fn scalar(&self, position: usize) -> Scalar {
        let size = self.ty.dtype.size();
        let word = self.words[position * size / 8].to_ne_bytes();
        let mut bytes = [0; 8];
        bytes[..size].copy_from_slice(&word[position * size % 8..][..size]);
        Scalar {
            dtype: self.ty.dtype,
            word: u64::from_ne_bytes(bytes),
        }
    }
}

/// One number, of any type.
#[derive(Clone, Copy)]
pub(super) struct Scalar {
    dtype: DType,
    /// Its bytes are the first of this word in memory.
    word: u64,
}

impl Scalar {
    fn get<T: Element>(self) -> T {
        assert_eq!(T::TYPE, ElementType::real(self.dtype));
        // SAFETY: the word starts with a value of this type.
        unsafe { std::mem::transmute_copy(&self.word) }
    }

    /// The gap between 1 and the next float of its type. An integer has none.
    pub(super) fn epsilon(self) -> Option<f64> {
        match self.dtype {
            DType::F16 => Some(f16::EPSILON.into()),
            DType::Bf16 => Some(bf16::EPSILON.into()),
            DType::F32 => Some(f32::EPSILON.into()),
            DType::F64 => Some(f64::EPSILON),
            _ => None,
        }
    }

    pub(super) fn to_f64(self) -> f64 {
        match self.dtype {
            DType::F16 => self.get::<f16>().into(),
            DType::Bf16 => self.get::<bf16>().into(),
            DType::F32 => self.get::<f32>().into(),
            DType::F64 => self.get(),
            _ => self.rank() as f64,
        }
    }

    /// Its position among the ordered values of its type, so that a difference of ranks counts ULP.
    fn rank(self) -> i128 {
        let bits = 8 * self.dtype.size() as u32;
        let shift = (64 - bits) * u32::from(cfg!(target_endian = "big"));
        let unsigned = i128::from(self.word >> shift);
        let (sign, negative) = (1 << (bits - 1), unsigned >> (bits - 1) == 1);
        match self.dtype {
            DType::I8 | DType::I16 | DType::I32 | DType::I64 | DType::Isize if negative => {
                unsigned - 2 * sign
            }
            _ if negative && self.epsilon().is_some() => sign - 1 - unsigned,
            _ => unsigned,
        }
    }

    /// How many values of the type lie from one to the other. From NaN to a number it is `u64::MAX`.
    pub(super) fn distance(self, other: Self) -> u64 {
        match (self.to_f64().is_nan(), other.to_f64().is_nan()) {
            (true, true) => 0,
            (false, false) => self.rank().abs_diff(other.rank()) as u64,
            _ => u64::MAX,
        }
    }
}

impl WithElement for Scalar {
    type Output = String;

    fn call<T: Element>(self) -> String {
        format!("{:?}", self.get::<T>())
    }
}

impl std::fmt::Display for Scalar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&ElementType::real(self.dtype).with(*self))
    }
}
