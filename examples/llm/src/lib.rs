//! A Llama model in which candle multiplies the matrices of a prompt, and fused kernels do the rest.

mod cache;
pub mod config;
pub mod files;
pub mod kernels;
pub mod model;
pub mod weights;
