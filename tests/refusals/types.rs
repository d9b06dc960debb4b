#![allow(unused)]
use fused_kernel::{fused, prelude::*};

const OUTSIDE: f32 = 2.0;
fn unmarked(x: f32) -> f32 { x }
struct Hidden(f32);
trait Unseen { fn sqrt(self) -> Self; }
impl Unseen for f32 { fn sqrt(self) -> f32 { self } }

#[fused]
mod shapes {
    use super::{Hidden, OUTSIDE, Unseen, unmarked};

    #[derive(Clone, Copy)]
    pub struct Ball(pub f32);
    pub struct List<'a>(pub f32, pub Option<&'a List<'a>>);
    pub struct Guard(pub f32);
    pub struct Wrap<T>(pub T);
    pub enum Ray { Hit(f32), Miss }

    impl Drop for Guard { fn drop(&mut self) {} }
    impl std::ops::Mul<f32> for Ball { type Output = f32; fn mul(self, x: f32) -> f32 { x } }
    impl std::ops::Mul<f32> for &Ball { type Output = f32; fn mul(self, x: f32) -> f32 { -x } }

    pub fn constant(x: f32) -> f32 { x * OUTSIDE }
    pub fn function(x: f32) -> f32 { unmarked(x) }
    pub fn structure(x: f32) -> f32 { Hidden(x).0 }
    pub fn bound<T: Unseen>(x: T) -> T { x.sqrt() }
    pub fn recursive(n: u32) -> u32 { if n == 0 { 0 } else { recursive(n - 1) } }
    pub fn endless<T>(value: T, n: u32) -> u32 { if n == 0 { 0 } else { endless(Wrap(value), n - 1) } }
    #[cfg(all())]
    pub fn conditional(x: f32) -> f32 { x }
}
use shapes::{Ball, Guard, List, Ray, constant};

impl Ball { fn volume(self) -> f32 { self.0 } }
impl std::ops::Add for Ball { type Output = Self; fn add(self, _: Self) -> Self { self } }
impl PartialEq for Ball { fn eq(&self, _: &Self) -> bool { true } }

#[fused_kernel]
fn outside_the_module(x: f32) -> f32 {
    let a = constant(x);
    let b = shapes::function(x);
    let c = shapes::structure(x);
    let d = shapes::bound(x);
    let e = shapes::conditional(x);
    x
}

#[fused_kernel]
fn unmarked_impls(x: f32) -> f32 {
    let ball = Ball(x);
    let a = ball.volume();
    let b = ball + ball;
    let c = ball == ball;
    let d = ball * x;
    let e = Guard(x);
    x
}

#[fused_kernel]
fn without_end(n: u32) -> u32 {
    let list = List(1.0, None);
    let a = shapes::recursive(n);
    let b = shapes::endless(n, n);
    n
}

#[fused]
mod regions {
    pub trait Region { fn area(&self) -> f32; }
    pub struct Disc(pub f32);
    pub struct Square(pub f32);
    pub struct Grid<const N: usize>(pub [f32; N]);
    pub type Borrowed = &'static f32;
    impl Region for Disc { fn area(&self) -> f32 { 3.0 * self.0 } }
    impl Region for Square { fn area(&self) -> f32 { self.0 } }
    impl<const N: usize> Grid<N> { pub fn zero() -> Self { Self([0.0; N]) } }
}
use regions::{Disc, Grid, Region, Square};

#[fused_kernel]
fn types_that_only_rustc_knows(x: f32) -> f32 {
    let (disc, square) = (Disc(x), Square(x));
    let region: &dyn Region = if x > 0.0 { &disc } else { &square };
    let grid = Grid::zero();
    let later: Grid<2> = grid;
    let borrowed: regions::Borrowed = &1.0;
    x
}

#[fused]
const COMPUTED: usize = 2_usize.pow(3);

#[fused_kernel]
fn computed_length(x: f32) -> f32 {
    [x; COMPUTED][1]
}

#[fused_kernel]
fn unlisted<T: Copy, const K: usize>(x: T) -> T { x }

#[fused_kernel(consts(N = [1]))]
fn undeclared(x: f32) -> f32 { x }

#[fused_kernel(consts(K = [1, 1]))]
fn twice<const K: usize>(x: f32) -> f32 { x }

#[fused]
impl Hidden {}

#[fused]
mod globbed {
    #[fused]
    use super::*;
}

fn main() {}
