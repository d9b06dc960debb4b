//! Vectorises the loops that keep the item with the best key, such as `max_by`'s.
//!
//! Parallel loops find the greatest key in each block of the row, and then the winner's index in the best
//! block alone. The original body runs once, on that item, so it settles whatever else the state holds.
//! The serial loop stays for short rows, and for those in which a NaN matters. On a GPU the whole row is one
//! block, whatever its length, since only loops that are in no other can be split among groups of threads.
//!
//! ```text
//!                                        top, block = loop over blocks {
//! b, at = loop [i; b, at] n, b0, 0 {         m = parallel [i] [max] { yield rank(load x i) }  ..
//!     v = load x i                       }
//!     better = lt b, v           =>      i = parallel [i] [min] { yield select rank(load x i) == top, i, MAX }
//!     yield true,                        b, at = if top is a number's rank {
//!         select better, v, b                v = load x i  ..  yield select better, v, b0  ..
//!         select better, i, at           } else { the serial loop }
//! }
//! ```

use rustc_hash::FxHashMap;

use crate::analysis::selection::{Selection, selection};
use crate::ir::{
    Block, Function, Inst, InstKind, Op, ParallelLoop, Reducer, Scalar, SerialLoop, Signature,
    Value,
};
use crate::rewrite::{Builder, Rewrite, Rewriter, evaluate, rewrite};

/// A loop of fewer iterations stays serial.
const SHORT: i128 = 128;
/// A long row has this many blocks, so searching one again adds little, and each may still get threads.
const BLOCKS: i128 = 32;
/// The least and the most iterations in a block. Its indices fit in a `u32`.
const BLOCK_SIZES: [i128; 2] = [1 << 10, 1 << 24];

/// What one parallel loop searches.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Blocks,
    WholeRow,
}

struct VectorizeSelections(FxHashMap<Value, Selection>, Extent);

pub(super) fn applies(function: &Function) -> bool {
    !selections(function).is_empty()
}

pub(super) fn vectorize_selections(
    function: Function,
    signature: &Signature,
    extent: Extent,
) -> Function {
    let rule = VectorizeSelections(selections(&function), extent);
    match rule.0.is_empty() {
        true => function,
        false => rewrite(&function, signature, &rule),
    }
}

/// The selections, by their loops' indices.
fn selections(function: &Function) -> FxHashMap<Value, Selection> {
    let (literals, mut loops) = (function.literals(), Vec::new());
    without_lanes(&function.body, &mut loops);
    let plan = |(inst, serial): (&Inst, &SerialLoop)| {
        let count = literals[inst.trip_count().index()];
        count
            .is_none_or(|count| (SHORT..1 << 62).contains(&count.into()))
            .then_some(())?;
        let found = selection(function, serial, &literals, evaluate)?;
        Some((serial.index, found))
    };
    loops.into_iter().filter_map(plan).collect()
}

/// Lists the serial loops that are not inside a loop that has the lanes.
fn without_lanes<'f>(block: &'f Block, loops: &mut Vec<(&'f Inst, &'f SerialLoop)>) {
    for inst in &block.insts {
        match &inst.kind {
            InstKind::ParallelLoop(parallel) if parallel.is_innermost() => continue,
            InstKind::SerialLoop(serial) => loops.push((inst, serial)),
            _ => {}
        }
        inst.blocks().for_each(|inner| without_lanes(inner, loops));
    }
}

