//! The helpers that a kernel may call.
//!
//! Each custom rule is its helper's true derivative, so that finite differences can check it. The
//! compiler cannot differentiate such a helper's body, so a rule that is ignored does not pass.
//! The kernel's seed replaces each `$`.

pub(super) struct Helper {
    /// An expression that calls it, as a template.
    pub(super) call: &'static str,
    pub(super) items: &'static str,
}

pub(super) const HELPERS: [Helper; 7] = [
    Helper {
        call: "(leaky$(# as f64, # as f64) as Real)",
        items: "\
#[fused_fn]
fn leaky$(x: f64, slope: f64) -> f64 {
    if x > 0.0123 {
        return x;
    }
    x * slope
}

",
    },
    Helper {
        call: "{ let (sum, product) = both$([# as f64, # as f64]); (sum - 0.5 * product) as Real }",
        items: "\
#[fused_fn]
fn both$(pair: [f64; 2]) -> (f64, f64) {
    (pair.iter().sum(), pair.iter().product())
}

",
    },
    Helper {
        call: "(root$(1.5 + (# as f64).powi(2)) as Real)",
        items: "\
#[fused_fn]
fn newton$(x: f64) -> f64 {
    let mut guess = x;
    while (guess * guess - x).abs() > 1e-14 * x {
        guess = 0.5 * (guess + x / guess);
    }
    guess
}

#[fused_fn]
fn root_rule$(x: f64, g: f64) -> f64 {
    0.5 * g / newton$(x)
}

#[fused_fn(vjp = root_rule$)]
fn root$(x: f64) -> f64 {
    newton$(x)
}

",
    },
    Helper {
        call: "(scaled$(# as f64, 3, # as f64) as Real)",
        items: "\
#[fused_fn]
fn scaled_rule$(x: f64, parts: u32, by: f64, g: f64) -> (f64, f64) {
    (g * by / parts as f64, g * x / parts as f64)
}

#[fused_fn(vjp = scaled_rule$)]
fn scaled$(x: f64, parts: u32, by: f64) -> f64 {
    f64::from_bits(x.to_bits() ^ 1 << 63) * -by / parts as f64
}

",
    },
    Helper {
        call: "(flipped$(# as f64, # as f64) as Real)",
        items: "\
#[fused_fn]
fn flipped_rule$(x: f64, by: f64, dx: f64, dby: f64) -> f64 {
    -dx * by - x * dby
}

#[fused_fn(jvp = flipped_rule$)]
fn flipped$(x: f64, by: f64) -> f64 {
    f64::from_bits(x.to_bits() ^ 1 << 63) * by
}

",
    },
    Helper {
        call: "(blend$(# as f64, # as f64) as Real)",
        items: "\
#[fused_fn]
fn blend_rule$(a: f64, b: f64, g: f64) -> (f64, f64) {
    (g * (b + 1.0), g * a)
}

#[fused_fn(opaque, vjp = blend_rule$, cuda = \"a * (b + 1.0)\")]
fn blend$(a: f64, b: f64) -> f64 {
    std::hint::black_box(a) * (b + 1.0)
}

",
    },
    Helper {
        call: "{ let (square, half) = split$(# as f64); (square * # as f64 + half) as Real }",
        items: "\
#[fused_fn]
fn split_rule$(a: f64, g: (f64, f64)) -> f64 {
    2.0 * a * g.0 + 0.5 * g.1
}

#[fused_fn(opaque, vjp = split_rule$, cuda = \"return {a * a, 0.5 * a};\")]
fn split$(a: f64) -> (f64, f64) {
    (std::hint::black_box(a) * a, 0.5 * a)
}

",
    },
];

/// What the opaque helpers above compute, for the interpreter.
#[cfg(feature = "compiler")]
pub(crate) fn opaque_helper(name: &str, args: &[f64]) -> Vec<f64> {
    match (name.split('_').next(), args) {
        (Some("blend"), &[a, b]) => vec![a * (b + 1.0)],
        (Some("split"), &[a]) => vec![a * a, 0.5 * a],
        _ => panic!("no opaque helper `{name}` takes {args:?}"),
    }
}
