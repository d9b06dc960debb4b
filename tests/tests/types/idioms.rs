//! Small things that Rust programmers write without thinking.

use fused_kernel::{Error, fused, prelude::*};
use fused_kernel_tests::*;

#[fused]
mod numbers {
    /// A fixed-point number with `F` bits of fraction.
    #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
    pub struct Fixed<const F: u32>(pub i32);

    impl<const F: u32> Fixed<F> {
        pub const ONE: Self = Self(1 << F);

        pub fn zero() -> Self {
            Self(0)
        }

        /// Only the last line shows the type of `wider`.
        pub fn widened(self) -> Fixed<16> {
            let mut wider = Fixed::zero();
            wider.0 = self.0 << (16 - F);
            wider
        }
    }
}
use numbers::Fixed;

#[fused_kernel]
fn saturated(x: i32, low: i32) -> (i32, i32) {
    let mut held = Fixed::<8>(x).clamp(Fixed(low), Fixed::ONE);
    (std::mem::take(&mut held).widened().0, held.0)
}

#[test]
fn generic_arguments_follow_from_the_receiver_and_from_the_returned_variable() {
    let (wide, left) = same_everywhere(|on| saturated::on(on).map(&[-5, 3, 999], 1).unwrap());
    assert_eq!(wide.as_slice().unwrap(), [256, 768, 65536]);
    assert_eq!(left.as_slice().unwrap(), [0; 3]);
    let crossed = saturated::map(0, &[0, 257]);
    assert!(
        matches!(crossed, Err(Error::Failed { index: 1, .. })),
        "{crossed:?}"
    );
}

#[fused_kernel]
fn classes(c: u8) -> ([bool; 11], [u8; 2]) {
    let classes = [
        c.is_ascii(),
        c.is_ascii_alphabetic(),
        c.is_ascii_alphanumeric(),
        c.is_ascii_control(),
        c.is_ascii_digit(),
        c.is_ascii_graphic(),
        c.is_ascii_hexdigit(),
        c.is_ascii_lowercase(),
        c.is_ascii_punctuation(),
        c.is_ascii_uppercase(),
        c.is_ascii_whitespace(),
    ];
    (classes, [c.to_ascii_lowercase(), c.to_ascii_uppercase()])
}

#[test]
fn every_byte_is_classified_as_std_does() {
    let bytes = Vec::from_iter(0..=u8::MAX);
    like_plain(0, |on| classes::on(on).map(&bytes).unwrap());
}
