//! What the `grad` option derives.

mod calls;
mod differences;
mod edges;
mod elements;
mod rows;
mod rules;
