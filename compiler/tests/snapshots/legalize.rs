#[fused_kernel]
fn narrow(a: u8, b: i8, flag: bool) -> (u8, i8, f32) {
    (a / 3 + 200, -b, [1.0, 2.0][usize::from(flag)])
}
