//! The order of a signature's working memory.

use super::{Addressing, Function, InstKind, Role, Signature};

impl Signature {
    /// Drops the working memory that none of the functions touches, and moves the rest to the end,
    /// with what is [`Addressing::Local`] last. The operands before any working memory keep their positions.
    pub(crate) fn arrange_scratch(&mut self, functions: &mut [&mut Function]) {
        let is_needed = |at: &usize| {
            let mut insts = functions.iter().flat_map(|each| &each.body.insts);
            self.operands[*at].role != Role::Scratch || insts.any(|inst| inst.touches(*at))
        };
        let mut order = Vec::from_iter((0..self.operands.len()).filter(is_needed));
        order.sort_by_key(|at| {
            let info = &self.operands[*at];
            (
                info.role == Role::Scratch,
                info.addressing == Addressing::Local,
            )
        });
        self.operands = order.iter().map(|at| self.operands[*at].clone()).collect();
        for function in functions {
            function.body.edit(&mut |block| {
                for inst in &mut block.insts {
                    if let InstKind::Load(access)
                    | InstKind::Store(access)
                    | InstKind::Combine(access, _) = &mut inst.kind
                    {
                        let position = order.iter().position(|at| *at == access.operand);
                        access.operand = position.expect("an operand that is touched is kept");
                    }
                }
            });
        }
    }
}
