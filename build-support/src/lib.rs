//! Compiles a crate's fused kernels with nvcc, from `build.rs`.
