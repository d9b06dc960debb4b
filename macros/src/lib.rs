//! The attributes of `fused-kernel`. Use them through that crate.

#[expect(dead_code, reason = "the attributes are not connected yet")]
mod fatbin;
