//! Kernels that take indices and whole arrays, or write shared outputs.
