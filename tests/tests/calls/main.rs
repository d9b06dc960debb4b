//! The calls as a user makes them: arguments, shapes, layouts, errors and back ends.

mod arguments;
mod bounds;
mod checker;
mod columns;
mod combine;
mod cotangents;
mod errors;
mod kernels;
mod layouts;
mod random;
mod rows;
mod shapes;
mod strided;
mod sums;
