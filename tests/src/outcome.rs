//! What a test body returns, flattened so that any two can be compared.

use fused_kernel::Error;
use fused_kernel::half::{bf16, f16};
use fused_kernel::ndarray::{ArrayBase, Data, Dimension};
use fused_kernel::num_complex::Complex;

/// One part of an [`Outcome`].
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    /// A float, and its position among the values of its type.
    Float(f64, i64),
    /// An integer or `bool`.
    Integer(i128),
    /// The shape of the array whose elements follow.
    Shape(Vec<usize>),
    /// A failure's index. The plain function words the cause its own way.
    Failed(usize),
}

/// Numbers; arrays, tuples, `Option`s and `Vec`s of outcomes; or a call's `Result`, where any
/// error but a failure panics.
pub trait Outcome {
    /// Appends its parts.
    fn flatten(&self, items: &mut Vec<Item>);
}

macro_rules! floats {
    ($($float:ty: $signed:ty),*) => {$(
        impl Outcome for $float {
            fn flatten(&self, items: &mut Vec<Item>) {
                let bits = self.to_bits() as $signed;
                let rank = if bits < 0 { bits ^ <$signed>::MAX } else { bits };
                items.push(Item::Float((*self).into(), rank.into()));
            }
        }
    )*};
}
floats!(f16: i16, bf16: i16, f32: i32, f64: i64);

macro_rules! integers {
    ($($int:ty),*) => {$(
        impl Outcome for $int {
            fn flatten(&self, items: &mut Vec<Item>) {
                items.push(Item::Integer(*self as i128));
            }
        }
    )*};
}
integers!(bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

macro_rules! tuples {
    ($(($($member:ident $i:tt),*))*) => {$(
        impl<$($member: Outcome),*> Outcome for ($($member,)*) {
            fn flatten(&self, _items: &mut Vec<Item>) {
                $(self.$i.flatten(_items);)*
            }
        }
    )*};
}
tuples! {
    () (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5) (A 0, B 1, C 2, D 3, E 4, F 5, G 6) (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

impl<T: Outcome> Outcome for Complex<T> {
    fn flatten(&self, items: &mut Vec<Item>) {
        self.re.flatten(items);
        self.im.flatten(items);
    }
}

fn array<'a, T: Outcome + 'a>(
    shape: &[usize],
    elements: impl IntoIterator<Item = &'a T>,
    items: &mut Vec<Item>,
) {
    items.push(Item::Shape(shape.to_vec()));
    elements
        .into_iter()
        .for_each(|element| element.flatten(items));
}

impl<T: Outcome, S: Data<Elem = T>, D: Dimension> Outcome for ArrayBase<S, D, T> {
    fn flatten(&self, items: &mut Vec<Item>) {
        array(self.shape(), self, items);
    }
}

impl<T: Outcome> Outcome for Vec<T> {
    fn flatten(&self, items: &mut Vec<Item>) {
        array(&[self.len()], self, items);
    }
}

impl<T: Outcome, const N: usize> Outcome for [T; N] {
    fn flatten(&self, items: &mut Vec<Item>) {
        array(&[N], self, items);
    }
}

impl<T: Outcome> Outcome for Option<T> {
    fn flatten(&self, items: &mut Vec<Item>) {
        array(&[self.iter().len()], self, items);
    }
}

impl<T: Outcome> Outcome for Result<T, Error> {
    fn flatten(&self, items: &mut Vec<Item>) {
        match self {
            Ok(value) => value.flatten(items),
            Err(Error::Failed { index, .. }) => items.push(Item::Failed(*index)),
            // Every back end would agree on a mistake in the test, and so it would pass.
            Err(error) => panic!("{error}"),
        }
    }
}

pub(crate) fn has_failed(outcome: &dyn Outcome) -> bool {
    let mut items = Vec::new();
    outcome.flatten(&mut items);
    items.iter().any(|item| matches!(item, Item::Failed(_)))
}

#[derive(Clone, Copy)]
pub(crate) enum Strictness {
    Ulps(u64),
    /// Absolute below 1, and relative above.
    Within(f64),
}

impl Strictness {
    fn allows(self, found: &Item, expected: &Item) -> bool {
        let (&Item::Float(found, found_rank), &Item::Float(expected, expected_rank)) =
            (found, expected)
        else {
            return found == expected;
        };
        match self {
            _ if found.is_nan() || expected.is_nan() => found.is_nan() && expected.is_nan(),
            Self::Ulps(ulps) => found_rank.abs_diff(expected_rank) <= ulps,
            Self::Within(_) if expected.is_infinite() => found == expected,
            Self::Within(tolerance) => {
                (found - expected).abs() <= tolerance * expected.abs().max(1.0)
            }
        }
    }
}

#[track_caller]
pub(crate) fn assert_close(
    found: &dyn Outcome,
    expected: &dyn Outcome,
    strictness: Strictness,
    context: &str,
) {
    let [found, expected] = [found, expected].map(|outcome| {
        let mut items = Vec::new();
        outcome.flatten(&mut items);
        items
    });
    let (mut arrays, mut element) = (0, 0);
    for (found, expected) in found.iter().zip(&expected) {
        assert!(
            strictness.allows(found, expected),
            "{context}: element {element} of array {arrays} is {found:?}, not {expected:?}"
        );
        (arrays, element) = if matches!(found, Item::Shape(_)) {
            (arrays + 1, 0)
        } else {
            (arrays, element + 1)
        };
    }
    assert_eq!(
        found.len(),
        expected.len(),
        "{context}: the number of values differs"
    );
}
