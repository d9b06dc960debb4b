//! Converts between untyped bits and the types of a plain function's arguments.

use fused_kernel::half::{bf16, f16};
use fused_kernel::ndarray::Array2;
use fused_kernel::num_complex::Complex;
use fused_random::Bits;

/// One operand's part in one call of the plain function.
pub struct Values {
    /// `None` if the operand is absent.
    pub(crate) bits: Option<Vec<Bits>>,
    pub(crate) core: Vec<usize>,
}

impl Values {
    /// The bits as an argument of the plain function.
    pub fn get<T: Value>(&self) -> T {
        T::read(self.bits.as_deref(), &self.core)
    }

    /// Replaces the bits with a result of the plain function.
    pub fn put<T: Value>(&mut self, value: T) {
        if let Some(bits) = &mut self.bits {
            bits.clear();
            value.write(bits);
        }
    }
}

/// A type that is made of elements.
pub trait Value {
    /// The value with these elements, in row-major order.
    fn read(bits: Option<&[Bits]>, core: &[usize]) -> Self;

    /// Appends its elements.
    fn write(&self, bits: &mut Vec<Bits>);
}

macro_rules! elements {
    ($($($ty:ty),*: |$bits:ident| $read:expr, |$value:ident| $write:expr;)*) => {$($(
        #[allow(clippy::unnecessary_cast, clippy::useless_conversion, reason = "one body serves several types")]
        impl Value for $ty {
            fn read(bits: Option<&[Bits]>, _: &[usize]) -> Self {
                let $bits = bits.expect("the operand is present")[0];
                $read
            }

            fn write(&self, bits: &mut Vec<Bits>) {
                let $value = *self;
                bits.push($write);
            }
        }
    )*)*};
}

elements! {
    bool: |bits| bits[0] != 0, |value| [value.into(), 0];
    u8, u16, u32, u64, usize: |bits| bits[0] as Self, |value| [value as u64, 0];
    i8, i16, i32, i64, isize: |bits| bits[0] as Self, |value| [value.cast_unsigned() as u64, 0];
    f16, bf16, f32, f64: |bits| Self::from_bits(bits[0] as _), |value| [value.to_bits().into(), 0];
    Complex<f32>, Complex<f64>:
        |bits| Self::new(element([bits[0], 0]), element([bits[1], 0])),
        |value| [value.re.to_bits().into(), value.im.to_bits().into()];
}

pub(crate) fn element<T: Value>(bits: Bits) -> T {
    T::read(Some(&[bits]), &[])
}

impl<T: Value, const N: usize> Value for [T; N] {
    fn read(bits: Option<&[Bits]>, _: &[usize]) -> Self {
        std::array::from_fn(|i| {
            T::read(
                bits.map(|bits| &bits[i * bits.len() / N..][..bits.len() / N]),
                &[],
            )
        })
    }

    fn write(&self, bits: &mut Vec<Bits>) {
        self.iter().for_each(|value| value.write(bits));
    }
}

impl<T: Value> Value for Vec<T> {
    fn read(bits: Option<&[Bits]>, core: &[usize]) -> Self {
        let (bits, count) = (bits.unwrap_or_default(), core.iter().product::<usize>());
        let element = |at| {
            T::read(
                Some(&bits[at * bits.len() / count..][..bits.len() / count]),
                &[],
            )
        };
        (0..count).map(element).collect()
    }

    fn write(&self, bits: &mut Vec<Bits>) {
        self.iter().for_each(|value| value.write(bits));
    }
}

impl<T: Value> Value for Array2<T> {
    fn read(bits: Option<&[Bits]>, core: &[usize]) -> Self {
        Self::from_shape_vec((core[0], core[1]), Vec::read(bits, core)).expect("the sizes agree")
    }

    fn write(&self, bits: &mut Vec<Bits>) {
        self.iter().for_each(|value| value.write(bits));
    }
}

impl<T: Value> Value for Option<T> {
    fn read(bits: Option<&[Bits]>, core: &[usize]) -> Self {
        bits.map(|_| T::read(bits, core))
    }

    fn write(&self, bits: &mut Vec<Bits>) {
        self.iter().for_each(|value| value.write(bits));
    }
}