impl Rewrite for VectorizeSelections {
    fn inst(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        inst: &Inst,
        args: &[Value],
    ) -> Option<Vec<Value>> {
        let InstKind::SerialLoop(serial) = &inst.kind else {
            return None;
        };
        let selection = self.0.get(&serial.index)?;
        let args = &match self.1 {
            Extent::Blocks => after_short_row(r, b, inst, args),
            Extent::WholeRow => args.to_vec(),
        };
        let search = Search::new(r, b, selection, serial.index, args);
        // The second value is the best block or, in a whole row, the winner itself.
        let [top, place] = match self.1 {
            Extent::Blocks => search.best_block(r, b),
            Extent::WholeRow => search.best_item(r, b),
        };
        let (least, greatest) = search.rank_type.range();
        let mut is_found = b.op_with(Op::Ne, top, least);
        if search.has_doubts() {
            let is_sure = b.op_with(Op::Ne, top, greatest);
            is_found = b.op(Op::And, &[is_found, is_sure]);
        }
        Some(b.branch(is_found, &mut |b, is_found| {
            if is_found {
                let winner = match self.1 {
                    Extent::Blocks => search.winner(r, b, top, place),
                    Extent::WholeRow => search.in_range(b, place),
                };
                r.define(&[serial.index], &[winner]);
                r.define(&serial.state, &args[1..]);
                return r.block(b, &serial.body).split_off(1);
            }
            serial_copy(r, b, inst, args, true)
        }))
    }
}

/// Gives a short row to the serial loop, and returns the arguments for what is left. Arithmetic decides, rather
/// than a branch, since the runtime evaluates trip counts to choose between lanes along a row and across rows.
fn after_short_row(r: &mut Rewriter, b: &mut Builder, inst: &Inst, args: &[Value]) -> Vec<Value> {
    let (longest, divisor) = (
        b.integer(SHORT - 1, b.ty(args[0])),
        b.op_with(Op::Max, args[0], 1),
    );
    let fits = b.op(Op::Div, &[longest, divisor]);
    let fits = b.op_with(Op::Min, fits, 1);
    let short = b.op(Op::Mul, &[args[0], fits]);
    b.ranges.note_order(short, args[0], false);
    let state = serial_copy(r, b, inst, &[&[short], &args[1..]].concat(), false);
    let long = b.op(Op::Sub, &[args[0], short]);
    b.ranges.note_order(long, args[0], false);
    [&[long], &state[..]].concat()
}

/// The original loop, with these arguments: for a short row, or else as a fallback.
fn serial_copy(
    r: &mut Rewriter,
    b: &mut Builder,
    inst: &Inst,
    args: &[Value],
    is_fallback: bool,
) -> Vec<Value> {
    let InstKind::SerialLoop(serial) = &inst.kind else {
        unreachable!("a selection is a serial loop");
    };
    let reason = match is_fallback {
        true => "it runs only where a NaN matters, or no item is a candidate",
        false => "it runs only on short rows",
    };
    let copy = SerialLoop {
        is_fallback,
        serial_because: Some(reason.into()),
        ..(**serial).clone()
    };
    r.serial_loop(b, inst, &copy, args, &|_, _, next, _| next)
}

/// The search for the item of the greatest *rank*, an integer that rises as its key gets better. An item that
/// cannot win has the least rank of the type, and one that needs the serial loop has the greatest.
struct Search<'s> {
    selection: &'s Selection,
    /// The original loop's index.
    index: Value,
    is_float: bool,
    rank_type: Scalar,
    count: Value,
    /// The iterations in each block but the last.
    size: Value,
    /// Whether the serial loop is certain to run instead. There are then no blocks.
    is_serial: Value,
    blocks: Value,
}

impl<'s> Search<'s> {
    fn new(
        r: &Rewriter,
        b: &mut Builder,
        selection: &'s Selection,
        index: Value,
        args: &[Value],
    ) -> Self {
        let (count, initial) = (args[0], &args[1..]);
        let (key, ty) = (r.function.ty(selection.key), b.ty(count));
        let share = b.op_with(Op::Div, count, BLOCKS * 64);
        let share = b.op_with(Op::Add, share, 1);
        let size = b.op_with(Op::Mul, share, 64);
        let size = b.op_with(Op::Max, size, BLOCK_SIZES[0]);
        let size = b.op_with(Op::Min, size, BLOCK_SIZES[1]);
        let padding = b.op_with(Op::Sub, size, 1);
        let padded = b.op(Op::Add, &[count, padding]);
        let (blocks, none) = (b.op(Op::Div, &[padded, size]), b.integer(0, ty));
        let mut is_serial = b.boolean(false);
        for check in &selection.bounds {
            let fails = b.op(Op::Le, &[r.get(check.bound), initial[check.part]]);
            is_serial = b.op(Op::Or, &[is_serial, fails]);
        }
        Self {
            selection,
            index,
            is_float: key.is_float(),
            rank_type: if key.bits() == 64 {
                Scalar::I64
            } else {
                Scalar::I32
            },
            count,
            size,
            is_serial,
            blocks: b.select(is_serial, none, blocks),
        }
    }

