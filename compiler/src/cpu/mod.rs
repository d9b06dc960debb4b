//! The CPU back end. `schedule/` decides how a program's loops run, and `emit/` prints that as Rust.

mod emit;
mod schedule;

pub(crate) use emit::{Body, bodies};
pub(crate) use schedule::Schedule;
pub(crate) use schedule::plan::Layout;
