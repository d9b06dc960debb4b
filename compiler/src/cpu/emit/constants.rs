//! Prints reads of named constants.

use super::Emitter;
use super::addresses::in_memory;
use crate::ir::{Scalar, Value};

impl Emitter<'_> {
    /// A named constant's expression, and the type of its scalars in memory.
    fn named(self, number: usize) -> (String, Scalar) {
        let stored = in_memory(self.schedule.program.constants[number].scalar);
        (format!("CONSTANTS_{}[{number}]", self.variant), stored)
    }

    pub(super) fn constant(self, number: usize, result: Value) -> String {
        let (constant, stored) = self.named(number);
        self.widened(format!("const {{ {constant}.get::<{stored}>(0) }}"), result)
    }

    pub(super) fn table(self, number: usize, index: Value, result: Value) -> String {
        let ((table, stored), indices) = (self.named(number), self.vector(index));
        let len = self.schedule.program.constants[number]
            .len
            .unwrap_or_default();
        let loaded = if !self.varies(index) {
            format!(
                "const {{ {table} }}.get::<{stored}>({} as usize)",
                self.name(index)
            )
        } else if self.schedule.register_tables[number] {
            format!(
                "lookup_{stored}(&const {{ {table}.get::<[{stored}; {len}]>(0) }}, cast_u64_u32({indices}))"
            )
        } else {
            let active = self.active("m32");
            format!(
                "gather_{stored}(const {{ {table} }}.bytes.as_ptr().cast(), {indices}, {active})"
            )
        };
        self.widened(loaded, result)
    }
}
