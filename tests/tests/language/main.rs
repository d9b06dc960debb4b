//! The kernel language, feature by feature, against the plain function on every back end.

mod adapters;
#[forbid(unsafe_code)]
mod arrays;
mod control;
mod failures;
mod fast_math;
mod floats;
#[forbid(unsafe_code)]
mod helpers;
mod inference;
mod integers;
mod numbers;
mod selection;
mod sequences;
