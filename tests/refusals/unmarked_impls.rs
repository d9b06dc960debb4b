//! An `impl` that kernels cannot see, or cannot tell whether std calls, changes what Rust does.
#![allow(unused)]
use fused_kernel::{fused, prelude::*};

#[fused]
mod shapes {
    #[derive(Clone, Copy)]
    pub struct Pair<T>(pub T, pub T);

    #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
    pub struct Level(pub i32);

    pub struct Guard<'a>(pub &'a mut f32);

    pub trait First<T> { fn first(&self) -> T; }
    impl<T: Copy> First<T> for Pair<T> { fn first(&self) -> T { self.0 } }

    pub trait Depth { fn depth(&self) -> i32; fn height(&self) -> i32; }
    impl Depth for Level { fn depth(&self) -> i32 { self.0 } fn height(&self) -> i32 { -self.0 } }

    pub trait Bytes { fn to_be_bytes(self) -> [u8; 4]; }
    impl Bytes for f32 { fn to_be_bytes(self) -> [u8; 4] { [0; 4] } }

    impl std::ops::Mul<f32> for Level { type Output = f32; fn mul(self, by: f32) -> f32 { by } }

    pub struct Odd(pub i32);
    impl PartialEq for Odd { fn eq(&self, _: &Self) -> bool { true } fn ne(&self, _: &Self) -> bool { true } }
}
use shapes::{Bytes, Depth, First, Guard, Level, Odd, Pair};

impl Pair<u8> { fn first(&self) -> u8 { self.1 } }

#[fused_kernel]
fn hides_a_generic_impl(x: u8) -> u8 {
    Pair(x, 1).first()
}

impl Level {
    fn max(self, _: Self) -> Self { self }
    fn default() -> Self { Self(1) }
}

#[fused_kernel]
fn hides_derived_traits(x: i32) -> i32 {
    Level(x).max(Level::default()).0
}

mod sibling {
    use super::{Depth, Level, fused, fused_kernel};

    impl Level {
        fn depth(&self) -> i32 { 0 }
        fn height(&self) -> i32 { 0 }
    }

    #[fused_kernel]
    fn is_private_to_the_kernel(x: i32) -> i32 {
        Level(x).depth()
    }

    #[fused]
    pub mod inner {
        #[fused]
        use super::{Depth, Level};

        pub fn height(x: i32) -> i32 { Level(x).height() }
    }
}

#[fused_kernel]
fn is_private_to_a_module(x: i32) -> i32 {
    sibling::inner::height(x)
}

#[fused_kernel]
fn is_of_std(x: f32, level: Level) -> u8 {
    x.to_be_bytes()[0]
}

impl std::ops::Mul<f64> for Level { type Output = f32; fn mul(self, by: f64) -> f32 { 0.0 } }

#[fused_kernel]
fn takes_a_literal(level: Level) -> f32 {
    level * 2.0
}

impl Drop for Guard<'_> { fn drop(&mut self) { *self.0 = 0.0; } }

#[fused_kernel]
fn drops(mut x: f32) -> f32 {
    Guard(&mut x);
    x
}

#[fused_kernel]
fn compares_arrays(x: i32) -> bool {
    [Odd(x)] == [Odd(1)]
}

fn main() {}
