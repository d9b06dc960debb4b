//! Chooses among a kernel's `types(..)` and `storage(..)` by the types of the arguments.

use std::fmt::Display;
use std::iter::once;

use super::Number;
use crate::abi::{DType, Kernel, Operand, Record, Role};
use crate::call::{CallKind, ElementType, HostMemory};
use crate::error::Error;
use crate::export::Description;

/// The alignment, in bytes, that every library gives a new array.
const ALLOCATED_ALIGN: usize = 16;

/// A kernel or its gradient, with one type for each of its arrays.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Variant {
    /// The kernel as the user wrote it, even for a gradient.
    pub(crate) kernel: &'static Kernel,
    /// What runs: the kernel, or its gradient.
    pub(crate) program: &'static Kernel,
    /// The type of the arrays that `storage(..)` applies to, unless it is `f32`.
    storage: Option<DType>,
}

/// What an argument says of the variant.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Given {
    /// It is absent, an index, or a result that is yet to be allocated.
    Nothing,
    Number(Number),
    Array(ElementType),
}

impl Variant {
    /// A kernel's variants, in the order of its `types(..)` and then of its `storage(..)`.
    pub(crate) fn all(description: &Description) -> Vec<Self> {
        let storages = once(None).chain(description.storage.iter().copied().map(Some));
        let stored_as = |storage| {
            description.variants.iter().map(move |&kernel| Self {
                kernel,
                program: kernel,
                storage,
            })
        };
        storages.flat_map(stored_as).collect()
    }

    /// The gradients of those variants. They all have the same operands: one for integers, which lacks some, is left out.
    pub(crate) fn gradients(variants: &[Self]) -> Vec<Self> {
        let gradient = |it: &Self| (it.kernel.vjp).map(|program| Self { program, ..*it });
        let mut gradients = Vec::from_iter(variants.iter().filter_map(gradient));
        let most = gradients.iter().map(|it| it.operands().len()).max();
        gradients.retain(|it| Some(it.operands().len()) == most);
        gradients
    }

    /// The operands that take an argument.
    pub(crate) fn operands(self) -> &'static [Operand] {
        let all = self.program.operands;
        &all[..all.partition_point(|operand| operand.role != Role::Scratch)]
    }

    /// The call that runs the program, and overwrites its outputs.
    pub(crate) fn kind(self) -> CallKind<'static> {
        match self.program.is_gradient() {
            true => CallKind::Vjp { add: false },
            false => CallKind::Map,
        }
    }

    /// The type of an operand's array, as the runtime takes it.
    #[inline]
    pub(crate) fn stored(self, operand: &Operand) -> ElementType {
        match self.storage {
            Some(dtype) if operand.narrow && !operand.complex => ElementType::real(dtype),
            _ => ElementType::of(operand),
        }
    }

    /// The same, as other libraries hold it. They have only numbers, and their indices are `i64`s.
    #[inline]
    pub(crate) fn foreign(self, operand: &Operand) -> ElementType {
        match operand.dtype {
            dtype if operand.record.is_some() => ElementType::real(dtype),
            DType::Usize | DType::Isize => ElementType::real(DType::I64),
            _ => self.stored(operand),
        }
    }

    #[inline]
    fn takes(self, operand: &Operand, given: Given) -> bool {
        match given {
            Given::Nothing => true,
            Given::Number(number) => number.arg::<HostMemory>(ElementType::of(operand)).is_some(),
            Given::Array(ty) => {
                ty == self.foreign(operand)
                    || (operand.dtype, ty.dtype) == (DType::Usize, DType::U64)
            }
        }
    }

    /// The position of the first argument that it does not take, given one for each operand.
    #[inline]
    pub(crate) fn first_refused(self, given: impl Iterator<Item = Given>) -> Option<usize> {
        let mut pairs = self.program.operands.iter().zip(given);
        pairs.position(|(operand, given)| !self.takes(operand, given))
    }

    /// The error for an argument that the call cannot take. `reason` follows its name.
    #[cold]
    pub(crate) fn refusal(self, operand: &Operand, reason: impl Display) -> Error {
        let message = format_args!("`{}` {reason}", operand.name);
        self.kernel.error(Error::Argument, message)
    }

    /// The first of the variants that takes the arguments, given one for each operand. No array is converted.
    pub(crate) fn choose(
        variants: &[Self],
        given: impl Iterator<Item = Given> + Clone,
    ) -> Result<Self, Error> {
        let first_refused = |variant: &Self| variant.first_refused(given.clone());
        match variants.iter().find(|it| first_refused(it).is_none()) {
            Some(variant) => Ok(*variant),
            None => {
                let refusals = Vec::from_iter(variants.iter().filter_map(first_refused));
                Err(mismatch(variants, &refusals, &Vec::from_iter(given)))
            }
        }
    }
}

/// Blames the first argument that no variant takes along with the earlier ones. `refusals` has the
/// position of the first that each variant refuses.
#[cold]
fn mismatch(variants: &[Variant], refusals: &[usize], given: &[Given]) -> Error {
    let blamed = refusals.iter().copied().max().unwrap_or_default();
    let mut wanted = Vec::new();
    for (variant, _) in (variants.iter().zip(refusals)).filter(|it| *it.1 == blamed) {
        let operand = &variant.program.operands[blamed];
        let ty = match (given[blamed], operand.record) {
            (Given::Number(_), None) => format!("`{}`", ElementType::of(operand)),
            (Given::Number(_), Some(_)) => format!("an array of `{}`", variant.foreign(operand)),
            _ => format!("`{}`", variant.foreign(operand)),
        };
        if !wanted.contains(&ty) {
            wanted.push(ty);
        }
    }
    let operands = variants[0].program.operands;
    let describe = |position: usize| match given[position] {
        Given::Array(ty) => format!("`{ty}`"),
        Given::Number(number) => format!("the number {number}"),
        Given::Nothing => String::new(),
    };
    let takes_alone = |it: &Variant| it.takes(&it.program.operands[blamed], given[blamed]);
    let rivals = variants.iter().zip(refusals).filter(|it| takes_alone(it.0));
    let reason = (rivals.map(|it| *it.1).max()).map_or(String::new(), |earlier| {
        let name = operands[earlier].name;
        format!(", since `{name}` is {}", describe(earlier))
    });
    let (name, wanted, found) = (operands[blamed].name, wanted.join(" or "), describe(blamed));
    let message = format!("`{name}` takes {wanted}, not {found}{reason}");
    variants[0].kernel.error(Error::Argument, message)
}

/// The number of a struct's fields, if they are floats of one type with no padding or unusual alignment.
/// An array of numbers can then hold it along its last axis, since any bits are a value of it.
pub(crate) fn field_count(record: &Record) -> Option<usize> {
    let (dtype, count) = (record.fields.first()?.dtype, record.fields.len());
    let is_uniform = record.fields.iter().all(|field| field.dtype == dtype);
    let is_plain = record.size == count * dtype.size() && record.align <= ALLOCATED_ALIGN;
    (dtype.is_float() && is_uniform && is_plain).then_some(count)
}
