//! Chooses the interleave factor: how many registers make one vector.
//!
//! More registers hide more latency, until they spill.
//!
//! ```text
//! width 1:  t0 = x0 * x0;                y0 = t0 + c;
//! width 2:  t0 = x0 * x0; t1 = x1 * x1;  y0 = t0 + c; y1 = t1 + c;
//! ```

use super::Scheduler;
use crate::analysis::cost::register_pressure;
use crate::ir::{Inst, InstKind, Scalar};

/// Past this many vector instructions, interleaving costs more build time than it is worth.
const LARGE: usize = 1500;

impl Scheduler<'_, '_> {
    /// The widths on AVX-512, on AVX2 and on the baseline.
    pub(super) fn widths(&self) -> [u32; 3] {
        let (body, uniformity) = (&self.function.body, &self.uniformity);
        let is_vector = |inst: &&Inst| inst.results.iter().any(|value| uniformity.varies(*value));
        let diverges = |inst: &Inst| matches!(&inst.kind, InstKind::SerialLoop(serial) if uniformity.diverges(serial, inst.trip_count()));
        match register_pressure(self.function, uniformity) {
            _ if body.flatten().into_iter().filter(is_vector).count() > LARGE => [1, 1, 1],
            // In a divergent loop, the slowest lane keeps all the others waiting.
            ..=12 if body.contains(&diverges) || self.has_doubles() => [2, 2, 2],
            ..=12 => [4, 2, 2],
            13..=32 => [2, 1, 1],
            _ => [1, 1, 1],
        }
    }

    /// The width that keeps two registers of the body's floats in flight.
    pub(super) fn width_for_latency(&self) -> u32 {
        if self.has_doubles() { 1 } else { 2 }
    }

    /// Whether there are vectors of `f64`, which take two registers where those of `f32` take one.
    fn has_doubles(&self) -> bool {
        let is_double =
            |value| self.uniformity.varies(value) && self.function.ty(value) == Scalar::F64;
        let gives_double = |inst: &Inst| inst.results.iter().copied().any(is_double);
        self.function.body.contains(&gives_double)
    }
}
