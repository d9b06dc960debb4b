#[fused_kernel(grad(x))]
fn smoothed(x: &[f32], #[out] y: &mut [f32]) {
    for i in 1..x.len() {
        y[i] = y[i - 1] * x[i];
    }
}
