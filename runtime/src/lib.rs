//! Write a numeric function once in plain Rust; run it as threaded SIMD code and as CUDA.
