#[fused_kernel]
fn sign(x: f32) -> f32 {
    x.signum()
}
