//! The user's own types, methods, traits and generics, against the plain function on every back end.

mod crates;
mod everyday;
mod generics;
mod idioms;
mod kernels;
#[forbid(unsafe_code)]
mod methods;
mod names;
mod resolution;
