#[fused_kernel(jvp)]
fn repeated_sine(mut x: f32, steps: u32) -> f32 {
    for _ in 0..steps {
        x = x.sin();
    }
    x
}
