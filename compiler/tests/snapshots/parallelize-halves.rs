#[fused_kernel(grad)]
fn butterfly(x: &[f32], #[out] y: &mut [f32]) {
    let half = x.len() / 2;
    for i in 0..half {
        y[i] = x[i] + x[half + i];
        y[half + i] = x[i] - x[half + i];
    }
}
