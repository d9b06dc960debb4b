//! A CUDA driver for tests, which interprets the PTX that nvcc produced.
//!
//! The shared library is the driver. The functions here are for tests: they reach whichever
//! `libcuda.so` the process has loaded, and say so when that is not this one.

mod api;
mod client;
mod controls;
mod device;
mod error;
mod fatbin;
mod machine;
mod ptx;

pub use client::{TestDriver, install};
pub use controls::{Counter, Setting};
