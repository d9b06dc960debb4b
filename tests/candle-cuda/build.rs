//! Compiles the tests' kernels, and stands in for the toolkit's libraries that candle links.

use std::path::PathBuf;
use std::{env, fs};

fn main() {
    fused_kernel_build::Build::new().require_cuda().compile();

    println!("cargo::rerun-if-changed=libraries.c");
    cc::Build::new().file("libraries.c").compile("cublas");
    let folder = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    for unused in ["cublasLt", "cudart", "curand", "moe", "nvrtc"] {
        fs::write(folder.join(format!("lib{unused}.a")), "!<arch>\n").unwrap();
    }
}
