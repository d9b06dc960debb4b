#[fused_kernel]
fn difference(x: &[f32], i: usize) -> f32 {
    assert!(i > 0 && i < x.len());
    let _unused = x[i] * x[i];
    (x[i] - x[i - 1]) / (2.0 * 2.0)
}
