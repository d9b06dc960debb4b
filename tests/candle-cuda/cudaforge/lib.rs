//! What the build script of candle-kernels calls. That would compile all of candle's CUDA code, which
//! takes a whole toolkit and many minutes. This gives each of its modules the few kernels in `kernels.cu`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

pub use std::io::Result;

const MODULES: &str = "AFFINE BINARY CAST CONV FILL INDEXING QUANTIZED REDUCE SORT TERNARY UNARY";

#[derive(Default)]
pub struct KernelBuilder;

macro_rules! ignored_settings {
    ($($name:ident)*) => {$(
        pub fn $name<T>(self, _: T) -> Self {
            self
        }
    )*};
}

impl KernelBuilder {
    ignored_settings!(source_dir source_files exclude arg);

    pub fn new() -> Self {
        Self
    }

    pub fn build_ptx(self) -> Result<Ptx> {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels.cu");
        println!("cargo::rerun-if-changed={source}");
        let nvcc = env::var_os("NVCC").expect("`tests/with-cuda` sets it");
        let output = Command::new(nvcc)
            .args(["-ptx", "-o", "/dev/stdout", source])
            .output()?;
        match output.status.success() {
            true => Ok(Ptx(String::from_utf8_lossy(&output.stdout).into_owned())),
            false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr))),
        }
    }

    pub fn build_lib(self, _: PathBuf) -> Result<()> {
        Ok(())
    }
}

pub struct Ptx(String);

impl Ptx {
    pub fn write(&self, file: &Path) -> Result<()> {
        let mut text = format!("static PTX: &str = {:?};\n", self.0);
        for module in MODULES.split(' ') {
            text += &format!("pub const {module}: &str = PTX;\n");
        }
        fs::write(file, text)
    }
}

pub struct Architecture;

impl Architecture {
    pub fn base(self) -> usize {
        90
    }
}

pub fn detect_compute_cap() -> Result<Architecture> {
    Ok(Architecture)
}
