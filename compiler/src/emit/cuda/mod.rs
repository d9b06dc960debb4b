//! The CUDA back end.

mod manifest;
mod names;

pub use manifest::CudaSource;
