//! What kernels may use without defining it: the table of operations, and the library that implements them.

pub(crate) mod library;
pub(crate) mod operations;
