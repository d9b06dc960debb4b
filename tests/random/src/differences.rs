//! Compares a derived slope with finite differences, for the interpreter's checks and the harness.

/// The step of the central difference, in `f64`.
const STEP: f64 = 1e-6;

/// The float type in which a kernel runs. Its reference always runs in `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// `f32`.
    Single,
    /// `f64`.
    Double,
}

/// What finite differences say about a slope.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// It is right, and not zero.
    Right,
    /// It is right, but zero, as it would be if nothing were differentiated.
    Zero,
    /// It is wrong.
    Wrong {
        /// The central difference.
        wanted: f64,
    },
    /// Nothing, because a kink or a jump is too near.
    NotSmooth,
}

/// Whether two numbers differ by at most `tolerance`, relative above 1 and absolute below. An
/// infinity is close only to itself, and a NaN only to a NaN.
pub fn is_close(got: f64, wanted: f64, tolerance: f64) -> bool {
    match wanted.is_finite() {
        true => (got - wanted).abs() <= tolerance * (1.0 + wanted.abs()),
        false => got == wanted || got.is_nan() && wanted.is_nan(),
    }
}

/// The dot product, in which a weight of zero hides its value even if that is infinite or NaN.
pub fn weighted_sum(values: &[f64], weights: &[f64]) -> f64 {
    let pairs = values.iter().zip(weights).filter(|pair| *pair.1 != 0.0);
    pairs.map(|(value, weight)| value * weight).sum()
}

impl Precision {
    /// The error that a slope may have, for [`is_close`].
    pub fn tolerance(self) -> f64 {
        match self {
            Self::Single => 3e-3,
            Self::Double => 1e-5,
        }
    }

    /// A change of the inputs that is well beyond the rounding errors of this type.
    pub fn nudge(self) -> f64 {
        match self {
            Self::Single => 1e-4,
            Self::Double => STEP,
        }
    }

    /// Compares `slope` with that of `function` at zero.
    pub fn judge(self, slope: f64, function: impl Fn(f64) -> f64) -> Verdict {
        let wanted = (function(STEP) - function(-STEP)) / (2.0 * STEP);
        if !wanted.is_finite() {
            return Verdict::NotSmooth;
        }
        if is_close(slope, wanted, self.tolerance()) {
            return if wanted == 0.0 {
                Verdict::Zero
            } else {
                Verdict::Right
            };
        }
        // The slopes on either side must agree with the central one. A jump exactly here makes both
        // sides equally steep, but by an amount that changes with the step.
        let (here, nudge) = (function(0.0), self.nudge());
        let one_sided = |step: f64| (function(step) - here) / step;
        let agrees = |step| is_close(one_sided(step), wanted, self.tolerance() / 2.0);
        match [nudge, -nudge, nudge / 4.0].into_iter().all(agrees) {
            true => Verdict::Wrong { wanted },
            false => Verdict::NotSmooth,
        }
    }
}
