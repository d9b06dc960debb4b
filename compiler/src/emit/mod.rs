//! The back ends.

pub(crate) mod cuda;
pub(crate) mod rust;
