#[fused_kernel]
fn next(x: &[f32], #[out] #[dim(m)] y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] = x[i + 1];
    }
}
