//! The interface between generated code and the runtime. It imports nothing else of this crate.
//!
//! The macro describes each kernel in a static [`Kernel`]. The runtime calls its CPU code, a
//! [`Body`], with a [`Frame`].

mod cuda;
mod dim;
mod dtype;
mod frame;
mod group_loop;
mod interval;
mod item;
mod kernel;
mod lazy;
mod operand;
mod profile;

pub use self::{
    cuda::*, dim::*, dtype::*, frame::*, group_loop::*, interval::*, item::*, kernel::*, lazy::*,
    operand::*, profile::*,
};
