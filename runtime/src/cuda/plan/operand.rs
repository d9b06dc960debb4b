//! Where one operand of a launch is, and how the kernel accesses it.

use smallvec::SmallVec;

use super::{Domain, Flag, VECTOR_BYTES, cell_offset};
use crate::abi::{Addressing, DType};
use crate::call::{ArgKind, Reduction};
use crate::cuda::Call;
use crate::shape::{BoundCall, List, Strides, Usage};

/// One operand of a launch. Addresses and strides count bytes.
#[derive(Clone, Debug)]
pub(super) struct OperandPlan {
    pub(super) usage: Usage,
    pub(super) dtype: DType,
    /// Whether `storage(..)` applies to it.
    pub(super) narrow: bool,
    /// A set of [`Flag`]s. It is empty if the launch leaves the operand out.
    pub(super) flags: u64,
    /// A device address, an offset in the workspace, or the bits of an immediate.
    pub(super) address: u64,
    pub(super) in_workspace: bool,
    /// The parameter's `step`, where that is not the stride along the first axis.
    pub(super) step: Option<u64>,
    /// A stride for each axis of the [`Domain`], and then one for the axis of its splits.
    pub(super) outer: List<i64>,
    /// The length and stride of each core axis, each fixed axis, and a complex number's parts.
    pub(super) inner: SmallVec<[(u64, i64); 2]>,
    /// How many of the inner axes are core axes.
    pub(super) core_rank: usize,
}

impl OperandPlan {
    /// The operand at `position`. `outer` has its stride along each axis of the domain, in scalars.
    pub(super) fn new(
        call: &Call<'_, '_>,
        bound: &BoundCall,
        position: usize,
        address: u64,
        strides: &Strides,
        outer: impl Iterator<Item = isize>,
    ) -> Self {
        let operand = &call.program().operands[position];
        let arg = call.args.get(position).filter(|arg| arg.is_present());
        let dtype = arg.map_or(operand.dtype, |arg| arg.ty().dtype);
        let bytes = |scalars: isize| scalars as i64 * dtype.size() as i64;
        let core = operand.core.iter().zip(&strides.core);
        let mut inner: SmallVec<_> = core
            .map(|(&dim, &stride)| (bound.dims[dim] as u64, bytes(stride)))
            .collect();
        let mut components = 1;
        for &len in operand
            .fixed
            .iter()
            .chain(operand.complex.then_some(&2))
            .rev()
        {
            let stride = bytes(strides.component_offset(components));
            inner.insert(operand.core.len(), (len as u64, stride));
            components *= len;
        }
        let mut this = Self {
            usage: bound.usages[position],
            dtype,
            narrow: operand.narrow,
            flags: 0,
            address,
            in_workspace: false,
            step: None,
            outer: outer.map(bytes).chain([0]).collect(),
            inner,
            core_rank: operand.core.len(),
        };
        let Some(arg) = arg else { return this };
        this.set(Flag::Present);
        match this.usage {
            Usage::Gradient { add: true } => this.set(Flag::Accumulates),
            Usage::Replace { .. } if operand.addressing == Addressing::PerRow => {
                this.set(Flag::Replaces)
            }
            Usage::Reduce if bound.reduction == Some(Reduction::Mean) => this.set(Flag::Averages),
            _ => {}
        }
        if arg.kind() != ArgKind::Value {
            return this;
        }
        // An immediate is one element that is read. Any other scalar goes through its cell.
        if this.usage == Usage::Read && operand.inner_rank() == 0 {
            let [low, high] = arg.value();
            this.set(Flag::Immediate);
            this.address = low;
            this.step = Some(if dtype.size() == 8 { high } else { low >> 32 });
        } else {
            (this.address, this.in_workspace) = (cell_offset(position), true);
        }
        this
    }

    pub(super) fn has(&self, flag: Flag) -> bool {
        self.flags & flag as u64 != 0
    }

    pub(super) fn set(&mut self, flag: Flag) {
        self.flags |= flag as u64;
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
            .fold(self.address, |all, &stride| all | stride as u64);
        self.is_in_memory() && offsets.trailing_zeros() >= (bytes | VECTOR_BYTES).trailing_zeros()
    }
}
