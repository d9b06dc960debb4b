//! The GPU code that a binary embeds, and its entry points.

use super::{DType, ProgramKind, RecordField};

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
    /// As `Map`, for arrays that move as whole vectors or are broadcast, along at most two axes.
    /// For a gradient or a `reduce`, it can also sum floats down columns.
    Dense,
    /// As `Map`, for a body that indexes a whole array by its position. Its lanes go along the last coordinate but one.
    Stencil,
    /// Runs an elementwise body, and can reduce its outputs or add them to what memory holds.
    Reduce,
    /// Runs a row kernel's body. With `reduce`, or for a gradient, it can also reduce its outputs.
    Rows,
    /// As `Rows`, for rows that stay in the registers of one block, or of several. It needs no scratch rows.
    Resident,
    /// Computes the terms of the visits that a row kernel's body has listed, and adds them to a shared output's rows.
    Segments,
    /// Combines the partial results of another entry, or fills an array.
    Finish,
    /// Adds a table of sums to the shared output that it stands for.
    Settle,
    /// Sorts a list of visits by destination.
    Sort,
}

/// One `__global__` function. Its parameter is the `Call` of the CUDA source.
#[derive(Debug)]
pub struct CudaEntry {
    /// Its symbol.
    pub name: &'static str,
    /// What it does.
    pub kind: EntryKind,
    /// The [`variant`](super::Kernel::variant) and the program whose body it runs. Without one, it serves them all.
    pub program: Option<(u32, ProgramKind)>,
    /// The arrays that the body takes.
    pub columns: &'static [CudaColumn],
    /// The type in which it accesses narrow arrays by vectors. Without one, it accesses all arrays
    /// by scalars, and narrow ones in any type. For `Finish` and `Settle`, the type of the sums.
    pub storage: Option<DType>,
    /// The elements, or positions in a row, that a thread takes at a time.
    pub lanes: u32,
    /// The runs of so many elements whose loads a thread has under way at once.
    pub batch: usize,
    /// The core dimensions that several threads may divide among them.
    pub shared_dims: &'static [usize],
    /// The launches that a row takes if it is split among groups of threads, or 0 if it cannot be.
    pub phases: usize,
    /// The results that pass from those launches to later ones.
    pub reductions: usize,
    /// A bit for each phase whose totals an earlier launch has published, so that it needs none of its own.
    pub centred_phases: u16,
    /// Whether one more launch must follow, to store results or report a failure.
    pub has_tail: bool,
    /// Whether it can load a transposed input through shared memory.
    pub transposes: bool,
    /// The axes that its `Call` has room for.
    pub axes: usize,
    /// The sets of strides that it has room for. If there are fewer than arrays, those with equal strides share one.
    pub sets: usize,
    /// The size of its `Call`.
    pub parameter_bytes: usize,
    /// Whether the `Call` is too large for a parameter, which then holds its device address.
    pub spilled: bool,
}

/// An array of one scalar type: an operand, or a part of one.
#[derive(Debug)]
pub struct CudaColumn {
    /// A position in [`Kernel::operands`](super::Kernel::operands).
    pub operand: usize,
    /// Which part of it this is.
    pub part: ColumnPart,
    /// The words that follow its strides: an immediate's bytes, or what a shared output needs.
    pub words: usize,
    /// Whether floats may be added to it atomically.
    pub float_atomics: bool,
    /// For a float sum, a bound on the terms that one element or row adds, if one is known.
    pub terms: Option<Polynomial>,
    /// For a float sum of whole rows, which needs no table.
    pub visits: Option<&'static CudaVisits>,
}

/// A sum of factors, each times the lengths of some core dimensions.
pub(crate) type Polynomial = &'static [(u64, &'static [usize])];

/// The *visits* to a shared output, each of which adds a term to every column of one row.
#[derive(Debug)]
pub struct CudaVisits {
    /// The most that one run of the body makes.
    pub slots: Polynomial,
    /// The words that each keeps for its terms.
    pub captured: usize,
    /// The columns are the least of this and the lengths of `column_dims`.
    pub most_columns: u64,
    /// Core dimensions.
    pub column_dims: &'static [usize],
}

/// The part of an operand that a [`CudaColumn`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnPart {
    /// The operand itself.
    All,
    /// One coordinate of an index.
    Coordinate(usize),
    /// So many adjacent fields of a record that are like this one, the first.
    Fields(RecordField, usize),
    /// A scratch row, which the body works on in place of the column at this position.
    ScratchFor(usize),
}
