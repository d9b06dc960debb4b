//! What is known of a call once it is checked: its shapes, and what it does with each operand.

use std::ops::Range;

use super::{List, PerOperand, ToList};
use crate::abi::{Addressing, Operand, Reducer, Role};
use crate::call::{Arg, ArgKind, Call, CallKind, Memory, Reduction};

/// What one call does with one operand. Back ends plan from this, and not from the kind of call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Usage {
    /// It is optional, and not given.
    Absent,
    /// It is read, and may be broadcast.
    Read,
    /// It is updated in place.
    ReadWrite,
    /// Each result is stored.
    Write,
    /// Each result is stored over the argument at position `input`, which is the same array.
    Replace { input: u32 },
    /// The results are combined over the reduced axes.
    Reduce,
    /// The results are summed over the axes along which the input is broadcast. With `add`, the
    /// sums are added to what the array holds.
    Gradient { add: bool },
    /// It is working memory, and has no argument.
    Scratch,
    /// It is the coordinates of each element, which [`BoundCall::index_ranges`] gives.
    Index,
    /// Several elements or rows may combine values into one place of it, or without a reducer store
    /// them. If it `clears`, it is a gradient that must first be set to zero.
    Shared {
        reducer: Option<Reducer>,
        clears: bool,
    },
}

impl Usage {
    /// The usage of each operand of the call.
    pub(super) fn of_each<M: Memory>(call: &Call<'_, '_, M>) -> PerOperand<Self> {
        let mut inputs = 0..;
        let usage = |(position, operand): (usize, &Operand)| {
            let arg = call.args.get(position).map(Arg::kind);
            match (operand.role, call.kind) {
                (Role::Scratch, _) => Self::Scratch,
                _ if arg == Some(ArgKind::Absent) => Self::Absent,
                (Role::In, _) if operand.addressing == Addressing::Index => Self::Index,
                (Role::In, _) => Self::Read,
                (Role::Shared(reducer), kind) => Self::Shared {
                    reducer,
                    clears: kind == CallKind::Vjp { add: false } || arg == Some(ArgKind::Fresh),
                },
                (Role::InOut, _) => Self::ReadWrite,
                (Role::Out, CallKind::Map) => Self::Write,
                (Role::Out, CallKind::Update) => Self::Replace {
                    input: inputs.next().unwrap_or_default(),
                },
                (Role::Out, CallKind::Reduce(..) | CallKind::Combine(_)) => Self::Reduce,
                (Role::Out, CallKind::Vjp { add }) => Self::Gradient {
                    add: add && arg != Some(ArgKind::Fresh),
                },
            }
        };
        let operands = call.program().operands.iter();
        operands.enumerate().map(usage).to_list()
    }
}

/// A call that [`bind`](super::bind()) has found valid.
#[derive(Debug)]
pub(crate) struct BoundCall {
    /// The broadcast shape, without core or fixed axes.
    pub(crate) shape: List<usize>,
    /// The number of elements or rows in it. At most `isize::MAX`.
    pub(crate) count: usize,
    /// The length of each core dimension.
    pub(crate) dims: List<usize>,
    /// One for each operand.
    pub(crate) usages: PerOperand<Usage>,
    /// How outputs are combined, if any may be. Gradients are summed.
    pub(crate) reduction: Option<Reduction>,
    /// For a `reduce`, a bit for each axis of `shape` that it removes.
    pub(crate) reduced: u64,
}

impl BoundCall {
    /// The axes of the broadcast shape that the argument at `position` may have.
    pub(crate) fn kept_axes(&self, position: usize) -> impl DoubleEndedIterator<Item = usize> {
        let is_whole = self.usages[position] != Usage::Reduce;
        (0..self.shape.len()).filter(move |axis| is_whole || self.reduced >> axis & 1 == 0)
    }

    /// The axes of the broadcast shape that a `reduce` removes, in ascending order.
    pub(crate) fn reduced_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.len()).filter(|axis| self.reduced >> axis & 1 == 1)
    }

    /// How many values a `reduce` combines into each result.
    pub(crate) fn reduced_count(&self) -> usize {
        self.reduced_axes().map(|axis| self.shape[axis]).product()
    }

    /// The coordinates along each axis of the index at `position`. Those axes are the last of the
    /// broadcast shape, and one that has a single coordinate is broadcast.
    pub(crate) fn index_ranges<M: Memory>(
        &self,
        call: &Call<'_, '_, M>,
        position: usize,
    ) -> List<Range<usize>> {
        let (arg, rank) = (
            &call.args[position],
            call.program().operands[position].index_rank(),
        );
        let given = arg.starts().iter().zip(arg.shape());
        match arg.shape() {
            [] => (self.shape[self.shape.len() - rank..].iter())
                .map(|&len| 0..len)
                .to_list(),
            _ => given.map(|(&start, len)| start..start + len).to_list(),
        }
    }

    /// The shape that the written argument at `position` has, or is to be given.
    pub(crate) fn result_shape<M: Memory>(
        &self,
        call: &Call<'_, '_, M>,
        position: usize,
    ) -> List<usize> {
        let operand = &call.program().operands[position];
        if let Some(input) = operand.gradient_of {
            return List::from_slice(call.args[input].shape());
        }
        let outer = self.kept_axes(position).map(|axis| self.shape[axis]);
        let outer = outer.filter(|_| operand.addressing != Addressing::Whole);
        let core = operand.core.iter().map(|&dim| self.dims[dim]);
        let fixed = operand.fixed.iter().copied();
        outer.chain(core).chain(fixed).to_list()
    }
}
