#[fused_kernel(grad)]
fn scatter(x: &[f32], #[out] y: &mut [f32]) {
    for i in 0..x.len() {
        y[i / 2] -= x[i];
    }
}
