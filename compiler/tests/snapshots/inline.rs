#[fused_kernel]
fn reciprocal_and_half(x: f32, n: u32) -> (f32, u32) {
    (x.recip(), n / 2)
}
