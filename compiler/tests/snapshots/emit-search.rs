#[fused_kernel]
fn first_above(x: &[f32], limit: f32) -> u32 {
    x.iter().position(|v| *v > limit).unwrap_or(x.len()) as u32
}
