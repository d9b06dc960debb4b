#[fused_kernel(grad)]
fn product(a: f32, b: f32) -> f32 {
    a * b
}
