//! The CUDA back end: one self-contained source for a kernel, its variants and their gradients.
//!
//! `schedule` makes every decision, and `emit` prints the result. Each program becomes a C++ `struct`
//! that lists its operands and has a `body`. The templates in `prelude/` run that body over a grid,
//! and each entry point is one instantiation of them.

mod emit;
mod names;
mod parameter;
mod schedule;
#[cfg(test)]
mod tests;

pub use self::parameter::CUDA_LAYOUT;
pub(crate) use self::schedule::{Column, Entry, Part, Schedule};
use crate::hash::content_hash;
use crate::ir::Kernel;

/// A kernel's generated CUDA C.
#[derive(Clone, Debug)]
pub struct CudaSource {
    /// The kernel's name.
    pub name: String,
    /// The text of the `.cu` file. It holds no source location, so moving a kernel does not change it.
    pub text: String,
    /// Whether it holds CUDA C from an opaque helper, and so needs CUDA's headers and the user's.
    pub has_user_code: bool,
    pub(crate) entries: Vec<Entry>,
}

impl CudaSource {
    /// Names the folder where the build script leaves `STEM.cu`, and then `STEM.fatbin` with its
    /// description in the first line of `STEM.targets`, or else nvcc's message in `STEM.error`.
    pub const FOLDER_VARIABLE: &str = "FUSED_KERNEL_FOLDER";
    /// Names the package whose build script set these variables, since child processes inherit them.
    pub const PACKAGE_VARIABLE: &str = "FUSED_KERNEL_PACKAGE";
    /// Says why the build script compiled nothing, or is empty.
    pub const SKIPPED_VARIABLE: &str = "FUSED_KERNEL_SKIPPED";
    /// Is `true` if a kernel without a fatbin is a compile error.
    pub const REQUIRED_VARIABLE: &str = "FUSED_KERNEL_REQUIRED";
    /// Changes with the set of fatbins, which compiler caches cannot otherwise see.
    pub const DIGEST_VARIABLE: &str = "FUSED_KERNEL_DIGEST";

    /// `None` if an opaque helper has no CUDA C.
    pub(crate) fn of(kernel: &Kernel) -> Option<Self> {
        emit::source(&Schedule::of(kernel))
    }

    /// The name of its files, without the extension. It ends in the hash of the text.
    pub fn stem(&self) -> String {
        let hash = content_hash(self.text.as_bytes());
        format!("{}-{hash:032x}", names::ascii(&self.name))
    }
}
