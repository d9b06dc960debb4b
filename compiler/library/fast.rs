// What `fast_math` uses. Each `fast_` function replaces the one of the same name. They are built on
// the `approx_` functions, for which a GPU has instructions.

pub fn approx_exp2_f32(x: f32) -> f32 {
    let x = at_most_f32(at_least_f32(x, -151.0), 128.0);
    let k = x.round_ties_even();
    let r = x - k;
    scale_f32(horner_f32(r, &APPROX_EXP2_F32).mul_add(r, 1.0), k)
}

pub fn approx_log2_f32(x: f32) -> f32 {
    let (e, f) = log_reduce_f32(x);
    horner_f32(f, &APPROX_LOG2_F32).mul_add(f, e)
}

pub fn approx_div_f32(a: f32, b: f32) -> f32 {
    a / b
}

pub fn approx_sqrt_f32(x: f32) -> f32 {
    x.sqrt()
}

pub fn approx_rsqrt_f32(x: f32) -> f32 {
    1.0 / x.sqrt()
}

pub fn fast_exp_f32(x: f32) -> f32 {
    approx_exp2_f32(x * LOG2_E_F32)
}

pub fn fast_ln_f32(x: f32) -> f32 {
    approx_log2_f32(x) * LN_2_F32
}

pub fn fast_log10_f32(x: f32) -> f32 {
    approx_log2_f32(x) * LOG10_2_F32
}

pub fn fast_sigmoid_f32(x: f32) -> f32 {
    approx_div_f32(1.0, 1.0 + approx_exp2_f32(x * -LOG2_E_F32))
}

pub fn fast_tanh_f32(x: f32) -> f32 {
    1.0 - approx_div_f32(2.0, 1.0 + approx_exp2_f32(x * (2.0 * LOG2_E_F32)))
}

pub fn fast_powf_f32(x: f32, y: f32) -> f32 {
    let exponent = y * approx_log2_f32(x);
    let mut power = approx_exp2_f32(exponent);
    // The exact function handles a negative base, and the cases in which the exponent is zero times infinity.
    if exponent.is_nan() | x.is_sign_negative() {
        power = powf_f32(x, y);
    }
    power
}
