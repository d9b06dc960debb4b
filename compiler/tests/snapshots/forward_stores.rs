#[fused_kernel(grad)]
fn squared_in_place(x: &[f32], #[out] y: &mut [f32]) {
    for i in 0..x.len() {
        y[i] = x[i];
        y[i] *= y[i];
    }
}