    /// Whether an item may need the serial loop.
    fn has_doubts(&self) -> bool {
        (self.is_float && !self.selection.skips_nan) || !self.selection.bounds.is_empty()
    }

    /// The reducer that picks the winner's index among those of the greatest rank.
    fn tie_break(&self) -> Reducer {
        match self.selection.takes_equal {
            true => Reducer::Max,
            false => Reducer::Min,
        }
    }

    /// The greatest rank in the whole row, and the index of the winner, if there is one.
    fn best_item(&self, r: &mut Rewriter, b: &mut Builder) -> [Value; 2] {
        let (ty, reducer) = (b.ty(self.count), self.tie_break());
        let all = [b.integer(0, ty), self.count];
        let top = self.over_run(r, b, all, Reducer::Max, |_, _, rank| rank);
        let neither = b.literal(reducer.identity(ty), ty);
        let winner = self.over_run(r, b, all, reducer, |b, index, rank| {
            let wins = b.op(Op::Eq, &[rank, top]);
            b.select(wins, index, neither)
        });
        let least = b.integer(self.rank_type.range().0, self.rank_type);
        [b.select(self.is_serial, least, top), winner]
    }

    /// The greatest rank, and the block that holds the winner.
    fn best_block(&self, r: &mut Rewriter, b: &mut Builder) -> [Value; 2] {
        let initial = [
            b.integer(self.rank_type.range().0, self.rank_type),
            b.integer(0, b.ty(self.count)),
        ];
        self.over_blocks(b, initial, |b, block, [top, best]| {
            let rank = self.over_items(r, b, block, Reducer::Max, |_, _, rank| rank);
            let test = if self.selection.takes_equal {
                Op::Le
            } else {
                Op::Lt
            };
            let is_better = b.op(test, &[top, rank]);
            [
                b.op(Op::Max, &[top, rank]),
                b.select(is_better, block, best),
            ]
        })
    }

    /// The index of the winner, whose rank is `top`. A loop goes to its block, so that rows in the lanes of a
    /// vector all read the same positions.
    fn winner(&self, r: &mut Rewriter, b: &mut Builder, top: Value, best: Value) -> Value {
        let reducer = self.tie_break();
        let neither = b.literal(reducer.identity(Scalar::U32), Scalar::U32);
        let [offset] = self.over_blocks(b, [neither], |b, block, [so_far]| {
            let is_best = b.op(Op::Eq, &[block, best]);
            let offset = b.branch(is_best, &mut |b, is_best| {
                if !is_best {
                    return vec![so_far];
                }
                vec![self.over_items(r, b, block, reducer, |b, offset, rank| {
                    let (wins, offset) = (b.op(Op::Eq, &[rank, top]), b.cast(offset, Scalar::U32));
                    b.select(wins, offset, neither)
                })]
            });
            [offset[0]]
        });
        let (start, offset) = (
            b.op(Op::Mul, &[best, self.size]),
            b.cast(offset, b.ty(best)),
        );
        let index = b.op(Op::Add, &[start, offset]);
        self.in_range(b, index)
    }

    /// The winner's index, in a form that is known to be in range.
    fn in_range(&self, b: &mut Builder, index: Value) -> Value {
        let last = b.op_with(Op::Sub, self.count, 1);
        let index = b.op(Op::Min, &[index, last]);
        b.ranges.note_order(index, self.count, true);
        index
    }

