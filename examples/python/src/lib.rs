//! Kernels as NumPy ufuncs. `maturin build --release` makes the wheel.

#![cfg(feature = "python")]

#[cfg(feature = "edge-cases")]
mod edge_cases;
mod kernels;

use fused_kernel::numpy::Ufunc;
use pyo3::prelude::*;

#[pymodule]
fn fused_example(module: &Bound<'_, PyModule>) -> PyResult<()> {
    Ufunc::of::<kernels::swiglu>().add_to(module)?;
    Ufunc::of::<kernels::haversine>().add_to(module)?;
    Ufunc::of::<kernels::length>().identity(0).add_to(module)?;
    Ufunc::of::<kernels::rms_norm>().add_to(module)?;
    Ufunc::of::<kernels::moving_mean>().add_to(module)?;
    Ufunc::of::<kernels::regrid>().add_to(module)?;
    Ufunc::of::<kernels::quaternion_product>().add_to(module)?;
    #[cfg(feature = "edge-cases")]
    edge_cases::add_to(module)?;
    Ok(())
}
