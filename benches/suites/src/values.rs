//! Outputs as lists of numbers, so that any two can be compared.

use fused_kernel::prelude::{Complex, bf16, f16};
use ndarray::{Array, Dimension};

/// Something made of numbers.
pub trait Values {
    /// Appends the numbers, in row-major order.
    fn append_to(&self, values: &mut Vec<f64>);

    /// The numbers of each output: of each member of a tuple, or else of the whole.
    fn outputs(&self) -> Vec<Vec<f64>> {
        let mut values = Vec::new();
        self.append_to(&mut values);
        vec![values]
    }
}

macro_rules! numbers {
    ($($($ty:ty),* => |$value:ident| $convert:expr;)*) => {$($(
        impl Values for $ty {
            fn append_to(&self, values: &mut Vec<f64>) {
                let $value = *self;
                values.push($convert);
            }
        }
    )*)*};
}
numbers! {
    bool, u8, i8, u16, i16, u32, i32, f16, bf16, f32 => |value| value.into();
    u64, i64, usize => |value| value as f64;
    f64 => |value| value;
}

impl<T: Values> Values for Complex<T> {
    fn append_to(&self, values: &mut Vec<f64>) {
        self.re.append_to(values);
        self.im.append_to(values);
    }
}

impl<T: Values, const N: usize> Values for [T; N] {
    fn append_to(&self, values: &mut Vec<f64>) {
        self.iter().for_each(|item| item.append_to(values));
    }
}

impl<T: Values, D: Dimension> Values for Array<T, D> {
    fn append_to(&self, values: &mut Vec<f64>) {
        self.iter().for_each(|item| item.append_to(values));
    }
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),*))*) => {$(
        impl<$($name: Values),*> Values for ($($name,)*) {
            fn append_to(&self, values: &mut Vec<f64>) {
                $(self.$index.append_to(values);)*
            }

            fn outputs(&self) -> Vec<Vec<f64>> {
                [$(self.$index.outputs()),*].concat()
            }
        }
    )*};
}
tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3, E 4));
