//! The error bounds. The tests check them, and docs/accuracy.md must hold [`markdown`] of them.

use std::fmt::Write;
use std::ops::Range;

use fused_kernel::Error;
use fused_kernel_tests::On;

use crate::{Real, kernels};

/// Runs a kernel. One with a single argument ignores the second.
pub type Run<T> = fn(On, &[T], &[T], &mut [T]) -> Result<(), Error>;

/// What a function's second argument is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Second {
    /// The function has only one argument.
    None,
    /// A number like the first.
    Any,
    /// An exponent.
    Power,
    /// An exponent of type `i32`.
    WholePower,
}

/// A function that is not correctly rounded.
pub struct Function {
    kernel: &'static str,
    /// The bounds in ULP for `f32` and `f64`.
    pub bounds: [f64; 2],
    /// The usual range of the first argument.
    pub usual: Range<f64>,
    /// The kind of the second argument.
    pub second: Second,
    /// The worst error over all `f32` inputs, rounded up. The `sweep` program checks it.
    pub swept: Option<f64>,
    /// The kernel for `f32`.
    pub single: Run<f32>,
    /// The kernel for `f64`.
    pub double: Run<f64>,
}

impl Function {
    /// The name that kernels call it by.
    pub fn name(&self) -> &'static str {
        self.kernel.trim_end_matches("_of")
    }

    /// The function's results on a back end.
    pub fn apply<T: Real>(&self, on: On, x: &[T], y: &[T]) -> Vec<T> {
        let mut results = vec![T::default(); x.len()];
        T::variant(self).0(on, x, y, &mut results).unwrap_or_else(|error| panic!("{error}"));
        results
    }

    /// The size below which the error of a result at `x` is absolute: it is then measured in ULP of this size.
    pub fn least(&self, x: f64) -> f64 {
        if x < 0.0 && self.name() == "lgamma" {
            1.0
        } else {
            0.0
        }
    }
}

macro_rules! functions {
    ($($kernel:ident $arguments:tt: $bounds:expr, $usual:expr, $second:ident, $swept:expr;)*) => {
        /// Every function that is not correctly rounded.
        pub const FUNCTIONS: &[Function] = &[$(Function {
            kernel: stringify!($kernel),
            bounds: $bounds,
            usual: $usual,
            second: Second::$second,
            swept: $swept,
            single: functions!(@run $kernel $arguments),
            double: functions!(@run $kernel $arguments),
        }),*];
    };
    (@run $kernel:ident (x)) => {
        |on, x, _, out| kernels::$kernel::on(on).map_into(x, out)
    };
    (@run $kernel:ident (x, y)) => {
        |on, x, y, out| kernels::$kernel::on(on).map_into(x, y, out)
    };
}

functions! {
    exp_of(x): [1.0, 1.0], -20.0..20.0, None, Some(0.90);
    exp2_of(x): [1.0, 1.0], -20.0..20.0, None, Some(0.88);
    exp_m1_of(x): [2.0, 2.0], -2.0..2.0, None, Some(1.61);
    ln_of(x): [1.0, 1.0], 0.0..4.0, None, Some(0.94);
    log2_of(x): [2.0, 1.5], 0.0..4.0, None, Some(1.51);
    log10_of(x): [2.0, 1.5], 0.0..4.0, None, Some(1.47);
    ln_1p_of(x): [2.0, 1.5], -1.0..3.0, None, Some(1.46);
    sin_of(x): [2.0, 1.5], -10.0..10.0, None, Some(1.67);
    cos_of(x): [2.0, 1.5], -10.0..10.0, None, Some(1.81);
    tan_of(x): [3.5, 1.0], -10.0..10.0, None, Some(3.13);
    asin_of(x): [1.5, 1.5], -1.0..1.0, None, Some(1.17);
    acos_of(x): [1.5, 1.5], -1.0..1.0, None, Some(1.18);
    atan_of(x): [1.5, 1.5], -4.0..4.0, None, Some(1.22);
    sinh_of(x): [2.0, 2.0], -5.0..5.0, None, Some(1.19);
    cosh_of(x): [1.5, 1.5], -5.0..5.0, None, Some(1.35);
    tanh_of(x): [2.0, 2.0], -3.0..3.0, None, Some(1.69);
    asinh_of(x): [1.5, 1.5], -4.0..4.0, None, Some(1.03);
    acosh_of(x): [1.5, 1.5], 1.0..5.0, None, Some(1.16);
    atanh_of(x): [1.5, 1.5], -1.0..1.0, None, Some(1.30);
    cbrt_of(x): [1.0, 1.0], -10.0..10.0, None, Some(0.74);
    sigmoid_of(x): [2.0, 2.0], -10.0..10.0, None, Some(2.00);
    rsqrt_of(x): [1.5, 1.5], 0.0..4.0, None, Some(1.50);
    erf_of(x): [2.0, 2.0], -3.0..3.0, None, Some(1.49);
    erfc_of(x): [4.0, 4.0], -3.0..6.0, None, Some(3.37);
    lgamma_of(x): [4.0, 4.0], 0.0..10.0, None, Some(2.60);
    log_of(x, y): [4.0, 4.0], 0.0..10.0, Any, None;
    powf_of(x, y): [2.0, 2.0], 0.0..4.0, Power, None;
    powi_of(x, y): [3.0, 3.0], -4.0..4.0, WholePower, None;
    atan2_of(x, y): [2.0, 2.0], -4.0..4.0, Any, None;
    hypot_of(x, y): [1.5, 1.5], -4.0..4.0, Any, None;
}

/// The function of this name.
pub fn find(name: &str) -> Option<&'static Function> {
    FUNCTIONS.iter().find(|function| function.name() == name)
}

/// The table as the manual shows it.
pub fn markdown() -> String {
    let mut text =
        "| Function | `f32` bound | `f64` bound | Worst of all `f32` inputs |\n|---|---|---|---|\n"
            .to_owned();
    for function in FUNCTIONS {
        let (name, [single, double]) = (function.name(), function.bounds);
        let swept = function
            .swept
            .map_or("two arguments".to_owned(), |worst| format!("{worst:.2}"));
        writeln!(text, "| `{name}` | {single} | {double} | {swept} |").expect("a string grows");
    }
    text
}
