//! The back ends.

pub(crate) mod cuda;
