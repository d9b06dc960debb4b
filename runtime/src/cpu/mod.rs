//! Runs calls on the CPU.

mod backends;
mod buffer;

pub use backends::{Cpu, Parallel, Reference, Serial, Threads};
pub use buffer::Buffer;

use crate::backend::HostMemory;
use crate::call::Call;
use crate::error::Error;

fn launch(_: &Cpu<'_>, call: &mut Call<'_, '_, HostMemory>) -> Result<Vec<Buffer>, Error> {
    crate::shape::bind(call)?;
    Err(Error::Argument(
        "the CPU launcher is not connected".to_owned(),
    ))
}
