//! Compiles the tape's own kernels for the GPU, with the `cuda` feature.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Only a tape needs them, and the user's own build script reports the same trouble.
    #[cfg(feature = "cuda")]
    if let Err(error) = fused_kernel_build::Build::new().for_any_gpu().try_compile() {
        let message = error.to_string().replace('\n', " ");
        println!("cargo::warning=the tape will not run on a GPU: {message}");
    }
}
