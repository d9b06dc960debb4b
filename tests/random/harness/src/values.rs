//! Converts between untyped bits and the types of a plain function's arguments.

use fused_kernel::half::{bf16, f16};
use fused_kernel::ndarray::{Array, ArrayD, Dimension};
use fused_kernel::num_complex::Complex;
use fused_random::Bits;
use std::any::Any;

type Fetch = fn(&dyn Any, &mut Vec<Bits>);

/// One operand's part in one call of the plain function.
pub struct Values {
    /// `None` if the operand is absent.
    pub(crate) bits: Option<Vec<Bits>>,
    core: Vec<usize>,
    /// A whole array, which is converted once for all the elements, and how to get its bits back.
    whole: Option<(Box<dyn Any>, Fetch)>,
}

impl Values {
    pub(crate) fn new(bits: Option<Vec<Bits>>, core: &[usize]) -> Self {
        Self {
            bits,
            core: core.to_vec(),
            whole: None,
        }
    }

    /// The bits, with any changes that were made through [`Self::whole`].
    pub(crate) fn current(&self) -> Option<Vec<Bits>> {
        let Some((whole, fetch)) = &self.whole else {
            return self.bits.clone();
        };
        let mut bits = Vec::new();
        fetch(&**whole, &mut bits);
        Some(bits)
    }

    /// The bits as an array that lasts from one call of the plain function to the next.
    pub fn whole<T: Value>(&mut self) -> &mut T {
        let fetch: Fetch =
            |whole, bits| whole.downcast_ref::<T>().expect("it is a `T`").write(bits);
        let convert = || {
            (
                Box::new(T::read(self.bits.as_deref(), &self.core)) as _,
                fetch,
            )
        };
        let (whole, _) = self.whole.get_or_insert_with(convert);
        whole.downcast_mut().expect("it is a `T`")
    }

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
pub trait Value: 'static {
    /// How many scalars it has, if that is fixed.
    const WIDTH: usize = 1;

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

fn element<T: Value>(bits: Bits) -> T {
    T::read(Some(&[bits]), &[])
}

/// Takes a struct's next field from the front of its scalars.
pub fn next_field<T: Value>(bits: &mut &[Bits]) -> T {
    T::read(bits.split_off(..T::WIDTH), &[])
}

/// Implements [`Value`] for the `fused` and the `plain` copy of a struct with so many scalars, or of a fieldless enum.
#[macro_export]
macro_rules! record {
    ($kind:tt $($path:ident)::+, $($rest:tt)*) => {
        record!(@$kind fused::$($path)::+, $($rest)*);
        record!(@$kind plain::$($path)::+, $($rest)*);
    };
    (@struct $ty:ty, $width:literal, $($field:tt),*) => {
        impl Value for $ty {
            const WIDTH: usize = $width;

            fn read(bits: Option<&[Bits]>, _: &[usize]) -> Self {
                let mut bits = bits.expect("the operand is present");
                Self { $($field: next_field(&mut bits)),* }
            }

            fn write(&self, bits: &mut Vec<Bits>) {
                $(self.$field.write(bits);)*
            }
        }
    };
    (@enum $ty:ty, $($variant:ident),*) => {
        impl Value for $ty {
            fn read(bits: Option<&[Bits]>, _: &[usize]) -> Self {
                [$(Self::$variant),*][usize::read(bits, &[])]
            }

            fn write(&self, bits: &mut Vec<Bits>) {
                [$(Self::$variant),*].iter().position(|it| it == self).unwrap_or(99).write(bits);
            }
        }
    };
}

impl<T: Value, const N: usize> Value for [T; N] {
    const WIDTH: usize = N * T::WIDTH;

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

impl<T: Value, D: Dimension + 'static> Value for Array<T, D> {
    fn read(bits: Option<&[Bits]>, core: &[usize]) -> Self {
        let array = ArrayD::from_shape_vec(core, Vec::read(bits, core));
        array
            .and_then(ArrayD::into_dimensionality)
            .expect("the sizes agree")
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
