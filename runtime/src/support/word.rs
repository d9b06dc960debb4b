//! Scalars as 64-bit words, which is how a kernel calls a function whose types it cannot name.

use half::{bf16, f16};

use crate::abi::OpaqueFn;

/// A scalar that fits a word. Integers are extended, and truncated on the way back.
pub trait Word: Copy {
    /// The bits.
    fn to_word(self) -> u64;
    /// The scalar with these bits.
    fn from_word(word: u64) -> Self;
}

macro_rules! words {
    ($($ty:ty),* => |$value:ident| $to:expr, |$word:ident| $from:expr) => {$(
        #[allow(clippy::unnecessary_cast, clippy::useless_conversion, reason = "one of the types is the word's own")]
        impl Word for $ty {
            #[inline(always)]
            fn to_word(self) -> u64 {
                let $value = self;
                $to
            }

            #[inline(always)]
            fn from_word($word: u64) -> Self {
                $from
            }
        }
    )*};
}

words!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize => |value| value as u64, |word| word as Self);
words!(f16, bf16, f32, f64 => |value| value.to_bits().into(), |word| Self::from_bits(word as _));
words!(bool => |value| value.into(), |word| word != 0);

/// A scalar's bits.
#[inline(always)]
pub fn to_word<T: Word>(value: T) -> u64 {
    value.to_word()
}

/// The scalar with these bits.
#[inline(always)]
pub fn from_word<T: Word>(word: u64) -> T {
    T::from_word(word)
}

/// Calls an opaque helper that has `N` results.
#[inline(always)]
pub fn call_opaque<const N: usize>(helper: OpaqueFn, arguments: &[u64]) -> [u64; N] {
    let mut results = [0; N];
    helper(arguments, &mut results);
    results
}
