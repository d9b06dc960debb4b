//! The Python module `functions`, which has a kernel for each kind of parameter.

#![cfg(feature = "python")]

mod kernels;

use fused_kernel::python::Function;
use pyo3::prelude::*;

use self::kernels::*;

/// Tries to export a kernel that takes a struct of several types.
#[pyfunction(pass_module)]
fn add_amplify(module: &Bound<'_, PyModule>) -> PyResult<()> {
    Function::of::<amplify>().add_to(module)
}

/// What `noisy` gives in Rust, for these inputs and this seed.
#[pyfunction]
fn noisy_in_rust(x: Vec<f64>, key: u64, offset: u64) -> PyResult<Vec<f64>> {
    let y = noisy::map(&x, fused_kernel::Seed::new(key, offset), 1.0)?;
    Ok(y.into_iter().collect())
}

#[pymodule]
fn functions(module: &Bound<'_, PyModule>) -> PyResult<()> {
    Function::of::<affine>().add_to(module)?;
    Function::of::<rms_norm>().add_to(module)?;
    Function::of::<add>().add_to(module)?;
    Function::of::<select>().add_to(module)?;
    Function::of::<multiply_complex>().add_to(module)?;
    Function::of::<polar>().add_to(module)?;
    Function::of::<decay>().add_to(module)?;
    Function::of::<take>().add_to(module)?;
    Function::of::<scatter_add>().add_to(module)?;
    Function::of::<differences>().add_to(module)?;
    Function::of::<grid>().add_to(module)?;
    Function::of::<noisy>().add_to(module)?;
    Function::of::<pool>().add_to(module)?;
    Function::of::<powers>().add_to(module)?;
    Function::of::<rotate>().add_to(module)?;
    Function::of::<repeat<2>>().name("twice").add_to(module)?;
    Function::of::<meet>().add_to(module)?;
    module.add("HAS_CUDA", cfg!(feature = "cuda"))?;
    module.add_function(wrap_pyfunction!(add_amplify, module)?)?;
    module.add_function(wrap_pyfunction!(noisy_in_rust, module)?)
}
