//! The memory in which a group of vectors of rows keeps its values, from one stage of a body to the next.

use super::{Stack, Workspace};

/// The part of a body's stack that holds those values.
pub type GroupStack = Stack<8>;

/// No value needs more padding than this, in bytes.
const PADDING: usize = 64;
/// The iterations of a serial loop that one vector takes before the next has its turn. In a matrix whose
/// columns are the rows, that many streams of memory are open at once.
const STRIP: u64 = 8;

/// Room for one of each value in each vector of a group.
#[derive(Clone, Copy)]
pub struct GroupMemory {
    next: *mut u8,
    /// The most vectors in a group.
    pub vectors: usize,
}

impl GroupMemory {
    /// Room for values of these sizes: in the `wanted` vectors, or in as many as the stack holds, and in one at least.
    #[inline(always)]
    pub fn new(workspace: &mut Workspace<'_>, wanted: usize, sizes: &[usize]) -> Self {
        let (bytes, padding) = (sizes.iter().sum::<usize>(), sizes.len() * PADDING);
        let fitting = size_of::<GroupStack>().saturating_sub(padding) / bytes.max(1);
        let vectors = wanted.min(fitting).max(1);
        let next = workspace.reserve(vectors * bytes + padding);
        Self { next, vectors }
    }

    /// The room for the next value, in a group of so many vectors. Vectors of numbers follow each other without gaps.
    #[inline(always)]
    pub fn take<V>(&mut self, vectors: usize) -> *mut V {
        let padding = self.next.addr().wrapping_neg() % align_of::<V>();
        let values = self.next.wrapping_add(padding).cast::<V>();
        self.next = values.wrapping_add(vectors).cast();
        values
    }
}

/// The end of the strip of a serial loop's iterations that begins at `start`.
#[inline(always)]
pub fn strip_end(start: u64, trips: u64, vectors: usize) -> u64 {
    match vectors {
        1 => trips,
        _ => trips.min(start.saturating_add(STRIP)),
    }
}
