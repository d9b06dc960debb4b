//! Analyses: facts about the IR, which they never change.

pub(crate) mod consecutive;
pub(crate) mod cost;
pub(crate) mod linear;
pub(crate) mod memory;
pub(crate) mod profile;
pub(crate) mod ranges;
pub(crate) mod recurrence;
pub(crate) mod selection;
pub(crate) mod uniformity;
