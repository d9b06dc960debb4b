//! Keeps a math function's results from one sweep for a later one, in the output row that the later
//! one is about to fill. That suits a CPU, where the row is in the cache; a GPU computes them again.

use crate::analysis::memory::Memory;
use crate::ir::{Access, AccessKind, Block, Context, Function, Inst, Kind, Op, Sweep, Value};
use crate::signature::{Role, Signature};

/// How many operations deep two computations are compared.
const DEPTH: u32 = 8;

/// A call whose results a later call can read from `row`.
struct Reuse {
    earlier: Value,
    earlier_index: Value,
    later: Value,
    later_index: Value,
    row: usize,
}

/// The function with results kept, if any can be.
pub(super) fn keep_results(function: &Function, signature: &Signature) -> Option<Function> {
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
                (inst.kind, inst.args) = (Kind::Load(access), vec![later_index]);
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
    /// One sweep alone must touch the row. It then fills it, since nothing zeroes it first.
    fn for_row(&self, block: &'f Block, row: usize) -> Option<Reuse> {
        let info = &self.signature.operands[row];
        let mut touching = block
            .insts
            .iter()
            .enumerate()
            .filter(|(_, inst)| inst.touches(row));
        let (at, filler) = touching.next().filter(|_| touching.next().is_none())?;
        let Kind::Sweep(later) = &filler.kind else {
            return None;
        };
        let plain = info.role == Role::Out
            && !info.optional
            && info.core.len() == 1
            && info.components() == 1;
        let whole = matches!(self.definitions[filler.args[0].index()]?.kind, Kind::Context(Context::Dim(dim)) if info.core == [dim]);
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
            let Kind::Sweep(earlier) = &inst.kind else {
                return None;
            };
            let covered = inst.args == filler.args
                || conditions
                    .iter()
                    .any(|test| self.bounds(*test, later.index, inst.args[0]));
            let mut same =
                earlier.body.insts.iter().filter(|other| {
                    other.results.len() == 1 && matches!(other.kind, Kind::Call(_))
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

    /// Whether `test` says that `index < count`.
    fn bounds(&self, test: Value, index: Value, count: Value) -> bool {
        let is_successor = |of: Value| {
            let is_one = |value: Value| {
                self.definitions[value.index()]
                    .is_some_and(|inst| matches!(inst.kind, Kind::Literal(1)))
            };
            matches!(self.definitions[count.index()], Some(Inst { kind: Kind::Op(Op::Add), args, .. }) if args[0] == of && is_one(args[1]))
        };
        match self.definitions[test.index()] {
            Some(Inst {
                kind: Kind::Op(Op::Lt),
                args,
                ..
            }) => *args == [index, count],
            Some(Inst {
                kind: Kind::Op(Op::Le),
                args,
                ..
            }) => args[0] == index && is_successor(args[1]) && self.is_checked(args[1]),
            _ => false,
        }
    }

    /// Whether the value is checked to be below another, so that adding one to it cannot wrap.
    fn is_checked(&self, value: Value) -> bool {
        let is_below = |test: Value| matches!(self.definitions[test.index()], Some(Inst { kind: Kind::Op(Op::Lt), args, .. }) if args[0] == value);
        self.function
            .body
            .insts
            .iter()
            .any(|inst| matches!(inst.kind, Kind::Check(_)) && is_below(inst.args[0]))
    }

    /// Whether every index of the sweep is in range for a row of these dimensions.
    fn stays_within(&self, sweep: &Sweep, core: &[usize]) -> bool {
        let reads_own = |inst: &Inst| {
            matches!(inst.kind, Kind::Load(access) if self.signature.operands[access.operand].core == core)
                && inst.args == [sweep.index]
        };
        !sweep
            .body
            .contains(&|inst| matches!(inst.kind, Kind::Check(_)))
            && sweep.body.insts.iter().any(reads_own)
    }

    /// Whether two values are computed alike from their sweeps' indices.
    fn same(&self, a: Value, b: Value, indices: [Value; 2], depth: u32) -> bool {
        let (Some(first), Some(second)) =
            (self.definitions[a.index()], self.definitions[b.index()])
        else {
            return [a, b] == indices;
        };
        let alike = match (&first.kind, &second.kind) {
            _ if a == b => return true,
            (Kind::Op(a), Kind::Op(b)) => a == b,
            (Kind::Call(a), Kind::Call(b)) => a.name == b.name && first.results.len() == 1,
            (Kind::Load(a), Kind::Load(b)) => {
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
            Kind::Call(_) if inst.results.len() == 1 => {
                calls.push((inst.results[0], conditions.clone()))
            }
            Kind::If(arms) => {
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
