//! The GPU code that a binary embeds, and its entry points.

use super::DType;

/// The GPU code of one function.
#[derive(Clone, Copy, Debug)]
pub enum CudaImage {
    /// There is none: why, and what to do about it.
    Missing(&'static str),
    /// What nvcc made.
    Built(&'static Fatbin),
}

impl CudaImage {
    /// The image, which is left out of the binary if nothing could launch it.
    pub const fn built(fatbin: &'static Fatbin) -> Self {
        if cfg!(feature = "cuda") {
            Self::Built(fatbin)
        } else {
            Self::Missing("the `cuda` feature of `fused-kernel` is off")
        }
    }
}

/// A module that the CUDA driver can load.
#[derive(Debug)]
pub struct Fatbin {
    /// The file that nvcc wrote.
    pub bytes: &'static Aligned<[u8]>,
    /// What it holds code for, such as `sm_80, sm_90, compute_90`.
    pub targets: &'static str,
    /// Its entry points.
    pub entries: &'static [CudaEntry],
}

/// Bytes at an address that the CUDA driver accepts.
#[derive(Debug)]
#[repr(C, align(16))]
pub struct Aligned<Bytes: ?Sized>(pub Bytes);

/// What an entry point does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// Runs an elementwise body, and stores each result.
    Map,
    /// Runs an elementwise body, and can reduce its outputs or add them to what memory holds.
    Reduce,
    /// Runs a row kernel's body. With `reduce`, or for a gradient, it can also reduce its outputs.
    Rows,
    /// Combines the partial results of another entry. It serves every variant and gradient.
    Finish,
}

/// One `__global__` function. Its parameter is the `Call` of the CUDA source.
#[derive(Debug)]
pub struct CudaEntry {
    /// Its symbol.
    pub name: &'static str,
    /// What it does.
    pub kind: EntryKind,
    /// As [`Kernel::variant`](super::Kernel::variant).
    pub variant: u32,
    /// As [`Kernel::is_gradient`](super::Kernel::is_gradient).
    pub gradient: bool,
    /// The type in which it accesses narrow arrays by vectors. Without one, it accesses all arrays
    /// by scalars, and narrow ones in any type. For `Finish`, the type of the partial results.
    pub storage: Option<DType>,
    /// The consecutive elements, or positions in a row, that a thread takes at a time.
    pub lanes: u32,
    /// Whether several threads may share a row.
    pub shares_rows: bool,
    /// The outputs that it first writes to a scratch row. Those rows follow the kernel's operands.
    pub redirected: &'static [usize],
    /// The most axes that its `Call` can describe.
    pub max_axes: usize,
    /// The size of its `Call`.
    pub parameter_bytes: usize,
    /// Whether the `Call` is too large for a parameter, which then holds its device address.
    pub spilled: bool,
}
