//! Compiles a crate's fused kernels with nvcc, from its build script.
//!
//! ```no_run
//! fused_kernel_build::Build::new().compile();
//! ```
//!
//! That line in `main` of `build.rs` finds every kernel in the package, and compiles those that
//! changed. Each `#[fused_kernel]` then embeds its own machine code. No GPU is needed. Without
//! nvcc there is one warning, the crate builds for the CPU, and a launch on a GPU says why it failed.
//!
//! The sources and fatbins stay in `$OUT_DIR/fused-kernel`.

#![forbid(unsafe_code)]

mod cargo;
mod error;
mod headers;
mod nvcc;
mod pipeline;
mod scan;
mod store;
mod targets;

use std::ffi::OsString;
use std::path::PathBuf;

pub use error::Error;

/// How to compile a package's kernels. Relative paths start at the package's folder.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is built until `compile` is called"]
pub struct Build {
    architectures: Option<Vec<u32>>,
    ptx: bool,
    any_gpu: bool,
    compress: bool,
    required: bool,
    headers: Vec<PathBuf>,
    includes: Vec<PathBuf>,
    flags: Vec<OsString>,
    cache: Option<PathBuf>,
    prebuilt: Option<PathBuf>,
}

impl Build {
    /// A build with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The GPUs to build for, by compute capability: 90 for `sm_90`.
    ///
    /// The default is `CUDAARCHS`, or else `CUDA_COMPUTE_CAP`, or else those of 75, 80, 90, 100 and
    /// 120 that nvcc knows. Code for one also runs on later GPUs of the same major version.
    pub fn architectures(mut self, architectures: impl IntoIterator<Item = u32>) -> Self {
        self.architectures = Some(architectures.into_iter().collect());
        self
    }

    /// Also embeds PTX for the highest architecture, which a driver compiles for any later GPU.
    pub fn ptx(mut self) -> Self {
        self.ptx = true;
        self
    }

    /// For the tape's own kernels, which are built with `fused-kernel` and so cannot see the user's
    /// `Build`. Adds PTX for nvcc's oldest architecture, which runs wherever the user's kernels do.
    #[doc(hidden)]
    pub fn for_any_gpu(mut self) -> Self {
        self.any_gpu = true;
        self
    }

    /// Compresses the fatbins. This needs nvcc 12.8, and driver 550 wherever the program runs.
    pub fn compress(mut self) -> Self {
        self.compress = true;
        self
    }

    /// Fails the build, rather than the launch, for a kernel that would get no GPU code.
    pub fn require_cuda(mut self) -> Self {
        self.required = true;
        self
    }

    /// Includes a header before the CUDA C of opaque helpers.
    pub fn header(mut self, file: impl Into<PathBuf>) -> Self {
        self.headers.push(file.into());
        self
    }

    /// Adds a folder in which `#include` looks. A change to a file included from it is noticed.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.includes.push(folder.into());
        self
    }

    /// Passes one more argument to nvcc, such as `-lineinfo` or `-DSIZE=4`. The flags that keep
    /// arithmetic exact come after it.
    pub fn flag(mut self, flag: impl Into<OsString>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Keeps fatbins in a folder that checkouts and concurrent builds may share, and that may be
    /// emptied at any time. The default is `FUSED_KERNEL_CACHE`, if that is set.
    pub fn cache(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cache = Some(folder.into());
        self
    }

    /// Takes fatbins from a folder that is committed with the package, so that its users need no nvcc.
    ///
    /// A build with `FUSED_KERNEL_PREBUILD` set to the package's name brings the folder up to date.
    /// Any other build only reads it, and never uses a fatbin of another source, header or flag.
    pub fn prebuilt(mut self, folder: impl Into<PathBuf>) -> Self {
        self.prebuilt = Some(folder.into());
        self
    }

    /// Compiles the kernels. On an error, it prints that and ends the build script.
    pub fn compile(self) {
        if let Err(error) = self.try_compile() {
            eprintln!("error: {error}");
            std::process::exit(1);
        }
    }

    /// As [`Self::compile`], but returns the error.
    pub fn try_compile(self) -> Result<(), Error> {
        pipeline::run(&self)
    }
}
