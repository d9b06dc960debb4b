//! Where one operand of a launch is, and how the kernel accesses it.

use smallvec::SmallVec;

use super::{Base, Blob, Domain, Flag, Plan, SLOT_BYTES, Setting, VECTOR_BYTES, Word};
use crate::abi::{Addressing, ColumnPart, CudaColumn, DType, RecordField, Reducer};
use crate::call::{ArgKind, ElementType, Reduction};
use crate::cuda::Call;
use crate::shape::{BoundCall, List, Strides, Usage};

/// One column of a launch. Addresses and strides count bytes.
#[derive(Clone, Debug)]
pub(super) struct OperandPlan {
    pub(super) column: &'static CudaColumn,
    pub(super) usage: Usage,
    pub(super) dtype: DType,
    /// Whether `storage(..)` applies to it.
    pub(super) narrow: bool,
    /// A set of [`Flag`]s. It is empty if the launch leaves the operand out.
    pub(super) flags: u32,
    /// An address, a coordinate, or the bits of an immediate.
    pub(super) address: Word,
    /// The distance between scratch rows.
    pub(super) row_bytes: Option<u64>,
    /// A stride for each axis of the [`Domain`], and then one for the axis of its splits.
    pub(super) outer: List<i64>,
    /// The length and stride of each core axis, each fixed axis, and a complex number's parts or a run of fields.
    pub(super) inner: SmallVec<[(u64, i64); 2]>,
    /// How many of the inner axes are core axes.
    pub(super) core_rank: usize,
    /// What follows its strides in the parameter.
    pub(super) words: Vec<Word>,
}

/// The stride that stands for an index's last coordinate, until the axes are sorted and merged. Each
/// earlier coordinate has one more. No axis is a multiple of another, so none of them merge.
const LAST_COORDINATE: isize = 1 << 16;

/// The strides of each operand of the call.
pub(super) fn strides(call: &Call<'_, '_>, bound: &BoundCall) -> Vec<Strides> {
    let mut all = Vec::from_iter(Strides::of_each(call, bound));
    for (position, strides) in all.iter_mut().enumerate() {
        if bound.usages[position] == Usage::Index {
            strides.outer.fill(0);
            let ranges = bound.index_ranges(call, position).into_iter().rev();
            let axes = strides.outer.iter_mut().rev().zip(ranges);
            for ((stride, range), mark) in axes.zip(LAST_COORDINATE..) {
                *stride = if range.len() > 1 { mark } else { 0 };
            }
        }
    }
    all
}

impl OperandPlan {
    /// `outer` has its operand's stride along each axis of the domain, in the units of [`Strides`].
    pub(super) fn new(
        call: &Call<'_, '_>,
        bound: &BoundCall,
        column: &'static CudaColumn,
        strides: &Strides,
        outer: impl Iterator<Item = isize>,
    ) -> Self {
        let (position, operand) = (column.operand, &call.program().operands[column.operand]);
        let arg = call.args.get(position).filter(|arg| arg.is_present());
        let unit = arg.map_or(operand.unit(), |arg| arg.ty().dtype);
        let bytes = |scalars: isize| scalars as i64 * unit.size() as i64;
        let mut this = Self {
            column,
            usage: bound.usages[position],
            dtype: unit,
            narrow: operand.narrow && operand.record.is_none(),
            flags: 0,
            address: 0.into(),
            row_bytes: None,
            outer: outer.map(bytes).chain([0]).collect(),
            inner: SmallVec::new(),
            core_rank: operand.core.len(),
            words: vec![0.into(); column.words],
        };
        if let ColumnPart::Coordinate(axis) = column.part {
            let mark = bytes(LAST_COORDINATE + (operand.index_rank() - 1 - axis) as isize);
            (this.outer.iter_mut()).for_each(|stride| *stride = i64::from(*stride == mark));
            this.address = (bound.index_ranges(call, position)[axis].start as u64).into();
            return this;
        }

        let mut components = ElementType::of(operand).scalars();
        for &len in operand.fixed.iter().rev() {
            let stride = bytes(strides.component_offset(components));
            this.inner.insert(0, (len as u64, stride));
            components *= len;
        }
        let core = operand.core.iter().zip(&strides.core);
        let core = core.map(|(&dim, &stride)| (bound.dims[dim] as u64, bytes(stride)));
        this.inner.insert_many(0, core);
        this.inner.extend(operand.complex.then_some((2, bytes(1))));
        if let ColumnPart::Fields(field, count) = column.part {
            (this.dtype, this.address) = (field.dtype, (field.offset as u64).into());
            this.inner.push((count as u64, field.dtype.size() as i64));
        }
        if arg.is_none() || matches!(column.part, ColumnPart::ScratchFor(_)) {
            return this;
        }
        this.set(Flag::Present);
        match this.usage {
            Usage::Gradient { add: true } => this.set(Flag::Accumulates),
            Usage::Replace { .. } if operand.addressing == Addressing::PerRow => {
                this.set(Flag::Replaces)
            }
            Usage::Reduce if bound.reduction == Some(Reduction::Mean) => this.set(Flag::Averages),
            _ => {}
        }
        this
    }

