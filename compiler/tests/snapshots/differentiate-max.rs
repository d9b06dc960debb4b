#[fused_kernel(grad)]
fn greatest_square(x: &[f32]) -> f32 {
    x.iter().map(|v| v * v).fold(0.0, f32::max)
}
