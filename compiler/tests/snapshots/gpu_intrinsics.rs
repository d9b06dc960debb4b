#[fused_kernel(fast_math)]
fn logistic(x: f32) -> f32 {
    sigmoid(x)
}