    /// The first of its fields, if it is part of a record.
    pub(super) fn field(&self) -> Option<RecordField> {
        match self.column.part {
            ColumnPart::Fields(field, _) => Some(field),
            _ => None,
        }
    }

    pub(super) fn is_present(&self) -> bool {
        self.has(Flag::Present)
    }

    pub(super) fn is_shared(&self) -> bool {
        matches!(self.usage, Usage::Shared { .. })
    }

    /// Whether it is a shared output to which floats are added.
    pub(super) fn is_float_sum(&self) -> bool {
        let reducer = Some(Reducer::Add);
        self.dtype.is_float()
            && matches!(self.usage, Usage::Shared { reducer: it, .. } if it == reducer)
    }

    /// Whether an elementwise launch moves its elements between memory and registers.
    pub(super) fn is_streamed(&self) -> bool {
        self.is_in_memory() && self.core_rank == 0 && !self.is_shared()
    }

    /// The array's lowest address, the number of scalars that would fit from there to its end, and
    /// whether it has that many.
    pub(super) fn span(&self, domain: &Domain) -> (Word, u64, bool) {
        let outer = domain.lens.iter().copied().zip(self.outer.iter().copied());
        let axes = outer.filter(|axis| axis.1 != 0).chain(self.inner.clone());
        let (size, mut lowest) = (self.dtype.size() as u64, self.address);
        let (mut places, mut scalars) = (1, 1);
        for (len, stride) in axes {
            let Some(last) = len.checked_sub(1) else {
                return (self.address, 0, true);
            };
            lowest = lowest.plus((last as i64 * stride.min(0)) as u64);
            places += last * stride.unsigned_abs() / size;
            scalars *= len;
        }
        (lowest, places, places == scalars)
    }

    pub(super) fn has(&self, flag: Flag) -> bool {
        self.flags & flag as u32 != 0
    }

    pub(super) fn set(&mut self, flag: Flag) {
        self.flags |= flag as u32;
    }

    pub(super) fn is_in_memory(&self) -> bool {
        self.has(Flag::Present) && !self.has(Flag::Immediate)
    }

    /// Whether it is the result of a `reduce`, or a gradient.
    pub(super) fn can_reduce(&self) -> bool {
        matches!(self.usage, Usage::Reduce | Usage::Gradient { .. })
    }

    /// The number of scalars in one element or row.
    pub(super) fn scalars(&self) -> u64 {
        self.inner
            .iter()
            .fold(1, |count, &(len, _)| len.saturating_mul(count))
    }

    /// The size of one element or row.
    pub(super) fn bytes(&self) -> u64 {
        self.scalars().saturating_mul(self.dtype.size() as u64)
    }

    /// A bit for each axis along which the operand stays in place, so that an output is reduced over it.
    pub(super) fn broadcast_axes(&self, domain: &Domain) -> u64 {
        let axes = domain.lens.iter().zip(&self.outer).enumerate();
        axes.map(|(axis, (&len, &stride))| u64::from(len != 1 && stride == 0) << axis)
            .sum()
    }

    /// Whether every access of `bytes` is aligned for a vector, at any multiples of `strides`.
    pub(super) fn is_aligned<'s>(
        &self,
        bytes: u64,
        strides: impl IntoIterator<Item = &'s i64>,
    ) -> bool {
        let offsets = strides
            .into_iter()
            .fold(self.address.offset, |all, &stride| all | stride as u64);
        self.is_in_memory() && offsets.trailing_zeros() >= (bytes | VECTOR_BYTES).trailing_zeros()
    }
}

impl Plan<'_> {
    /// Makes the address of an operand, which is so far its offset in an element, that of its argument.
    pub(super) fn locate(&mut self, operand: &mut OperandPlan, kind: ArgKind, setting: &Setting) {
        let (position, offset) = match operand.usage {
            Usage::Replace { input } => (input as usize, operand.address.offset),
            _ => (operand.column.operand, operand.address.offset),
        };
        if kind != ArgKind::Value {
            let offset = offset + u64::from(setting.misalignments[position]);
            operand.address = Word::new(Base::Argument(position), offset);
            return;
        } else if operand.usage != Usage::Read {
            operand.address = Word::new(Base::Workspace, SLOT_BYTES * (1 + position as u64));
            return;
        }
        let info = &self.program.operands[position];
        let scalars = operand.inner[info.inner_rank()..].first();
        let bytes = scalars.map_or(1, |&(len, _)| len as usize) * operand.dtype.size();
        let words = (0..bytes).step_by(8).map(|start| {
            let (start, len) = (offset as usize + start, (bytes - start).min(8));
            let base = Base::Value {
                position,
                start,
                len,
            };
            Word::new(base, 0)
        });
        let words = Vec::from_iter(words);
        // An immediate is one element. A value that stands for a whole row or array goes through memory.
        if info.inner_rank() != 0 || (words.len() > 1 && operand.words.is_empty()) {
            operand.address = self.upload(Blob::of_words(&words));
            if operand.narrow {
                operand.set(Flag::Repeated);
            }
            return;
        }
        operand.set(Flag::Immediate);
        match words[..] {
            [word] => operand.address = word,
            _ => operand.words = words,
        }
    }
}
