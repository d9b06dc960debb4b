#[fused_kernel(grad)]
fn guarded_root(x: f32, scale: f32) -> f32 {
    if x > 0.0 { scale * x.sqrt() } else { x }
}
