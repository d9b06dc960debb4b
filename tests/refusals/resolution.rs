//! Rust would resolve each of these names otherwise than the kernel does.
#![allow(unused)]
use fused_kernel::{fused, prelude::*};

#[fused]
mod shapes {
    pub const SIDES: usize = 4;

    #[derive(Clone, Copy)]
    pub struct Square(pub f32);

    pub trait Region {
        fn area(&self) -> f32;
        fn width(&self) -> f32;
    }

    impl Region for Square {
        fn area(&self) -> f32 { self.0 * self.0 }
        fn width(&self) -> f32 { self.0 }
    }

    impl Square {
        pub fn side(&self) -> f32 { self.0 }
    }
}
use shapes::{Region, Square};

impl Square {
    fn area(&self) -> f32 { 0.0 }
}

#[fused_kernel]
fn hidden_by_an_inherent_method(x: f32) -> f32 {
    Square(x).area()
}

mod rival {
    use super::{Square, fused_kernel};

    trait Other: Sized {
        fn side(self) -> f32 { 0.0 }
        fn width(self) -> f32 { 0.0 }
    }
    impl Other for Square {}

    #[fused_kernel]
    fn hidden_by_a_trait(x: f32) -> f32 {
        Square(x).side() + Square(x).width()
    }
}

mod local {
    use super::fused_kernel;
    use super::shapes::*;

    const SIDES: usize = 3;

    struct Complex { re: f32, im: f32 }

    trait Float: Copy { fn one() -> Self; }
    impl Float for f32 { fn one() -> f32 { 2.0 } }

    #[fused_kernel]
    fn hidden_by_a_local_item(x: f32) -> f32 {
        [x; SIDES].len() as f32 + Complex { re: x, im: x }.re
    }

    #[fused_kernel(types(T = [f32]))]
    fn another_float<T: Float>(x: T) -> T {
        T::one()
    }
}

fn main() {}
