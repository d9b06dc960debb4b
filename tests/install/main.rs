//! A user's first program. It says where it ran.

use fused_kernel::ndarray::Array1;
use fused_kernel::{Error, cuda, prelude::*};

#[fused_kernel]
fn swiglu(gate: f32, up: f32) -> f32 {
    gate * sigmoid(gate) * up
}

fn main() -> Result<(), Error> {
    let len = std::env::args().nth(1).map_or(1000, |len| len.parse().expect("a length"));
    let gate = Array1::linspace(-8.0f32, 8.0, len);
    let on_cpu = swiglu::map(&gate, 2.0)?;
    for (&gate, &got) in gate.iter().zip(&on_cpu) {
        let wanted = 2.0 * f64::from(gate) / (1.0 + f64::from(-gate).exp());
        assert!((f64::from(got) - wanted).abs() <= 1e-6 * wanted.abs());
    }
    match cuda::stream(0) {
        Ok(stream) => {
            let on_gpu = swiglu::on(&stream).map(&stream.upload(&gate)?, 2.0)?;
            assert_eq!(stream.download(&on_gpu)?, on_cpu);
            println!("CPU and GPU");
        }
        Err(Error::NoGpu(_)) => println!("CPU"),
        Err(other) => return Err(other),
    }
    Ok(())
}
