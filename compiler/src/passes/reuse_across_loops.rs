//! Saves a math function's results in one loop for a later loop, in the output row that the later one
//! is about to fill. That suits a CPU, where the row is in the cache. A GPU computes them again.
//!
//! ```text
//! s = parallel [i] n { yield exp x[i] }               s = parallel [i] n { e = exp x[i]; store y i, e; yield e }
//! parallel [j] n { store y j, exp x[j] / s }    =>    parallel [j] n { e = load y j; store y j, e / s }
//! ```

use crate::analysis::memory::Memory;
use crate::ir::{
    Access, AccessKind, Block, Function, Inst, InstKind, Op, ParallelLoop, Role, Signature,
    SystemValue, Value,
};

/// How many operations deep two computations are compared.
const DEPTH: u32 = 8;

/// The results of two equal calls, each with its loop's index. The later can read the earlier's from `row`.
struct Reuse {
    earlier: Value,
    earlier_index: Value,
    later: Value,
    later_index: Value,
    row: usize,
}

/// `None` if no result can be reused.
pub(super) fn reuse_across_loops(function: &Function, signature: &Signature) -> Option<Function> {
    let finder = Finder {
        function,
        signature,
        definitions: function.definitions(),
    };
    let reuses: Vec<_> = (0..signature.operands.len())
        .filter_map(|row| finder.for_row(&function.body, row))
        .collect();
    let mut function = (!reuses.is_empty()).then(|| function.clone())?;
    for Reuse {
        earlier,
        earlier_index,
        later,
        later_index,
        row,
    } in reuses
    {
        let access = Access {
            operand: row,
            component: 0,
        };
        function.body.edit(&mut |block| {
            if let Some(at) = block
                .insts
                .iter()
                .position(|inst| inst.results == [earlier])
            {
                block
                    .insts
                    .insert(at + 1, Inst::store(access, &[earlier_index], earlier));
            }
            if let Some(inst) = block.insts.iter_mut().find(|inst| inst.results == [later]) {
                (inst.kind, inst.args) = (InstKind::Load(access), vec![later_index]);
            }
        });
    }
    Some(function)
}

struct Finder<'f> {
    function: &'f Function,
    signature: &'f Signature,
    definitions: Vec<Option<&'f Inst>>,
}

impl<'f> Finder<'f> {
    /// One loop alone must touch the row. It then fills it, since nothing zeroes it first.
    fn for_row(&self, block: &'f Block, row: usize) -> Option<Reuse> {
        let info = &self.signature.operands[row];
        let mut touching = block
            .insts
            .iter()
            .enumerate()
            .filter(|(_, inst)| inst.touches(row));
        let (at, filler) = touching.next().filter(|_| touching.next().is_none())?;
        let InstKind::ParallelLoop(later) = &filler.kind else {
            return None;
        };
        let plain = info.role == Role::Out
            && !info.optional
            && info.core.len() == 1
            && info.components() == 1;
        let whole = matches!(self.definitions[filler.args[0].index()]?.kind, InstKind::SystemValue(SystemValue::Dim(dim)) if info.core == [dim]);
        if !plain
            || !whole
            || Memory::of([filler])
                .to(row)
                .any(|site| site.kind != AccessKind::Write)
        {
            return None;
        }
        let mut calls = Vec::new();
        calls_before_store(&later.body, row, &mut Vec::new(), &mut calls);
        let candidates = calls
            .iter()
            .rev()
            .filter(|(call, _)| self.function.ty(*call) == info.scalar);
        let mut pairs = candidates.flat_map(|call| {
            block.insts[..at]
                .iter()
                .rev()
                .map(move |earlier| (call, earlier))
        });
        pairs.find_map(|((call, conditions), inst)| {
            let InstKind::ParallelLoop(earlier) = &inst.kind else {
                return None;
            };
            let covered = inst.args == filler.args
                || conditions
                    .iter()
                    .any(|test| self.bounds(*test, later.index, inst.args[0]));
            let mut same = earlier.body.insts.iter().filter(|other| {
                other.results.len() == 1 && matches!(other.kind, InstKind::Call(_))
            });
            let twin = same.find(|other| {
                self.same(other.results[0], *call, [earlier.index, later.index], DEPTH)
            })?;
            let reuse = Reuse {
                earlier: twin.results[0],
                earlier_index: earlier.index,
                later: *call,
                later_index: later.index,
                row,
            };
            (covered && self.stays_within(earlier, &info.core)).then_some(reuse)
        })
    }

