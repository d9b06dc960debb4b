//! Reads the elements of a host argument whose type is erased.

use std::mem::MaybeUninit;

use half::{bf16, f16};

use crate::abi::{DType, Operand, Record};
use crate::call::{Arg, Element, ElementType, HostMemory, WithElement};
use crate::cpu::{Axis, copy_strided};
use crate::shape::footprint::Footprint;
use crate::shape::standard_strides;

/// Memory that is aligned for any scalar, and for a struct that asks for up to a cache line.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Block(MaybeUninit<[u8; 64]>);

/// A copy of an argument's elements, in row-major order.
#[derive(Clone)]
pub(super) struct Snapshot {
    pub(super) ty: ElementType,
    pub(super) shape: Vec<usize>,
    /// The layout of a struct, whose padding is never read.
    record: Option<&'static Record>,
    blocks: Vec<Block>,
}

impl Snapshot {
    fn unwritten(ty: ElementType, shape: &[usize], record: Option<&'static Record>) -> Self {
        let bytes = shape.iter().product::<usize>() * ty.size();
        Self {
            ty,
            shape: shape.to_vec(),
            record,
            blocks: vec![Block(MaybeUninit::uninit()); bytes.div_ceil(size_of::<Block>())],
        }
    }

    /// Copies an argument that is a value or an array.
    pub(super) fn new(arg: &Arg<'_, HostMemory>, operand: &Operand) -> Self {
        let mut copy = Self::unwritten(arg.ty(), arg.shape(), operand.record);
        let (size, packed) = (arg.ty().size(), standard_strides(arg.shape()));
        let (mut to, from) = (Footprint::of(arg, 0), Footprint::of(arg, 0));
        (to.unit, to.strides) = (size, &packed);
        let axes = to.axes().zip(from.axes());
        let axes = axes.map(|((len, to), (_, from))| Axis::new(len, to, from));
        // SAFETY: the axes are those of the argument, and the copy has room for all its elements.
        unsafe { copy_strided(copy.address(), arg.first(), size, axes) };
        copy
    }

    /// A copy in `ty`, which is its own type or, if it is stored narrow, `f32`.
    pub(super) fn converted(&self, ty: ElementType) -> Self {
        if ty == self.ty {
            return self.clone();
        }
        let mut copy = Self::unwritten(ty, &self.shape, None);
        (0..self.len()).for_each(|at| copy.set(at, self.scalar(at).converted(ty.dtype)));
        copy
    }

    pub(super) fn address(&mut self) -> *mut u8 {
        self.blocks.as_mut_ptr().cast()
    }

    /// The number of scalars in one element.
    pub(super) fn per_element(&self) -> usize {
        self.record
            .map_or(self.ty.scalars(), |record| record.fields.len())
    }

    /// The number of a struct's scalars, each of which has a scale of its own; otherwise 1.
    pub(super) fn fields(&self) -> usize {
        self.record.map_or(1, |record| record.fields.len())
    }

    /// The number of scalars.
    pub(super) fn len(&self) -> usize {
        self.shape.iter().product::<usize>() * self.per_element()
    }

    /// The type of a scalar, and its offset in bytes.
    fn locate(&self, position: usize) -> (DType, usize) {
        assert!(position < self.len());
        let Some(Record { size, fields, .. }) = self.record else {
            return (self.ty.dtype, position * self.ty.dtype.size());
        };
        let field = fields[position % fields.len()];
        (field.dtype, position / fields.len() * size + field.offset)
    }

    pub(super) fn scalar(&self, position: usize) -> Scalar {
        let ((dtype, offset), mut word) = (self.locate(position), 0);
        let from = self.blocks.as_ptr().cast::<u8>();
        // SAFETY: the scalar lies inside the copy, and is no longer than the word.
        unsafe {
            from.add(offset)
                .copy_to((&raw mut word).cast(), dtype.size())
        };
        Scalar { dtype, word }
    }

    fn set(&mut self, position: usize, value: Scalar) {
        let (dtype, offset) = self.locate(position);
        // SAFETY: the scalar lies inside the copy, and is no longer than the word.
        unsafe {
            self.address()
                .add(offset)
                .copy_from((&raw const value.word).cast(), dtype.size())
        };
    }

    /// Sets a number to zero.
    pub(super) fn clear(&mut self, position: usize) {
        let dtype = self.locate(position).0;
        self.set(position, Scalar { dtype, word: 0 });
    }
}

/// The index in an array of this shape of the element with this row-major number.
pub(super) fn unravel(mut number: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = shape.to_vec();
    for at in index.iter_mut().rev() {
        (*at, number) = (number % *at, number / *at);
    }
    index
}

/// One number, of any type.
#[derive(Clone, Copy)]
pub(super) struct Scalar {
    dtype: DType,
    /// Its bytes are the first of this word in memory.
    word: u64,
}

impl Scalar {
    pub(super) fn new<T: Element>(value: T) -> Self {
        let (dtype, [word, _]) = (T::TYPE.dtype, Arg::<HostMemory>::scalar(value).value());
        Self { dtype, word }
    }

    pub(super) fn dtype(self) -> DType {
        self.dtype
    }

    /// The nearest value of another type, if one of the two is `f32` and the other is narrow. Otherwise itself.
    pub(super) fn converted(self, dtype: DType) -> Self {
        match (self.dtype, dtype) {
            (DType::F32, DType::F16) => Self::new(f16::from_f32(self.get())),
            (DType::F32, DType::Bf16) => Self::new(bf16::from_f32(self.get())),
            (DType::F16 | DType::Bf16, DType::F32) => Self::new(self.to_f64() as f32),
            _ => self,
        }
    }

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
