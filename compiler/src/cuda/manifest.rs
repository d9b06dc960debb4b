//! What the macro and the build script need to know of a CUDA source, which they have only as text.

use std::fmt::Write;

use super::names::ascii;
use crate::hash::content_hash;
use crate::ir::Scalar;

/// Starts a line that describes an entry point, with the fields of the runtime's `CudaEntry`.
const ENTRY: &str = "// entry: ";

/// Starts the part of a source that holds the user's own CUDA C.
pub(super) const USER_HEADER: &str = "#include <cuda_runtime.h>";

/// One `__global__` function. The runtime's `CudaEntry` explains the fields.
#[derive(Default)]
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) variant: usize,
    pub(super) gradient: bool,
    pub(super) folds: bool,
    pub(super) finishes: Option<Scalar>,
    pub(super) storage: Option<Scalar>,
    pub(super) lanes: usize,
    pub(super) shares_rows: bool,
    pub(super) staged: Vec<usize>,
    pub(super) axes: usize,
    pub(super) spilled: bool,
}

/// The comment that ends a source.
pub(super) fn manifest(entries: &[Entry]) -> String {
    let mut text = "// For the launcher:\n".to_owned();
    for entry in entries {
        let Entry {
            name,
            variant,
            gradient,
            folds,
            lanes,
            shares_rows,
            staged,
            axes,
            spilled,
            ..
        } = entry;
        let [finishes, storage] = [entry.finishes, entry.storage]
            .map(|ty| ty.map_or("None".to_owned(), |ty| format!("Some(DType::{ty:?})")));
        let _ = writeln!(
            text,
            "{ENTRY}name: {name:?}, variant: {variant}, gradient: {gradient}, folds: {folds}, \
             finishes: {finishes}, storage: {storage}, lanes: {lanes}, shares_rows: {shares_rows}, staged: &{staged:?}, \
             axes: {axes}, spilled: {spilled}"
        );
    }
    text
}

/// A kernel's generated CUDA C.
#[derive(Clone, Copy, Debug)]
pub struct CudaSource<'a> {
    /// The kernel's name.
    pub name: &'a str,
    /// The text of the `.cu` file.
    pub text: &'a str,
}

impl<'a> CudaSource<'a> {
    /// Names the folder where the build script leaves `STEM.cu`, and then `STEM.fatbin` with its
    /// description in the first line of `STEM.targets`, or else nvcc's message in `STEM.error`.
    pub const FOLDER_VARIABLE: &'static str = "FUSED_KERNEL_FOLDER";
    /// Names the package whose build script set these variables. Child processes inherit them.
    pub const PACKAGE_VARIABLE: &'static str = "FUSED_KERNEL_PACKAGE";
    /// Says why the build script compiled nothing, or is empty.
    pub const SKIPPED_VARIABLE: &'static str = "FUSED_KERNEL_SKIPPED";
    /// Is `true` if a kernel without a fatbin is a compile error.
    pub const REQUIRED_VARIABLE: &'static str = "FUSED_KERNEL_REQUIRED";
    /// Changes with the set of fatbins, which compiler caches cannot otherwise see.
    pub const DIGEST_VARIABLE: &'static str = "FUSED_KERNEL_DIGEST";

    /// The name of its files, less the extension. Another text has another name.
    pub fn stem(self) -> String {
        format!(
            "{}-{:032x}",
            ascii(self.name),
            content_hash(self.text.as_bytes())
        )
    }

    /// Whether it holds CUDA C from an opaque helper, and so needs CUDA's headers and the user's.
    pub fn has_user_code(self) -> bool {
        self.text.lines().any(|line| line == USER_HEADER)
    }

    /// The fields of each `CudaEntry`, as Rust.
    pub fn entries(self) -> impl Iterator<Item = &'a str> {
        self.text
            .lines()
            .rev()
            .map_while(|line| line.strip_prefix(ENTRY))
    }
}
