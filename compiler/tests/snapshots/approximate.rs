#[fused_kernel(fast_math)]
fn decay(x: f32, rate: f32) -> f32 {
    x.exp() / rate.sqrt()
}
