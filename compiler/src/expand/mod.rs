//! The Rust items that the attributes expand to.

mod calls;
