//! Kernels that take indices and whole arrays, or write shared outputs.

mod adjoints;
mod checker;
mod clamped;
mod errors;
mod fields;
mod kernels;
mod layouts;
mod neighbours;
mod peers;
mod records;
mod scatter;
mod shared;
mod tables;
mod views;
mod working;

mod lanes;
