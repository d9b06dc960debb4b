//! Marked items across modules and renames, and the constants among them.

use fused_kernel::{fused, prelude::*};
use fused_kernel_tests::*;

#[fused]
const TAPS: usize = 3;

#[fused]
const WIDTH: usize = 2 * TAPS - 2;

#[fused]
type Window = [Real; WIDTH];

#[fused]
type Real = f32;

const UNMARKED: f32 = 1.25;

#[fused_fn]
fn lift(x: f32) -> f32 {
    x + UNMARKED
}

mod first {
    #[fused_kernel::fused]
    pub mod gain {
        #[fused]
        use super::super::{TAPS, lift as raise};
        use fused_kernel::prelude::relu;

        const OFFSET: f32 = super::super::UNMARKED;
        const WEIGHTS: [f32; TAPS] = [1.0, 2.0, OFFSET];

        static SQUARES: [u16; 256] = {
            let (mut table, mut at) = ([0; 256], 0);
            while at < 256 {
                table[at] = (at * at) as u16;
                at += 1;
            }
            table
        };

        #[derive(Clone, Copy)]
        pub struct Gain(pub f32);

        impl Gain {
            pub const COUNT: usize = TAPS + 1;

            pub fn new(x: f32) -> Self {
                Self(raise(x) * OFFSET)
            }

            pub fn apply(self, code: u8) -> f32 {
                relu(self.0) * SQUARES[code as usize] as f32
                    + WEIGHTS[code as usize % TAPS]
                    + step(self.0)
            }
        }

        #[fused_fn(opaque, cuda = "x > 1.0f ? 1.0f : 0.0f")]
        fn step(x: f32) -> f32 {
            f32::from(x.partial_cmp(&1.0).is_some_and(std::cmp::Ordering::is_gt))
        }

        /// It would hide std's `write!`.
        #[fused(skip)]
        pub fn write(gain: Gain) -> String {
            format!("{}", gain.0)
        }

        /// Not ours, whatever its name.
        #[derive(Clone, Copy)]
        pub struct Complex(pub f32, pub f32);

        pub fn norm(x: f32) -> f32 {
            let z = Complex(x, 1.0);
            z.0 - z.1
        }
    }
}

#[fused]
mod second {
    #[fused]
    use super::first::gain::Gain as Other;

    /// Another type of the same name, with another `new`.
    pub struct Gain(pub Other);

    impl Gain {
        pub fn new(x: f32) -> Self {
            Self(Other::new(-x))
        }
    }

    /// An `impl` for a type from elsewhere comes with this module.
    impl Other {
        pub fn doubled(self) -> Self {
            Self(2.0 * self.0)
        }
    }

    #[fused_kernel::fused_kernel]
    pub fn inside(x: f32) -> f32 {
        Gain::new(x).0.doubled().0
    }
}

use first::gain::Gain as Plain;

#[fused_kernel]
fn named(window: Window, code: u8) -> [Real; Plain::COUNT + 1] {
    const HALF: usize = WIDTH / 2;
    let weights = [0.5; HALF];
    let other = second::Gain::new(window[WIDTH - 1]);
    [
        Plain::new(window[0]).apply(code),
        other.0.doubled().apply(code / 2),
        weights.iter().sum::<Real>() * TAPS as Real,
        first::gain::norm(window[1]),
        second::inside(window[2]),
    ]
}

#[test]
fn each_name_means_what_it_does_in_rust() {
    let windows = noise::<f32, _>((20, 4), 4);
    let codes = Vec::from_iter((0..20).map(|at| at * 13));
    like_plain(0, |on| named::on(on).map(&windows, &codes).unwrap());
    like_plain(0, |on| second::inside::on(on).map(&windows).unwrap());
    assert_eq!(first::gain::write(Plain(2.0)), "2");
}

#[fused]
mod rules {
    #[fused_fn(vjp = slope)]
    pub fn growth(x: f64) -> f64 {
        x.exp().floor()
    }

    /// It calls the helper that it is the rule of.
    fn slope(x: f64, cotangent: f64) -> f64 {
        cotangent * growth(x)
    }
}

#[fused_kernel(grad)]
fn stepped(x: f64) -> f64 {
    rules::growth(x)
}

#[test]
fn a_rule_may_call_its_helper_in_one_module() {
    let found = same_everywhere(|on| stepped::on(on).vjp(&[2.0], 3.0).unwrap());
    assert_eq!(found[0], 21.0);
}

mod paths {
    use super::*;

    #[fused]
    pub mod doubling {
        pub trait Grow {
            fn grown(self) -> Self;
        }

        impl Grow for f32 {
            fn grown(self) -> Self {
                2.0 * self
            }
        }
    }

    trait Tripling {
        fn grown(&self) -> f32;
    }

    impl Tripling for f32 {
        fn grown(&self) -> f32 {
            3.0 * self
        }
    }

    #[fused_fn]
    fn twice<T: doubling::Grow>(x: T) -> T {
        doubling::Grow::grown(x)
    }

    #[fused_kernel]
    fn apply(x: f32) -> f32 {
        self::twice(x)
    }

    /// The same kernel and path again, where a glob also brings the parent's.
    mod inner {
        use super::*;

        #[fused_fn]
        fn shifted(x: f32) -> f32 {
            x + 10.0
        }

        #[fused_kernel]
        pub fn apply(x: f32) -> f32 {
            self::shifted(super::twice(x))
        }
    }

    #[test]
    fn a_path_brings_nothing_into_scope() {
        assert_eq!(1.0_f32.grown(), 3.0);
        assert_eq!(apply::map(&[1.0]).unwrap()[0], 2.0);
        assert_eq!(inner::apply::map(&[1.0]).unwrap()[0], 12.0);
    }
}

#[fused]
mod losses {
    pub struct Square;
    pub struct Scaled(pub f32);

    impl Square {
        pub fn at(&self, error: f32) -> f32 {
            error * error
        }
    }
}
use losses::{Scaled, Square};

#[fused_kernel]
fn scaled_square(x: f32) -> f32 {
    Square.at(Scaled(3.0 * x).0)
}

#[test]
fn a_unit_struct_comes_with_its_module() {
    assert_eq!(scaled_square::map(&[2.0]).unwrap()[0], 36.0);
}
