//! Calls whose types are known only at run time, as those on another library's tensors are.
//!
//! [`Variant::choose`] finds the code for the arguments' types. [`Invocation`] then checks all that
//! Rust's types would have proved, gives the results' shapes for the library to allocate, and runs the call.
//! candle allocates and locks in its own way, so it uses only the variants and the [`Value`]s.

mod array;
mod invocation;
mod number;
mod value;
mod variant;

pub(crate) use self::array::Array;
pub(crate) use self::invocation::Invocation;
pub(crate) use self::number::Number;
pub(crate) use self::value::{Overlap, Passed, Value};
pub(crate) use self::variant::{Given, Variant, field_count};
