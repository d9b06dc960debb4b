//! The Rust items that the attributes expand to.
