#[fused_kernel]
fn leaky(x: f32, y: f32) -> (f32, f32) {
    let cheap = if x > 0.0 { x } else { 0.1 * x };
    (cheap, if y > 0.0 { y.sqrt() / x } else { y })
}
