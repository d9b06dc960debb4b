//! The compiler behind `fused-kernel`.