    fn over_blocks<const N: usize>(
        &self,
        b: &mut Builder,
        initial: [Value; N],
        step: impl FnOnce(&mut Builder, Value, [Value; N]) -> [Value; N],
    ) -> [Value; N] {
        let state = initial.map(|value| b.fresh(b.ty(value)));
        let (index, body) = b.loop_body(self.blocks, |b, block| {
            [&[b.boolean(true)], &step(b, block, state)[..]].concat()
        });
        let serial = SerialLoop {
            serial_because: Some("it goes through the blocks of a selection".into()),
            ..SerialLoop::new(index, state.into(), body)
        };
        let results = b.push_loop(serial, self.blocks, &initial);
        std::array::from_fn(|at| results[at])
    }

    /// Reduces a term of each item of a block. `term` gets the item's offset in the block, and its rank.
    fn over_items(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        block: Value,
        reducer: Reducer,
        term: impl FnOnce(&mut Builder, Value, Value) -> Value,
    ) -> Value {
        let start = b.op(Op::Mul, &[block, self.size]);
        let left = b.op(Op::Sub, &[self.count, start]);
        let count = b.op(Op::Min, &[left, self.size]);
        self.over_run(r, b, [start, count], reducer, term)
    }

    /// As [`Self::over_items`], for `count` items from `start` on.
    fn over_run(
        &self,
        r: &mut Rewriter,
        b: &mut Builder,
        [start, count]: [Value; 2],
        reducer: Reducer,
        term: impl FnOnce(&mut Builder, Value, Value) -> Value,
    ) -> Value {
        let (index, body) = b.loop_body(count, |b, offset| {
            let index = b.op(Op::Add, &[offset, start]);
            b.ranges.note_order(index, self.count, true);
            r.define(&[self.index], &[index]);
            self.selection.item.iter().for_each(|inst| r.inst(b, inst));
            let rank = self.rank(r, b);
            vec![term(b, offset, rank)]
        });
        let (ty, reducers) = (b.ty(body.yields[0]), vec![reducer]);
        let parallel = ParallelLoop {
            index,
            reducers,
            body,
        };
        b.push(InstKind::ParallelLoop(Box::new(parallel)), &[count], &[ty])[0]
    }

    /// The rank of the item that has just been computed.
    fn rank(&self, r: &Rewriter, b: &mut Builder) -> Value {
        let (selection, ty, key) = (self.selection, self.rank_type, r.get(self.selection.key));
        let (least, greatest) = (b.integer(ty.range().0, ty), b.integer(ty.range().1, ty));
        let mut rank = match b.ty(key) {
            _ if self.is_float => {
                // The sum makes -0 into +0, since the two compare as equal.
                let zero = b.float(0.0, b.ty(key));
                let key = b.op(Op::Add, &[key, zero]);
                let bits = b.op_to(Op::ToBits, &[key], ty.unsigned());
                let bits = b.cast(bits, ty);
                let sign = b.op_with(Op::Shr, bits, (ty.bits() - 1).into());
                let flipped = b.op(Op::And, &[sign, greatest]);
                b.op(Op::Xor, &[bits, flipped])
            }
            Scalar::U32 | Scalar::U64 | Scalar::Usize => {
                let signed = b.cast(key, ty);
                b.op(Op::Xor, &[signed, least])
            }
            _ => b.cast(key, ty),
        };
        if !selection.takes_greater {
            rank = b.op(Op::Not, &[rank]);
        }
        if self.is_float {
            let is_number = b.op(Op::Eq, &[key, key]);
            rank = b.select(
                is_number,
                rank,
                if selection.skips_nan { least } else { greatest },
            );
        }
        for check in &selection.bounds {
            let inside = b.op(Op::Lt, &[r.get(check.index), r.get(check.bound)]);
            rank = b.select(inside, rank, greatest);
        }
        let mut is_candidate =
            b.boolean(selection.candidates.len() == 1 << selection.filters.len());
        for bits in &selection.candidates {
            let mut all = b.boolean(true);
            for (at, filter) in selection.filters.iter().enumerate() {
                let holds = match bits >> at & 1 {
                    1 => r.get(*filter),
                    _ => b.op(Op::Not, &[r.get(*filter)]),
                };
                all = b.op(Op::And, &[all, holds]);
            }
            is_candidate = b.op(Op::Or, &[is_candidate, all]);
        }
        b.select(is_candidate, rank, least)
    }
}
