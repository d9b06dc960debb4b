//! What only tests use.

mod interpreter;

pub use interpreter::{Arguments, Executable, Finished, OpaqueHelpers, Parameter, Stop, Variant};
