#[fused_kernel]
fn eighth_power(mut x: f32) -> f32 {
    for _ in 0..3_u32 {
        x *= x;
    }
    x
}
