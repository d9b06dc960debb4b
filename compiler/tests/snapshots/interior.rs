#[fused_kernel]
fn slope(#[index] i: usize, a: ArrayView1<f32>) -> f32 {
    a[(i + 1) % a.len()] - a[i.saturating_sub(1)]
}
