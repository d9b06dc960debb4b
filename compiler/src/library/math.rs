//! The float functions, which `compiler/library/` holds in the kernel language.

pub(crate) const SOURCES: &[&str] = &[
    include_str!("../../library/arithmetic.rs"),
    include_str!("../../library/coefficients_f32.rs"),
    include_str!("../../library/coefficients_f64.rs"),
    include_str!("../../library/erf.rs"),
    include_str!("../../library/exp.rs"),
    include_str!("../../library/fast.rs"),
    include_str!("../../library/gamma.rs"),
    include_str!("../../library/hyperbolic.rs"),
    include_str!("../../library/inverse_trig.rs"),
    include_str!("../../library/log.rs"),
    include_str!("../../library/power.rs"),
    include_str!("../../library/rounding.rs"),
    include_str!("../../library/trig.rs"),
];
