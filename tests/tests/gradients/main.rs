//! What the `grad`, `jvp` and `jacobian` options derive.

mod calls;
mod differences;
mod edges;
mod elements;
mod extremes;
mod kernels;
mod loops;
mod overlaps;
mod own_rules;
mod peers;
mod replays;
mod rows;
mod rules;
mod states;
mod sums;
mod tangents;
