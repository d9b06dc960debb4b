//! Analyses: facts about the IR, which they never change.

pub(crate) mod cost;
pub(crate) mod memory;
pub(crate) mod uniformity;
