#[fused_fn]
fn straight_through(_x: f32, g: f32) -> f32 {
    g
}

#[fused_fn(vjp = straight_through)]
fn quantised(x: f32) -> f32 {
    x.floor()
}

#[fused_kernel(grad)]
fn scaled_level(x: f32) -> f32 {
    x * quantised(x)
}
