//! Marked types and helpers, for the kernels of another crate. It has no build script of its own.

use fused_kernel::{fused, fused_fn};

/// Colours in linear light.
#[fused]
pub mod colour {
    use std::iter::Sum;
    use std::ops::{Index, IndexMut};

    const WEIGHTS: [f32; 3] = [0.2126, 0.7152, 0.0722];

    /// The linear level of each code, for a gamma of 2.
    const LEVELS: [f32; 256] = {
        let (mut levels, mut code) = ([0.0; 256], 0);
        while code < 256 {
            levels[code] = (code * code) as f32 / 65025.0;
            code += 1;
        }
        levels
    };

    /// Red, green and blue.
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub struct Rgb([f32; 3]);

    impl Rgb {
        /// The colour with these codes.
        pub fn new(codes: [u8; 3]) -> Self {
            Self(codes.map(|code| LEVELS[usize::from(code)]))
        }

        /// How bright it looks.
        pub fn luminance(self) -> f32 {
            (0..3).fold(0.0, |total, channel| {
                total + WEIGHTS[channel] * self[channel]
            })
        }
    }

    impl Index<usize> for Rgb {
        type Output = f32;
        fn index(&self, channel: usize) -> &f32 {
            &self.0[channel]
        }
    }

    impl IndexMut<usize> for Rgb {
        fn index_mut(&mut self, channel: usize) -> &mut f32 {
            &mut self.0[channel]
        }
    }

    impl Sum for Rgb {
        fn sum<I: Iterator<Item = Self>>(colours: I) -> Self {
            colours.fold(Self::default(), |a, b| {
                Self([a[0] + b[0], a[1] + b[1], a[2] + b[2]])
            })
        }
    }
}

/// Only this crate can name it.
const KNEE: f32 = 0.25;

/// Compresses a level into `0..1`.
#[fused_fn]
pub fn tone(level: f32) -> f32 {
    level / (level + KNEE)
}
