//! A finished plan: all that a call asks of the driver. It holds no address and no scalar's value,
//! so it serves every call with the same types, shapes, strides and alignments.

use std::sync::Arc;

use crate::call::ArgKind;
use crate::cuda::Call;
use crate::shape::{BoundCall, Geometry, PerOperand, Usage};

/// A number that differs from one such call to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cuda) enum Base {
    Zero,
    /// The address of the array at this position, rounded down to whole vectors.
    Argument(usize),
    /// At most 8 bytes of the value at this position.
    Value {
        position: usize,
        start: usize,
        len: usize,
    },
    Workspace,
    /// Where deferred failures go, and the call's ticket for that.
    Failure,
    Ticket,
    SeedKey,
    SeedOffset,
    /// The word for one of the kernel's constants.
    Constant(usize),
}

/// The wrapping sum of a base and an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cuda) struct Word {
    pub(in crate::cuda) base: Base,
    pub(in crate::cuda) offset: u64,
}

impl Word {
    pub(super) fn new(base: Base, offset: u64) -> Self {
        Self { base, offset }
    }

    pub(super) fn plus(self, more: u64) -> Self {
        Self::new(self.base, self.offset.wrapping_add(more))
    }
}

impl From<u64> for Word {
    fn from(number: u64) -> Self {
        Self::new(Base::Zero, number)
    }
}

/// Bytes for the device, some of whose words have yet to get their bases.
#[derive(Debug, Default)]
pub(in crate::cuda) struct Blob {
    bytes: Vec<u8>,
    /// Each of those words, after its offset in `bytes`.
    relocations: Vec<(usize, Word)>,
}

impl Blob {
    pub(super) fn of_words(words: &[Word]) -> Self {
        let mut blob = Self::default();
        words.iter().for_each(|word| word.encode(&mut blob));
        blob
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Pads it to whole words, which make `len` bytes.
    pub(super) fn pad_to(&mut self, len: usize) {
        let padded = self.len().next_multiple_of(8);
        assert_eq!(padded, len, "both sides agree on the parameter");
        self.bytes.resize(len, 0);
    }

    /// Replaces `bytes` with the blob's own.
    #[inline]
    pub(in crate::cuda) fn resolve(&self, bytes: &mut Vec<u8>, value: impl Fn(Word) -> u64) {
        bytes.clone_from(&self.bytes);
        for &(at, word) in &self.relocations {
            bytes[at..at + 8].copy_from_slice(&value(word).to_le_bytes());
        }
    }
}

pub(super) trait Encode {
    fn encode(&self, blob: &mut Blob);
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl Encode for $ty {
            fn encode(&self, blob: &mut Blob) {
                blob.bytes.extend_from_slice(&self.to_le_bytes());
            }
        }
    )*};
}
integers!(u8, u16, u32, i32, u64, i64);

impl Encode for Word {
    fn encode(&self, blob: &mut Blob) {
        if self.base != Base::Zero {
            blob.relocations.push((blob.len(), *self));
        }
        self.offset.encode(blob);
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn encode(&self, blob: &mut Blob) {
        self.iter().for_each(|item| item.encode(blob));
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encode(&self, blob: &mut Blob) {
        self.iter().for_each(|item| item.encode(blob));
    }
}

pub(in crate::cuda) struct Fill {
    pub(in crate::cuda) to: Word,
    pub(in crate::cuda) byte: u8,
    pub(in crate::cuda) bytes: u64,
}

/// One launch, as the driver takes it.
pub(in crate::cuda) struct Dispatch {
    /// A position in the fatbin's list of entries.
    pub(in crate::cuda) entry: usize,
    pub(in crate::cuda) grid: (u32, u32, u32),
    pub(in crate::cuda) block: (u32, u32, u32),
    pub(in crate::cuda) shared_bytes: u32,
    pub(in crate::cuda) parameter: Blob,
}

pub(in crate::cuda) struct Script {
    pub(in crate::cuda) usages: PerOperand<Usage>,
    /// The position and the layout of each result that must be allocated.
    pub(in crate::cuda) fresh: Vec<(usize, Arc<Geometry>)>,
    /// The positions of the results that are scalars on the host.
    pub(in crate::cuda) scalars: Vec<usize>,
    /// Whether the call ends by reading the slots at the start of its workspace.
    pub(in crate::cuda) waits: bool,
    pub(in crate::cuda) workspace_bytes: u64,
    /// These three are queued in this order.
    pub(in crate::cuda) fills: Vec<Fill>,
    pub(in crate::cuda) uploads: Vec<(Word, Blob)>,
    pub(in crate::cuda) launches: Vec<Dispatch>,
}

impl Script {
    /// One that does no work yet.
    pub(super) fn new(call: &Call<'_, '_>, bound: &BoundCall, defers: bool) -> Self {
        let positions = |kind| (0..call.args.len()).filter(move |&at| call.args[at].kind() == kind);
        let layout = |at| Arc::new(Geometry::standard(&bound.result_shape(call, at)));
        let fresh = positions(ArgKind::Fresh).map(|at| (at, layout(at)));
        let scalars = positions(ArgKind::Value).filter(|&at| bound.usages[at] != Usage::Read);
        let scalars = Vec::from_iter(scalars);
        Self {
            usages: bound.usages.clone(),
            fresh: fresh.collect(),
            waits: (call.program().can_fail() && !defers) || !scalars.is_empty(),
            scalars,
            workspace_bytes: 0,
            fills: Vec::new(),
            uploads: Vec::new(),
            launches: Vec::new(),
        }
    }
}
