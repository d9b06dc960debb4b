#[fused_kernel]
fn rms_norm(x: &[f32], #[out] y: &mut [f32]) {
    let scale = (x.iter().map(|v| v * v).sum::<f32>() / x.len() as f32).sqrt();
    for i in 0..x.len() {
        y[i] = x[i] / scale;
    }
}
