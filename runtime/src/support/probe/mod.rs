//! Warns where rustc calls a trait's method and a kernel calls std's method of the same name.
//!
//! On a `&f32`, a trait's `fn fract(&self)` wins over `f32::fract(self)`. The expansion holds a copy
//! of the body that is never run. Before each such call, it makes the same call with a probe trait in
//! scope, whose method on the reference ranks below the user's and above std's, and gives [`Unclaimed`].

pub mod names;

pub use super::word::Word as Number;

/// What the probe trait's method gives.
#[derive(Debug)]
pub struct Unclaimed;

/// Shows a closure the exact type of a receiver.
pub trait Receiver: Sized {
    /// Gives the receiver back.
    fn __fused_probe(self, _: impl FnOnce(Self)) -> Self {
        self
    }
}

impl<T> Receiver for T {}

/// A receiver, which may be a reference to a reference.
#[derive(Debug)]
pub struct Reference<T>(pub T);

impl<'a, T> Reference<&&'a T> {
    /// The inner reference, since the probe trait would win on the outer one.
    pub fn single(self) -> &'a T {
        self.0
    }
}

/// Any other receiver.
pub trait Single<T> {
    /// The receiver as it is.
    fn single(self) -> T;
}

impl<T> Single<T> for Reference<T> {
    fn single(self) -> T {
        self.0
    }
}

/// The receiver and the result of a probing call.
#[derive(Debug)]
pub struct Call<R, T>(pub R, pub T);

impl<R: Number, T> Call<R, T> {
    /// On a number itself, std's method wins.
    pub fn hides_std(self) {}
}

/// A call that reached the probe trait.
pub trait Probed: Sized {
    /// No trait of the user's has the method.
    fn hides_std(self) {}
}

impl<R> Probed for Call<R, Unclaimed> {}

/// Any other call, since a `&self` method ranks last.
pub trait Warning {
    /// Gives the warning.
    #[deprecated = "on a reference, Rust calls your trait's method of this name, but the kernel calls std's; \
        dereference the receiver, as in `(*v).fract()`, or call a `#[fused_fn]`"]
    fn hides_std(&self) {}
}

impl<R, T> Warning for Call<R, T> {}

/// Gives a warning.
#[deprecated = "std has no such method for this type, so Rust calls your trait's, but the kernel computes \
    what the name usually means; write out the arithmetic, or call a `#[fused_fn]`"]
pub fn not_in_std() {}

/// No constant has this type, so rustc names it if a pattern's variable is really a constant.
#[derive(Debug)]
pub struct ConstantsInKernelPatternsStartWithACapital;
