//! Multi-level checkpointing: finds the state of each block of a scan, from the last block to the first.
//!
//! Block numbers are written in a radix that is chosen at run time, as large as the checkpoints allow.
//! The checkpoint of a block has the slot that its lowest nonzero digit and that digit's place select.
//! In radix 10, when block 352 is reversed, the slots hold blocks 0, 100, 200, 300, 310 to 350, 351 and 352.
//! After block 350, the loop runs again from block 340, and so saves blocks 341 to 349.
//!
//! So each digit costs one more run of the loop. Every position follows from the number of iterations
//! by arithmetic, and is the same in all lanes if that number is.

use super::Differentiator;
use super::loops::Reversed;
use super::operands::Replay;
use super::storage::Storage;
use crate::autodiff::only_if;
use crate::ir::{
    Access, Function, Inst, InstKind, IrLevel, Op, Scalar, SerialLoop, SystemValue, Value,
};
use crate::rewrite::{Builder, Simplify, inline, rows};

/// The numbering of one run's blocks. The last block is full, and the first may be short.
#[derive(Clone, Copy)]
pub(super) struct Blocks {
    count: Value,
    /// The bits in one digit of a block's number.
    digit_bits: Value,
}

impl Blocks {
    pub(super) fn new(b: &mut Builder, storage: &Storage, iterations: Value) -> Self {
        let padded = b.op_with(Op::Add, iterations, i128::from(storage.block) - 1);
        let count = b.op_with(Op::Div, padded, storage.block.into());
        let mut digit_bits = b.integer(1, Scalar::Usize);
        for bits in 2..=storage.slots.ilog2() {
            let digits = (storage.slots - 1) / ((1 << bits) - 1);
            let most = 1 << (digits * u64::from(bits)).min(62);
            let (fits, bits) = (
                b.op_with(Op::Le, count, most),
                b.integer(bits.into(), Scalar::Usize),
            );
            digit_bits = b.select(fits, bits, digit_bits);
        }
        Self { count, digit_bits }
    }

    /// The place of a positive number's lowest nonzero digit, in digits and in bits.
    fn lowest_digit(self, b: &mut Builder, number: Value) -> [Value; 2] {
        let (below, others) = (b.op_with(Op::Sub, number, 1), b.op(Op::Not, &[number]));
        let zeros = b.op(Op::And, &[below, others]);
        let zeros = b.op(Op::CountOnes, &[zeros]);
        let zeros = b.op_with(Op::And, zeros, 63);
        let place = b.op(Op::Div, &[zeros, self.digit_bits]);
        [place, b.op(Op::Mul, &[place, self.digit_bits])]
    }

    /// The slot of a block's checkpoint. After billions of blocks it is beyond the last, and there is none.
    fn slot(self, b: &mut Builder, block: Value) -> Value {
        let ([place, shift], one) = (self.lowest_digit(b, block), b.integer(1, Scalar::Usize));
        let radix = b.op(Op::Shl, &[one, self.digit_bits]);
        let (greatest, shifted) = (b.op_with(Op::Sub, radix, 1), b.op(Op::Shr, &[block, shift]));
        let (digit, before) = (
            b.op(Op::And, &[shifted, greatest]),
            b.op(Op::Mul, &[place, greatest]),
        );
        b.op(Op::Add, &[before, digit])
    }

    /// The latest block before `reversed`, which has just been reversed, that has a checkpoint; and its slot.
    fn latest_before(self, b: &mut Builder, storage: &Storage, reversed: Value) -> [Value; 2] {
        let [zero, one] = [0, 1].map(|number| b.integer(number, Scalar::Usize));
        let shift = self.lowest_digit(b, reversed)[1];
        let unit = b.op(Op::Shl, &[one, shift]);
        let block = b.op(Op::Sub, &[reversed, unit]);
        let slot = self.slot(b, block);
        let tests = [
            b.op_with(Op::Ne, block, 0),
            b.op_with(Op::Lt, slot, storage.slots.into()),
        ];
        let is_saved = b.op(Op::And, &tests);
        [block, slot].map(|value| b.select(is_saved, value, zero))
    }

    /// Whether a block's checkpoint is still in its slot once the loop has run on to `target`.
    /// That is so if their higher digits agree.
    fn lasts_until(self, b: &mut Builder, block: Value, target: Value) -> Value {
        let shift = self.lowest_digit(b, block)[1];
        let differences = b.op(Op::Xor, &[block, target]);
        let higher = b.op(Op::Shr, &[differences, shift]);
        let higher = b.op(Op::Shr, &[higher, self.digit_bits]);
        b.op_with(Op::Eq, higher, 0)
    }
}

impl Storage {
    /// Copies the carried rows to a checkpoint, or from it if `restores`.
    pub(super) fn copy_rows(&self, b: &mut Builder, slot: Value, restores: bool) {
        for &(row, checkpoints) in &self.rows {
            let (info, mut function) = (&b.signature.operands[row], Function::default());
            let len = InstKind::SystemValue(SystemValue::Dim(info.core[0]));
            let len = b.value(&len, &[], Scalar::Usize);
            let (start, offset) = (
                b.op(Op::Mul, &[slot, len]),
                function.new_value(Scalar::Usize),
            );
            let copy = |f: &mut Function, insts: &mut Vec<Inst>, at: &[Value], component| {
                let first = f.emit(
                    insts,
                    InstKind::Op(Op::Add),
                    &[at[0], offset],
                    Scalar::Usize,
                );
                let shifted = [&[first], &at[1..]].concat();
                let mut ends = [(row, at), (checkpoints, &shifted[..])];
                ends.rotate_left(restores.into());
                let [from, to] = ends.map(|(operand, at)| (Access { operand, component }, at));
                let value = f.emit(
                    insts,
                    InstKind::Load(from.0),
                    from.1,
                    info.scalar_of(component),
                );
                insts.push(Inst::store(to.0, to.1, value));
            };
            function.body.insts =
                rows::for_each_element(&mut function, b.signature, row, IrLevel::High, copy);
            function.params.push(offset);
            inline(b, &function, &[start], &Simplify);
        }
    }

