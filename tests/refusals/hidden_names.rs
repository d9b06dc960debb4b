//! A name of the user's own is spelled as a marked item or a built-in one.
#![allow(unused)]
use fused_kernel::{fused, prelude::*};

#[fused]
mod marked {
    pub struct Pair<T: Copy>(pub T, pub T);

    pub trait Shape: Copy { fn area(self) -> f32 { 1.0 } }
    impl Shape for f32 {}

    pub struct Scaled<S: Shape>(pub S, pub f32);

    pub type Both = [f32; 2];
}
use marked::*;

struct Pair<T>(T, T);
struct Scaled<S>(S, f32);
type Both = [f64; 2];

#[fused_kernel]
fn generic_types_and_an_alias(x: f32) -> f32 {
    let both: Both = [0.1; 2];
    Pair(x, x).0 + Scaled(x, x).1 + both[0] as f32
}

trait Shape: Copy { fn area(self) -> f32 { 2.0 } }

#[fused_fn]
fn a_trait<S: Shape>(shape: S) -> f32 {
    shape.area()
}

mod built_in {
    use fused_kernel::{fused, fused_fn, fused_kernel};

    enum Ordering { Less, Equal, Greater }
    use Ordering::*;

    #[derive(PartialEq, PartialOrd)]
    struct Reverse<T>(T);

    struct Rng;
    impl Rng { fn uniform(&mut self) -> f32 { 0.5 } }

    enum Option<T> { Some(T) }
    impl<T> Option<T> { fn is_none(&self) -> bool { true } }

    #[fused_kernel]
    fn orders(x: i32) -> i32 {
        Ordering::Less as i32 + Greater as i32 + i32::from(Reverse(x) < Reverse(1))
    }

    #[fused_fn]
    fn draws(rng: &mut Rng, option: Option<f32>) -> f32 {
        if option.is_none() { rng.uniform() } else { 0.0 }
    }

    trait Zero { fn zero() -> Self; }

    #[fused]
    mod inside {
        use super::{Ordering, Zero};

        pub fn least() -> i32 { Ordering::Less as i32 }
        pub fn nothing<T: Zero>() -> T { T::zero() }
    }
}

fn main() {}
