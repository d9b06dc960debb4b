//! The parts of generated code that are the same for every kernel.

mod buffers;
mod consecutive;
mod deferred;
mod failures;
mod parallel_loops;
mod places;
mod plain;
mod prefetch;
pub mod probe;
mod row_groups;
mod row_states;
mod tree;
mod word;
mod workspace;

use std::any::TypeId;
pub use std::result::Result::{Err, Ok};

pub use buffers::{BATCH, Batch, batch_end, empty_slot, hoist_buffer, in_memory};
pub use consecutive::Consecutive;
pub use deferred::{DEFERRED, NO_PLACE, no_place, pending, update_place};
pub(crate) use deferred::{fold_terms, update_line};
pub use failures::{
    Never, Outcome, cold, failure, first_failure, no_failures, note_failure, report, set_lanes,
};
pub use parallel_loops::{aligned_end, first_only, outer_loop, rotated, rounds_end, vector_loop};
pub use places::{LocalStack, clip_positions, dense_run, local_view, read_each};
pub(crate) use places::{read_offsets, read_strided, write_strided};
pub use plain::{Location, Parameter, parameter, write_result};
pub(crate) use prefetch::prefetch_line;
pub use prefetch::{batch_distance, prefetch_input, prefetch_lanes, row_distance};
pub use row_groups::{GroupMemory, GroupStack, strip_end};
pub use row_states::row_states;
pub use tree::{Tree, TreeStack, Trees};
pub use word::{call_opaque, from_word, to_word};
pub use workspace::{Stack, Workspace};

use crate::abi::{Constant, Frame, OperandView};

/// The frame's view of an operand, with its own copy of the strides.
///
/// # Safety
/// The kernel has this operand, with `RANK` core dimensions.
#[inline(always)]
pub unsafe fn view<const RANK: usize>(
    frame: &Frame<'_>,
    operand: usize,
) -> OperandView<[isize; RANK]> {
    // SAFETY: a frame has a view for each operand, with a stride for each core dimension.
    unsafe {
        let view = frame.views.get_unchecked(operand);
        OperandView {
            ptr: view.ptr,
            step: view.step,
            strides: *view.strides.as_ptr().cast(),
            component: view.component,
            adds: view.adds,
            stored: view.stored,
            lazy: view.lazy,
        }
    }
}

/// The length of a core dimension.
#[inline(always)]
pub fn dim(frame: &Frame<'_>, dim: usize) -> u64 {
    frame.dims[dim] as u64
}

/// A polynomial in the length of the longest core dimension, with the constant term first.
#[inline]
pub fn work_at_longest(frame: &Frame<'_>, factors: [u64; 3]) -> u64 {
    let len = frame.dims.iter().max().map_or(0, |len| *len as u64);
    let horner = |work: u64, &factor: &u64| work.saturating_mul(len).saturating_add(factor);
    factors.iter().rev().fold(0, horner)
}

impl<Strides> OperandView<Strides> {
    /// The address of the element or row at this position in the frame.
    #[inline(always)]
    pub fn at<T>(self, position: usize) -> *mut T {
        self.ptr
            .cast::<T>()
            .wrapping_offset(self.step.wrapping_mul(position as isize))
    }
}

impl Constant {
    /// A constant with this value.
    ///
    /// # Safety
    /// `T` is a number, or made of numbers without padding.
    pub const unsafe fn new<T>(key: u64, value: &'static T) -> Self {
        // SAFETY: every byte of such a type is initialised.
        let bytes =
            unsafe { std::slice::from_raw_parts(std::ptr::from_ref(value).cast(), size_of::<T>()) };
        Self { key, bytes }
    }

    /// The `T` at this index, or zero beyond the end.
    ///
    /// # Safety
    /// Any bits are a valid `T`.
    #[inline(always)]
    pub const unsafe fn get<T>(self, index: usize) -> T {
        // SAFETY: the index is in range, and the bits, zero or not, are valid.
        unsafe {
            if index < self.bytes.len() / size_of::<T>() {
                self.bytes.as_ptr().cast::<T>().add(index).read_unaligned()
            } else {
                std::mem::zeroed()
            }
        }
    }
}

/// An integer constant whose type the kernel's source does not show.
pub const fn any_integer(value: i128) -> i64 {
    assert!(
        value as i64 as i128 == value,
        "a macro cannot see this constant's type, so bind it first, as in `let limit: u64 = LIMIT;`"
    );
    value as i64
}

/// The type of a function item, which no other function has.
pub fn type_of<F: 'static>(_: F) -> TypeId {
    TypeId::of::<F>()
}

/// Implemented only for a pair of one type: the function that a name means, and the prelude's.
#[diagnostic::on_unimplemented(
    message = "this is not the function of the prelude that has this name",
    label = "a kernel would run the prelude's",
    note = "to call your own `#[fused_fn]`, write its path, as in `self::relu(x)`"
)]
pub trait IsPrelude {}

#[diagnostic::do_not_recommend]
impl<F> IsPrelude for (F, F) {}

/// Compiles only if a name that a kernel calls means the prelude's function.
pub fn is_prelude(_: impl IsPrelude) {}

/// Implemented only for num-complex's type.
#[diagnostic::on_unimplemented(
    message = "a kernel takes a type named `Complex` for that of num-complex, which this is not",
    note = "mark yours with `#[fused]`, and import it under another name: `use path::Complex as MyComplex;`"
)]
pub trait IsComplex {}

#[diagnostic::do_not_recommend]
impl<T> IsComplex for num_complex::Complex<T> {}

/// Compiles only if a type that a kernel calls `Complex` is num-complex's.
pub fn is_complex<T: IsComplex>(_: Option<T>) {}

/// Implemented for no type, so that calling `reduce` on a kernel without that option gives this error.
#[diagnostic::on_unimplemented(
    message = "this kernel has no `reduce`",
    label = "in this call",
    note = "add the option, as in `#[fused_kernel(reduce)]`"
)]
pub trait ReduceOption {}

/// Implemented for no type, so that calling `vjp` on a kernel without `grad` gives this error.
#[diagnostic::on_unimplemented(
    message = "this kernel has no gradient",
    label = "in this call",
    note = "add the option, as in `#[fused_kernel(grad)]`"
)]
pub trait GradOption {}
