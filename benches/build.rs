//! Compiles the benchmark's kernels for the GPU, when the `cuda` feature is on.

fn main() {
    #[cfg(feature = "cuda")]
    fused_kernel_build::Build::new().compile();
}
