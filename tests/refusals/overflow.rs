use fused_kernel::prelude::*;

const STEP: i16 = 3;

#[fused_kernel]
fn overflowing(x: f32) -> f32 {
    if STEP > 3 { x * (STEP * 20_000) as f32 } else { x }
}

fn main() {}
