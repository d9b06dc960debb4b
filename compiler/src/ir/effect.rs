//! What an instruction does besides computing its results.

use super::{Access, Inst, InstKind, Value};

/// The effect of an instruction itself. A branch or loop has those of the instructions inside it too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    /// Its results depend on its arguments alone, and it may run with any arguments.
    Pure,
    /// It reads an operand or a constant array, so its indices must be in range.
    Reads,
    Writes,
    /// It may abandon the element or row, so what follows it may rely on its condition.
    Fails,
    /// It calls the user's own code, which may do anything.
    Unknown,
}

/// How an instruction uses an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AccessKind {
    Read,
    Write,
    Combine,
}

impl Inst {
    pub(crate) fn effect(&self) -> Effect {
        match &self.kind {
            InstKind::Load(_) | InstKind::LoadConst(_) => Effect::Reads,
            InstKind::Store(_) | InstKind::Combine(..) => Effect::Writes,
            InstKind::Check(_) | InstKind::Assume => Effect::Fails,
            InstKind::Call(call) if call.can_fail => Effect::Fails,
            InstKind::Opaque(_) => Effect::Unknown,
            _ => Effect::Pure,
        }
    }

    /// Whether the instruction itself matters even when its results are unused.
    pub(crate) fn has_side_effect(&self) -> bool {
        self.effect() >= Effect::Writes
    }

    /// What a load or store accesses, how, and at which indices.
    pub(crate) fn access(&self) -> Option<(Access, AccessKind, &[Value])> {
        let (access, kind, values) = match self.kind {
            InstKind::Load(access) => (access, AccessKind::Read, 0),
            InstKind::Store(access) => (access, AccessKind::Write, 1),
            InstKind::Combine(access, _) => (access, AccessKind::Combine, 1),
            _ => return None,
        };
        Some((access, kind, &self.args[..self.args.len() - values]))
    }

    /// Whether this instruction, or any nested in it, writes this component of any element.
    pub(crate) fn writes(&self, access: Access) -> bool {
        self.contains(&|inst| matches!(inst.kind, InstKind::Store(to) | InstKind::Combine(to, _) if to == access))
    }

    /// Whether this instruction, or any nested in it, reads or writes the operand.
    pub(crate) fn touches(&self, operand: usize) -> bool {
        self.contains(&|inst| {
            inst.access()
                .is_some_and(|(access, ..)| access.operand == operand)
        })
    }
}
