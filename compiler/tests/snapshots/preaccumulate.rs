#[fused_kernel(grad)]
fn repeated_square(mut x: f32) -> f32 {
    for _ in 0..17_u32 {
        x *= x;
    }
    x
}
