#[fused_kernel(grad(x))]
fn running_product(x: &[f32]) -> f32 {
    let mut level = 1.0;
    for v in x {
        level = level * v + 1.0;
    }
    level
}
