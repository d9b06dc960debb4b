#[fused_kernel]
fn halved(x: f32, n: u32) -> (f32, u32) {
    (x.signum(), n / 2)
}
