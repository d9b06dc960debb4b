#[fused_kernel(fast_math)]
fn affine(x: &[f32], scale: f32, #[out] y: &mut [f32]) {
    for i in 0..x.len() {
        y[i] = x[i] / scale + x[i] * 3.0 / 5.0;
    }
}
