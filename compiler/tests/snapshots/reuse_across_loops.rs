#[fused_kernel]
fn softmax(x: &[f32], #[out] y: &mut [f32]) {
    let total: f32 = x.iter().map(|v| v.exp()).sum();
    for i in 0..x.len() {
        y[i] = x[i].exp() / total;
    }
}
