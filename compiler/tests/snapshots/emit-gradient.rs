#[fused_kernel(grad, reduce)]
fn squared_error(x: f32, target: f32) -> f32 {
    (x - target) * (x - target)
}
