//! The primal computation: the gradient's own run of the kernel, which keeps the values that the reverse needs.

use std::collections::HashSet;

use super::{Differentiator, copy_row};
use crate::ir::{Block, Inst, InstKind, Value};
use crate::rewrite::Builder;

impl Differentiator<'_> {
    /// Copies a block so that all its values stay visible, even those inside its branches.
    pub(super) fn primal(&mut self, b: &mut Builder, block: &Block) {
        for inst in &block.insts {
            for (row, snapshot) in self.operands.snapshots(inst) {
                copy_row(b, row, snapshot);
            }
            match &inst.kind {
                InstKind::If(arms) => self.primal_branch(b, inst, arms),
                _ => self.copies.inst(b, inst),
            }
        }
    }

    /// Each value of an arm becomes a result of the branch, which is zero if the other arm is taken.
    fn primal_branch(&mut self, b: &mut Builder, inst: &Inst, arms: &[Block; 2]) {
        let condition = self.copies.get(inst.args[0]);
        let mut copies = [0, 1].map(|side| {
            b.arm(condition, side == 0, |b| {
                self.primal(b, &arms[side]);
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
