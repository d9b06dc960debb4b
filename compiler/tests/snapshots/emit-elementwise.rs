#[fused_kernel]
fn axpy(a: f32, x: f32, y: &mut f32) {
    *y += a * x;
}
