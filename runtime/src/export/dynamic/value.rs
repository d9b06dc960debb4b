//! A call's arguments, whatever stands for an array, and what is done with them in every library.

use std::sync::Arc;

use super::{Number, Variant};
use crate::abi::Operand;
use crate::buffer::Buffer;
use crate::call::{Arg, ArgKind, ElementType, Memory, Ranges};
use crate::shape::PerOperand;
use crate::shape::footprint::Footprint;

/// The argument for one operand, where an array is an `A`.
#[derive(Clone, Debug)]
#[cfg_attr(
    not(feature = "candle"),
    allow(dead_code, reason = "Python has no `update`, and passes no structs")
)]
pub(crate) enum Value<A> {
    Absent,
    /// A result of this type, which is yet to be allocated.
    Fresh(ElementType),
    /// An output of `update`, which is the array at this position.
    Alias(usize),
    Number(Number),
    /// One struct.
    Record(Arc<Buffer>),
    Index(Ranges),
    Read(A),
    Written(A),
}

impl<A> Value<A> {
    pub(crate) fn array(&self) -> Option<&A> {
        match self {
            Self::Read(array) | Self::Written(array) => Some(array),
            _ => None,
        }
    }

    /// The same argument, with what `convert` makes of its array and of whether that is written.
    #[cfg(feature = "candle")]
    pub(crate) fn try_map<B, E>(
        &self,
        convert: impl FnOnce(&A, bool) -> Result<B, E>,
    ) -> Result<Value<B>, E> {
        Ok(match self {
            Self::Absent => Value::Absent,
            Self::Fresh(ty) => Value::Fresh(*ty),
            Self::Alias(input) => Value::Alias(*input),
            Self::Number(number) => Value::Number(*number),
            Self::Record(copy) => Value::Record(copy.clone()),
            Self::Index(ranges) => Value::Index(ranges.clone()),
            Self::Read(array) => Value::Read(convert(array, false)?),
            Self::Written(array) => Value::Written(convert(array, true)?),
        })
    }
}

/// An array among a call's arguments.
pub(crate) struct Passed<'v, A> {
    pub(crate) position: usize,
    pub(crate) operand: &'static Operand,
    pub(crate) array: &'v A,
    pub(crate) is_written: bool,
}

/// An array that is written, and may share memory.
pub(crate) struct Overlap {
    pub(crate) written: &'static Operand,
    /// `None` if its own elements may.
    pub(crate) other: Option<&'static Operand>,
}

impl Variant {
    /// The arrays among the values, of which there is one for each operand.
    pub(crate) fn arrays<A>(
        self,
        values: &[Value<A>],
    ) -> impl DoubleEndedIterator<Item = Passed<'_, A>> + Clone {
        let pairs = self.program.operands.iter().zip(values).enumerate();
        pairs.filter_map(|(position, (operand, value))| {
            Some(Passed {
                position,
                operand,
                array: value.array()?,
                is_written: matches!(value, Value::Written(_)),
            })
        })
    }

    /// The arguments of a call, whose numbers this variant takes. `place` gives that of each array.
    pub(crate) fn args<'v, A, M: Memory>(
        self,
        values: &'v [Value<A>],
        place: impl Fn(&'v A, ArgKind) -> Arg<'v, M>,
    ) -> PerOperand<Arg<'v, M>> {
        let mut args = PerOperand::<Arg<'v, M>>::new();
        for (operand, value) in self.program.operands.iter().zip(values) {
            args.push(match value {
                Value::Absent => Arg::absent(),
                Value::Fresh(ty) => Arg::fresh(*ty),
                // SAFETY: only the outputs of an update are aliases.
                Value::Alias(input) => unsafe { args[*input].alias() },
                Value::Number(number) => (number.arg(ElementType::of(operand)))
                    .expect("the variant was chosen to take the number"),
                // SAFETY: the buffer holds one record, and is borrowed for `'v`.
                Value::Record(copy) => unsafe { Arg::record_at(copy.ty(), copy.address()) },
                Value::Index(ranges) => Arg::index(ranges),
                Value::Read(array) => place(array, ArgKind::Shared),
                Value::Written(array) => place(array, ArgKind::Unique),
            });
        }
        args
    }
}

impl Overlap {
    /// That of the first of the arrays that has any. `is_harmless` gets a written array and another, and
    /// says whether their footprints may meet.
    pub(crate) fn find<'v, A: 'v>(
        arrays: impl Iterator<Item = Passed<'v, A>> + Clone,
        footprint: impl Fn(&'v A) -> Footprint<'v>,
        is_harmless: impl Fn(&Passed<'v, A>, &Passed<'v, A>) -> bool,
    ) -> Option<Self> {
        let mut targets = arrays.clone().filter(|it| it.is_written);
        targets.find_map(|target| {
            let own = footprint(target.array);
            let conflicts = |other: &Passed<'v, A>| {
                other.position != target.position
                    && !is_harmless(&target, other)
                    && own.overlaps(footprint(other.array))
            };
            let other = match own.overlaps_itself() {
                true => None,
                false => Some(arrays.clone().find(conflicts)?.operand),
            };
            let written = target.operand;
            Some(Self { written, other })
        })
    }
}
