//! A Llama model in which candle does the matrix products, and fused kernels do the rest.

pub mod config;
pub mod files;
pub mod kernels;
pub mod model;
pub mod ops;
