//! Kernels from real projects, each beside its plain function on every back end.

mod autograd;
mod element_kernels;
mod elements;
mod row_kernels;
mod rows;
mod slopes;
