#[fused_kernel(grad)]
fn centred(x: &[f32], #[out] y: &mut [f32]) {
    let total: f32 = x.iter().sum();
    for i in 0..x.len() {
        y[i] = x[i] - total;
    }
}
