//! Asks the cache for memory before the loops need it.

use super::writer::{Writer, put};
use crate::signature::Role;

impl Writer<'_> {
    /// In each step of an elementwise loop. Arrays that the caches hold would only lose by it.
    pub(super) fn prefetch_inputs(&mut self) {
        let signature = &self.program.signature;
        if !signature.dims.is_empty() {
            return;
        }
        put!(self, "if reads_ahead {{");
        for (operand, info) in signature.operands.iter().enumerate() {
            if matches!(info.role, Role::In | Role::InOut) {
                put!(self, "prefetch_ahead::<_, LANES>(data{operand});");
            }
        }
        put!(self, "}}");
    }
}
