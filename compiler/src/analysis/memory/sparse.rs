//! Whether a body touches only a part of a row, which its data picks.

use super::{Memory, Site, is_stencil};
use crate::ir::{Addressing, Block, Function, InstKind, Role, Signature, SystemValue, Value};

/// The rows to reach where they lie, since copying one could cost far more than the accesses to it.
///
/// Those are the caller's rows that the body indexes by data, as in `table[id]` or `value[start + k]`, and
/// that no loop walks along by its index alone. A stencil's weights count too, since its lanes share them.
pub(crate) fn sparse_rows(function: &Function, signature: &Signature) -> Vec<usize> {
    let (memory, literals) = (Memory::of(&function.body.insts), function.literals());
    let mut sources = Sources(vec![Source::Shape; function.values.len()]);
    while sources.block(&function.body) {}
    let source = |site: &Site| sources.of(site.indices);
    let is_stencil = is_stencil(function, signature);
    let is_sparse = |&operand: &usize| {
        let info = &signature.operands[operand];
        let has = |wanted| memory.to(operand).any(|site| source(site) == wanted);
        // Such a row is computed in a wider copy, so that it is rounded only once.
        let is_widened = info.narrow && memory.reads_after_write(operand, &literals);
        info.addressing == Addressing::PerRow
            && matches!(info.role, Role::In | Role::InOut)
            && (is_stencil || (has(Source::Data) && !has(Source::Loop)))
            && !is_widened
    };
    (0..signature.operands.len()).filter(is_sparse).collect()
}

/// The least predictable thing that a value is computed from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// Literals and lengths.
    Shape,
    /// The progress of a loop.
    Loop,
    Data,
}

struct Sources(Vec<Source>);

impl Sources {
    fn of(&self, values: &[Value]) -> Source {
        let each = values.iter().map(|value| self.0[value.index()]);
        each.max().unwrap_or(Source::Shape)
    }

    /// Whether that changed anything.
    fn raise(&mut self, value: Value, to: Source) -> bool {
        let rises = self.0[value.index()] < to;
        self.0[value.index()] = self.0[value.index()].max(to);
        rises
    }

    /// Whether any value's source rose.
    fn block(&mut self, block: &Block) -> bool {
        let mut changed = false;
        for inst in &block.insts {
            if let Some(index) = inst.loop_index() {
                changed |= self.raise(index, Source::Loop);
            }
            for nested in inst.blocks() {
                changed |= self.block(nested);
            }
            for (at, &result) in inst.results.iter().enumerate() {
                let source = match &inst.kind {
                    InstKind::Load(_)
                    | InstKind::Opaque(_)
                    | InstKind::SystemValue(SystemValue::Index) => Source::Data,
                    InstKind::SerialLoop(serial) => {
                        let carried = [inst.initial_state()[at], serial.next_state()[at]];
                        let state = self.of(&carried).max(Source::Loop);
                        changed |= self.raise(serial.state[at], state);
                        state.max(self.of(&[inst.trip_count(), serial.goes_on()]))
                    }
                    InstKind::If(arms) => {
                        self.of(&[inst.args[0], arms[0].yields[at], arms[1].yields[at]])
                    }
                    _ => self.of(&inst.args),
                };
                changed |= self.raise(result, source);
            }
        }
        changed
    }
}
