//! What the `grad` option derives.

mod calls;
mod differences;
mod edges;
mod elements;
mod extremes;
mod replays;
mod rows;
mod rules;
mod sums;
