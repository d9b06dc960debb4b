//! Estimates of work and of register pressure, which choose threads and the interleave factor.

use super::lanes::Lanes;
use crate::ir::{Block, Function, Inst, Kind, Scalar, Value};

/// The iterations assumed of a loop whose length depends on data.
const TYPICAL_TRIPS: u32 = 16;
/// Past this many instructions, interleaving costs more build time than it is worth.
const LARGE: usize = 1500;

/// The work of a block: a fixed part, a part for each position of a row, and one for each pair.
pub(super) fn of(function: &Function, block: &Block, has_rows: bool) -> [u32; 3] {
    let mut cost = [0; 3];
    add(
        function,
        &function.literals(),
        &block.insts,
        has_rows,
        (0, 1),
        &mut cost,
    );
    cost
}

/// The same for some instructions of an elementwise kernel.
pub(super) fn of_insts<'p>(
    function: &Function,
    insts: impl IntoIterator<Item = &'p Inst>,
) -> [u32; 3] {
    let mut cost = [0; 3];
    add(
        function,
        &function.literals(),
        insts,
        false,
        (0, 1),
        &mut cost,
    );
    cost
}

fn add<'p>(
    function: &Function,
    literals: &[Option<u64>],
    insts: impl IntoIterator<Item = &'p Inst>,
    has_rows: bool,
    (depth, times): (usize, u32),
    cost: &mut [u32; 3],
) {
    for inst in insts {
        let own = match inst.kind {
            Kind::Literal(_) | Kind::Context(_) | Kind::Constant(_) => 0,
            Kind::Op(op) => op.cost(),
            Kind::Table(_) => 16,
            Kind::Opaque(_) => 256,
            _ => 2,
        };
        let wide = inst
            .args
            .iter()
            .chain(&inst.results)
            .any(|value| function.ty(*value).bits() == 64 && function.ty(*value).is_float());
        cost[depth] = cost[depth].saturating_add((own << u32::from(wide)).saturating_mul(times));
        let inner = match inst.kind {
            Kind::Loop(_) | Kind::Sweep(_) => {
                match literals[inst.args[0].index()].and_then(|count| u32::try_from(count).ok()) {
                    Some(count) => (depth, times.saturating_mul(count)),
                    None if has_rows => ((depth + 1).min(2), times),
                    None => (depth, times.saturating_mul(TYPICAL_TRIPS)),
                }
            }
            _ => (depth, times),
        };
        inst.blocks()
            .for_each(|nested| add(function, literals, &nested.insts, has_rows, inner, cost));
    }
}

/// The most vector registers that are live at once, without interleaving.
fn pressure(function: &Function, lanes: &Lanes) -> i32 {
    let mut order: Vec<&Inst> = Vec::new();
    function.body.walk(&mut |inst| order.push(inst));
    let mut spans = vec![(usize::MAX, 0); function.values.len()];
    for (at, inst) in order.iter().enumerate() {
        let end = at + inst.blocks().map(Block::size).sum::<usize>();
        inst.results
            .iter()
            .for_each(|result| spans[result.index()].0 = end);
        inst.args.iter().for_each(|arg| spans[arg.index()].1 = at);
        inst.blocks()
            .flat_map(|block| &block.yields)
            .for_each(|value| spans[value.index()].1 = end);
    }
    let mut changes = vec![0; order.len() + 1];
    for (value, (start, end)) in spans
        .into_iter()
        .enumerate()
        .filter(|(_, (start, end))| start < end)
    {
        let value = Value(value as u32);
        let registers = i32::from(lanes.varies(value)) * (function.ty(value).bits() / 32) as i32;
        changes[start] += registers;
        changes[end] -= registers;
    }
    changes
        .into_iter()
        .scan(0, |live, change| {
            Some(*live + change).inspect(|now| *live = *now)
        })
        .max()
        .unwrap_or(0)
}

/// Whether it computes in `f64`, whose lanes take two registers where those of `f32` take one.
pub(super) fn has_doubles(function: &Function, lanes: &Lanes) -> bool {
    let is_double = |value: &Value| lanes.varies(*value) && function.ty(*value) == Scalar::F64;
    function
        .body
        .contains(&|inst| inst.results.iter().any(is_double))
}

/// How many registers to interleave on AVX-512, AVX2 and the baseline. More hide more latency, until
/// they spill.
pub(super) fn widths(function: &Function, lanes: &Lanes) -> [u32; 3] {
    let mut diverges = false;
    function.body.walk(&mut |inst| {
        diverges |= matches!(&inst.kind, Kind::Loop(repeat) if lanes.diverges(repeat, inst.args[0]))
    });
    let mut vector_size = 0;
    function.body.walk(&mut |inst| {
        vector_size += usize::from(inst.results.iter().any(|result| lanes.varies(*result)))
    });
    match pressure(function, lanes) {
        _ if vector_size > LARGE => [1, 1, 1],
        // In a loop, the slowest lane keeps all the others waiting.
        ..=12 if diverges || has_doubles(function, lanes) => [2, 2, 2],
        ..=12 => [4, 2, 2],
        13..=32 => [2, 1, 1],
        _ => [1, 1, 1],
    }
}
