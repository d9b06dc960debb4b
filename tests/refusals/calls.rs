use fused_kernel::prelude::*;

#[fused_kernel]
fn scaled(x: f32, by: f32) -> f32 {
    x * by
}

#[fused_kernel]
fn narrowed(x: i64) -> u8 {
    u8::try_from(x).unwrap()
}

fn main() -> Result<(), fused_kernel::Error> {
    let total = scaled::reduce(Sum, .., &[1.0], 2.0)?;
    let (dx, _) = scaled::on(Serial).vjp(&[1.0], 2.0, 1.0)?;
    println!("{total} {dx}");
    scaled::map(&[1.0_f64], 2.0)?;
    Ok(())
}
