//! The attributes of `fused-kernel`. Use them through that crate.
