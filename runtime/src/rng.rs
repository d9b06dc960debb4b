//! The random numbers of the plain function.

use half::{bf16, f16};

use crate::call::Seed;
use crate::library;

/// One element's stream of random numbers, from Philox4x32-10.
///
/// A kernel that takes `rng: &mut Rng` is called with a [`Seed`] or a
/// [`Generator`](crate::Generator) in its place. Make one yourself to call the plain function.
///
/// ```
/// use fused_kernel::prelude::*;
///
/// #[fused_kernel]
/// fn jitter(x: f32, rng: &mut Rng) -> f32 {
///     x + rng.uniform::<f32>()
/// }
///
/// let seed = Seed::new(7, 0);
/// let y = jitter::map(&[10.0, 20.0], seed)?;
/// assert_eq!(y[1], jitter(20.0, &mut Rng::new(seed, 1)));
/// # Ok::<(), fused_kernel::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Rng {
    seed: Seed,
    index: u64,
    /// The number of 32-bit words that have been drawn.
    drawn: u32,
}

impl Rng {
    /// The stream of the element or row with this row-major index in the broadcast shape.
    pub const fn new(seed: Seed, index: u64) -> Self {
        Self {
            seed,
            index,
            drawn: 0,
        }
    }

    /// A number from 0 up to but excluding 1: an `f16`, `bf16`, `f32` or `f64`.
    pub fn uniform<T: Uniform>(&mut self) -> T {
        T::uniform(self)
    }

    /// A number from the standard normal distribution: an `f32` or `f64`.
    pub fn normal<T: Normal>(&mut self) -> T {
        T::normal(self)
    }

    /// Random bits: a `u32` or `u64`.
    pub fn bits<T: Bits>(&mut self) -> T {
        T::bits(self)
    }

    fn draw<T>(&mut self, function: impl Fn(u32, u64, u64, u64) -> (T, u32)) -> T {
        let (value, drawn) = function(self.drawn, self.index, self.seed.key, self.seed.offset);
        self.drawn = drawn;
        value
    }

    fn digits(&mut self, digits: u32) -> f32 {
        self.draw(|drawn, index, key, offset| {
            library::uniform_digits(digits, drawn, index, key, offset)
        })
    }
}

macro_rules! distribution {
    ($name:ident::$method:ident, $message:literal: $($ty:ty => $draw:expr),*) => {
        #[diagnostic::on_unimplemented(message = $message)]
        pub trait $name {
            fn $method(rng: &mut Rng) -> Self;
        }

        $(impl $name for $ty {
            fn $method(rng: &mut Rng) -> Self {
                let draw: fn(&mut Rng) -> Self = $draw;
                draw(rng)
            }
        })*
    };
}

distribution!(Uniform::uniform, "`uniform` gives `f16`, `bf16`, `f32` or `f64`, not `{Self}`":
    f16 => |rng| f16::from_f32(rng.digits(f16::MANTISSA_DIGITS)),
    bf16 => |rng| bf16::from_f32(rng.digits(bf16::MANTISSA_DIGITS)),
    f32 => |rng| rng.draw(library::uniform_f32),
    f64 => |rng| rng.draw(library::uniform_f64));
distribution!(Normal::normal, "`normal` gives `f32` or `f64`, not `{Self}`":
    f32 => |rng| rng.draw(library::normal_f32),
    f64 => |rng| rng.draw(library::normal_f64));
distribution!(Bits::bits, "`bits` gives `u32` or `u64`, not `{Self}`":
    u32 => |rng| rng.draw(library::bits_u32),
    u64 => |rng| rng.draw(library::bits_u64));

#[cfg(test)]
mod tests {
    use crate::library::philox;

    #[test]
    fn philox_gives_the_known_answers() {
        assert_eq!(
            philox([0; 4], [0; 2]),
            [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]
        );
        assert_eq!(
            philox([!0; 4], [!0; 2]),
            [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]
        );
    }
}
