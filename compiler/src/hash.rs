//! The content hash at which the macro and the build script meet.

/// A hash that depends on the bytes alone: not on the platform, the process or the Rust version.
pub fn content_hash(bytes: &[u8]) -> u128 {
    twox_hash::XxHash3_128::oneshot(bytes)
}
