//! Kernels that take indices and whole arrays, or write shared outputs.

mod layouts;
mod views;
mod working;
