#[fused_kernel]
fn differences(x: &[f32], #[out] y: &mut [f32]) {
    for i in 1..x.len() {
        let _unused = x[i] * x[i];
        y[i] = (x[i] - x[i - 1]) / (2.0 * 2.0);
    }
}
