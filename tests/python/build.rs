//! Compiles the kernels for the GPU, with the `cuda` feature.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "cuda")]
    fused_kernel_build::Build::new().compile();
}
