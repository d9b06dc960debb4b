//! From PTX text to a [`Program`](crate::machine::Program).

mod control;
mod convert;
mod float;
mod instruction;
mod integer;
mod link;
mod module;
mod tokens;
mod transfer;
mod types;

pub(crate) use module::Module;
