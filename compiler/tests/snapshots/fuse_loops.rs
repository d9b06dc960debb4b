#[fused_kernel]
fn moments(x: &[f32]) -> (f32, f32) {
    (x.iter().sum(), x.iter().map(|v| v * v).sum())
}
