#[fused_kernel]
fn harmonic(n: usize) -> f32 {
    (0..n).map(|i| 1.0 / (i + 1) as f32).sum()
}
