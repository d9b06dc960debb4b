//! A candle user's first program. It prints a kernel's result and its gradient.

use fused_kernel::prelude::*;
use fused_kernel_candle::Candle;
use fused_kernel_candle::candle_core::{Device, Result, Var};

#[fused_kernel(grad)]
fn scaled_square(x: f32, by: f32) -> f32 {
    by * x * x
}

fn main() -> Result<()> {
    let x = Var::new(&[1f32, 2.0], &Device::Cpu)?;
    let y = scaled_square::on(Candle).map(&x, 10.0)?;
    let gradient = y.backward()?.remove(&x).expect("`y` depends on it");
    println!("{:?} {:?}", y.to_vec1::<f32>()?, gradient.to_vec1::<f32>()?);
    Ok(())
}
