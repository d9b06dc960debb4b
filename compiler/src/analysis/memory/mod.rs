//! Memory access analysis: where some code reads and writes each operand, and at which indices.
//!
//! [`Memory`] lists the loads and stores in program order, each with the loops and branches around it.
//! Passes and back ends ask it their questions about memory, and do not walk the IR themselves.

mod coverage;
mod dependence;
mod sparse;
mod stencil;

use std::collections::BTreeMap;

pub(crate) use self::dependence::{conflicts, loop_variant};
pub(crate) use self::sparse::sparse_rows;
pub(crate) use self::stencil::{is_stencil, moving_values};
use crate::ir::{Access, AccessKind, Inst, Program, Role, Scalar, Value};

/// Whether the CPU's code can add this output to what memory holds, in place of storing it.
pub(crate) fn can_add(program: &Program, operand: usize) -> bool {
    let info = &program.signature.operands[operand];
    // A gradient's row starts as sums into zeros, so it has no load only if each element is stored once.
    let is_candidate = program.is_summed
        && info.role == Role::Out
        && info.record.is_none()
        && (info.core.is_empty() || info.gradient_of.is_some());
    is_candidate && matches!(info.scalar, Scalar::F32 | Scalar::F64) && {
        let memory = Memory::of(&program.on_cpu().body.insts);
        memory.to(operand).count() == info.components() && memory.to(operand).all(Site::writes)
    }
}

/// One instruction that reads or writes an operand.
pub(crate) struct Site<'f> {
    pub(crate) inst: &'f Inst,
    pub(crate) access: Access,
    pub(crate) kind: AccessKind,
    /// One for each core dimension.
    pub(crate) indices: &'f [Value],
    /// The loops and branches around it, outermost first, each with the number of the block that holds it.
    pub(crate) path: Vec<(&'f Inst, usize)>,
}

impl<'f> Site<'f> {
    pub(crate) fn writes(&self) -> bool {
        self.kind != AccessKind::Read
    }

    /// The loops around it, outermost first.
    pub(crate) fn loops(&self) -> impl Iterator<Item = &'f Inst> {
        let around = self.path.iter().map(|(inst, _)| *inst);
        around.filter(|inst| inst.loop_index().is_some())
    }

    /// Whether the two sites are in opposite arms of a branch.
    fn excludes(&self, other: &Self) -> bool {
        let mut steps = self.path.iter().zip(&other.path);
        steps.any(|(a, b)| std::ptr::eq(a.0, b.0) && a.1 != b.1)
    }
}

/// The sites of some instructions, at any depth, in program order.
pub(crate) struct Memory<'f> {
    pub(crate) sites: Vec<Site<'f>>,
}

impl<'f> Memory<'f> {
    pub(crate) fn of(insts: impl IntoIterator<Item = &'f Inst>) -> Self {
        let mut memory = Self { sites: Vec::new() };
        for inst in insts {
            memory.add(inst, &mut Vec::new());
        }
        memory
    }

    fn add(&mut self, inst: &'f Inst, path: &mut Vec<(&'f Inst, usize)>) {
        self.sites
            .extend(inst.access().map(|(access, kind, indices)| Site {
                inst,
                access,
                kind,
                indices,
                path: path.clone(),
            }));
        for (number, block) in inst.blocks().enumerate() {
            path.push((inst, number));
            block.insts.iter().for_each(|nested| self.add(nested, path));
            path.pop();
        }
    }

    /// The sites of one operand.
    pub(crate) fn to(&self, operand: usize) -> impl Iterator<Item = &Site<'f>> + Clone {
        (self.sites.iter()).filter(move |site| site.access.operand == operand)
    }

    pub(crate) fn has(&self, operand: usize, kind: AccessKind) -> bool {
        self.to(operand).any(|site| site.kind == kind)
    }

    pub(crate) fn writes(&self, operand: usize) -> bool {
        self.to(operand).any(Site::writes)
    }

    /// Whether two different sites can both write the same component of the operand.
    pub(crate) fn has_several_writers(&self, operand: usize) -> bool {
        let writers: Vec<_> = self.to(operand).filter(|site| site.writes()).collect();
        writers.iter().enumerate().any(|(position, later)| {
            let clashes =
                |earlier: &&Site| earlier.access == later.access && !earlier.excludes(later);
            writers[..position].iter().any(clashes)
        })
    }

    /// The indices of the loops in which one iteration may write an element of the operand that another uses.
    pub(crate) fn conflicting_loops(&self, operand: usize, literals: &[Option<u64>]) -> Vec<Value> {
        let around = self
            .to(operand)
            .filter(|site| site.writes())
            .flat_map(Site::loops);
        let mut loops: BTreeMap<_, _> = around
            .filter_map(|inst| Some((inst.loop_index()?, inst)))
            .collect();
        loops.retain(|_, inst| conflicts(inst, literals).contains(&operand));
        loops.into_keys().collect()
    }

    /// Whether a read of the operand, or a store that combines, can see an earlier write.
    pub(crate) fn reads_after_write(&self, operand: usize, literals: &[Option<u64>]) -> bool {
        let conflicting = self.conflicting_loops(operand, literals);
        let carries_write = |inst: &Inst| {
            inst.loop_index()
                .is_some_and(|index| conflicting.contains(&index))
        };
        let mut written = false;
        self.to(operand).any(|site| {
            let sees =
                site.kind != AccessKind::Write && (written || site.loops().any(carries_write));
            written |= site.writes();
            sees
        })
    }
}
