//! Holds one step's results back until the next step has loaded its inputs.
//!
//! Large arrays of one size tend to lie a power of two, plus a few bytes, apart. The CPU then takes a
//! load for one from the store just before it, and waits for all the arithmetic behind that store.

use super::cost;
use super::memory::{in_memory, stores_last};
use super::writer::{Writer, literal, put};
use crate::ir::{Access, Inst, Kind};
use crate::program::Program;

/// More would not stay in registers.
const MOST_HELD: usize = 4;

/// With less work than this, the wait is shorter than the delay's own branches.
const WORTH_HOLDING: u32 = 20;

/// The stores of an elementwise body that are delayed.
#[derive(Default)]
pub(super) struct Delayed<'p> {
    stores: Vec<Access>,
    /// The loads outside branches that have yet to be written.
    loads: Vec<&'p Inst>,
}

impl<'p> Delayed<'p> {
    /// None if a lane can fail, since its store is then masked.
    pub(super) fn of(program: &'p Program) -> Self {
        let insts = &program.on_cpu().body.insts;
        let is_load = |inst: &Inst| matches!(inst.kind, Kind::Load(_));
        let stores = insts.iter().filter_map(|inst| match inst.kind {
            Kind::Store(access) => Some(access),
            _ => None,
        });
        let this = Self {
            stores: stores.collect(),
            loads: insts.iter().filter(|inst| is_load(inst)).collect(),
        };
        let is_stored_again = |access: &Access| {
            let mut stores = 0;
            let same = |inst: &Inst| matches!(inst.kind, Kind::Store(to) if to == *access);
            program
                .on_cpu()
                .body
                .walk(&mut |inst| stores += usize::from(same(inst)));
            stores > 1
        };
        let suits = program.signature.dims.is_empty()
            && program.failures.is_empty()
            && !this.loads.is_empty()
            && cost::of(program.on_cpu(), &program.on_cpu().body, false)[0] >= WORTH_HOLDING
            && this.stores.len() <= MOST_HELD
            && !this.stores.iter().any(is_stored_again)
            && stores_last(&program.on_cpu().body);
        if suits { this } else { Self::default() }
    }

    /// The variable that holds what is stored there, if that is delayed.
    pub(super) fn holder(&self, access: Access) -> Option<String> {
        let number = self.stores.iter().position(|own| *own == access)?;
        Some(format!("held{number}"))
    }
}

impl<'p> Writer<'p> {
    /// Before the loop.
    pub(super) fn declare_held(&mut self) {
        for (number, access) in self.delayed.stores.clone().into_iter().enumerate() {
            let ty = in_memory(self.program.signature.operands[access.operand].scalar).register();
            put!(
                self,
                "let mut held{number} = splat_{ty}({});",
                literal(0, ty)
            );
        }
    }

    /// After the last load, stores the results of the step before.
    pub(super) fn release_after(&mut self, inst: &'p Inst) {
        let loads = &mut self.delayed.loads;
        let Some(position) = loads.iter().position(|load| std::ptr::eq(*load, inst)) else {
            return;
        };
        loads.swap_remove(position);
        if loads.is_empty() {
            self.release_held();
        }
    }

    /// Leaves it to the caller to say when a step has loaded its inputs, if it has any.
    pub(super) fn delay_only_if(&mut self, has_loads: bool) {
        self.delayed.loads.clear();
        self.delayed.stores.retain(|_| has_loads);
    }

    /// Stores the results of the step before.
    pub(super) fn release_held(&mut self) {
        put!(self, "if at != 0 {{");
        for (number, access) in self.delayed.stores.clone().into_iter().enumerate() {
            let stored = in_memory(self.program.signature.operands[access.operand].scalar);
            let pointer = Self::pointer(access);
            put!(
                self,
                "store_{stored}({pointer}.wrapping_sub(LANES), LANES, held{number});"
            );
        }
        put!(self, "}}");
    }
}
