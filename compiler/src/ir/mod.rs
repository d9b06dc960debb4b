//! The intermediate representation (IR): typed SSA over scalars, with structured control flow.
//!
//! A [`Function`] computes one element, or one row. This is `y[i] = x[i] / total`, after the front end:
//!
//! ```text
//! %0: usize = len n
//! loop [%1; ] %0 {             // the index, the loop's state (none), and the trip count
//!     %2: f32 = load x %1
//!     %3: f32 = div %2, total%4
//!     store y %1, %3
//!     yield %5                 // whether to go on, and then the next state
//! }
//! ```
//!
//! Tuples, small arrays, complex numbers, closures and helpers are gone by then, and so are `break`
//! and `return`: a block always runs to its end, unless a check fails. A value is defined once, and is
//! visible in the rest of its block, nested blocks included. Memory is reached only through the operands
//! of a [`Signature`], one scalar at a time. `verify.rs` checks these rules, and those of each instruction.

mod dim;
mod effect;
mod function;
mod inst;
mod op;
mod print;
mod program;
mod record;
mod scalar;
mod scratch;
mod signature;
#[cfg(any(test, feature = "testing"))]
mod verify;

pub(crate) use dim::{Dim, DimExpr};
pub(crate) use effect::{AccessKind, Effect};
pub(crate) use function::*;
pub(crate) use inst::*;
pub(crate) use op::{Op, Reducer};
pub(crate) use print::Listing;
pub(crate) use program::*;
pub(crate) use record::{Record, RecordField};
pub(crate) use scalar::Scalar;
pub(crate) use signature::*;
#[cfg(feature = "testing")]
pub(crate) use verify::verify;

/// How far a function has been taken towards the back ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum IrLevel {
    /// Any instruction and any type may occur.
    High,
    /// Only the types and instructions of the back ends remain.
    Legal,
}

impl IrLevel {
    /// The type that a value of source type `ty` has at this level.
    pub(crate) fn value_type(self, ty: Scalar) -> Scalar {
        if self == Self::Legal {
            ty.register()
        } else {
            ty
        }
    }
}
