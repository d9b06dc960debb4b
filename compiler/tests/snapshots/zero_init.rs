#[fused_kernel]
fn partly_filled(x: &[f32], #[out] whole: &mut [f32], #[out] part: &mut [f32]) {
    for i in 0..x.len() {
        whole[i] += x[i];
        if x[i] > 0.0 {
            part[i] = x[i];
        }
    }
}
