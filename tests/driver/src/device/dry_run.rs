//! Describes work instead of doing it, so that a model of the GPU can follow calls of any size.

use super::{Device, Work};
use crate::error::Result;
use crate::machine::{append_line, counts_file};

impl Device {
    pub(super) fn describe(&mut self, work: &Work) -> Result {
        let fields = match work {
            Work::Launch(launch) => format!(
                r#""entry": "{}", "grid": {:?}, "block": {:?}, "shared_bytes": {}, "parameters": {:?}"#,
                launch.program.name,
                launch.grid,
                launch.block,
                launch.dynamic_shared,
                launch.parameters
            ),
            Work::Allocate(address) => {
                format!(
                    r#""allocate": {address}, "bytes": {}"#,
                    self.heap.size_of(*address)?
                )
            }
            Work::Fill { to, pattern, count } => {
                format!(r#""fill": {to}, "pattern": {pattern:?}, "count": {count}"#)
            }
            Work::Upload(to, bytes) => format!(r#""fill": {to}, "pattern": {bytes:?}, "count": 1"#),
            _ => return Ok(()),
        };
        counts_file().map_or(Ok(()), |file| append_line(&file, &fields))
    }
}