    pub(super) fn save_state(&self, b: &mut Builder, slot: Value, state: &[Value]) {
        for (saved, value) in self.state.iter().zip(state) {
            saved.store(b, slot, *value);
        }
    }
}

/// Adds a loop that runs to its end. `body` gets the index and the state, and gives the next state.
fn counted_loop(
    b: &mut Builder,
    count: Value,
    initial: &[Value],
    body: impl FnOnce(&mut Builder, Value, &[Value]) -> Vec<Value>,
) -> Vec<Value> {
    let state = Vec::from_iter(initial.iter().map(|value| b.fresh(b.ty(*value))));
    let (index, body) = b.loop_body(count, |b, index| {
        [vec![b.boolean(true)], body(b, index, &state)].concat()
    });
    b.push_loop(SerialLoop::new(index, state, body), count, initial)
}

impl Differentiator<'_> {
    /// Prepares the block that `later` blocks follow, all of which have been reversed. That fills the
    /// trace. Without one, it sets the carried rows and gives the block's state.
    pub(super) fn rewind(
        &mut self,
        b: &mut Builder,
        reversed: Reversed,
        (storage, blocks): (&Storage, Blocks),
        later: Value,
    ) -> Vec<Value> {
        let zero = b.integer(0, Scalar::Usize);
        let next = b.op(Op::Sub, &[blocks.count, later]);
        let target = b.op_with(Op::Sub, next, 1);
        let is_first = b.op_with(Op::Eq, later, 0);
        let start = b.branch(is_first, &mut |b, is_first| match is_first {
            true => vec![zero; 2],
            false => blocks.latest_before(b, storage, next).to_vec(),
        });
        let (first, slot) = (start[0], start[1]);
        storage.copy_rows(b, slot, true);
        let state = Vec::from_iter(storage.state.iter().map(|saved| saved.load(b, slot)));
        let runs = b.op(
            Op::Sub,
            &[if storage.block == 1 { target } else { next }, first],
        );
        counted_loop(b, runs, &state, |b, done, state| {
            let block = b.op(Op::Add, &[done, first]);
            let following = b.op_with(Op::Add, block, 1);
            let state = if storage.block == 1 {
                self.advance(b, reversed, block, state)
            } else {
                let rest = b.op(Op::Sub, &[blocks.count, following]);
                let rest = b.op_with(Op::Mul, rest, storage.block.into());
                let (end, len) = (
                    b.op(Op::Sub, &[reversed.count, rest]),
                    b.integer(storage.block.into(), Scalar::Usize),
                );
                let len = b.op(Op::Min, &[end, len]);
                let range = [b.op(Op::Sub, &[end, len]), len];
                let is_target = b.op(Op::Eq, &[block, target]);
                self.run_block(b, reversed, storage, range, state, is_target)
            };
            let is_early = b.op(Op::Lt, &[block, target]);
            only_if(b, is_early, &mut |b| {
                let slot = blocks.slot(b, following);
                let fits = b.op_with(Op::Lt, slot, storage.slots.into());
                let lasts = blocks.lasts_until(b, following, target);
                let saves = b.op(Op::And, &[fits, lasts]);
                only_if(b, saves, &mut |b| {
                    storage.save_state(b, slot, &state);
                    storage.copy_rows(b, slot, false);
                });
            });
            state
        })
    }

    /// Runs `len` iterations from number `start`, and gives the state after them. It fills the trace if `traces` holds.
    pub(super) fn run_block(
        &mut self,
        b: &mut Builder,
        reversed: Reversed,
        storage: &Storage,
        [start, len]: [Value; 2],
        state: &[Value],
        traces: Value,
    ) -> Vec<Value> {
        counted_loop(b, len, state, |b, at, state| {
            let iteration = b.op(Op::Add, &[at, start]);
            let next = self.advance(b, reversed, iteration, state);
            only_if(b, traces, &mut |b| {
                for (value, saved) in &storage.trace {
                    saved.store(b, at, self.copies.get(*value));
                }
            });
            next
        })
    }

    /// Runs one iteration, with its writes to the carried rows, and gives the next state.
    fn advance(
        &mut self,
        b: &mut Builder,
        Reversed { serial, plan, .. }: Reversed,
        iteration: Value,
        state: &[Value],
    ) -> Vec<Value> {
        self.copies.define(&[serial.index], &[iteration]);
        self.copies.define(&serial.state, state);
        let replay = Replay {
            depth: plan.depth + 1,
            writes: plan.carried_rows.clone(),
            ..Replay::default()
        };
        // The state is read at every iteration here, so its terms must not be regrouped.
        let mut body = serial.body.clone();
        for inst in &mut body.insts {
            if let InstKind::ReassocOp(reducer) = inst.kind {
                inst.kind = InstKind::Op(reducer.op());
            }
        }
        self.replaying(replay, |this| this.primal_values(b, &body, false));
        self.copies.all(serial.next_state())
    }
}
