//! What the compiler knows of a body's loops and accesses. The runtime chooses a body, tasks and threads by it.

use super::IntervalStep;

/// The loops of one program, and the places that it writes.
#[derive(Debug)]
pub struct Profile {
    /// The integers that the other fields refer to, by position.
    pub intervals: &'static [IntervalStep],
    /// The body [`across`](super::Kernel::across) itself, and then each of its loops, after the one that holds it.
    pub across: &'static [LoopProfile],
    /// The same for [`along`](super::Kernel::along).
    pub along: &'static [LoopProfile],
    /// What is known of the indices at which shared outputs are written.
    pub writes: &'static [WrittenIndex],
    /// Whether the data decides how long some loop runs.
    pub depends_on_data: bool,
}

impl Profile {
    /// That of a body that does nothing.
    pub const EMPTY: Self = Self {
        intervals: &[],
        across: &[],
        along: &[],
        writes: &[],
        depends_on_data: false,
    };
}

/// One loop of a body. Its counts are for one iteration, without the loops inside it.
#[derive(Debug)]
pub struct LoopProfile {
    /// The position of the loop that holds it.
    pub parent: usize,
    /// The interval of its trip count, or `None` for the body itself.
    pub trips: Option<usize>,
    /// How its iterations run. Those of the body itself are its elements or rows.
    pub kind: LoopKind,
    /// Whether the lanes of a loop around it may leave it at different times.
    pub diverges: bool,
    /// Whether [a group of rows](super::Frame::rows_per_group) goes through it together.
    pub is_interchanged: bool,
    /// How many sums, or other reductions, it gives.
    pub totals: u32,
    /// In additions of 32-bit numbers.
    pub work: u32,
    /// The accesses at an index that each lane has for itself, but for scatters.
    pub gathers: u32,
    /// The writes to shared outputs that are made one at a time.
    pub scatters: u32,
}

/// How the iterations of a loop run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopKind {
    /// In order, for this cause if one is known.
    Serial(Option<&'static str>),
    /// In lanes.
    Vectorized,
    /// On threads, each with vectorised loops of its own, or with rows in its lanes.
    Threaded,
}

/// Bounds every index along one core dimension at which a shared output is written.
#[derive(Debug)]
pub struct WrittenIndex {
    /// The output's position among the operands.
    pub operand: usize,
    /// Which of its core dimensions.
    pub axis: usize,
    /// The interval of the indices.
    pub interval: usize,
}
