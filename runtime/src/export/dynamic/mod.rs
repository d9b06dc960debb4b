//! Calls whose types are known only at run time, as those on another library's tensors are.
//!
//! [`Variant::choose`] finds the code for the arguments' types. [`Invocation`] then checks all that
//! Rust's types would have proved, gives the results' shapes for the library to allocate, and runs the call.

mod array;
mod invocation;
mod number;
mod variant;

pub(crate) use self::array::Array;
pub(crate) use self::invocation::{Invocation, Value};
pub(crate) use self::number::Number;
pub(crate) use self::variant::{Given, Variant, field_count};
