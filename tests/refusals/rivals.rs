//! Rust would take an unmarked trait's method, or one of std's, where the kernel would take a marked one.
#![allow(unused)]
use fused_kernel::{fused, prelude::*};

#[fused]
mod shapes {
    #[derive(Clone, Copy)]
    pub struct Square(pub f32);

    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    pub struct Cell(pub i32, pub i32);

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
        pub fn half(&self) -> f32 { 0.5 * self.0 }
        fn secret(&self) -> f32 { self.0 }
    }

    impl Cell {
        pub fn max(self, other: Self) -> Self { Self(self.0.max(other.0), self.1.max(other.1)) }
    }

    pub fn larger(a: &Cell, b: &Cell) -> i32 { a.max(b).1 }
}
use shapes::{Cell, Region, Square, larger};

trait Other: Sized {
    fn side(self) -> f32 { 0.0 }
    fn half(self) -> f32 { 0.0 }
    fn area(self) -> f32 { 0.0 }
    fn secret(&self) -> f32 { 0.0 }
}
impl Other for Square {}

#[fused]
mod inside {
    use super::Other;
    #[fused]
    use super::shapes::Square;

    pub fn side(square: Square) -> f32 { square.side() }
}

#[fused_fn]
fn in_a_generic_helper<F: Fn(f32) -> Square>(make: F, like: Square) -> f32 {
    make(1.0).half()
}

#[fused_kernel]
fn before_a_marked_trait(x: f32) -> f32 {
    Square(x).area()
}

#[fused_kernel]
fn in_place_of_a_private_method(x: f32) -> f32 {
    Square(x).secret()
}

#[fused_kernel]
fn that_of_ord(x: i32) -> i32 {
    larger(&Cell(x, 1), &Cell(0, 2))
}

#[fused]
mod not_imported {
    #[fused]
    use super::shapes::Square;

    #[fused(skip)]
    trait Own { fn width(&self) -> f32 { 0.0 } }
    #[fused(skip)]
    impl Own for Square {}

    pub fn width(x: f32) -> f32 { Square(x).width() }
}

#[fused_kernel]
fn of_a_trait_that_is_not_in_scope(x: f32) -> f32 {
    width(x)
}
use not_imported::width;

fn main() {}
