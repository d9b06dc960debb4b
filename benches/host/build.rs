//! Compiles the workloads for the GPU.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "cuda")]
    fused_kernel_build::Build::new().compile();
}