    /// The arguments of a value that is the result of `op`.
    fn args_of(&self, value: Value, op: Op) -> Option<&[Value]> {
        let inst = self.definitions[value.index()]?;
        matches!(inst.kind, InstKind::Op(defining) if defining == op).then_some(&inst.args)
    }

    /// Whether `test` says that `index < count`.
    fn bounds(&self, test: Value, index: Value, count: Value) -> bool {
        // `index <= last` says so too if `count` is `last + 1`, and a check of `last` shows that this cannot wrap.
        let is_last = |last: Value| {
            let is_one = |value: Value| {
                self.definitions[value.index()]
                    .is_some_and(|inst| matches!(inst.kind, InstKind::Literal(1)))
            };
            let checks = |inst: &Inst| {
                matches!(inst.kind, InstKind::Check(_))
                    && self
                        .args_of(inst.args[0], Op::Lt)
                        .is_some_and(|args| args[0] == last)
            };
            self.args_of(count, Op::Add)
                .is_some_and(|args| args[0] == last && is_one(args[1]))
                && self.function.body.insts.iter().any(checks)
        };
        self.args_of(test, Op::Lt) == Some(&[index, count])
            || self
                .args_of(test, Op::Le)
                .is_some_and(|args| args[0] == index && is_last(args[1]))
    }

    /// Whether every index of the loop is in range for a row of these dimensions.
    fn stays_within(&self, parallel: &ParallelLoop, core: &[usize]) -> bool {
        let reads_own = |inst: &Inst| {
            matches!(inst.kind, InstKind::Load(access) if self.signature.operands[access.operand].core == core)
                && inst.args == [parallel.index]
        };
        !parallel
            .body
            .contains(&|inst| matches!(inst.kind, InstKind::Check(_)))
            && parallel.body.insts.iter().any(reads_own)
    }

    /// Whether two values are computed alike from their loops' indices.
    fn same(&self, a: Value, b: Value, indices: [Value; 2], depth: u32) -> bool {
        let (Some(first), Some(second)) =
            (self.definitions[a.index()], self.definitions[b.index()])
        else {
            return [a, b] == indices;
        };
        let alike = match (&first.kind, &second.kind) {
            _ if a == b => return true,
            (InstKind::Op(a), InstKind::Op(b)) => a == b,
            (InstKind::Call(a), InstKind::Call(b)) => a.name == b.name && first.results.len() == 1,
            (InstKind::Load(a), InstKind::Load(b)) => {
                a == b && self.signature.operands[a.operand].role == Role::In
            }
            _ => false,
        };
        let mut args = first.args.iter().zip(&second.args);
        alike
            && depth > 0
            && self.function.ty(a) == self.function.ty(b)
            && args.all(|(a, b)| self.same(*a, *b, indices, depth - 1))
    }
}

/// The calls that come before any store to the row, each with the conditions under which it runs.
fn calls_before_store(
    block: &Block,
    row: usize,
    conditions: &mut Vec<Value>,
    calls: &mut Vec<(Value, Vec<Value>)>,
) {
    for inst in &block.insts {
        match &inst.kind {
            InstKind::Call(_) if inst.results.len() == 1 => {
                calls.push((inst.results[0], conditions.clone()))
            }
            InstKind::If(arms) => {
                conditions.push(inst.args[0]);
                calls_before_store(&arms[0], row, conditions, calls);
                conditions.pop();
                calls_before_store(&arms[1], row, conditions, calls);
            }
            _ => {}
        }
        if inst.touches(row) {
            return;
        }
    }
}
