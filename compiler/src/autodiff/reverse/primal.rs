//! The primal computation: the gradient's own run of the kernel, which keeps the values that the reverse needs.

use std::collections::HashSet;

use super::Differentiator;
use crate::ir::{Block, Inst, InstKind, Scalar, Value};
use crate::rewrite::Builder;

impl Differentiator<'_> {
    /// Copies a block that is going to be reversed.
    pub(super) fn primal(&mut self, b: &mut Builder, block: &Block) {
        self.primal_values(b, block, true);
    }

    /// Copies a block so that all its values stay visible, even those inside its branches. If it is
    /// `reversed` later, the rows that its loops carry are saved as each loop finds them.
    pub(super) fn primal_values(&mut self, b: &mut Builder, block: &Block, reversed: bool) {
        for inst in &block.insts {
            if let Some(storage) = self.loops.storage(inst).filter(|_| reversed) {
                let first = b.integer(0, Scalar::Usize);
                storage.copy_rows(b, first, false);
            }
            match &inst.kind {
                InstKind::If(arms) => self.primal_branch(b, inst, arms, reversed),
                _ => self.copies.inst(b, inst),
            }
        }
    }

    /// Each value of an arm becomes a result of the branch, which is zero if the other arm is taken.
    fn primal_branch(&mut self, b: &mut Builder, inst: &Inst, arms: &[Block; 2], reversed: bool) {
        let condition = self.copies.get(inst.args[0]);
        let mut copies = [0, 1].map(|side| {
            b.arm(condition, side == 0, |b| {
                self.primal_values(b, &arms[side], reversed);
                self.copies.all(&arms[side].yields)
            })
        });
        let mut originals = inst.results.clone();
        for side in [0, 1] {
            let inner: HashSet<_> = copies[side]
                .insts
                .iter()
                .flat_map(|inst| inst.results.clone())
                .collect();
            for original in outside_loops(&arms[side]) {
                let copy = self.copies.get(original);
                if inner.contains(&copy) {
                    copies[side].yields.push(copy);
                    copies[1 - side].yields.push(b.literal(0, b.ty(copy)));
                    originals.push(original);
                }
            }
        }
        self.copies.define(&originals, &b.join(condition, copies));
    }
}

/// The values that the block defines outside its loops.
fn outside_loops(block: &Block) -> Vec<Value> {
    let of = |inst: &Inst| match &inst.kind {
        InstKind::If(arms) => [
            inst.results.clone(),
            outside_loops(&arms[0]),
            outside_loops(&arms[1]),
        ]
        .concat(),
        _ => inst.results.clone(),
    };
    block.insts.iter().flat_map(of).collect()
}
